"""Teaches Numba to use records and their arrays in place, through bare pointers.

Numba's own records and arrays carry shapes, reference counts and index checks, which cost time both to
compile and to run. A reference has none, and gives every integer field as a signed 64-bit value.
"""

# Numba's extension interface has next to no type annotations.
# mypy: disable-error-code="misc, no-untyped-call, override"

import ctypes
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import intrinsic, models, register_model

_WIDE = ir.IntType(64)


class RecordPointer(types.Type):
    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(f"RecordPointer({layout.__name__})")

    def field(self, name: str) -> Any:
        return dict(self.layout._fields_)[name]


register_model(RecordPointer)(models.OpaqueModel)


def _is_compound(layout: Any) -> bool:
    return issubclass(layout, ctypes.Structure | ctypes.Array)


def _is_pointer(layout: Any) -> bool:
    return issubclass(layout, ctypes._Pointer)


def _numba_type(layout: Any) -> Any:
    if _is_pointer(layout):
        return RecordPointer(layout._type_)
    if _is_compound(layout):
        return RecordPointer(layout)
    return types.boolean if layout is ctypes.c_bool else types.int64


def _scalar_pointer(builder: Any, address: Any, layout: Any) -> Any:
    return builder.bitcast(address, ir.IntType(8 * ctypes.sizeof(layout)).as_pointer())


def _load(builder: Any, address: Any, layout: Any) -> Any:
    if _is_compound(layout):
        return address
    if _is_pointer(layout):
        return builder.load(builder.bitcast(address, cgutils.voidptr_t.as_pointer()))
    value = builder.load(_scalar_pointer(builder, address, layout))
    if layout is ctypes.c_bool:
        return builder.trunc(value, ir.IntType(1))
    is_signed = layout(-1).value < 0
    return builder.sext(value, _WIDE) if is_signed else builder.zext(value, _WIDE)


def _store(builder: Any, address: Any, layout: Any, value: Any) -> None:
    if _is_pointer(layout):
        builder.store(value, builder.bitcast(address, cgutils.voidptr_t.as_pointer()))
        return
    pointer = _scalar_pointer(builder, address, layout)
    narrow = ir.IntType(8 * ctypes.sizeof(layout))
    builder.store((builder.zext if layout is ctypes.c_bool else builder.trunc)(value, narrow), pointer)


def _field_address(builder: Any, reference: RecordPointer, base: Any, name: str) -> Any:
    return builder.gep(base, [_WIDE(getattr(reference.layout, name).offset)], inbounds=True)


def _item_address(builder: Any, reference: RecordPointer, base: Any, index: Any) -> Any:
    return builder.gep(
        base, [builder.mul(index, _WIDE(ctypes.sizeof(reference.layout._type_)))], inbounds=True
    )


class _Fields(AttributeTemplate):
    key = RecordPointer

    def generic_resolve(self, reference: RecordPointer, name: str) -> Any:
        return _numba_type(reference.field(name))


class _GetItem(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], RecordPointer):
            return _numba_type(args[0].layout._type_)(args[0], types.int64)
        return None


class _SetItem(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        if isinstance(args[0], RecordPointer):
            return types.none(args[0], types.int64, _numba_type(args[0].layout._type_))
        return None


def _get_field(context: Any, builder: Any, reference: RecordPointer, base: Any, name: str) -> Any:
    return _load(builder, _field_address(builder, reference, base, name), reference.field(name))


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    reference = signature.args[0]
    _store(builder, _field_address(builder, reference, args[0], name), reference.field(name), args[1])


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    reference = signature.args[0]
    return _load(builder, _item_address(builder, reference, args[0], args[1]), reference.layout._type_)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    reference = signature.args[0]
    _store(builder, _item_address(builder, reference, args[0], args[1]), reference.layout._type_, args[2])
    return context.get_dummy_value()


def _copy_record(typing_context: Any, target: RecordPointer, source: RecordPointer) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[0], args[1], _WIDE(ctypes.sizeof(target.layout)), 1)
        return context.get_dummy_value()

    return types.none(target, target), generate


def _rarely(typing_context: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flag = ir.IntType(1)
        expect = builder.module.declare_intrinsic("llvm.expect", [flag], ir.FunctionType(flag, [flag, flag]))
        return builder.call(expect, [args[0], flag(0)])

    return types.boolean(types.boolean), generate


infer_getattr(_Fields)
infer_global(operator.getitem)(_GetItem)
infer_global(operator.setitem)(_SetItem)
lower_getattr_generic(RecordPointer)(_get_field)
lower_setattr_generic(RecordPointer)(_set_field)
lower_builtin(operator.getitem, RecordPointer, types.int64)(_get_item)
lower_builtin(operator.setitem, RecordPointer, types.int64, types.Any)(_set_item)
copy_record = intrinsic(_copy_record)
rarely = intrinsic(_rarely)
