"""Sorting, searching and counting. A NaN comes after every number."""

import builtins
import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.numpy.reductions import each_lane, in_a_row, reduced
from epy.compiler.stdlib.registry import Flag, implements


def _precedes(a: Any, b: Any) -> Any:
    return a < b or (isinstance(b, float) and b != b and a == a)


def _shell_sort(items: Any, keys: Any) -> None:
    """With `keys`, the items are indexes of those, and equal keys stay in order."""
    gap = 1
    while gap < len(items) // 5:
        gap = 9 * gap // 4 + 2
    while gap:
        for i in range(gap, len(items)):
            item = items[i]
            while i >= gap and _goes_before(item, items[i - gap], keys):
                items[i] = items[i - gap]
                i -= gap
            items[i] = item
        gap = max(4 * (gap - 1) // 9, 1) if gap > 1 else 0


def _goes_before(a: Any, b: Any, keys: Any) -> Any:
    if keys is None:
        return _precedes(a, b)
    return not _precedes(keys[b], keys[a]) if a < b else _precedes(keys[a], keys[b])


def _sort_lane(lane: Any) -> None:
    _shell_sort(lane, None)


def sort_in_place(a: Any, axis: Any = -1) -> None:
    each_lane(_sort_lane, core.move_axis(a, axis, -1))


@implements("numpy.sort")
def sort(a: Any, /, axis: Any = -1) -> Any:
    out = np.ravel(np.array(a)) if axis is None else np.array(a)
    sort_in_place(out, -1 if axis is None else axis)
    return out


def _order(out: Any, keys: Any) -> None:
    for i in range(len(out)):
        if out.ndim == 1:
            out[i] = i
        else:
            _order(out[i], keys[i])
    if out.ndim == 1:
        _shell_sort(out, keys)


@implements("numpy.argsort", method=True)
def argsort(a: Any, /, axis: Any = -1, kind: Any = None) -> Any:
    """It is stable, which suits every `kind`."""
    if axis is None:
        return argsort(np.ravel(a))
    a = np.asarray(a)
    out = np.empty(a.shape, np.int64)
    _order(core.move_axis(out, axis, -1), core.move_axis(a, axis, -1))
    return out


def position_in(a: Any, value: Any, is_right: Any) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) >> 1
        if not _precedes(value, a[middle]) if is_right else _precedes(a[middle], value):
            low = middle + 1
        else:
            high = middle
    return low


@implements("numpy.searchsorted", method=True)
def searchsorted(a: Any, /, v: Any, side: Any = None) -> Any:
    is_right = side is not None and side == "right"
    if side is not None and not is_right and side != "left":
        raise ValueError("search side must be 'left' or 'right'")
    if isinstance(v, core.Number):
        return core.numpy_scalar(position_in(a, v, is_right))
    out = np.empty(np.shape(v), np.int64)
    places = core.flatten(out)
    for i, value in enumerate(in_a_row(v)):
        places[i] = position_in(a, value, is_right)
    return out


@implements("numpy.flatnonzero")
def flatnonzero(a: Any, /) -> Any:
    items = in_a_row(a)
    out, count = np.empty(np.count_nonzero(items), np.int64), 0
    for i in range(len(items)):
        if items[i]:
            out[count] = i
            count += 1
    return out


def _on_axis(flat: Any, a: Any, axis: Any) -> Any:
    below = math.prod(a.shape[later] for later in range(axis + 1, a.ndim))
    out = flat.copy()
    for i in range(len(out)):
        out[i] = out[i] // below % a.shape[axis]
    return out


@implements("numpy.nonzero", method=True)
def nonzero(a: Any, /) -> Any:
    a = np.asarray(a)
    flat = flatnonzero(a)
    if a.ndim == 1:
        return (flat,)
    if a.ndim == 2:
        return _on_axis(flat, a, 0), _on_axis(flat, a, 1)
    if a.ndim == 3:
        return _on_axis(flat, a, 0), _on_axis(flat, a, 1), _on_axis(flat, a, 2)
    raise ValueError("in a kernel, nonzero() and masks have at most three dimensions")


@implements("numpy.unique")
def unique(ar: Any, /, *, return_counts: Flag = None) -> Any:
    items, kept = sort(ar, None), 0
    counts = None if return_counts is None else np.zeros(len(items), np.int64)
    for item in items:
        if not kept or _precedes(items[kept - 1], item):
            items[kept] = item
            kept += 1
        if counts is not None:
            counts[kept - 1] += 1
    return items[:kept].copy() if counts is None else (items[:kept].copy(), counts[:kept].copy())


def _median(row: Any, _: None) -> Any:
    items = sort(row, None)
    if not len(items) or items[-1] != items[-1]:
        return math.nan
    return np.mean(items[(len(items) - 1) // 2 : len(items) // 2 + 1])


@implements("numpy.median")
def median(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_median, a, axis, keepdims, np.float32)


@implements("numpy.bincount")
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if len(x) and np.min(x) < 0:
        raise ValueError("'list' argument must have no negative elements")
    if weights is not None and len(weights) != len(x):
        raise ValueError("The weights and list don't have the same length.")
    out = np.zeros(
        max(int(np.max(x)) + 1 if len(x) else 0, minlength), np.int64 if weights is None else np.float64
    )
    for i in range(len(x)):
        out[core.to_index(x[i])] += 1 if weights is None else weights[i]
    return out


def _even_edges(items: Any, count: Any, bounds: Any) -> Any:
    if bounds is not None:
        low, high = float(bounds[0]), float(bounds[1])
    else:
        low, high = (float(np.min(items)), float(np.max(items))) if len(items) else (0.0, 1.0)
    if count < 1 or not -math.inf < low <= high < math.inf:
        raise ValueError("histogram() needs at least one bin, and a finite range")
    return np.linspace(low - 0.5, high + 0.5, count + 1) if low == high else np.linspace(low, high, count + 1)


@implements("numpy.histogram")
def histogram(a: Any, /, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    items, shares = in_a_row(a), None if weights is None else in_a_row(weights)
    if shares is not None and len(shares) != len(items):
        raise ValueError("weights should have the same shape as a.")
    edges = _even_edges(items, bins, range) if isinstance(bins, int) else np.asarray(bins)
    for i in builtins.range(1, len(edges)):
        if edges[i] < edges[i - 1]:
            raise ValueError("`bins` must increase monotonically, when an array")
    counts = np.zeros(len(edges) - 1, np.int64 if weights is None else np.result_type(weights))
    for i, item in enumerate(items):
        if edges[0] <= item <= edges[-1]:
            counts[min(position_in(edges, item, True), len(counts)) - 1] += 1 if shares is None else shares[i]
    return counts, edges


@implements("numpy.argwhere")
def argwhere(a: Any, /) -> Any:
    return np.column_stack(nonzero(a))


@implements("numpy.isin")
def isin(element: Any, test_elements: Any, /) -> Any:
    wanted = in_a_row(test_elements)
    if isinstance(element, core.Number):
        return core.numpy_scalar(element in wanted)
    out = np.empty(np.shape(element), np.bool_)
    flags = core.flatten(out)
    for i, item in enumerate(in_a_row(element)):
        flags[i] = item in wanted
    return out
