"""NumPy's functions."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements
from epy.compiler.stdlib.sums import mean_of_ints, summed


def _numbers(a: Any) -> Any:
    if isinstance(a, np.ndarray):
        return core.flatten(a)
    for item in a:
        if not isinstance(item, int | float | np.uint32):
            raise TypeError("in a kernel, NumPy's reductions take an array or a flat list of numbers")
    return a


@implements("numpy.sum", method=True)
def array_sum(a: Any, /) -> Any:
    items = _numbers(a)
    if len(items) and isinstance(items[0], np.uint32):  # NumPy widens those for a sum, so it must not wrap
        return sum(int(item) if isinstance(item, np.uint32) else item for item in items)
    return summed(items, 0)


@implements("numpy.mean", method=True)
def array_mean(a: Any, /) -> Any:
    items = _numbers(a)
    if len(items) == 0:
        return math.nan
    for item in items:
        if isinstance(item, float):
            return summed(items, 0.0) / len(items)
    return mean_of_ints(items)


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
    if len(a) and isinstance(a[0], bool) and isinstance(b[0], bool):
        raise TypeError("in a kernel, dot() does not take two bool arrays")
    return summed(core.flatten(a), 0, core.flatten(b))
