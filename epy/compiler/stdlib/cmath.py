"""The `cmath` module."""

import math
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import complexes
from epy.compiler.stdlib.registry import implements


def _as_complex(z: Any) -> Any:
    return complex(z if isinstance(z, complex) else core.to_float(z))


def _checked(function: Any, z: Any) -> Any:
    result = function(_as_complex(z))
    if complexes.isnan(result) and not complexes.isnan(z) and not complexes.isfinite(z):
        raise ValueError("math domain error")
    if not complexes.isfinite(result) and complexes.isfinite(z):
        raise OverflowError("math range error: the result does not fit 32-bit floats")
    return result


def _at_a_pole(function: Any, z: Any) -> Any:
    result = function(_as_complex(z))
    if not complexes.isfinite(result) and complexes.isfinite(z):
        raise ValueError("math domain error")
    return result


@implements("cmath.sqrt")
def sqrt(z: Any, /) -> Any:
    return _checked(complexes.sqrt, z)


@implements("cmath.exp")
def exp(z: Any, /) -> Any:
    return _checked(complexes.exp, z)


@implements("cmath.sin")
def sin(z: Any, /) -> Any:
    return _checked(complexes.sin, z)


@implements("cmath.cos")
def cos(z: Any, /) -> Any:
    return _checked(complexes.cos, z)


@implements("cmath.tan")
def tan(z: Any, /) -> Any:
    return _checked(complexes.tan, z)


@implements("cmath.sinh")
def sinh(z: Any, /) -> Any:
    return _checked(complexes.sinh, z)


@implements("cmath.cosh")
def cosh(z: Any, /) -> Any:
    return _checked(complexes.cosh, z)


@implements("cmath.tanh")
def tanh(z: Any, /) -> Any:
    return _checked(complexes.tanh, z)


@implements("cmath.asin")
def asin(z: Any, /) -> Any:
    return _checked(complexes.arcsin, z)


@implements("cmath.acos")
def acos(z: Any, /) -> Any:
    return _checked(complexes.arccos, z)


@implements("cmath.atan")
def atan(z: Any, /) -> Any:
    return _at_a_pole(complexes.arctan, z)


@implements("cmath.asinh")
def asinh(z: Any, /) -> Any:
    return _checked(complexes.arcsinh, z)


@implements("cmath.acosh")
def acosh(z: Any, /) -> Any:
    return _checked(complexes.arccosh, z)


@implements("cmath.atanh")
def atanh(z: Any, /) -> Any:
    return _at_a_pole(complexes.arctanh, z)


@implements("cmath.log10")
def log10(z: Any, /) -> Any:
    return _at_a_pole(complexes.log10, z)


@implements("cmath.log")
def log(z: Any, base: Any = None, /) -> Any:
    return _at_a_pole(complexes.log, z) if base is None else log(z) / log(base)


@implements("cmath.phase")
def phase(z: Any, /) -> Any:
    return complexes.phase(_as_complex(z))


@implements("cmath.polar")
def polar(z: Any, /) -> Any:
    return abs(_as_complex(z)), phase(z)


@implements("cmath.rect")
def rect(r: Any, phi: Any, /) -> Any:
    if math.isinf(phi) and r:
        raise ValueError("math domain error")
    return complexes.rect(core.to_float(r), core.to_float(phi))


@implements("cmath.isnan")
def isnan(z: Any, /) -> Any:
    return complexes.isnan(_as_complex(z))


@implements("cmath.isinf")
def isinf(z: Any, /) -> Any:
    return complexes.isinf(_as_complex(z))


@implements("cmath.isfinite")
def isfinite(z: Any, /) -> Any:
    return complexes.isfinite(_as_complex(z))
