"""NumPy's functions."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements


def _numbers(a: Any) -> Any:
    if isinstance(a, np.ndarray):
        return core.flatten(a)
    for item in a:
        if not isinstance(item, int | float | np.uint32):
            raise TypeError("in a kernel, NumPy's reductions take an array or a flat list of numbers")
    return a


@implements("numpy.sum", method=True)
def array_sum(a: Any, /) -> Any:
    # NumPy widens uint32 for a sum, so it must not wrap here.
    return sum(int(item) if isinstance(item, np.uint32) else item for item in _numbers(a))


@implements("numpy.mean", method=True)
def array_mean(a: Any, /) -> Any:
    items, total = _numbers(a), 0.0
    for item in items:
        total += item
    return total / len(items) if len(items) else math.nan


@implements("numpy.argmin", method=True)
def array_argmin(a: Any, /) -> Any:
    return _best(_numbers(a), False)


@implements("numpy.argmax", method=True)
def array_argmax(a: Any, /) -> Any:
    return _best(_numbers(a), True)


@implements("numpy.min", method=True)
def array_min(a: Any, /) -> Any:
    items = _numbers(a)
    return items[_best(items, False)]


@implements("numpy.max", method=True)
def array_max(a: Any, /) -> Any:
    items = _numbers(a)
    return items[_best(items, True)]


def _best(items: Any, largest: Any) -> Any:
    if len(items) == 0:
        raise ValueError("an empty array has no smallest or largest element")
    best = 0
    for i in range(len(items)):
        if items[i] != items[i]:
            return i
        if items[i] > items[best] if largest else items[i] < items[best]:
            best = i
    return best


@implements("numpy.dot", method=True)
def array_dot(a: Any, b: Any, /) -> Any:
    if a.ndim != 1 or b.ndim != 1 or len(a) != len(b):
        raise ValueError("in a kernel, dot() takes two arrays of one dimension and the same length")
    a, b, total = core.flatten(a), core.flatten(b), 0
    for i in range(len(a)):
        if isinstance(a[i], bool) and isinstance(b[i], bool):
            raise TypeError("in a kernel, dot() does not take two bool arrays")
        total += a[i] * b[i]
    return total
