"""Functions of complex numbers. As NumPy's do, they give infinities and NaNs, unless they are `checked`."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core

_divide, _sqrt, _power = core.routine("float_divide"), core.routine("float_sqrt"), core.routine("float_power")
_rint = core.routine("float_round_even")
_exp, _log, _log1p, _sin, _cos, _tan = core.maths("exp log log1p sin cos tan")
_sinh, _cosh, _tanh, _asinh, _atan2, _hypot, _copysign = core.maths(
    "sinh cosh tanh asinh atan2 hypot copysign"
)
_make = core.make_complex
_LARGEST_WHOLE_POWER = 100  # that is worked out by multiplying, as in CPython


def from_two(real: Any, imag: Any) -> Any:
    """`complex(real, imag)`"""
    if isinstance(real, complex) or isinstance(imag, complex):
        return _make(float(real.real) - imag.imag, float(imag.real) + real.imag)
    return _make(core.to_float(real), core.to_float(imag))


def equal(a: Any, b: Any) -> Any:
    return bool(a.real == b.real and a.imag == b.imag)


def magnitude(z: Any) -> Any:
    return _hypot(z.real, z.imag)


def phase(z: Any) -> Any:
    return _atan2(z.imag, z.real)


def conjugate(z: Any) -> Any:
    return _make(z.real, -z.imag)


def conjugated(x: Any) -> Any:
    """`x.conjugate()`, of a number or an array."""
    if isinstance(x, np.ndarray):
        return np.conjugate(x) if x.dtype == np.complex64 else x
    return core.like(conjugate(x), x) if isinstance(x, complex) else x.real


def isnan(z: Any) -> Any:
    return math.isnan(z.real) or math.isnan(z.imag)


def isinf(z: Any) -> Any:
    return math.isinf(z.real) or math.isinf(z.imag)


def isfinite(z: Any) -> Any:
    return math.isfinite(z.real) and math.isfinite(z.imag)


def rint(z: Any) -> Any:
    return _make(_rint(z.real), _rint(z.imag))


def divide(a: Any, b: Any) -> Any:
    """By Smith's method, which squares nothing and so does not overflow early."""
    x, y, c, d = a.real, a.imag, b.real, b.imag
    if abs(c) < abs(d):
        x, y, c, d = y, -x, d, -c
    ratio = _divide(d, c) if d else d
    size = c + d * ratio if c else abs(c)
    return _make(_divide(x + y * ratio, size), _divide(y - x * ratio, size))


def checked_divide(a: Any, b: Any) -> Any:
    if not b:
        raise ZeroDivisionError("complex division by zero")
    return divide(complex(a), complex(b))


def _whole_power(z: Any, exponent: Any) -> Any:
    result, left = 1 + 0j, abs(exponent)
    while left:
        if left & 1:
            result *= z
        left >>= 1
        z *= z
    return result if exponent >= 0 else divide(1 + 0j, result)


def power(z: Any, w: Any) -> Any:
    if not w.imag and abs(w.real) <= _LARGEST_WHOLE_POWER and w.real == int(w.real):
        return _whole_power(z, int(w.real))
    if not z:
        return 0j if w.real > 0 else _make(math.nan, math.nan)
    size, angle = _power(magnitude(z), w.real), phase(z) * w.real
    if w.imag:
        size, angle = size * _exp(-phase(z) * w.imag), angle + w.imag * _log(magnitude(z))
    return rect(size, angle)


def checked_power(z: Any, w: Any) -> Any:
    if not z and (w.imag or w.real < 0):
        raise ZeroDivisionError("zero to a negative or complex power")
    z = complex(z)
    result = _whole_power(z, w) if isinstance(w, int) else power(z, complex(w))
    if not isfinite(result) and isfinite(z) and isfinite(w):
        raise OverflowError("complex exponentiation: the result is too large")
    return result


def rect(size: Any, angle: Any) -> Any:
    return _make(size * _cos(angle), size * _sin(angle) if angle else angle * _copysign(1.0, size))


def sqrt(z: Any) -> Any:
    x, y = z.real, z.imag
    if math.isinf(y) or not z:
        return _make(abs(y), y)
    scale = 2.0**12 if abs(x) + abs(y) < 1 else 0.5  # so that nothing underflows or overflows
    wide, high = abs(x) * scale * scale, y * scale * scale
    larger = _divide(_sqrt((wide + _hypot(wide, high)) * 0.5), scale)
    smaller = _divide(abs(y), 2 * larger)
    return _make(larger, _copysign(smaller, y)) if x >= 0 else _make(smaller, _copysign(larger, y))


def exp(z: Any) -> Any:
    return rect(_exp(z.real), z.imag)


def log(z: Any) -> Any:
    size, larger, smaller = magnitude(z), max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    if 0.71 <= size <= 1.73:  # where rounding the size would cost the logarithm its digits
        return _make(_log1p((larger - 1) * (larger + 1) + smaller * smaller) * 0.5, phase(z))
    return _make(_log(size), phase(z))


def _scaled(z: Any, factor: Any) -> Any:
    return _make(z.real * factor, z.imag * factor)


def log2(z: Any) -> Any:
    return _scaled(log(z), 1.4426950408889634)


def log10(z: Any) -> Any:
    return _scaled(log(z), 0.4342944819032518)


def _times_i(z: Any) -> Any:
    return _make(-z.imag, z.real)


def _over_i(z: Any) -> Any:
    return _make(z.imag, -z.real)


def sinh(z: Any) -> Any:
    return _make(_sinh(z.real) * _cos(z.imag), _cosh(z.real) * _sin(z.imag) if z.imag else z.imag)


def cosh(z: Any) -> Any:
    across = _sinh(z.real) * _sin(z.imag) if z.imag else _copysign(1.0, z.real) * z.imag
    return _make(_cosh(z.real) * _cos(z.imag), across)


def tanh(z: Any) -> Any:
    along, across, shrink = _tanh(z.real), _tan(z.imag), _divide(1.0, _cosh(z.real))
    size = 1 + (along * across) ** 2
    return _make(_divide(along * (1 + across * across), size), _divide(across, size) * shrink * shrink)


def sin(z: Any) -> Any:
    return _over_i(sinh(_times_i(z)))


def cos(z: Any) -> Any:
    return cosh(_times_i(z))


def tan(z: Any) -> Any:
    return _over_i(tanh(_times_i(z)))


# The inverses are Kahan's, which keep the sign of a zero on a branch cut.


def arcsin(z: Any) -> Any:
    a, b = sqrt(_make(1 - z.real, -z.imag)), sqrt(_make(1 + z.real, z.imag))
    return _make(_atan2(z.real, a.real * b.real - a.imag * b.imag), _asinh(a.real * b.imag - a.imag * b.real))


def arccos(z: Any) -> Any:
    a, b = sqrt(_make(1 - z.real, -z.imag)), sqrt(_make(1 + z.real, z.imag))
    return _make(2 * _atan2(a.real, b.real), _asinh(b.real * a.imag - b.imag * a.real))


def arccosh(z: Any) -> Any:
    a, b = sqrt(_make(z.real - 1, z.imag)), sqrt(_make(z.real + 1, z.imag))
    return _make(_asinh(a.real * b.real + a.imag * b.imag), 2 * _atan2(a.imag, b.real))


def arctanh(z: Any) -> Any:
    x, y = abs(z.real), z.imag
    distance = _hypot(1 - x, y)
    along = _log1p(4 * _divide(_divide(x, distance), distance)) * 0.25
    return _make(_copysign(along, z.real), _atan2(2 * y, (1 - x) * (1 + x) - y * y) * 0.5)


def arcsinh(z: Any) -> Any:
    return _over_i(arcsin(_times_i(z)))


def arctan(z: Any) -> Any:
    return _over_i(arctanh(_times_i(z)))
