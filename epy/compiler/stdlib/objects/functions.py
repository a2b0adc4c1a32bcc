"""`functools`, `operator` and `copy.copy`, and the functions of `math` that take iterables."""

import copy
import functools
import math
import operator
import string
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.primitives import Record
from epy.compiler.stdlib.registry import replaces

replaces(operator.add)(lambda a, b, /: a + b)
replaces(operator.sub)(lambda a, b, /: a - b)
replaces(operator.mul)(lambda a, b, /: a * b)
replaces(operator.truediv)(lambda a, b, /: a / b)
replaces(operator.floordiv)(lambda a, b, /: a // b)
replaces(operator.mod)(lambda a, b, /: a % b)
replaces(operator.pow)(lambda a, b, /: a**b)
replaces(operator.and_)(lambda a, b, /: a & b)
replaces(operator.or_)(lambda a, b, /: a | b)
replaces(operator.xor)(lambda a, b, /: a ^ b)
replaces(operator.lshift)(lambda a, b, /: a << b)
replaces(operator.rshift)(lambda a, b, /: a >> b)
replaces(operator.lt)(lambda a, b, /: a < b)
replaces(operator.le)(lambda a, b, /: a <= b)
replaces(operator.gt)(lambda a, b, /: a > b)
replaces(operator.ge)(lambda a, b, /: a >= b)
replaces(operator.eq)(lambda a, b, /: a == b)
replaces(operator.ne)(lambda a, b, /: a != b)
replaces(operator.getitem)(lambda a, b, /: a[b])
replaces(operator.contains)(lambda a, b, /: b in a)
replaces(operator.neg)(lambda a, /: -a)
replaces(operator.not_)(lambda a, /: not a)
replaces(operator.truth)(lambda a, /: bool(a))
replaces(operator.abs)(lambda a, /: abs(a))
replaces(operator.pos)(lambda a, /: +a)
replaces(operator.inv, operator.invert)(lambda a, /: ~a)
replaces(operator.matmul)(lambda a, b, /: a @ b)
replaces(operator.is_)(lambda a, b, /: a is b)
replaces(operator.is_not)(lambda a, b, /: a is not b)
replaces(operator.index)(lambda a, /: core.to_index(a))


@replaces(operator.iadd)
def add_in_place(a: Any, b: Any, /) -> Any:
    a += b
    return a


@replaces(str.maketrans)
def translation(old: Any, new: Any = core.ABSENT, removed: Any = "", /) -> Any:
    if new is core.ABSENT:
        return {ord(key) if isinstance(key, str) else key: value for key, value in old.items()}
    if len(old) != len(new):
        raise ValueError("the first two maketrans arguments must have equal length")
    table: Any = {ord(old[at]): ord(new[at]) for at in range(len(old))}
    for character in removed:
        table[ord(character)] = None
    return table


@replaces(string.capwords)
def capwords(s: Any, sep: Any = None) -> Any:
    return (sep or " ").join([word.capitalize() for word in s.split(sep)])


@replaces(operator.itemgetter)
class ItemGetter:
    def __init__(self, key: Any, /, *more: Any) -> None:
        self._key, self._more = key, more

    def __call__(self, container: Any) -> Any:
        for _ in self._more:  # so that with one key, the result is known to be no tuple
            return tuple([container[key] for key in (self._key, *self._more)])
        return container[self._key]


@replaces(functools.reduce)
def reduce(function: Any, iterable: Any, initial: Any = core.ABSENT, /) -> Any:
    result = initial
    for item in iterable:
        result = item if result is core.ABSENT else function(result, item)
    if result is core.ABSENT:
        raise TypeError("reduce() of empty iterable with no initial value")
    return result


@replaces(functools.partial)
class Partial:
    def __init__(self, function: Any, /, *args: Any, **keywords: Any) -> None:
        self.func, self.args, self.keywords = function, args, keywords

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


@replaces(functools.cache)
class Cached:
    """With a `maxsize`, it forgets the call that was least recently made."""

    def __init__(self, function: Any, maxsize: Any = None, /) -> None:
        self._function, self._maxsize, self._results = function, maxsize, {}  # type: ignore[var-annotated]

    def __call__(
        self, a: Any = core.ABSENT, b: Any = core.ABSENT, c: Any = core.ABSENT, d: Any = core.ABSENT, /
    ) -> Any:
        key = a if b is core.ABSENT else (a, b) if c is core.ABSENT else (a, b, c, d)
        results, function = self._results, self._function
        if key in results:
            if self._maxsize is not None:
                results[key] = results.pop(key)
            return results[key]
        if b is core.ABSENT:
            result = function() if a is core.ABSENT else function(a)
        elif d is core.ABSENT:
            result = function(a, b) if c is core.ABSENT else function(a, b, c)
        else:
            result = function(a, b, c, d)
        remember(results, key, result, self._maxsize)
        return result

    def cache_clear(self) -> None:
        self._results.clear()


def remember(results: Any, key: Any, result: Any, maxsize: Any) -> None:
    """For a function of the host's that has a cache."""
    results[key] = result
    if maxsize is not None and len(results) > maxsize:
        results._delete(results._oldest())


@replaces(functools.lru_cache)
def lru_cache(maxsize: Any = 128) -> Any:
    if maxsize is None or isinstance(maxsize, int):
        return lambda function: Cached(function, maxsize)
    return Cached(maxsize, 128)


@replaces(functools.wraps)
def wraps(_: Any, /) -> Any:
    return lambda wrapper: wrapper


@replaces(functools.cmp_to_key)
def cmp_to_key(compare: Any, /) -> Any:
    return lambda value: _Ranked(value, compare)


class _Ranked:
    def __init__(self, value: Any, compare: Any) -> None:
        self._value, self._compare = value, compare

    def __lt__(self, other: Any) -> Any:
        return self._compare(self._value, other._value) < 0

    def __gt__(self, other: Any) -> Any:
        return self._compare(self._value, other._value) > 0


@replaces(copy.copy)
def shallow_copy(value: Any, /) -> Any:
    if hasattr(value, "__copy__"):
        return value.__copy__()
    if isinstance(value, Record) and not hasattr(value, "__is_collection__"):
        return core.duplicate(value)
    return value.copy() if isinstance(value, list | np.ndarray | Record) else value  # type: ignore[union-attr]


def _deep_copy(value: Any, originals: Any, copies: Any) -> Any:
    if isinstance(value, tuple) and not isinstance(value, Record):
        return tuple([_deep_copy(item, originals, copies) for item in value])
    if not isinstance(value, list | np.ndarray | Record):
        return value
    if isinstance(value, Record) and not isinstance(value, dict | set):
        core.refuse("in a kernel, copy.deepcopy() takes no instance; make a new one")
    for at, original in enumerate(originals):
        if original is value:
            return copies[at]
    originals.append(value)
    copies.append(result := value.copy())  # type: ignore[union-attr]
    if isinstance(value, list):
        for at, item in enumerate(value):
            result[at] = _deep_copy(item, originals, copies)
    elif isinstance(value, dict):
        for key, item in value.items():
            result[key] = _deep_copy(item, originals, copies)
    return result


@replaces(copy.deepcopy)
def deep_copy(value: Any, /) -> Any:
    return _deep_copy(value, [], [])


@replaces(math.fsum)
def fsum(iterable: Any, /) -> Any:
    return sum((float(item) for item in iterable), 0.0)


@replaces(math.dist)
def dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    distance = 0.0
    for a, b in zip(p, q):  # noqa: B905
        distance = math.hypot(distance, a - b)
    return distance


@replaces(math.lcm)
def lcm(*integers: Any) -> Any:
    result = 1
    for n in integers:
        result = abs(result // math.gcd(result, n) * n) if result and n else 0
    return result
