"""From many elements to one, for a whole array or along an axis."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.prange import prange
from epy.compiler.stdlib.numpy.elements import divide, sqrt
from epy.compiler.stdlib.numpy.shapes import from_start, one_axis_fewer
from epy.compiler.stdlib.registry import Flag, implements
from epy.compiler.stdlib.sums import mean_of_ints, summed


def in_a_row(a: Any) -> Any:
    """The numbers in an array or in nested lists."""
    if isinstance(a, core.Strided):
        return a if a.ndim == 1 else np.ravel(a)
    if isinstance(a, np.ndarray):
        return core.flatten(a)
    if isinstance(a, core.Number):
        return [a]
    for item in a:
        if not isinstance(item, core.Number):
            return core.flatten(np.array(a))
    return a


def _fill(out: Any, reduce: Any, lanes: Any, option: Any) -> None:
    for i in prange(len(out)):
        if out.ndim == 1:
            out[i] = reduce(in_a_row(lanes[i]), option)
        else:
            _fill(out[i], reduce, lanes[i], option)


def _along(reduce: Any, a: Any, axis: Any, keepdims: Flag, dtype: Any, option: Any) -> Any:
    """`reduce` takes a row of numbers and the option."""
    if isinstance(axis, tuple):
        return _along_two(reduce, a, axis, keepdims, dtype, option)
    lanes = a if axis is None else core.move_axis(a, axis, -1)
    if axis is None or lanes.ndim == 1:
        result = reduce(in_a_row(lanes), option)
        return result if keepdims is None else _alone(result, a, dtype)
    out = np.empty(lanes.shape[:-1], dtype)
    _fill(out, reduce, lanes, option)
    return out if keepdims is None else np.expand_dims(out, axis).copy()


def _along_two(reduce: Any, a: Any, axes: Any, keepdims: Flag, dtype: Any, option: Any) -> Any:
    if len(axes) != 2 or from_start(a, axes[0]) == from_start(a, axes[1]):
        raise ValueError("in a kernel, axis is an int or a tuple of two different ones")
    first, second = from_start(a, axes[0]), from_start(a, axes[1])
    low, high = min(first, second), max(first, second)
    if low < 0:
        raise ValueError(f"axis {low - a.ndim} is out of bounds for array of dimension {a.ndim}")
    lanes = core.move_axis(core.move_axis(a, high, -1), low, -2)
    if lanes.ndim == 2:
        return _along(reduce, a, None, keepdims, dtype, option)
    out = np.empty(lanes.shape[:-2], dtype)
    _fill(out, reduce, lanes, option)
    return out if keepdims is None else np.expand_dims(np.expand_dims(out, low), high).copy()


def _alone(number: Any, like: Any, dtype: Any) -> Any:
    """In an array that has as many dimensions as the other."""
    return np.full(1, number, dtype) if like.ndim == 1 else _alone(number, one_axis_fewer(like), dtype)[None]


def reduced(reduce: Any, a: Any, axis: Any, keepdims: Flag, least: Any, option: Any = None) -> Any:
    """The result's dtype is what the array's is promoted to by the number `least`, or with a dtype there, that one."""
    if axis is None and keepdims is None:
        return core.numpy_scalar(reduce(in_a_row(a), option))
    a = np.asarray(a)
    dtype = np.result_type(a, least) if isinstance(least, int | float) else least
    return _along(reduce, a, axis, keepdims, dtype, option)


def _widened(a: Any, dtype: Any) -> Any:
    """For a total of that dtype. Integers are added as int32 anyway, so those need no copy for one."""
    if dtype is None or (dtype == np.int32 and np.result_type(a, np.int32(1)) == np.int32):
        return a
    if dtype != np.int32 and dtype != np.float32 and dtype != np.complex64:
        raise TypeError("in a kernel, the dtype of a total is an int32, a float or a complex one")
    return np.asarray(a, dtype)


def _sum(items: Any, _: None) -> Any:
    if isinstance(items, np.ndarray) and items.dtype == np.complex64:
        return complex(sum((z.real for z in items), 0.0), sum((z.imag for z in items), 0.0))
    if len(items) and isinstance(items[0], np.uint32):  # NumPy widens those for a sum, so it must not wrap
        return sum(int(item) if isinstance(item, np.uint32) else item for item in items)
    if isinstance(items, np.ndarray) and items.dtype == np.float32:
        return summed(items, 0.0)
    total = summed(items, 0)
    return (
        total if isinstance(total, float | complex) else int(total)
    )  # wide, so that it makes no uint8 array wrap


@implements("numpy.sum", method=True)
def array_sum(a: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_sum, _widened(a, dtype), axis, keepdims, np.int32(1))


def _product(items: Any, _: None) -> Any:
    if isinstance(items, np.ndarray) and items.dtype == np.float32:
        return math.prod(items, start=1.0)
    if isinstance(items, np.ndarray) and items.dtype == np.complex64:
        return math.prod(items, start=1 + 0j)
    return math.prod(item if isinstance(item, float | complex) else int(item) for item in items)


@implements("numpy.prod", method=True)
def prod(a: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_product, _widened(a, dtype), axis, keepdims, np.int32(1))


def _mean(items: Any, _: None) -> Any:
    if isinstance(items, np.ndarray) and items.dtype == np.complex64:
        return np.divide(_sum(items, None), len(items))
    if isinstance(items, np.ndarray) and items.dtype == np.float32:
        return divide(summed(items, 0.0), float(len(items)))
    for item in items:
        if isinstance(item, float | complex):
            return summed(items, 0.0) / len(items)
    return mean_of_ints(items) if len(items) else math.nan


@implements("numpy.mean", method=True)
def mean(a: Any, /, axis: Any = None, dtype: Any = None, *, keepdims: Flag = None) -> Any:
    if dtype is not None and dtype != np.float32 and dtype != np.float64 and dtype != np.complex64:
        raise TypeError("in a kernel, the dtype of a mean is a float or a complex one")
    return reduced(_mean, _widened(a, dtype), axis, keepdims, 1.0)


def _offset(item: Any, origin: Any) -> Any:
    """Of ints it is exact, unless it overflows."""
    if isinstance(item, complex) or isinstance(origin, complex):
        return item - origin
    if isinstance(item, float) or isinstance(origin, float) or (item < 0) != (origin < 0):
        return float(item) - float(origin)
    return float(item - origin) if item > origin else -float(origin - item)


def squared_size(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if isinstance(x, complex) else x * x


def _variance(items: Any, ddof: Any) -> Any:
    if core.is_spread() is not None and isinstance(items, np.ndarray) and items.dtype == np.float32:
        rough = np.mean(items)  # its error is what the second sum takes out
        squares = np.sum((items - rough) ** 2) - np.sum(items - rough) ** 2 / max(len(items), 1)
        return divide(float(np.maximum(squares, 0)), float(max(len(items) - ddof, 0)))
    # From the first item, so that the size of the mean costs no digits.
    if len(items) == 0:
        return math.nan
    origin = items[0]
    middle = sum(_offset(item, origin) for item in items) / len(items)
    squares = sum(squared_size(_offset(item, origin) - middle) for item in items)
    return divide(float(squares), float(max(len(items) - ddof, 0)))


@implements("numpy.var", method=True)
def var(a: Any, /, axis: Any = None, *, ddof: Any = 0, keepdims: Flag = None) -> Any:
    return reduced(_variance, a, axis, keepdims, np.float32, ddof)


def _deviation(items: Any, ddof: Any) -> Any:
    return sqrt(_variance(items, ddof))


@implements("numpy.std", method=True)
def std(a: Any, /, axis: Any = None, *, ddof: Any = 0, keepdims: Flag = None) -> Any:
    return reduced(_deviation, a, axis, keepdims, np.float32, ddof)


def _position(items: Any, largest: Flag) -> Any:
    if len(items) == 0:
        raise ValueError("an empty array has no smallest or largest element")
    best = 0
    for i in range(len(items)):
        if items[i] != items[i]:
            return i
        if items[i] < items[best] if largest is None else items[i] > items[best]:
            best = i
    return best


@implements("numpy.argmin", method=True)
def argmin(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_position, a, axis, keepdims, np.int32)


@implements("numpy.argmax", method=True)
def argmax(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_position, a, axis, keepdims, np.int32, True)


def _extreme(items: Any, largest: Flag) -> Any:
    return items[_position(items, largest)]


@implements("numpy.amin")
@implements("numpy.min", method=True)
def array_min(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_extreme, a, axis, keepdims, False)


@implements("numpy.amax")
@implements("numpy.max", method=True)
def array_max(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_extreme, a, axis, keepdims, False, True)


def _any(items: Any, _: None) -> Any:
    return any(items)


@implements("numpy.any", method=True)
def array_any(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_any, a, axis, keepdims, np.bool_)


def _all(items: Any, _: None) -> Any:
    return all(items)


@implements("numpy.all", method=True)
def array_all(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_all, a, axis, keepdims, np.bool_)


def _count(items: Any, _: None) -> Any:
    return sum(1 for item in items if item)


@implements("numpy.count_nonzero")
def count_nonzero(a: Any, /, axis: Any = None, *, keepdims: Flag = None) -> Any:
    return reduced(_count, a, axis, keepdims, np.int32)


def each_lane(change: Any, lanes: Any) -> None:
    """Calls it with every row along the last axis."""
    if lanes.ndim == 1:
        change(lanes)
    else:
        for part in lanes:
            each_lane(change, part)


def _accumulated(step: Any, a: Any, axis: Any) -> Any:
    out = np.array(a, np.result_type(a, np.int32(1)))
    each_lane(step, core.flatten(out) if axis is None else core.move_axis(out, axis, -1))
    return core.flatten(out) if axis is None else out


def _add_up(lane: Any) -> None:
    for i in range(1, len(lane)):
        lane[i] += lane[i - 1]


@implements("numpy.cumsum", method=True)
def cumsum(a: Any, /, axis: Any = None, dtype: Any = None) -> Any:
    return _accumulated(_add_up, _widened(a, dtype), axis)


def _multiply_up(lane: Any) -> None:
    for i in range(1, len(lane)):
        lane[i] *= lane[i - 1]


@implements("numpy.cumprod", method=True)
def cumprod(a: Any, /, axis: Any = None) -> Any:
    return _accumulated(_multiply_up, a, axis)


@implements("numpy.clip", method=True)
def clip(
    a: Any, /, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip() takes a_min and a_max, or min and max")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if low is None:
        result = np.positive(a) if high is None else np.minimum(a, high)
    else:
        result = np.maximum(a, low) if high is None else np.minimum(np.maximum(a, low), high)
    return result if out is None else np.positive(result, out=out)


@implements("numpy.around")
@implements("numpy.round", method=True)
def array_round(a: Any, /, decimals: Any = None) -> Any:
    if (
        np.result_type(a) != np.float32
        and np.result_type(a) != np.float64
        and np.result_type(a) != np.complex64
    ):
        if decimals is not None and decimals < 0:
            raise ValueError("in a kernel, round() takes integers only to 0 or more decimals")
        return np.positive(a)
    if decimals is None:
        return np.rint(a)
    scale = 10.0 ** abs(core.to_index(decimals))
    return np.rint(np.multiply(a, scale)) / scale if decimals >= 0 else np.rint(np.divide(a, scale)) * scale


@implements("numpy.isclose")
def isclose(a: Any, b: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    is_near = np.abs(np.multiply(a, 1.0) - np.multiply(b, 1.0)) <= atol + rtol * np.abs(np.multiply(b, 1.0))
    return is_near & np.isfinite(b) | np.equal(a, b)


@implements("numpy.allclose")
def allclose(a: Any, b: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return all(in_a_row(isclose(a, b, rtol, atol)))


@implements("numpy.array_equal")
def array_equal(a1: Any, a2: Any, /) -> Any:
    return np.shape(a1) == np.shape(a2) and all(in_a_row(np.equal(a1, a2)))
