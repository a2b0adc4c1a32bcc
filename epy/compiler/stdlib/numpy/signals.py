"""The parts of complex numbers, phases and windows."""

import math
from typing import Any

import numpy as np

from epy.compiler.stdlib.numpy.reductions import each_lane
from epy.compiler.stdlib.registry import Flag, implements


@implements("numpy.real")
def real(val: Any) -> Any:
    return np.asarray(val).real


@implements("numpy.imag")
def imag(val: Any) -> Any:
    return np.asarray(val).imag


def set_part(a: Any, is_imaginary: Flag, value: Any) -> None:
    if is_imaginary is None:
        a.real[...] = value
    elif a.dtype == np.complex64:
        a.imag[...] = value
    else:
        raise TypeError("array does not have imaginary part to set")


@implements("numpy.angle")
def angle(z: Any, deg: Any = None) -> Any:
    z = np.asarray(z)
    radians = np.arctan2(z.imag, z.real)
    return radians if deg is None else radians * (180 / math.pi if deg else 1.0)


@implements("numpy.iscomplexobj")
def iscomplexobj(x: Any) -> Any:
    return np.result_type(x) == np.complex64


def _window(size: Any, level: Any, first: Any, second: Any) -> Any:
    """A sum of cosines."""
    out = np.ones(max(size, 0))
    for i in range(size if size > 1 else 0):
        wave = math.cos(math.pi * (2 * i + 1 - size) / (size - 1))
        out[i] = level + first * wave + second * (2 * wave * wave - 1)
    return out


@implements("numpy.hanning")
def hanning(M: Any) -> Any:
    return _window(M, 0.5, 0.5, 0.0)


@implements("numpy.hamming")
def hamming(M: Any) -> Any:
    return _window(M, 0.54, 0.46, 0.0)


@implements("numpy.blackman")
def blackman(M: Any) -> Any:
    return _window(M, 0.42, 0.5, 0.08)


@implements("numpy.sinc")
def sinc(x: Any, /) -> Any:
    return np.where(np.equal(x, 0), 1.0, np.divide(np.sin(np.multiply(x, math.pi)), np.multiply(x, math.pi)))


@implements("numpy.unwrap")
def unwrap(p: Any, /) -> Any:
    out = np.array(p, np.float64)
    each_lane(_unwrap_row, out)
    return out


def _unwrap_row(row: Any) -> None:
    turns, last = 0.0, row[0] if len(row) else 0.0
    for i in range(len(row)):
        step, last = row[i] - last, row[i]
        turns -= 0.0 if abs(step) <= math.pi else np.rint(step / math.tau)
        row[i] += turns * math.tau
