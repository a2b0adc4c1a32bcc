"""What NumPy's functions do in another way with `bits=64`, where a total's dtype depends on its terms'."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import sums
from epy.compiler.stdlib.numpy import elements, making, products, reductions, shapes
from epy.compiler.stdlib.registry import Flag, at_64_bits


def _of_totals(dtype: Any) -> Any:
    return dtype if dtype == np.float32 or dtype == np.float64 or dtype == np.uint64 else np.int64


def _of_fractions(dtype: Any) -> Any:
    return np.float32 if dtype == np.float32 else np.float64


def _as_scalar(number: Any, dtype: Any) -> Any:
    if dtype == np.float32:
        return np.float32(number)
    if dtype == np.float64:
        return np.float64(number)
    return np.uint64(number) if dtype == np.uint64 else np.int64(number)


@at_64_bits(reductions.reduced)
def reduced(reduce: Any, a: Any, axis: Any, keepdims: Flag, least: Any, option: Any = None) -> Any:
    if isinstance(least, bool):
        dtype: Any = np.result_type(a)
    elif isinstance(least, int):
        dtype = _of_totals(np.result_type(a))
    elif isinstance(least, float) or least == np.float32:
        dtype = _of_fractions(np.result_type(a))
    else:
        dtype = np.int64 if least == np.int32 else least
    if axis is not None or keepdims is not None:
        return reductions._along(reduce, np.asarray(a), axis, keepdims, dtype, option)
    result = reduce(reductions.in_a_row(a), option)
    return (
        _as_scalar(result, dtype)
        if dtype == np.float32 or dtype == np.float64 or dtype == np.int64
        else core.numpy_scalar(result)
    )


@at_64_bits(reductions._widened)
def _widened(a: Any, dtype: Any) -> Any:
    return a if dtype is None else np.asarray(a, dtype)


@at_64_bits(reductions._sum)
def _sum(items: Any, _: None) -> Any:
    return sums.summed(items, _as_scalar(0, _of_totals(np.result_type(items))))


@at_64_bits(reductions._product)
def _product(items: Any, _: None) -> Any:
    return math.prod(items, start=_as_scalar(1, _of_totals(np.result_type(items))))


@at_64_bits(reductions._mean)
def _mean(items: Any, _: None) -> Any:
    total = sums.summed(items, _as_scalar(0, _of_fractions(np.result_type(items))))
    return elements.divide(total, float(len(items)))


@at_64_bits(reductions._accumulated)
def _accumulated(step: Any, a: Any, axis: Any) -> Any:
    out = np.array(a, _of_totals(np.result_type(a)))
    reductions.each_lane(step, core.flatten(out) if axis is None else core.move_axis(out, axis, -1))
    return core.flatten(out) if axis is None else out


@at_64_bits(products._zero)
def _zero(dtype: Any) -> Any:
    if dtype == np.int8 or dtype == np.int16:
        return shapes.as_narrow(0, dtype)
    if dtype == np.uint8 or dtype == np.uint16 or dtype == np.uint32:
        return np.uint32(0)
    return _as_scalar(0, dtype)


@at_64_bits(products._plus_product)
def _plus_product(total: Any, a: Any, b: Any) -> Any:
    dtype = np.result_type(total)
    if dtype == np.float32:
        return core.multiply_add(total, np.float32(a), np.float32(b))
    if dtype == np.int8 or dtype == np.int16:
        return shapes.as_narrow(int(total) + int(a) * int(b), dtype)
    if dtype == np.uint32:
        return total + np.uint32(a) * np.uint32(b)
    return total + _as_scalar(a, dtype) * _as_scalar(b, dtype)


@at_64_bits(products._of_vectors)
def _of_vectors(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b)
    if core.is_spread() is not None and (dtype == np.float32 or dtype == np.float64):
        return np.sum(a * b)
    if dtype == np.float32:
        return core.numpy_scalar(sums.summed(a, np.float32(0), b))
    total = _zero(dtype)
    for k in range(len(b)):
        total = _plus_product(total, a[k], b[k])
    return total != 0 if dtype == np.bool_ else total


@at_64_bits(making.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first, float) or isinstance(end, float) or isinstance(step, float):
        out = np.empty(max(math.ceil((end - first) / step), 0), np.float64 if dtype is None else dtype)
        # NumPy steps by the first two, as they are stored.
        if out.dtype == np.float64 or out.dtype == np.float32:
            first, step = float(first), float(first + step) - float(first)
        else:
            first, step = int(first), int(first + step) - int(first)
    else:
        first, step = int(first), int(step)
        out = np.empty(max(-((first - int(end)) // step), 0), np.int64 if dtype is None else dtype)
    for i in range(len(out)):
        out[i] = first + i * step
    return out


@at_64_bits(elements.whole_power)
def whole_power(a: Any, b: Any) -> Any:
    if b < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return core.whole_power(a, b)
