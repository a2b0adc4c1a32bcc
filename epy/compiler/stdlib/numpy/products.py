"""Sums of products, and differences. As in BLAS, those of floats may be fused and reordered."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.prange import prange
from epy.compiler.stdlib.numpy.making import diagonal
from epy.compiler.stdlib.numpy.shapes import as_narrow
from epy.compiler.stdlib.numpy.sorting import position_in
from epy.compiler.stdlib.registry import implements
from epy.compiler.stdlib.sums import summed

_FEWEST_SPREAD_PRODUCTS = 8192
_NOT_NEGATIVE = 0xFFFFFF  # a mask that changes no index, and tells machine code that none counts from the end


def _plus_complex_product(total: Any, a: Any, b: Any) -> Any:
    real = core.multiply_add(total.real, float(a.real), float(b.real))
    if not isinstance(a, complex):
        return core.make_complex(real, core.multiply_add(total.imag, float(a), b.imag))
    imag = core.multiply_add(total.imag, a.imag, float(b.real))
    if not isinstance(b, complex):
        return core.make_complex(real, imag)
    return core.make_complex(
        core.multiply_add(real, -a.imag, b.imag), core.multiply_add(imag, a.real, b.imag)
    )


def _plus_product(total: Any, a: Any, b: Any) -> Any:
    if isinstance(total, float):
        return core.multiply_add(total, float(a), float(b))
    if isinstance(total, complex):
        return _plus_complex_product(total, a, b)
    if np.result_type(total) == np.int8 or np.result_type(total) == np.int16:
        return as_narrow(total + int(a) * int(b), np.result_type(total))
    return total + np.uint32(a) * np.uint32(b) if isinstance(total, np.uint32) else total + int(a) * int(b)


def _zero(dtype: Any) -> Any:
    """An unsigned total is a uint32, of which a narrower array keeps the low bits."""
    if dtype == np.int8 or dtype == np.int16:
        return as_narrow(0, dtype)
    if dtype == np.uint8 or dtype == np.uint16 or dtype == np.uint32:
        return np.uint32(0)
    return 0.0 if dtype == np.float32 else 0j if dtype == np.complex64 else 0


def _one_by_one(out: Any, a: Any, b: Any) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            total = _zero(out.dtype)
            for k in range(len(b)):
                total = _plus_product(total, a[i, k], b[k, j])
            out[i, j] = total


def _tiled_product(_: Any, out: Any, a: Any, b: Any) -> None:
    core.tiled_product(out, a, b)


def _stacked(out: Any, a: Any, b: Any) -> None:
    """The matrices are in the last two axes, and the other axes broadcast."""
    if out.ndim != 2:
        for i in range(len(out)):
            _stacked(out[i], a[i if len(a) > 1 else 0], b[i if len(b) > 1 else 0])
    elif core.is_spread() is not None and a.dtype == np.float32 and b.dtype == np.float32:
        is_worth_it = float(out.size) * len(b) > _FEWEST_SPREAD_PRODUCTS
        if is_worth_it:
            core.move_to_dram(out)
        core.fork_to_fill(_tiled_product, is_worth_it, out, a, b)
    elif not (a.dtype == np.float32 and b.dtype == np.float32 and core.multiply_matrices(out, a, b)):
        _one_by_one(out, a, b)


def _with_axes_of(a: Any, other: Any) -> Any:
    """New axes go in front."""
    if a.ndim == 2 and other.ndim != 2:
        return _with_axes_of(a[None], other)
    if a.ndim == 3 and other.ndim == 4:
        return a[None]
    return a


def _of_matrices(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b)
    if a.ndim == 2 and b.ndim == 2:
        out = core.unfilled(dtype, a.shape[0], b.shape[1])
    else:
        a, b = _with_axes_of(a, b), _with_axes_of(b, a)
        if a.ndim != b.ndim:
            raise ValueError(
                "in a kernel, stacks of matrices of more than four dimensions must both have as many"
            )
        rows, columns = a.shape[:-1] + (1,), b.shape[:-2] + (1, b.shape[-1])  # noqa: RUF005
        out = core.new_broadcast(dtype, np.empty(rows, np.uint8), np.empty(columns, np.uint8))
    _stacked(out, a, b)
    return out


def _check_aligned(a: Any, b: Any, length: Any) -> None:
    if a.shape[-1] != length:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for a matrix product")


@implements("numpy.matmul")
def matmul(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if b.ndim == 1:
        _check_aligned(a, b, len(b))
        if a.ndim == 1:
            return _of_vectors(a, b)
        if core.is_spread() is not None and a.ndim == 2 and a.dtype == np.float32 and b.dtype == np.float32:
            return core.flatten(_of_matrices(a, b[:, None]))
        out = np.empty(a.shape[:-1], np.result_type(a, b))
        _with_vector(out, a, b)
        return out
    _check_aligned(a, b, b.shape[-2])
    return matmul(core.move_axis(b, -1, -2), a) if a.ndim == 1 else _of_matrices(a, b)


def _of_vectors(a: Any, b: Any) -> Any:
    if core.is_spread() is not None and np.result_type(a, b) == np.float32:
        return np.sum(a * b)
    if a.dtype == np.complex64 or b.dtype == np.complex64:
        return core.numpy_scalar(_one_sum(a, b))
    total = core.numpy_scalar(summed(a, 0.0 if a.dtype == np.float32 or b.dtype == np.float32 else 0, b))
    return total != 0 if len(a) and isinstance(a[0], bool) and isinstance(b[0], bool) else total


def _one_sum(a: Any, b: Any) -> Any:
    total = 0j
    for k in range(len(b)):
        total = _plus_product(total, a[k], b[k])
    return total


def _with_vector(out: Any, a: Any, b: Any) -> None:
    for i in prange(len(out)):
        if out.ndim != 1:
            _with_vector(out[i], a[i], b)
        else:
            total = _zero(out.dtype)
            for k in range(len(b)):
                total = _plus_product(total, a[i, k], b[k])
            out[i] = total


def matmul_in_place(a: Any, b: Any) -> Any:
    np.positive(matmul(a, b), out=a)
    return a


@implements("numpy.dot", method=True)
def dot(a: Any, b: Any, /) -> Any:
    if isinstance(a, core.Number) or isinstance(b, core.Number):
        return np.multiply(a, b)
    b = np.asarray(b)
    if b.ndim != 1 and b.ndim != 2:
        raise ValueError("in a kernel, the second array of dot() has one or two dimensions; use @")
    return matmul(a, b)


@implements("numpy.vdot")
def vdot(a: Any, b: Any, /) -> Any:
    return matmul(np.ravel(a).conjugate(), np.ravel(b))


@implements("numpy.inner")
def inner(a: Any, b: Any, /) -> Any:
    return dot(a, np.transpose(b))


@implements("numpy.cross")
def cross(a: Any, b: Any, /) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("in a kernel, cross() takes vectors of three components")
    out = core.new_broadcast(np.result_type(a, b), a, b)
    for i in range(3):
        out[..., i] = a[..., i - 2] * b[..., i - 1] - a[..., i - 1] * b[..., i - 2]
    return out


@implements("numpy.polyval")
def polyval(p: Any, x: Any, /) -> Any:
    x = np.asarray(x)
    total = np.multiply(x, 0) + np.zeros(1, np.result_type(p))[0]
    for coefficient in p:
        total = total * x + coefficient
    return total


@implements("numpy.trace", method=True)
def trace(a: Any, /, offset: Any = 0) -> Any:
    return diagonal(a, offset).sum()


def _variables(m: Any, rowvar: Any) -> Any:
    """A row for each."""
    m = np.asarray(m)
    if m.ndim != 1 and m.ndim != 2:
        raise ValueError("m has more than 2 dimensions")
    return m[None] if m.ndim == 1 else core.move_axis(m, 0, 0 if rowvar else 1)


@implements("numpy.cov")
def cov(m: Any, /, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    m, lost = np.asarray(m), (0 if bias else 1) if ddof is None else ddof
    if m.ndim == 1 and y is None:
        return np.var(m, ddof=lost)
    rows = (
        _variables(m, rowvar) if y is None else np.concatenate((_variables(m, rowvar), _variables(y, rowvar)))
    )
    centred = rows - rows.mean(1, keepdims=True)
    out = np.empty((len(rows), len(rows)), centred.dtype)
    for i in range(len(rows)):
        out[:, i] = centred @ centred[i].conjugate() / max(rows.shape[1] - lost, 0)
    return out


def _edge(out: Any, a: Any, taps: Any, first: Any, start: Any, stop: Any) -> None:
    for i in range(start & _NOT_NEGATIVE, stop):
        total, n = _zero(out.dtype), first + i
        for k in range(max(n + 1 - len(a), 0) & _NOT_NEGATIVE, min(n + 1, len(taps))):
            total = _plus_product(total, a[n - k], taps[k])
        out[i] = total


def _sliding(a: Any, taps: Any, first: Any, count: Any) -> Any:
    """`count` outputs of the full convolution, from `first` on. They include all at which every tap meets a sample."""
    out, start, inner = (
        core.unfilled(np.result_type(a, taps), count),
        len(taps) - 1 - first,
        len(a) - len(taps) + 1,
    )
    if not (a.dtype == np.float32 and taps.dtype == np.float32 and core.convolve(out, start, a, taps)):
        start = inner = 0
    _edge(out, a, taps, first, 0, start)
    _edge(out, a, taps, first, start + inner, count)
    return out


@implements("numpy.convolve")
def convolve(a: Any, v: Any, /, mode: Any = None) -> Any:
    a, v = np.asarray(a), np.asarray(v)
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if a.ndim != 1 or v.ndim != 1 or not short:
        raise ValueError("convolve() takes two arrays of one dimension that are not empty")
    if mode is None or mode == "full":
        first, count = 0, long + short - 1
    elif mode == "same":
        first, count = (short - 1) // 2, long
    elif mode == "valid":
        first, count = short - 1, long - short + 1
    else:
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    return _sliding(a, v, first, count)


@implements("numpy.correlate")
def correlate(a: Any, v: Any, /, mode: Any = None) -> Any:
    a, v = np.asarray(a), np.asarray(v)
    if len(a) < len(v):  # which matters to where "same" starts
        return (
            convolve(v, a[::-1].conjugate().copy(), "valid" if mode is None else mode)[::-1]
            .conjugate()
            .copy()
        )
    return convolve(a, v[::-1].conjugate().copy(), "valid" if mode is None else mode)


@implements("numpy.diff")
def diff(a: Any, /, n: Any = 1, axis: Any = -1) -> Any:
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    out = core.move_axis(np.asarray(a), axis, 0)
    for _ in range(n):
        steps = out[1:] != out[:-1] if out.dtype == np.bool_ else out[1:] - out[:-1]
        out = core.move_axis(steps, 0, 0)
    return core.move_axis(out, 0, axis).copy()


def _interpolated(x: Any, xp: Any, fp: Any) -> Any:
    after = position_in(xp, x, True)
    if x != x or after in (0, len(xp)):
        return float(x if x != x else fp[0] if after == 0 else fp[-1])
    x0, y0 = float(xp[after - 1]), float(fp[after - 1])
    return y0 if x == x0 else y0 + (fp[after] - y0) / (xp[after] - x0) * (x - x0)


@implements("numpy.interp")
def interp(x: Any, xp: Any, fp: Any) -> Any:
    if len(xp) != len(fp) or not len(xp):
        raise ValueError("fp and xp must have the same length, and not be empty")
    if isinstance(x, core.Number):
        return _interpolated(x, xp, fp)
    out = np.array(x, np.float64)
    items = core.flatten(out)
    for i in range(len(items)):
        items[i] = _interpolated(items[i], xp, fp)
    return out
