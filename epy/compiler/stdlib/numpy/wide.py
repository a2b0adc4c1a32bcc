"""What NumPy's functions do in another way with `bits=64`, where a total's dtype depends on its terms'."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import complexes, sums
from epy.compiler.stdlib.numpy import elements, fft, making, products, reductions, shapes
from epy.compiler.stdlib.registry import Flag, at_64_bits


def _of_totals(dtype: Any) -> Any:
    if dtype == np.float32 or dtype == np.float64 or dtype == np.complex128 or dtype == np.uint64:
        return dtype
    return np.int64


def _of_fractions(dtype: Any) -> Any:
    return dtype if dtype == np.float32 or dtype == np.complex128 else np.float64


def _as_scalar(number: Any, dtype: Any) -> Any:
    if dtype == np.float32:
        return np.float32(number)
    if dtype == np.float64:
        return np.float64(number)
    if dtype == np.complex128:
        return np.complex128(number)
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
    if np.result_type(items) == np.complex128:
        return complex(sum((z.real for z in items), 0.0), sum((z.imag for z in items), 0.0))
    return sums.summed(items, _as_scalar(0, _of_totals(np.result_type(items))))


@at_64_bits(reductions._product)
def _product(items: Any, _: None) -> Any:
    return math.prod(items, start=_as_scalar(1, _of_totals(np.result_type(items))))


@at_64_bits(reductions._mean)
def _mean(items: Any, _: None) -> Any:
    if np.result_type(items) == np.complex128:
        return complexes.divide(_sum(items, None), complex(len(items)))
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


@at_64_bits(fft._transform)
def _transform(a: Any, n: Any, norm: Any, direction: Any) -> Any:
    """By Stockham's method, with a pass for each prime factor."""
    x, y, roots = np.zeros(n, complex), np.zeros(n, complex), np.zeros(n, complex)
    scale, turn = fft._scale(n, norm, direction), (2 * math.pi if direction else -2 * math.pi) / n
    for i in range(n):
        roots[i] = complex(math.sin(i * turn + math.pi / 2), math.sin(i * turn))
        is_mirrored = direction == fft._TO_REAL and 2 * i > n
        if (at := n - i if is_mirrored else i) < len(a):
            z = complex(a[at])
            x[i] = complex(z.real * scale, (-z.imag if is_mirrored else z.imag) * scale)
    done, left, radix = 1, n, 2
    while left > 1:
        while left % radix:
            radix += 1
        left //= radix
        for k in range(done * radix):
            for j in range(left):
                first = k % done * radix * left + j
                total, at = x[first], 0
                for q in range(1, radix):
                    at = (at + k * left) % n
                    total += x[first + q * left] * roots[at]
                y[k * left + j] = total
        x, y, done = y, x, done * radix
    return x
