"""Making arrays, and joining them."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.numpy.shapes import atleast_1d, from_start
from epy.compiler.stdlib.registry import implements


def _signed(x: Any) -> Any:
    return int(x) if isinstance(x, np.uint32) else x


@implements("numpy.arange")
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, _signed(start)) if stop is None else (_signed(start), _signed(stop))
    step = _signed(step)
    if isinstance(first + end + step, float):
        # A float32 quotient such as 0.3 / 0.1 may be a rounding above the whole number that a double is.
        count = math.ceil((end - first) / step * 0.9999998)
    else:
        count = -((first - end) // step)
    out = np.empty(max(count, 0), np.result_type(first, end, step) if dtype is None else dtype)
    if (
        isinstance(first + step, float) and out.dtype != np.float32
    ):  # NumPy steps by the first two, as they are stored
        first, step = int(first), int(first + step) - int(first)
    for i in range(len(out)):
        out[i] = first + i * step
    return out


@implements("numpy.linspace")
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = None) -> Any:
    start, stop = float(start), float(stop)
    out, step = np.empty(num), (stop - start) / max(num - 1 if endpoint else num, 1)
    for i in range(num):
        out[i] = start + i * step
    if endpoint and num > 1:
        out[-1] = stop
    return (
        out
        if dtype is None
        else (out if dtype == np.float32 or dtype == np.float64 else np.floor(out)).astype(dtype)
    )


@implements("numpy.logspace")
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return np.power(base, linspace(start, stop, num, endpoint))


@implements("numpy.fromfunction")
def fromfunction(function: Any, shape: Any, *, dtype: Any = None) -> Any:
    kind = np.float64 if dtype is None else dtype
    rows, columns = shape
    down, across = meshgrid(arange(rows, None, 1, kind), arange(columns, None, 1, kind), indexing="ij")
    return function(down, across)


@implements("numpy.fill_diagonal")
def fill_diagonal(a: Any, val: Any) -> None:
    values = np.ravel(val)
    for i in range(min(_matrix(a).shape)):
        a[i, i] = values[i % len(values)]


@implements("numpy.eye")
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    out = np.zeros((N, N if M is None else M), np.float64 if dtype is None else dtype)
    for i in range(max(-k, 0), min(N, out.shape[1] - k)):
        out[i, i + k] = 1
    return out


@implements("numpy.identity")
def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, None, 0, dtype)


@implements("numpy.full_like")
def full_like(a: Any, /, fill_value: Any, dtype: Any = None) -> Any:
    a = np.asarray(a)
    return np.full(a.shape, fill_value, a.dtype if dtype is None else dtype)


@implements("numpy.meshgrid")
def meshgrid(x: Any, y: Any, /, *, indexing: Any = None) -> Any:
    x, y = np.ravel(x), np.ravel(y)
    if indexing is None or indexing == "xy":
        return np.broadcast_to(x, (len(y), len(x))), np.broadcast_to(y[:, None], (len(y), len(x)))
    if indexing != "ij":
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    return np.broadcast_to(x[:, None], (len(x), len(y))), np.broadcast_to(y, (len(x), len(y)))


def grid(down: Any, across: Any) -> Any:
    """What `mgrid` gives for two axes."""
    out = np.empty((2, len(down), len(across)), np.result_type(down, across))
    out[0] = down[:, None]
    out[1] = across
    return out


def _keep_between(m: Any, low: Any, high: Any) -> Any:
    """A copy with only the diagonals from `low` to `high`."""
    out = np.array(m)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            if not low <= j - i <= high:
                out[i, j] = 0
    return out


@implements("numpy.triu")
def triu(m: Any, /, k: Any = 0) -> Any:
    return _keep_between(_matrix(m), k, 1 << 30)


@implements("numpy.tril")
def tril(m: Any, /, k: Any = 0) -> Any:
    return _keep_between(_matrix(m), -1 << 30, k)


def _matrix(m: Any) -> Any:
    m = np.asarray(m)
    if m.ndim != 2:
        raise ValueError("in a kernel, this takes an array of two dimensions")
    return m


@implements("numpy.diagonal", method=True)
def diagonal(a: Any, /, offset: Any = 0) -> Any:
    a, row, column = _matrix(a), max(-offset, 0), max(offset, 0)
    out = np.empty(max(min(a.shape[0] - row, a.shape[1] - column), 0), a.dtype)
    for i in range(len(out)):
        out[i] = a[row + i, column + i]
    return out


@implements("numpy.diag")
def diag(v: Any, /, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim != 1:
        return diagonal(v, k)
    out = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    for i in range(len(v)):
        out[i + max(-k, 0), i + max(k, 0)] = v[i]
    return out


def _length(a: Any, own: Any, axis: Any, length: Any) -> Any:
    return length if own == from_start(a, axis) else a.shape[own]


def resized(a: Any, axis: Any, length: Any, dtype: Any) -> Any:
    """Zeros, in the array's shape but for one axis."""
    if a.ndim == 1:
        return np.zeros(length, dtype)
    first, second = _length(a, 0, axis, length), _length(a, 1, axis, length)
    if a.ndim == 2:
        return np.zeros((first, second), dtype)
    if a.ndim == 3:
        return np.zeros((first, second, _length(a, 2, axis, length)), dtype)
    if a.ndim == 4:
        return np.zeros((first, second, _length(a, 2, axis, length), _length(a, 3, axis, length)), dtype)
    raise ValueError("in a kernel, this takes an array of at most four dimensions")


def _put(out: Any, at: Any, part: Any) -> Any:
    if part.ndim != out.ndim:
        raise ValueError("all the input arrays must have the same number of dimensions")
    for axis in range(1, out.ndim):
        if part.shape[axis] != out.shape[axis]:
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match exactly"
            )
    out[at : at + len(part)] = part
    return at + len(part)


@implements("numpy.concatenate")
def concatenate(arrays: Any, /, axis: Any = 0) -> Any:
    if axis is None:
        return concatenate([np.ravel(a) for a in arrays], 0)
    parts = [np.asarray(a) for a in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    # The parts themselves have no common dtype if their numbers of dimensions may differ.
    dtype = np.result_type([np.empty(0, part.dtype) for part in parts])
    length = sum(len(core.move_axis(part, axis, 0)) for part in parts)
    out, at = resized(parts[0], axis, length, dtype), 0
    for part in parts:
        at = _put(core.move_axis(out, axis, 0), at, core.move_axis(part, axis, 0))
    return out


@implements("numpy.stack")
def stack(arrays: Any, /, axis: Any = 0) -> Any:
    return concatenate([np.expand_dims(a, axis) for a in arrays], axis)


@implements("numpy.atleast_2d")
def atleast_2d(a: Any, /) -> Any:
    a = atleast_1d(a)
    return a[None] if a.ndim == 1 else a


@implements("numpy.hstack")
def hstack(tup: Any, /) -> Any:
    parts = [atleast_1d(a) for a in tup]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


@implements("numpy.vstack")
def vstack(tup: Any, /) -> Any:
    return concatenate([atleast_2d(a) for a in tup], 0)


@implements("numpy.column_stack")
def column_stack(tup: Any, /) -> Any:
    return concatenate([_as_columns(atleast_1d(a)) for a in tup], 1)


def _as_columns(a: Any) -> Any:
    return a[:, None] if a.ndim == 1 else a


@implements("numpy.append")
def append(arr: Any, /, values: Any, axis: Any = None) -> Any:
    return concatenate((atleast_1d(arr), atleast_1d(values)), axis)


@implements("numpy.repeat", method=True)
def repeat(a: Any, /, repeats: Any, axis: Any = None) -> Any:
    if axis is None:
        return repeat(np.ravel(atleast_1d(a)), repeats, 0)
    source = core.move_axis(np.asarray(a), axis, 0)
    counts = np.broadcast_to(repeats, len(source))
    if len(counts) and counts.min() < 0:
        raise ValueError("repeats may not contain negative values.")
    out, at = resized(np.asarray(a), axis, counts.sum(), source.dtype), 0
    target = core.move_axis(out, axis, 0)
    for i in range(len(source)):
        target[at : at + counts[i]] = source[i]
        at += counts[i]
    return out


def _tiled(a: Any, times: Any, axis: Any) -> Any:
    source = core.move_axis(a, axis, 0)
    out = resized(a, axis, times * len(source), a.dtype)
    for i in range(times):
        core.move_axis(out, axis, 0)[i * len(source) : (i + 1) * len(source)] = source
    return out


@implements("numpy.tile")
def tile(A: Any, /, reps: Any) -> Any:
    if not isinstance(reps, tuple | list):
        return _tiled(atleast_1d(A), reps, -1)
    if len(reps) != 2:
        raise ValueError("in a kernel, tile() takes an int or a pair of them")
    down, across = reps
    return _tiled(_tiled(atleast_2d(A), across, -1), down, -2)


@implements("numpy.roll")
def roll(a: Any, /, shift: Any, axis: Any = None) -> Any:
    if not isinstance(axis, tuple | list):
        return _rolled(np.asarray(a), shift, axis)
    shifts, out = np.broadcast_to(shift, len(axis)), np.array(a)
    for i in range(len(axis)):
        out = _rolled(out, shifts[i], axis[i])
    return out


def _rolled(a: Any, shift: Any, axis: Any) -> Any:
    out = np.empty(a.shape, a.dtype)
    source = np.ravel(a) if axis is None else core.move_axis(a, axis, 0)
    target = core.flatten(out) if axis is None else core.move_axis(out, axis, 0)
    cut = -core.to_index(shift) % max(len(source), 1)
    target[: len(source) - cut] = source[cut:]
    target[len(source) - cut :] = source[:cut]
    return out


def _padded_from(i: Any, count: Any, mode: Any) -> Any:
    """The index whose element goes to the place `i`, which lies beyond an end."""
    if mode == "edge":
        return min(max(i, 0), count - 1)
    if mode == "wrap":
        return i % count
    if mode == "reflect":
        i %= max(2 * count - 2, 1)
        return min(i, 2 * count - 2 - i)
    if mode == "symmetric":
        return min(i % (2 * count), ~i % (2 * count))
    raise ValueError("in a kernel, pad() has the modes constant, edge, wrap, reflect and symmetric")


def _pair(widths: Any, axis: Any, ndim: Any) -> Any:
    if isinstance(widths, core.Number):
        return widths, widths
    is_flat = isinstance(widths[0], core.Number)
    own = widths if isinstance(widths[0], core.Number) else widths[min(axis, len(widths) - 1)]
    if len(own) > 2 or not (is_flat or len(widths) == 1 or len(widths) == ndim):
        raise ValueError("pad() takes a number, a pair, or a pair for each axis")
    return own[0], own[-1]


@implements("numpy.pad")
def pad(array: Any, /, pad_width: Any, mode: Any = None, *, constant_values: Any = 0) -> Any:
    out = np.array(array)
    for axis in range(out.ndim):
        before, after = _pair(pad_width, axis, out.ndim)
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
        source = core.move_axis(out, axis, 0)
        out = resized(out, axis, before + len(source) + after, out.dtype)
        target = core.move_axis(out, axis, 0)
        for i in range(-before, len(source) + after):
            if 0 <= i < len(source):
                target[before + i] = source[i]
            elif mode is None or mode == "constant":
                target[before + i] = _pair(constant_values, axis, out.ndim)[i >= 0]
            else:
                target[before + i] = source[_padded_from(i, len(source), mode)]
    return out
