"""`dict`, its views, and its kin in `collections`."""

import collections
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.layouts import stands_for
from epy.compiler.stdlib.objects.iterators import Iterator
from epy.compiler.stdlib.objects.sets import SetLike
from epy.compiler.stdlib.objects.tables import DELETED, Table


class Entries(Iterator):
    """Goes through a dict."""

    def __init__(self, view: Any, table: Any) -> None:
        self._view, self._table, self._size, self._at = view, table, table._size, 0

    def __place__(self) -> Any:
        """That of the next entry, or -1."""
        table, at = self._table, self._at
        if table._size != self._size:
            raise RuntimeError("dictionary changed size during iteration")
        while at < len(table._next):
            if table._next[at] != DELETED:
                self._at = at + 1
                return at
            at += 1
        return -1

    def __step__(self) -> Any:
        at = self.__place__()
        return self._view._entry(at) if at >= 0 else core.nothing()


class Pairs(Entries):
    """A loop that takes each apart at once reads the table itself, and so makes no tuple."""

    __has_pairs__ = True


class View:
    __is_collection__ = __is_ordered__ = True
    __hash__: Any = None

    def __init__(self, table: Any) -> None:
        self._table = table

    def __len__(self) -> Any:
        return self._table._size

    def __iter__(self) -> Any:
        return Entries(self, self._table)


@stands_for(type({}.keys()))
class KeysView(View, SetLike):
    def _entry(self, at: Any) -> Any:
        return self._table._keys[at]

    def __contains__(self, key: Any) -> Any:
        return key in self._table


@stands_for(type({}.values()))
class ValuesView(View):
    def _entry(self, at: Any) -> Any:
        return self._table._values[at]


@stands_for(type({}.items()))
class ItemsView(View, SetLike):
    def __iter__(self) -> Any:
        return Pairs(self, self._table)

    def _entry(self, at: Any) -> Any:
        return self._table._keys[at], self._table._values[at]


@stands_for(dict)
class Dict(Table):
    __is_ordered__ = True

    def __init__(self, source: Any = core.ABSENT, /) -> None:
        self._empty()
        if source is not core.ABSENT:
            self.update(source)

    def _entry(self, at: Any) -> Any:
        return self._keys[at]

    def __iter__(self) -> Any:
        return Entries(self, self)

    def __getitem__(self, key: Any) -> Any:
        at = self._find(key)
        if at >= 0:
            return self._values[at]
        if hasattr(self, "__missing__"):
            return self.__missing__(key)
        raise KeyError(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        at = self._find(key)
        if at >= 0:
            self._values[at] = value
        else:
            self._insert(key, value)

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        if isinstance(self, collections.OrderedDict) and isinstance(other, collections.OrderedDict):
            return list(self.items()) == list(other.items())
        if isinstance(self, collections.Counter) and isinstance(other, collections.Counter):
            return all(self[key] == other[key] for key in self) and all(
                key in self or not other[key] for key in other
            )
        return len(self) == len(other) and all(key in other and self[key] == other[key] for key in self)

    def __or__(self, other: Any) -> Any:
        return self.copy().__ior__(other) if isinstance(other, dict) else NotImplemented

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def get(self, key: Any, default: Any = None, /) -> Any:
        at = self._find(key)
        return self._values[at] if at >= 0 else default

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        at = self._find(key)
        if at >= 0:
            return self._values[at]
        self._insert(key, default)
        return default

    def pop(self, key: Any, default: Any = core.ABSENT, /) -> Any:
        at = self._find(key)
        if at >= 0:
            self._delete(at)
            return self._values[at]
        if default is core.ABSENT:
            raise KeyError(key)
        return default

    def popitem(self) -> Any:
        if not self._size:
            raise KeyError("popitem(): dictionary is empty")
        return self._taken(len(self._next) - 1)

    def _taken(self, at: Any) -> Any:
        pair = self._keys[at], self._values[at]
        self._delete(at)
        return pair

    def update(self, source: Any = core.ABSENT, /) -> None:
        if hasattr(source, "keys"):
            for key in source if isinstance(source, dict) else source.keys():
                self[key] = source[key]
        elif source is not core.ABSENT:
            for key, value in source:
                self[key] = value

    def _update_with_names(self, source: Any = core.ABSENT, /, **named: Any) -> None:
        if source is not core.ABSENT:
            self.update(source)
        self.update(named)

    def clear(self) -> None:
        self._empty()

    def copy(self) -> Any:
        twin = self._like()
        if isinstance(self, collections.defaultdict):
            twin._default_factory = self._default_factory
        for key, value in self.items():
            twin._insert(key, value)
        return twin

    def keys(self) -> Any:
        return KeysView(self)

    def values(self) -> Any:
        return ValuesView(self)

    def items(self) -> Any:
        return ItemsView(self)

    @classmethod
    def fromkeys(cls, keys: Any, value: Any = None, /) -> Any:
        result = cls()
        for key in keys:
            result[key] = value
        return result


@stands_for(collections.defaultdict)
class DefaultDict(Dict):
    def __init__(self, factory: Any = None, source: Any = core.ABSENT, /) -> None:
        if factory is not None and not callable(factory):
            raise TypeError("first argument must be callable or None")
        self._default_factory = factory  # in one that came from the host, an example of what it makes
        super().__init__(source)

    @property
    def default_factory(self) -> Any:
        if isinstance(self._default_factory, int | float | str | list | set | dict):
            core.refuse("a kernel cannot read the default_factory of a defaultdict that came from the host")
        return self._default_factory

    @default_factory.setter
    def default_factory(self, factory: Any) -> None:
        self._default_factory = factory

    def __missing__(self, key: Any) -> Any:
        factory, value = self._default_factory, self._default_factory
        if factory is None:
            raise KeyError(key)
        if isinstance(factory, list):
            value = []
        elif isinstance(factory, dict | set):
            value = {} if isinstance(factory, dict) else set()
        elif not isinstance(factory, int | float | str):
            value = factory()
        self[key] = value
        return value


@stands_for(collections.OrderedDict)
class MovableDict(Dict):
    def popitem(self, last: Any = True) -> Any:
        if not self._size:
            raise KeyError("dictionary is empty")
        return self._taken(len(self._next) - 1 if last else self._oldest())

    def move_to_end(self, key: Any, last: Any = True) -> None:
        self[key] = self.pop(key)
        if not last:
            at = len(self._next) - 1
            core.move_item(self._keys, at, 0)
            core.move_item(self._values, at, 0)
            core.move_item(self._next, at, 0)
            self._rebuild()


@stands_for(collections.Counter)
class Counts(Dict):
    def __missing__(self, key: Any) -> Any:
        return 0

    def __delitem__(self, key: Any) -> None:
        self.pop(key, None)

    def _count(self, source: Any, sign: Any) -> None:
        for key in source:
            self[key] += sign * source[key] if isinstance(source, dict) else sign

    def update(self, source: Any = None, /) -> None:
        if source is not None:
            self._count(source, 1)

    def subtract(self, source: Any, /) -> None:
        self._count(source, -1)

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: Any = None) -> Any:
        pairs = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return pairs if n is None else pairs[: max(n, 0)]

    def elements(self) -> Any:
        for key in self:
            for _ in range(self[key]):
                yield key

    def _combined(self, other: Any, combine: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        result = self._like()
        for key in list(self) + [key for key in other if key not in self]:
            if (count := combine(self[key], other[key])) > 0:
                result[key] = count
        return result

    def _become(self, result: Any) -> Any:
        self._keys, self._values, self._next = result._keys, result._values, result._next
        self._heads, self._size = result._heads, result._size
        return self

    def __add__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: a + b)

    def __sub__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: a - b)

    def __or__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: max(a, b))

    def __and__(self, other: Any) -> Any:
        return self._combined(other, lambda a, b: min(a, b))

    def __iadd__(self, other: Any) -> Any:
        return self._become(self + other)

    def __isub__(self, other: Any) -> Any:
        return self._become(self - other)

    def __ior__(self, other: Any) -> Any:
        return self._become(self | other)

    def __iand__(self, other: Any) -> Any:
        return self._become(self & other)
