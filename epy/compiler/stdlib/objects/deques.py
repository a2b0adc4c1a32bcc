"""`collections.deque`"""

import collections
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for

_WORTH_CLOSING = 8  # unused places at the front


@stands_for(collections.deque)
class Deque:
    """Its items are those of the list `_items` from `_first` on."""

    __is_collection__ = __is_ordered__ = True
    __hash__: Any = None

    def __init__(self, iterable: Any = core.ABSENT, maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self.maxlen = maxlen
        self.clear()
        if iterable is not core.ABSENT:
            for item in iterable:
                self.append(item)

    def clear(self) -> None:
        self._items: Any = []
        self._first = 0

    def __len__(self) -> Any:
        return len(self._items) - self._first

    def __items__(self) -> Any:
        return self._items[self._first :]

    def _place(self, index: Any) -> Any:
        if isinstance(index, slice):
            raise TypeError("sequence index must be integer, not 'slice'")
        if not -len(self) <= index < len(self):
            raise IndexError("deque index out of range")
        return index + (len(self._items) if index < 0 else self._first)

    def __getitem__(self, index: Any) -> Any:
        return self._items[self._place(index)]

    def __setitem__(self, index: Any, item: Any) -> None:
        self._items[self._place(index)] = item

    def __delitem__(self, index: Any) -> None:
        del self._items[self._place(index)]

    def __eq__(self, other: Any) -> Any:
        return list(self) == list(other) if isinstance(other, collections.deque) else NotImplemented

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self.popleft()

    def appendleft(self, item: Any, /) -> None:
        if not self._first:
            room = len(self._items) // 2 + 1
            self._items[:0] = [item] * room
            self._first = room
        self._items[self._first - 1] = item
        self._first -= 1
        if self.maxlen is not None and len(self) > self.maxlen:
            self.pop()

    def pop(self) -> Any:
        if not len(self):
            raise IndexError("pop from an empty deque")
        return self._items.pop()

    def popleft(self) -> Any:
        items, first = self._items, self._first + 1
        if first > len(items):
            raise IndexError("pop from an empty deque")
        item, left = items[first - 1], len(items) - first
        if first >= left + _WORTH_CLOSING:
            for at in range(left):
                items[at] = items[first + at]
            core.truncate(items, left)
            first = 0
        self._first = first
        return item

    def extend(self, iterable: Any, /) -> None:
        for item in iterable:
            self.append(item)

    def extendleft(self, iterable: Any, /) -> None:
        for item in iterable:
            self.appendleft(item)

    def __iadd__(self, iterable: Any) -> Any:
        self.extend(iterable)
        return self

    def _as_list(self) -> Any:
        """Its own."""
        del self._items[: self._first]
        self._first = 0
        return self._items

    def rotate(self, n: Any = 1, /) -> None:
        if len(self):
            items, cut = self._as_list(), -n % len(self)
            self._items = items[cut:] + items[:cut]

    def reverse(self) -> None:
        self._as_list().reverse()

    def remove(self, item: Any, /) -> None:
        self._as_list().remove(item)

    def insert(self, index: Any, item: Any, /) -> None:
        if self.maxlen == len(self):
            raise IndexError("deque already at its maximum size")
        self._as_list().insert(index, item)

    def index(self, item: Any, /) -> Any:
        return self.__items__().index(item)

    def count(self, item: Any, /) -> Any:
        return self.__items__().count(item)

    def copy(self) -> Any:
        twin = core.another(self)
        twin._items, twin._first, twin.maxlen = self.__items__(), 0, self.maxlen
        return twin
