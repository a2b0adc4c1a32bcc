"""What a class has, apart from its instances' fields: the compiler's `getattr` on a type."""

import collections
import dataclasses
import enum
import functools
import types
from dataclasses import dataclass
from typing import Any, Literal

from epy.compiler import ir
from epy.compiler.frontend.python.synthesis import derived_ordering, generated_method
from epy.compiler.layouts import Layout, is_named_tuple, is_written_by_user, layout_of
from epy.compiler.stdlib.objects import bases
from epy.compiler.stdlib.primitives import marker

_FIELD_DESCRIPTORS = (
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    type(vars(collections.namedtuple("T", "a"))["a"]),
)
_IGNORED = ("__dict__", "__weakref__", "__module__", "__doc__", "__slots__", "__new__")
_GENERATING_MODULES = ("dataclasses", "collections", "reprlib", "typing", "enum")
_MIXINS: dict[type, type] = {
    object: bases.Object,
    BaseException: bases.Raised,
    StopIteration: bases.Stopping,
    tuple: bases.Fields,
    enum.Enum: bases.Enumerated,
}
# A class that has one of these would behave in a way that a record cannot.
UNSUPPORTED_METHODS = (
    "__getattr__ __getattribute__ __setattr__ __delattr__ __new__ __del__ __get__ __set__".split()
)


@dataclass(frozen=True, eq=False)
class ClassMember:
    """`target` is an object of the host's, or in a class that a kernel defines, an operand."""

    kind: Literal["method", "static", "class", "property", "cached", "value"]
    target: Any
    setter: Any = None
    home: type | None = None  # the host's class that has it, and may be given another
    name: str = ""


@functools.cache
def class_value(layout: Layout) -> ir.Constant:
    function = marker(repr(layout))
    function.makes, function.number, function.is_class = layout, layout.number, True
    return ir.Constant(function)


def class_in(operand: object) -> Layout | None:
    is_function = isinstance(operand, ir.Constant) and isinstance(operand.value, ir.Function)
    return operand.value.makes if is_function else None  # type: ignore[attr-defined]


def classified(raw: Any, home: type | None, name: str) -> ClassMember:
    if isinstance(raw, property):
        return ClassMember("property", raw.fget, raw.fset, home, name)
    if isinstance(raw, functools.cached_property):
        return ClassMember("cached", raw.func, None, home, name)
    if isinstance(raw, staticmethod | classmethod):
        return ClassMember(
            "static" if isinstance(raw, staticmethod) else "class", raw.__func__, None, home, name
        )
    is_method = callable(raw) and hasattr(type(raw), "__get__")
    return ClassMember("method" if is_method else "value", raw, None, home, name)


def _is_generated(raw: object) -> bool:
    """By `dataclass` or `namedtuple`, which keep no source."""
    inner = getattr(raw, "__wrapped__", getattr(raw, "__func__", raw))
    if not isinstance(inner, types.FunctionType):
        return False
    code = inner.__code__
    is_from_text = code.co_filename == "<string>" and "__create_fn__" in getattr(
        code, "co_qualname", "__create_fn__"
    )
    return is_from_text or inner.__globals__.get("__name__") in _GENERATING_MODULES


def _own(base: type, name: str) -> ClassMember | None:
    if base in _MIXINS:
        raw = vars(_MIXINS[base]).get(name)
        return classified(raw, None, name) if raw is not None and name not in _IGNORED else None
    layout = layout_of(base)
    if layout.members and name in layout.members:
        member: ClassMember = layout.members[name]
        return member
    if issubclass(base, enum.Enum) and name in base.__members__:
        return ClassMember("value", base[name])
    if name in _IGNORED or not (layout.is_library or is_written_by_user(base)):
        return None
    raw = vars(base).get(name, dataclasses.MISSING)
    if (
        isinstance(raw, types.FunctionType)
        and raw.__globals__ is vars(functools)
        and "_from_" in raw.__code__.co_name
    ):
        return classified(derived_ordering(raw.__code__.co_name), None, name)
    if raw is dataclasses.MISSING or _is_generated(raw):
        made = generated_method(base, name)
        return classified(made, None, name) if made else None
    if isinstance(raw, _FIELD_DESCRIPTORS) or (
        issubclass(base, enum.Enum) and name.startswith("_") and not callable(raw)
    ):
        return None
    return classified(raw, base if layout.members is None and not layout.is_library else None, name)


def find_member(layout: Layout, name: str, after: type | None = None) -> ClassMember | None:
    """With `after`, as `super()` finds it in that class."""
    order = layout.kind.__mro__
    for base in order[order.index(after) + 1 if after in order else 0 :]:
        own = layout.members.get(name) if base is layout.kind and layout.members else None
        if member := own or _own(base, name):
            return member
    return None


def defines(name: str, layout: Layout) -> bool:
    member = find_member(layout, name)
    return member is not None and member.target is not None


def is_frozen(layout: Layout) -> bool:
    options = getattr(layout.kind, "__dataclass_params__", None)
    return (
        bool(options and options.frozen)
        or issubclass(layout.kind, enum.Enum)
        or is_named_tuple(layout.kind)
        or defines("__is_frozen__", layout)
    )


def unsupported_method(layout: Layout, about: str = "") -> str | None:
    """One whose name has that part."""
    for base in () if issubclass(layout.kind, enum.Enum) else filter(is_written_by_user, layout.kind.__mro__):
        for name in UNSUPPORTED_METHODS:
            is_named_tuples = name == "__new__" and "_fields" in vars(base)
            if (
                about in name
                and name in vars(base)
                and not is_named_tuples
                and not _is_generated(vars(base)[name])
            ):
                return name
    return None
