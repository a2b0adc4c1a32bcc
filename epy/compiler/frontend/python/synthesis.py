"""Methods that have no source, such as a dataclass's, written anew in the kernel language."""

import dataclasses
import enum
import functools
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from epy.compiler.source import Source, give_source
from epy.compiler.stdlib.objects import protocols

_COMPARISONS = {"__eq__": "==", "__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}


def function_from(text: str, names: Mapping[str, Any] | None = None) -> FunctionType:
    """The one function that the text defines, over those names and the ones in `protocols`."""
    namespace = {**vars(protocols), **(names or {}), "__name__": __name__}
    exec(compile(text, "<library>", "exec"), namespace)
    function: FunctionType = namespace[text.removeprefix("def ").partition("(")[0]]
    give_source(function, Source("<library>", text))
    return function


@functools.cache
def method_caller(name: str, owner: str = "self") -> FunctionType:
    """For a built-in type's method as a value, such as `str.lower`."""
    return function_from(
        f"def {name}(self, a=core.ABSENT, b=core.ABSENT, /):\n"
        f"    if a is core.ABSENT:\n        return {owner}.{name}()\n"
        f"    return {owner}.{name}(a) if b is core.ABSENT else {owner}.{name}(a, b)\n"
    )


@functools.cache
def attribute_getter(*paths: str) -> FunctionType:
    return function_from(f"def attrgetter(owner): return {', '.join(f'owner.{path}' for path in paths)}")


@functools.cache
def derived_ordering(recipe: str) -> FunctionType:
    """What `functools.total_ordering` adds, by the name of its code, such as `_ge_from_lt`."""
    _, wanted, _, given = recipe.split("_")
    is_strict = wanted[1] == "t"
    result = "result" if wanted[0] == given[0] else "not result"
    if wanted[0] == given[0] or wanted[1] == given[1]:  # else it is just the opposite
        result += " and self != other" if is_strict else " or self == other"
    return function_from(
        f"def __{wanted}__(self, other):\n"
        f"    result = self.__{given}__(other)\n"
        f"    return result if result is NotImplemented else ({result})\n"
    )


def _tuple_of(owner: str, names: Sequence[str]) -> str:
    return f"({''.join(f'{owner}.{name}, ' for name in names)})"


def _initialiser(
    parameters: Sequence[str], values: Mapping[str, str], names: dict[str, Any], last: str = "pass"
) -> FunctionType:
    stores = "".join(
        f"    object.__setattr__(__self__, {name!r}, {value})\n" for name, value in values.items()
    )
    return function_from(
        f"def __init__({', '.join(['__self__', *parameters])}):\n{stores}    {last}\n", names
    )


def _dataclass_initialiser(kind: Any) -> FunctionType:
    stored = dataclasses.fields(kind)
    passed = [f for f in kind.__dataclass_fields__.values() if f._field_type.name == "_FIELD_INITVAR"]
    parameters: dict[bool, list[str]] = {False: [], True: []}
    values, names = {}, {}
    for field in (field for field in kind.__dataclass_fields__.values() if field in (*stored, *passed)):
        name, own, default, value = field.name, f"__{field.name}__", "", field.name
        if field.default_factory is not dataclasses.MISSING:
            names[own], default = field.default_factory, "=core.ABSENT"
            value = f"{own}() if {name} is core.ABSENT else {name}" if field.init else f"{own}()"
        elif field.default is not dataclasses.MISSING:
            names[own], default, value = field.default, f"={own}", name if field.init else own
        if field.init:
            parameters[field.kw_only is True].append(name + default)
        if field in stored and (field.init or own in names):
            values[name] = value
    has_more = hasattr(kind, "__post_init__")
    last = f"__self__.__post_init__({', '.join(field.name for field in passed)})" if has_more else "pass"
    return _initialiser(
        [*parameters[False], *["*"] * bool(parameters[True]), *parameters[True]], values, names, last
    )


def _replacing(name: str, fields: Sequence[str]) -> FunctionType:
    parameters = ["__self__", *["*"] * bool(fields), *(f"{field}=core.ABSENT" for field in fields)]
    values = (f"{field}=__self__.{field} if {field} is core.ABSENT else {field}" for field in fields)
    return function_from(f"def {name}({', '.join(parameters)}): return type(__self__)({', '.join(values)})")


def _of_dataclass(kind: Any, name: str) -> FunctionType | None:
    fields = dataclasses.fields(kind)
    compared = [field.name for field in fields if field.compare]
    if name == "__fields__":
        return function_from(
            f"def __fields__(self): return {_tuple_of('self', [f.name for f in fields if f.repr])}"
        )
    if name == "__changed__":  # for `dataclasses.replace`
        return _replacing(name, [field.name for field in fields if field.init])
    if name not in vars(kind):
        return None
    if name == "__hash__":
        return function_from(f"def __hash__(self): return hash_of({_tuple_of('self', compared)})")
    if name in _COMPARISONS:
        mine, others = _tuple_of("self", compared), _tuple_of("other", compared)
        test = " and ".join(f"self.{field} == other.{field}" for field in compared) or "True"
        return function_from(
            f"def {name}(self, other):\n"
            "    if not isinstance(other, Kind) or type(other) is not type(self):\n"
            "        return NotImplemented\n"
            f"    return {f'bool({test})' if name == '__eq__' else f'{mine} {_COMPARISONS[name]} {others}'}\n",
            {"Kind": kind},
        )
    return _dataclass_initialiser(kind) if name == "__init__" else None


def _of_named_tuple(kind: Any, name: str) -> FunctionType | None:
    fields = kind._fields
    if name == "__fields__":
        return function_from(f"def __fields__(self): return {_tuple_of('self', fields)}")
    if name == "_asdict":
        return function_from(f"def _asdict(self): return {{{', '.join(f'{f!r}: self.{f}' for f in fields)}}}")
    if name == "_replace":
        return _replacing(name, fields)
    if name != "__init__":
        return None
    defaults = {f"__{field}__": value for field, value in kind._field_defaults.items()}
    parameters = [f"{field}=__{field}__" if field in kind._field_defaults else field for field in fields]
    return _initialiser(parameters, {field: field for field in fields}, defaults)


@functools.cache
def generated_method(kind: type, name: str) -> Any:
    """The method that Python made for just that class, if any."""
    if "__dataclass_fields__" in vars(kind):
        return _of_dataclass(kind, name)
    if issubclass(kind, enum.Enum) and name in ("__listed__", "__named__"):
        members = tuple(kind if name == "__listed__" else kind.__members__.items())  # those have aliases too
        return staticmethod(function_from("def members(): return MEMBERS", {"MEMBERS": members}))
    return _of_named_tuple(kind, name) if "_fields" in vars(kind) and issubclass(kind, tuple) else None
