"""`numpy.fft`, around the instruction that transforms one row."""

from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.numpy.elements import divide, sqrt
from epy.compiler.stdlib.numpy.making import resized
from epy.compiler.stdlib.numpy.shapes import contiguous
from epy.compiler.stdlib.registry import implements
from epy.machine.values import Fourier

_FORWARD, _INVERSE, _TO_REAL = map(int, Fourier)


def _scale(n: Any, norm: Any, direction: Any) -> Any:
    if norm is None or norm == "backward":
        return divide(1.0, float(n)) if direction else 1.0
    if norm == "ortho":
        return divide(1.0, sqrt(float(n)))
    if norm == "forward":
        return 1.0 if direction else divide(1.0, float(n))
    raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')


def _transform(a: Any, n: Any, norm: Any, direction: Any) -> Any:
    out, a = core.unfilled(np.complex64, n), contiguous(np.asarray(a, np.result_type(a, 1.0)))
    while not core.fourier(out, a, direction, _scale(n, norm, direction)):
        a = a.copy()  # of a shared array
    return out


def _forward(a: Any, n: Any, norm: Any) -> Any:
    return _transform(a, n, norm, _FORWARD)


def _inverse(a: Any, n: Any, norm: Any) -> Any:
    return _transform(a, n, norm, _INVERSE)


def _of_real(a: Any, n: Any, norm: Any) -> Any:
    if a.dtype == np.complex64:
        raise TypeError("rfft() takes real numbers")
    return _forward(a, n, norm)[: n // 2 + 1].copy()


def _to_real(a: Any, n: Any, norm: Any) -> Any:
    return np.positive(_transform(a, n, norm, _TO_REAL).real)


def _fill(out: Any, transform: Any, lanes: Any, n: Any, norm: Any) -> None:
    if lanes.ndim == 1:
        out[:] = transform(lanes, n, norm)
    else:
        for i in range(len(lanes)):
            _fill(out[i], transform, lanes[i], n, norm)


def _length(a: Any, n: Any, axis: Any) -> Any:
    return a.shape[axis] if n is None else core.to_index(n)


def _along(transform: Any, a: Any, n: Any, axis: Any, norm: Any, length: Any, dtype: Any) -> Any:
    """`length` and `dtype` are the result's."""
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    if a.ndim == 1:
        return transform(a, n, norm)
    out = resized(a, axis, length, dtype)
    _fill(core.move_axis(out, axis, -1), transform, core.move_axis(a, axis, -1), n, norm)
    return out


@implements("numpy.fft.fft")
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    n = _length(a, n, axis)
    return _along(_forward, a, n, axis, norm, n, np.complex64)


@implements("numpy.fft.ifft")
def ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    n = _length(a, n, axis)
    return _along(_inverse, a, n, axis, norm, n, np.complex64)


@implements("numpy.fft.rfft")
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    n = _length(a, n, axis)
    return _along(_of_real, a, n, axis, norm, n // 2 + 1, np.complex64)


@implements("numpy.fft.irfft")
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
    a = np.asarray(a)
    n = 2 * (a.shape[axis] - 1) if n is None else core.to_index(n)
    return _along(_to_real, a, n, axis, norm, n, np.float64)


@implements("numpy.fft.fft2")
def fft2(a: Any, *, norm: Any = None) -> Any:
    return fft(fft(a, None, -1, norm), None, -2, norm)


@implements("numpy.fft.ifft2")
def ifft2(a: Any, *, norm: Any = None) -> Any:
    return ifft(ifft(a, None, -1, norm), None, -2, norm)


@implements("numpy.fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    out, step = np.empty(n), 1.0 / (n * d)
    for i in range(n):
        out[i] = (i if 2 * i < n else i - n) * step
    return out


@implements("numpy.fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def _shifted(x: Any, axes: Any, direction: Any) -> Any:
    out = np.array(x)
    if out.ndim == 1 and axes is None:
        for i in range(len(out)):
            out[(i + direction * (len(out) // 2)) % len(out)] = x[i]
        return out
    for axis in range(out.ndim) if axes is None else axes if isinstance(axes, tuple | list) else (axes,):
        out = np.roll(out, direction * (out.shape[axis] // 2), axis)
    return out


@implements("numpy.fft.fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


@implements("numpy.fft.ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)
