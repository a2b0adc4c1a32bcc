"""The host's dicts, sets, deques and instances, as the fields of records and as plain contents."""

import collections
import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from epy.compiler.layouts import COLLECTIONS, KERNEL_MODULE, Layout, is_named_tuple, is_record, layout_of

_FACTORIES = (bool, int, float, str, list, set, dict)  # those of a defaultdict that travel, as what they make
_VIEWS: dict[type, str] = {type({}.keys()): "keys", type({}.values()): "values", type({}.items()): "items"}


def is_fixed(record: object) -> bool:
    """Whether it is made from its parts, and cannot be filled in later."""
    return isinstance(record, frozenset | tuple | enum.Enum)


def is_changeable(value: object) -> bool:
    return is_record(value) and not is_fixed(value)


def is_hashing(record: object) -> bool:
    """Whether its keys must be complete before it takes them."""
    return isinstance(record, dict | set)


def _slots(kind: type) -> list[str]:
    names = (
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if type(member).__name__ == "member_descriptor"
    )
    return [name for name in names if not name.startswith("__") or not name.endswith("__")]


def contents(record: Any) -> dict[Any, Any]:
    """A set's items are the keys, a deque's the values, and an instance's attributes are there by name."""
    if isinstance(record, dict):
        return dict(record.items())
    if isinstance(record, set | frozenset):
        return dict.fromkeys(record)
    if isinstance(record, collections.deque | bytearray):
        return dict(enumerate(record))
    if isinstance(record, enum.Enum):
        return {}
    if isinstance(record, tuple):
        return dict(zip(record._fields, record, strict=True))  # type: ignore[attr-defined]
    if isinstance(record, BaseException):
        return {"args": record.args, **vars(record)}
    in_slots = {name: getattr(record, name) for name in _slots(type(record)) if hasattr(record, name)}
    return {**getattr(record, "__dict__", {}), **in_slots}


def blank(kind: Any) -> Any:
    return kind() if kind in COLLECTIONS else kind.__new__(kind)


def blank_like(record: Any) -> Any:
    if isinstance(record, collections.deque):
        return collections.deque(maxlen=record.maxlen)
    if isinstance(record, collections.defaultdict):
        return collections.defaultdict(record.default_factory)
    return blank(type(record))


def fill(record: Any, new: Mapping[Any, Any]) -> None:
    """Makes those its contents."""
    if isinstance(record, dict | set | collections.deque | bytearray):
        record.clear()
    if isinstance(record, dict):
        for key, value in new.items():
            record[key] = value
    elif isinstance(record, set):
        record.update(list(new))
    elif isinstance(record, collections.deque | bytearray):
        record.extend(new[position] for position in sorted(new))
    else:
        for name in contents(record).keys() - new.keys() - {"args"}:
            object.__delattr__(record, name)
        for name, value in new.items():
            if hasattr(record, "__dict__") and name not in (
                *_slots(type(record)),
                *["args"] * isinstance(record, BaseException),
            ):
                vars(record)[name] = value
            else:
                object.__setattr__(record, name, value)


def rebuilt(record: Any, convert: Callable[[Any], Any]) -> Any:
    """A fixed one, with what `convert` makes of each part."""
    if isinstance(record, enum.Enum):
        return record
    parts = map(convert, record)
    return frozenset(parts) if isinstance(record, frozenset) else tuple.__new__(type(record), parts)


@functools.cache
def _portable_class(name: str, fields: tuple[str, ...]) -> Any:
    kind: Any = collections.namedtuple(name, fields, rename=True, module=KERNEL_MODULE)  # type: ignore[misc]

    def reduce(self: Any) -> tuple[Any, ...]:
        return named_tuple, (name, fields, tuple(self))

    return type(name, (kind,), {"__slots__": (), "__reduce__": reduce, "__module__": KERNEL_MODULE})


def named_tuple(name: str, fields: tuple[str, ...], parts: Iterable[Any]) -> Any:
    """One that pickles without a class. Pickles name this function."""
    return _portable_class(name, fields)(*parts)


def made_portable(record: Any, convert: Callable[[Any], Any]) -> Any:
    """As `rebuilt`, for a process that may lack the class of a named tuple. One with methods still needs it."""
    members = [own for base in type(record).__mro__[:-2] for own in vars(base).values()]
    functions = [getattr(own, "fget", getattr(own, "__func__", own)) for own in members]
    modules = {own.__globals__["__name__"] for own in functions if isinstance(own, FunctionType)}
    if not isinstance(record, tuple) or any(
        not module.startswith(("collections", "namedtuple_", __name__)) for module in modules
    ):
        return rebuilt(record, convert)
    kind: Any = type(record)
    return named_tuple(kind.__name__, kind._fields, map(convert, record))


def fields_of(record: Any) -> tuple[Layout, dict[str, Any]]:
    """As a core has it."""
    from epy.compiler.stdlib.objects.tables import chains_for  # so that importing epy stays quick

    fields: dict[str, Any]
    if isinstance(record, dict | set | frozenset):
        heads, links = chains_for(keys := list(record))
        fields = {"_keys": keys, "_next": links, "_heads": heads, "_size": len(keys)}
        fields |= {"_values": list(record.values())} if isinstance(record, dict) else {}
        if isinstance(record, collections.defaultdict):
            factory: Any = record.default_factory
            fields["_default_factory"] = factory() if factory in _FACTORIES else factory
    elif isinstance(record, collections.deque):
        fields = {"_items": list(record), "_first": 0, "maxlen": record.maxlen}
    elif isinstance(record, bytearray):
        fields = {"_data": np.array(record, np.uint8), "_size": len(record)}
    elif isinstance(record, enum.Enum):
        fields = {"name": record.name, "value": record.value, "_place": list(type(record)).index(record)}
    else:
        fields = contents(record)
    layout = layout_of(type(record))
    for name in fields:
        layout.offset_of(name)
    return layout, fields


def entries_in(fields: Mapping[str, Any]) -> dict[Any, Any]:
    """Of a hash table."""
    from epy.compiler.stdlib.objects.tables import DELETED

    values = fields.get("_values") or [None] * len(fields["_next"])
    return {
        key: value
        for key, value, link in zip(fields["_keys"], values, fields["_next"], strict=False)
        if link != DELETED
    }


def waits_for_its_fields(kind: type) -> bool:
    return (
        kind in (frozenset, slice, collections.deque, *_VIEWS)
        or is_named_tuple(kind)
        or issubclass(kind, enum.Enum)
    )


def made_from(kind: Any, fields: Mapping[str, Any]) -> Any:
    """One that `waits_for_its_fields`. A deque is still empty."""
    if kind is frozenset:
        return frozenset(entries_in(fields))
    if kind is collections.deque:
        return collections.deque(maxlen=fields["maxlen"])
    if kind is slice:
        return slice(fields["start"], fields["stop"], fields["step"])
    if kind in _VIEWS:
        return getattr(fields["_table"], _VIEWS[kind])()
    made = (
        list(kind)[fields["_place"]]
        if issubclass(kind, enum.Enum)
        else tuple.__new__(kind, [fields[name] for name in kind._fields])
    )
    for name in fields.keys() & {"__str__text__", "__repr__text__"}:
        vars(made)[name] = fields[name]
    return made


def fill_from(record: Any, fields: Mapping[str, Any]) -> None:
    if isinstance(record, collections.deque):
        record.extend(fields["_items"][fields["_first"] :])
    elif isinstance(record, bytearray):
        record.extend(fields["_data"][: fields["_size"]].tobytes())
    else:
        fill(record, entries_in(fields) if is_hashing(record) else fields)
    if isinstance(record, collections.defaultdict):
        factory = fields["_default_factory"]
        if isinstance(factory, type) or type(factory) in _FACTORIES:
            record.default_factory = factory if isinstance(factory, type) else type(factory)
