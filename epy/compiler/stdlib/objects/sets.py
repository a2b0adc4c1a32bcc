"""`set` and `frozenset`."""

import collections.abc
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for
from epy.compiler.stdlib.objects.protocols import hash_of
from epy.compiler.stdlib.objects.tables import DELETED, END, Table

MOST_IN_CPYTHONS_ORDER = 306  # one more would take CPython's table from 512 places to 2,048
_MOST_POPPED_IN_ORDER = 18
_NEIGHBOURS_TRIED = 9


def _put(table: Any, keys: Any, at: Any) -> None:
    mask, perturbation = len(table) - 1, int(keys[at]) if keys[at] != -1 else -2
    first, shifts = perturbation & mask, 0
    while True:
        for place in range(
            first, first + 1 + (_NEIGHBOURS_TRIED if first + _NEIGHBOURS_TRIED <= mask else 0)
        ):
            if table[place] == END:
                table[place] = at
                return
        perturbation >>= 5
        shifts += 1
        if shifts == 12:  # CPython's has 64 bits and no sign, so it runs out
            perturbation &= 15
        first = (first * 5 + 1 + perturbation) & mask


def _in_cpythons_order(keys: Any, links: Any) -> Any:
    """Adds the ints to a table that probes and grows as CPython's does. Programs have come to expect that order."""
    table = [END] * 8
    for count in range(1, len(links) + 1):
        if links[count - 1] != DELETED:
            _put(table, keys, count - 1)
        if count * 5 >= (len(table) - 1) * 3:
            old, table = table, [END] * (len(table) * 4)
            for at in old:
                if at != END:
                    _put(table, keys, at)
    return [keys[at] for at in table if at != END]


def _is_within(some: Any, others: Any) -> Any:
    return len(some) <= len(others) and all(key in others for key in _unordered(some))


def _unordered(items: Any) -> Any:
    return items._listed() if isinstance(items, set | frozenset) else items  # type: ignore[union-attr]


def _as_set(items: Any) -> Any:
    return items if isinstance(items, collections.abc.Set) else set(items)


class SetLike:
    """What sets have in common with the views of a dict's keys and items."""

    def _new(self: Any) -> Any:
        return self._like() if isinstance(self, set | frozenset) else set()  # type: ignore[union-attr]

    def _chosen(self: Any, others: Any, wanted: Any) -> Any:
        result = self._new()
        for key in _unordered(self):
            if (key in others) == wanted:
                result._add(key)
        return result

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.abc.Set):
            return NotImplemented
        return len(self) == len(other) and _is_within(self, other)

    def __le__(self: Any, other: Any) -> Any:
        return _is_within(self, other) if isinstance(other, collections.abc.Set) else NotImplemented

    def __ge__(self: Any, other: Any) -> Any:
        return _is_within(other, self) if isinstance(other, collections.abc.Set) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.abc.Set):
            return NotImplemented
        return len(self) < len(other) and _is_within(self, other)

    def __gt__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.abc.Set):
            return NotImplemented
        return len(self) > len(other) and _is_within(other, self)

    def __or__(self: Any, other: Any) -> Any:
        if isinstance(self, set | frozenset) and not isinstance(other, collections.abc.Set):
            return NotImplemented
        result = self._new()
        result._add_all(self)
        result._add_all(other)
        return result

    def __and__(self: Any, other: Any) -> Any:
        if isinstance(self, set | frozenset) and not isinstance(other, collections.abc.Set):
            return NotImplemented
        return self._chosen(_as_set(other), True)

    def __sub__(self: Any, other: Any) -> Any:
        if isinstance(self, set | frozenset) and not isinstance(other, collections.abc.Set):
            return NotImplemented
        return self._chosen(_as_set(other), False)

    def __xor__(self: Any, other: Any) -> Any:
        if isinstance(self, set | frozenset) and not isinstance(other, collections.abc.Set):
            return NotImplemented
        result = self._chosen(_as_set(other), False)
        for key in _unordered(other):
            if key not in self:
                result._add(key)
        return result

    def isdisjoint(self: Any, other: Any, /) -> Any:
        return not any(key in self for key in _unordered(other))


class Keys(Table, SetLike):
    def __init__(self, source: Any = core.ABSENT, /) -> None:
        self._empty()
        if source is not core.ABSENT:
            self._add_all(source)

    def _add(self, key: Any, /) -> None:
        if self._find(key) < 0:
            self._insert(key, None)

    def _add_all(self, keys: Any) -> None:
        for key in _unordered(keys):
            self._add(key)

    def _listed(self) -> Any:
        return [self._keys[at] for at in range(len(self._next)) if self._next[at] != DELETED]

    def __items__(self) -> Any:
        ints = [key for key in self._keys if isinstance(key, int)]
        for _ in ints:  # so that sets of other things have none of this code
            if len(ints) < len(self._keys):
                break
            if len(self._next) <= MOST_IN_CPYTHONS_ORDER:
                return _in_cpythons_order(ints, self._next)
            return sorted(ints[at] for at in range(len(self._next)) if self._next[at] != DELETED)
        return self._listed()

    def copy(self) -> Any:
        twin = self._like()
        twin._add_all(self)
        return twin

    def union(self, *others: Any) -> Any:
        result = self.copy()
        for other in others:
            result._add_all(other)
        return result

    def intersection(self, *others: Any) -> Any:
        result = self.copy()
        for other in others:
            result = result._chosen(_as_set(other), True)
        return result

    def difference(self, *others: Any) -> Any:
        result = self.copy()
        for other in others:
            result = result._chosen(_as_set(other), False)
        return result

    def symmetric_difference(self, other: Any, /) -> Any:
        return self ^ _as_set(other)

    def issubset(self, other: Any, /) -> Any:
        return _is_within(self, _as_set(other))

    def issuperset(self, other: Any, /) -> Any:
        return all(key in self for key in _unordered(other))


@stands_for(frozenset)
class FrozenKeys(Keys):
    def __hash__(self) -> Any:
        mixed = 0
        for key in self._listed():
            mixed ^= hash_of(key) * 37
        return mixed


@stands_for(set)
class ChangingKeys(Keys):
    add = Keys._add

    def _become(self, result: Any) -> Any:
        if result is NotImplemented:
            return result
        self._keys, self._next, self._heads, self._size = (
            result._keys,
            result._next,
            result._heads,
            result._size,
        )
        return self

    def discard(self, key: Any, /) -> None:
        at = self._find(key)
        if at >= 0:
            self._delete(at)

    def remove(self, key: Any, /) -> None:
        at = self._find(key)
        if at < 0:
            raise KeyError(key)
        self._delete(at)

    def pop(self) -> Any:
        if not self._size:
            raise KeyError("pop from an empty set")
        at = self._find(self.__items__()[0]) if len(self._next) <= _MOST_POPPED_IN_ORDER else self._oldest()
        self._delete(at)
        return self._keys[at]

    def clear(self) -> None:
        self._empty()

    def update(self, *others: Any) -> None:
        for other in others:
            self._add_all(other)

    def intersection_update(self, *others: Any) -> None:
        self._become(self.intersection(*others))

    def difference_update(self, *others: Any) -> None:
        self._become(self.difference(*others))

    def symmetric_difference_update(self, other: Any, /) -> None:
        self._become(self ^ _as_set(other))

    def __ior__(self, other: Any) -> Any:
        if not isinstance(other, collections.abc.Set):
            return NotImplemented
        self._add_all(other)
        return self

    def __iand__(self, other: Any) -> Any:
        return self._become(self.__and__(other))

    def __isub__(self, other: Any) -> Any:
        return self._become(self.__sub__(other))

    def __ixor__(self, other: Any) -> Any:
        return self._become(self.__xor__(other))
