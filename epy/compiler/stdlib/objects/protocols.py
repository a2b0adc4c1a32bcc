"""What Python's syntax does with a value that may be a record."""

import enum
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for
from epy.compiler.stdlib.primitives import Record
from epy.compiler.stdlib.registry import replaces

_HASH_BITS = 0xFFFFFF  # so few that no step overflows

# Loops


def _stepping(iterator: Any) -> Any:
    try:
        while True:
            yield iterator.__next__()
    except StopIteration:
        pass


def _indexing(container: Any) -> Any:
    position = 0
    while True:
        try:
            item = container[position]
        except (IndexError, StopIteration):
            return
        yield item
        position += 1


def iterable(value: Any) -> Any:
    """A sequence, or a record that has `__step__`."""
    if not isinstance(value, Record) or hasattr(value, "__step__"):
        return value
    if hasattr(value, "__iter__"):
        iterator = value.__iter__()
        if hasattr(iterator, "__step__"):
            return iterator
        if hasattr(iterator, "__next__"):
            return _stepping(iterator)
        raise TypeError(f"iter() returned non-iterator of type '{type(iterator).__name__}'")
    if hasattr(value, "__items__"):
        return value.__items__()
    if hasattr(value, "__getitem__"):
        return _indexing(value)
    raise TypeError(f"'{type(value).__name__}' object is not iterable")


def advance(source: Any, position: Any) -> Any:
    if hasattr(source, "__step__"):
        return source.__step__()
    return source[position] if position < len(source) else core.nothing()


def items_of(value: Any) -> Any:
    if hasattr(value, "__items__") and not hasattr(value, "__iter__"):
        return value.__items__()
    return list(value) if isinstance(value, Record) else value


def reversible(value: Any) -> Any:
    if hasattr(value, "__reversed__"):
        return list(value.__reversed__())[::-1]
    if hasattr(value, "__is_ordered__"):
        return list(value)
    if isinstance(value, Record) and not (hasattr(value, "__getitem__") and hasattr(value, "__len__")):
        raise TypeError(f"'{type(value).__name__}' object is not reversible")
    return value


def total(items: Any, start: Any) -> Any:
    return sum((item for item in items), start)


def candidates(arguments: Any) -> Any:
    """Of `min(*arguments)`."""
    if len(arguments) == 1:
        raise TypeError("in a kernel, min(*x) and max(*x) need two values or more")
    return arguments


# Subscripts


@replaces(slice)
@stands_for(slice)
class Bounds:
    __hash__: Any = None
    __is_frozen__ = True

    def __init__(self, start: Any, stop: Any = core.ABSENT, step: Any = None, /) -> None:
        if stop is core.ABSENT:
            start, stop = None, start
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "stop", stop)
        object.__setattr__(self, "step", step)


def bounds(start: Any, stop: Any, step: Any) -> Any:
    return slice(start, stop, step)


def get_slice(container: Any, start: Any, stop: Any, step: Any) -> Any:
    if hasattr(container, "__fields__") and isinstance(container, tuple):
        return container.__fields__()[start:stop:step]  # type: ignore[attr-defined]
    if isinstance(container, Record):
        return get_item(container, slice(start, stop, step))
    return container[start:stop:step]


def get_by_record(container: Any, key: Any) -> Any:
    """The container is no record, and the key may be one."""
    if isinstance(key, slice):
        return container[key.start : key.stop : key.step]
    return container[core.to_index(key) if isinstance(key, Record) else key]


def set_by_record(container: Any, key: Any, value: Any) -> None:
    if isinstance(key, slice):
        container[key.start : key.stop : key.step] = value
    else:
        container[core.to_index(key) if isinstance(key, Record) else key] = value


def get_item(container: Any, key: Any) -> Any:
    if hasattr(container, "__getitem__"):
        return container.__getitem__(key)
    if isinstance(container, Record):
        raise TypeError(f"'{type(container).__name__}' object is not subscriptable")
    return container[key]


def set_item(container: Any, key: Any, value: Any) -> None:
    if hasattr(container, "__setitem__"):
        container.__setitem__(key, value)
    elif isinstance(container, Record):
        raise TypeError(f"'{type(container).__name__}' object does not support item assignment")
    else:
        container[key] = value


def delete_item(container: Any, key: Any) -> None:
    if not hasattr(container, "__delitem__"):
        raise TypeError(f"'{type(container).__name__}' object doesn't support item deletion")
    container.__delitem__(key)


def contains(container: Any, item: Any) -> Any:
    if hasattr(container, "__contains__"):
        return container.__contains__(item)
    return any(candidate is item or candidate == item for candidate in container)


def length(value: Any) -> Any:
    if hasattr(value, "__len__"):
        return core.to_index(value.__len__())
    if isinstance(value, Record):
        raise TypeError(f"object of type '{type(value).__name__}' has no len()")
    return len(value)


def truth(value: Any) -> Any:
    if hasattr(value, "__bool__"):
        return value.__bool__()
    return value.__len__() if hasattr(value, "__len__") else bool(value)


def hash_of(key: Any) -> Any:
    """Never negative. The host runs this too, for the ints, strs and tuples in a dict that it sends."""
    if isinstance(key, int):
        return (key ^ key >> 9) & _HASH_BITS
    if isinstance(key, str):
        mixed = 0
        for character in key:
            mixed = (mixed * 31 + ord(character)) & _HASH_BITS
        return mixed
    if isinstance(key, Record) and hasattr(key, "__hash__"):
        return key.__hash__() & _HASH_BITS
    if isinstance(key, tuple | bytes) and not isinstance(key, Record):
        mixed = 0
        for item in key:
            mixed = (mixed * 101 + hash_of(item)) & _HASH_BITS
        return mixed
    if isinstance(key, complex):
        return hash_of(key.real)
    if isinstance(key, float | np.uint32):  # as the int that it may equal
        return (
            hash_of(int(key)) ^ int((key - int(key)) * 256.0) & 255
            if core.lowest_int() <= key < core.beyond_ints()
            else 0
        )
    if isinstance(key, list | np.ndarray | Record):
        raise TypeError(f"unhashable type: '{type(key).__name__}'")
    return 1


@replaces(hash)
def hashed(key: Any, /) -> Any:
    if isinstance(key, int):
        return -2 if key == -1 else int(key)
    return key.__hash__() if hasattr(key, "__hash__") else hash_of(key)


# Calls and unpacking


def not_callable(value: Any) -> None:
    raise TypeError(f"'{type(value).__name__}' object is not callable")


def as_tuple(items: Any) -> Any:
    if isinstance(items, tuple):
        return items
    return tuple(items)


def starred_part(items: Any, before: Any, after: Any) -> Any:
    if len(items) < before + after:
        raise ValueError(
            f"not enough values to unpack (expected at least {before + after}, got {len(items)})"
        )
    return [items[position] for position in range(before, len(items) - after)]


def named_argument(mapping: Any, name: Any, default: Any = core.NO_DEFAULT) -> Any:
    if name in mapping:
        return mapping.pop(name)
    if default is core.NO_DEFAULT:
        raise TypeError(f"missing a required argument: {name!r}")
    return default


def refuse_further_arguments(mapping: Any) -> None:
    for name in mapping:
        raise TypeError(f"got an unexpected or a repeated keyword argument {name!r}")


def add_arguments(known: Any, mapping: Any) -> None:
    for name in mapping:
        if name in known:
            raise TypeError(f"got multiple values for keyword argument {name!r}")
        known[name] = mapping[name]


def without_keys(mapping: Any, keys: Any) -> Any:
    return {key: mapping[key] for key in mapping if key not in keys}


def without_names(value: Any) -> Any:
    """Plain tuples in the place of named ones."""
    if hasattr(value, "__items__"):
        return value.__items__()
    return [without_names(item) for item in value] if isinstance(value, list | tuple) else value


# Exceptions


def exception_from(value: Any) -> Any:
    if not isinstance(value, Record) and callable(value):
        value = value()
    if not isinstance(value, BaseException):
        raise TypeError("exceptions must derive from BaseException")
    return value


def enter(manager: Any) -> Any:
    if not hasattr(manager, "__enter__") or not hasattr(manager, "__exit__"):
        raise TypeError(f"'{type(manager).__name__}' object does not support the context manager protocol")
    return manager.__enter__()


# Enums


def is_same(a: Any, b: Any) -> Any:
    if isinstance(a, enum.Enum) and isinstance(b, enum.Enum):
        return type(a) is type(b) and a._place == b._place  # type: ignore[attr-defined]
    return not isinstance(a, enum.Enum) and a is b


def member_with_value(members: Any, value: Any) -> Any:
    for member in members:
        if member.value == value or member is value:
            return member
    raise ValueError(f"{value!r} is not a valid {type(members[0]).__name__}")


def member_named(kind: Any, name: Any) -> Any:
    for own, member in kind.__named__():
        if own == name:
            return member
    raise KeyError(name)


def member_count(kind: Any) -> Any:
    return len(kind.__listed__())
