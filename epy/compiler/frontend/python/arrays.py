"""NumPy's ufuncs and constructors, and the methods of arrays. Its other functions are in the library."""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from epy.compiler import ir
from epy.compiler.frontend.python import iteration, operators
from epy.compiler.frontend.python.builder import Builder, Item
from epy.compiler.frontend.python.dtypes import dtype_value
from epy.compiler.frontend.python.methods import owner
from epy.compiler.frontend.python.operators import as_element
from epy.compiler.frontend.python.table import function, method
from epy.compiler.ir import Constant, Operand
from epy.compiler.numpy_rules.forms import default_float
from epy.compiler.numpy_rules.ufuncs import UFUNCS
from epy.compiler.stdlib.numpy import making, random, shapes, sorting
from epy.compiler.width import is_64_bit
from epy.machine.dtypes import INT8, INT16, UINT8, UINT16, UINT32, UINT64, DType
from epy.machine.faults import Fault
from epy.machine.values import ARRAYS, Tag


def _apply(name: str, builder: Builder, nodes: list[ast.expr], out: ast.expr | None) -> Item:
    operands = builder.values([*nodes, out] if out else nodes)
    result = builder.op(ir.Elementwise(name, [*map(as_element, operands[: len(nodes)])]))
    if not _given(out):
        return result
    builder.require(operands[-1], ARRAYS, Fault.BAD_CALL, "out= takes an array")
    builder.do(ir.AssignArray(operands[-1], result, casting="same_kind"))
    return operands[-1]


def _unary(name: str, builder: Builder, x: ast.expr, /, out: ast.expr | None = None) -> Item:
    return _apply(name, builder, [x], out)


def _binary(name: str, builder: Builder, x1: ast.expr, x2: ast.expr, /, out: ast.expr | None = None) -> Item:
    return _apply(name, builder, [x1, x2], out)


def _outer_of(name: str, builder: Builder, a: ast.expr, b: ast.expr, /) -> Item:
    left, right = builder.values([a, b])
    return builder.op(ir.Elementwise(name, [builder.call_library(shapes.before_axes_of, left, right), right]))


for _name, _ufunc in UFUNCS.items():
    if _ufunc.arity < 3:
        function(f"numpy.{_name}")(functools.partial(_unary if _ufunc.arity == 1 else _binary, _name))
    if _ufunc.arity == 2:
        function(f"numpy.{_name}.outer")(functools.partial(_outer_of, _name))


@function("numpy.outer")
def _outer(builder: Builder, a: ast.expr, b: ast.expr, /) -> Item:
    left, right = (builder.call_library(shapes.ravel, operand) for operand in builder.values([a, b]))
    column = builder.op(ir.Subscript(left, ["...", "new"], []))
    return builder.op(ir.Elementwise("multiply", [column, right]))


@function("numpy.where")
def _where(
    builder: Builder, condition: ast.expr, x: ast.expr | None = None, y: ast.expr | None = None, /
) -> Item:
    if x and y:
        return _apply("where", builder, [condition, x, y], None)
    if x:
        raise builder.error("either both or neither of x and y should be given")
    return builder.call_library(sorting.nonzero, builder.value(condition))


# Scalar types and dtypes


@function("numpy.uint32")
def _uint32(builder: Builder, x: ast.expr, /) -> Item:
    operand = builder.value(x)
    literal = operators.int_literal(operand)
    if literal is not None and 0 <= literal < 2**32:
        return Constant(np.uint32(literal))
    converted = functools.partial(builder.call_library, shapes.converted, operand, Constant(UINT32))
    return builder.by_tag(operand, {ARRAYS: converted}, lambda: builder.op(ir.Convert("uint", operand)))


@function("numpy.uint64")
def _uint64(builder: Builder, x: ast.expr, /) -> Item:
    if not is_64_bit():
        raise builder.error("np.uint64 needs bits=64; a 32-bit kernel has np.uint32")
    operand = builder.value(x)
    literal = operators.int_literal(operand)
    if literal is not None and 0 <= literal < 2**64:
        return Constant(np.uint64(literal))
    converted = functools.partial(builder.call_library, shapes.converted, operand, Constant(UINT64))
    return builder.by_tag(operand, {ARRAYS: converted}, lambda: builder.op(ir.Convert("uint64", operand)))


def _narrow(dtype: DType, builder: Builder, x: ast.expr, /) -> Item:
    operand, (low, high) = builder.value(x), dtype.limits
    if not low <= (operators.int_literal(operand) or 0) <= high:
        builder.fail(Fault.ITEM_RANGE)
    return builder.call_library(shapes.as_narrow, operand, Constant(dtype))


for _dtype in (INT8, UINT8, INT16, UINT16):
    function(f"numpy.{_dtype.name}")(functools.partial(_narrow, _dtype))


@function("numpy.bool_")
def _bool(builder: Builder, x: ast.expr, /) -> Item:
    return builder.op(ir.Elementwise("not_equal", [builder.value(x), Constant(0)]))


@function("numpy.result_type")
def _result_type(builder: Builder, /, *values: ast.expr) -> Item:
    return builder.op(ir.ResultType(builder.values(values)))


# New arrays


def _kind(builder: Builder, dtype: ast.expr) -> Operand:
    """The dtype that an argument asks for, or the array to take it from, whose dtype need not be known."""
    if isinstance(dtype, ast.Attribute) and dtype.attr == "dtype" and not builder.meaning(dtype):
        return owner(builder, dtype.value, "dtype", *ARRAYS)
    return dtype_value(builder, dtype)


def _given(node: ast.expr | None) -> ast.expr | None:
    return None if isinstance(node, ast.Constant) and node.value is None else node


def _new_array(builder: Builder, shape: ast.expr, value: ast.expr | int, dtype: ast.expr | None) -> Item:
    dimensions = shape.elts if isinstance(shape, ast.Tuple | ast.List) and shape.elts else [shape]
    operands = builder.values([*dimensions, value] if isinstance(value, ast.expr) else dimensions)
    filler = as_element(operands.pop()) if isinstance(value, ast.expr) else Constant(value)
    if dtype := _given(dtype):
        kind = _kind(builder, dtype)
    else:
        kind = (
            builder.op(ir.ResultType([filler])) if isinstance(value, ast.expr) else Constant(default_float())
        )
    return builder.op(ir.NewArray(kind, filler, [*operands]))


def _filled(value: int, builder: Builder, /, shape: ast.expr, dtype: ast.expr | None = None) -> Item:
    return _new_array(builder, shape, value, dtype)


def _filled_like(value: int, builder: Builder, /, a: ast.expr, dtype: ast.expr | None = None) -> Item:
    given = owner(builder, a, "shape", *ARRAYS, Tag.LIST, Tag.TUPLE)
    array = builder.by_tag(
        given, {ARRAYS: lambda: given}, lambda: builder.op(ir.AsArray(given, Constant(None), False))
    )
    kind = _kind(builder, dtype) if dtype and _given(dtype) else array
    return builder.op(ir.NewArray(kind, Constant(value), [builder.op(ir.Shape(array))]))


for _name, _value in {"zeros": 0, "empty": 0, "ones": 1}.items():
    function(f"numpy.{_name}")(functools.partial(_filled, _value))
    function(f"numpy.{_name}_like")(functools.partial(_filled_like, _value))
function("numpy.ndarray")(functools.partial(_filled, 0))


@function("numpy.full")
def _full(builder: Builder, /, shape: ast.expr, fill_value: ast.expr, dtype: ast.expr | None = None) -> Item:
    return _new_array(builder, shape, fill_value, dtype)


def _as_array(copy: bool, builder: Builder, /, object: ast.expr, dtype: ast.expr | None = None) -> Item:
    if isinstance(object, ast.List | ast.Tuple):
        source: Operand = builder.op(ir.Build(Tag.LIST, [*map(as_element, builder.values(object.elts))]))
    else:
        source = iteration.as_sequence(builder, object)
    return builder.op(ir.AsArray(source, _kind(builder, dtype) if dtype else Constant(None), copy))


function("numpy.array")(functools.partial(_as_array, True))
function("numpy.asarray")(functools.partial(_as_array, False))


def grid(builder: Builder, node: ast.Subscript) -> Item:
    """`np.mgrid[...]`."""
    entries = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    axes = []
    for entry in entries:
        if not isinstance(entry, ast.Slice) or not entry.upper or len(entries) > 2:
            raise builder.error("in a kernel, mgrid takes one or two slices, each with an end", node)
        bounds = [
            entry.lower or ast.copy_location(ast.Constant(0), node),
            entry.upper,
            *filter(None, [entry.step]),
        ]
        axes.append(builder.call_library(making.arange, *builder.values(bounds)))
    return builder.call_library(making.grid, *axes) if axes[1:] else axes[0]


# Functions that take a sequence, or its items one by one


def _packed(builder: Builder, nodes: tuple[ast.expr, ...]) -> Operand:
    return builder.built(list(builder.values(nodes))) if nodes[1:] else builder.value(nodes[0])


def _drawn(draw: Callable[..., Any], builder: Builder, /, *lengths: ast.expr) -> Item:
    size = builder.built(list(builder.values(lengths))) if lengths else Constant(None)
    return builder.call_library(draw, Constant(None), size)


for _name, _draw in random.BY_LENGTHS.items():
    function(_name)(functools.partial(_drawn, _draw))


@method("reshape")
def _reshape(builder: Builder, node: ast.expr, first: ast.expr, /, *rest: ast.expr) -> Item:
    array = owner(builder, node, "reshape", *ARRAYS, later=(first, *rest))
    return builder.call_library(shapes.reshape, array, _packed(builder, (first, *rest)))


@method("transpose")
def _transpose(builder: Builder, node: ast.expr, /, *axes: ast.expr) -> Item:
    array = owner(builder, node, "transpose", *ARRAYS, later=axes)
    return builder.op(ir.Rearrange("transpose", array, [_packed(builder, axes) if axes else Constant(None)]))
