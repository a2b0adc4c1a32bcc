"""`bytearray`"""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for
from epy.compiler.stdlib.objects.iterators import Walk


def _checked(value: Any) -> Any:
    if not 0 <= core.to_index(value) < 256:
        raise ValueError("byte must be in range(0, 256)")
    return value


def _sized(source: Any) -> Any:
    """With a length, and items that are bytes."""
    if isinstance(source, str):
        raise TypeError("string argument without an encoding")
    return source if isinstance(source, bytes | bytearray) else [_checked(item) for item in source]


def _order(a: Any, b: Any) -> Any:
    for at in range(min(len(a), len(b))):
        if a[at] != b[at]:
            return a[at] - b[at]
    return len(a) - len(b)


@stands_for(bytearray)
class Buffer:
    """Its bytes are the first `_size` elements of the array `_data`."""

    __is_collection__ = __is_ordered__ = True
    __hash__: Any = None

    def __init__(self, source: Any = 0, encoding: Any = None) -> None:
        if isinstance(source, int):
            if source < 0:
                raise ValueError("negative count")
            self._data, self._size = np.zeros(source, np.uint8), int(source)
        else:
            self._data, self._size = np.zeros(0, np.uint8), 0
            self.extend(source if encoding is None else source.encode(encoding))

    def _blank(self, size: Any) -> Any:
        twin = core.another(self)
        twin._data, twin._size = np.zeros(size, np.uint8), size
        return twin

    def _resize(self, size: Any, room: Any) -> None:
        if size > len(self._data):
            data = np.zeros(room, np.uint8)
            for at in range(self._size):
                data[at] = self._data[at]
            self._data = data
        self._size = size

    def _place(self, index: Any) -> Any:
        if not -self._size <= index < self._size:
            raise IndexError("bytearray index out of range")
        return index + self._size if index < 0 else index

    def _places(self, bounds: Any) -> Any:
        return range(self._size)[bounds.start : bounds.stop : bounds.step]

    def __len__(self) -> Any:
        return self._size

    def __iter__(self) -> Any:
        return Walk(self)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return int(self._data[self._place(index)])
        result = self._blank(len(places := self._places(index)))
        for at in range(len(places)):
            result._data[at] = self._data[places[at]]
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            self._data[self._place(index)] = _checked(value)
            return
        places, items = self._places(index), self.copy() if value is self else _sized(value)
        if len(places) == len(items):
            for at in range(len(places)):
                self._data[places[at]] = items[at]
        elif index.step is None or index.step == 1:
            first = 0 if index.start is None else len(range(self._size)[: index.start])
            rest, self._size = self[first + len(places) :], first
            self.extend(items)
            self.extend(rest)
        else:
            raise ValueError(
                f"attempt to assign bytes of size {len(items)} to extended slice of size {len(places)}"
            )

    def __contains__(self, value: Any) -> Any:
        if not isinstance(value, int):
            core.refuse("in a kernel, `in` looks in a bytearray only for an int; use bytes(...)")
        return self.count(value) > 0

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, bytes | bytearray):
            return NotImplemented
        return len(other) == self._size and all(self[at] == other[at] for at in range(self._size))

    def __lt__(self, other: Any) -> Any:
        return _order(self, other) < 0 if isinstance(other, bytes | bytearray) else NotImplemented

    def __le__(self, other: Any) -> Any:
        return _order(self, other) <= 0 if isinstance(other, bytes | bytearray) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return _order(self, other) > 0 if isinstance(other, bytes | bytearray) else NotImplemented

    def __ge__(self, other: Any) -> Any:
        return _order(self, other) >= 0 if isinstance(other, bytes | bytearray) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return other + bytes(self) if isinstance(other, bytes) else NotImplemented

    def __add__(self, other: Any) -> Any:
        return self.copy().__iadd__(other)

    def __iadd__(self, other: Any) -> Any:
        if not isinstance(other, bytes | bytearray):
            return NotImplemented
        self.extend(other)
        return self

    def __mul__(self, count: Any) -> Any:
        result = self._blank(self._size * max(count, 0))
        for at in range(result._size):
            result._data[at] = self._data[at % self._size]
        return result

    __rmul__ = __mul__

    def append(self, value: Any, /) -> None:
        _checked(value)
        self._resize(self._size + 1, self._size + self._size // 2 + 8)
        self._data[self._size - 1] = value

    def extend(self, source: Any, /) -> None:
        items = _sized(source)
        first, count = self._size, len(items)
        self._resize(first + count, first + first // 2 + count)
        for at in range(count):
            self._data[first + at] = items[at]

    def pop(self) -> Any:
        if not self._size:
            raise IndexError("pop from empty bytearray")
        self._size -= 1
        return int(self._data[self._size])

    def count(self, value: Any, /) -> Any:
        if not isinstance(value, int):
            core.refuse("in a kernel, a bytearray counts only an int; use bytes(...)")
        return sum(1 for at in range(self._size) if self._data[at] == value)

    def copy(self) -> Any:
        return self * 1

    def decode(self, encoding: Any = None) -> Any:
        return bytes(self).decode() if encoding is None else bytes(self).decode(encoding)

    def hex(self) -> Any:
        return bytes(self).hex()
