"""All the names that the loops of an array expression use. Like NumPy's, these give inf or NaN and do not raise."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import complexes, teamwork

__all__ = ["complexes", "core", "math", "np", "teamwork"]

divide, power, sqrt = core.routine("float_divide"), core.routine("float_power"), core.routine("float_sqrt")
floor, ceil, rint = core.routine("float_floor"), core.routine("float_ceil"), core.routine("float_round_even")
_floor_divide, _modulo = core.routine("float_floor_divide"), core.routine("float_modulo")
exp, expm1, log, log2, log10, log1p = core.maths("exp expm1 log log2 log10 log1p")
sin, cos, tan, arcsin, arccos, arctan, arctan2 = core.maths("sin cos tan asin acos atan atan2")
sinh, cosh, tanh, arcsinh, arccosh, arctanh = core.maths("sinh cosh tanh asinh acosh atanh")
hypot, copysign = core.maths("hypot copysign")


def square(x: Any) -> Any:
    return x * x


def cube(x: Any) -> Any:
    return x * x * x


def cbrt(x: Any) -> Any:
    rough = copysign(power(abs(x), 1 / 3), x)
    return rough - (rough - divide(x, rough * rough)) * (1 / 3) if 0 < abs(x) < math.inf else x


def exp2(x: Any) -> Any:
    return power(2.0, x)


def trunc(x: Any) -> Any:
    return copysign(floor(abs(x)), x)


def deg2rad(x: Any) -> Any:
    return x * 0.017453292519943295


def rad2deg(x: Any) -> Any:
    return x * 57.29577951308232


def sign(x: Any) -> Any:
    if isinstance(x, float):
        return 1.0 if x > 0 else -1.0 if x < 0 else abs(x)
    return np.uint32(x > 0) if isinstance(x, np.uint32) else 1 if x > 0 else -1 if x < 0 else 0


def minimum(a: Any, b: Any) -> Any:
    return a if a < b or a != a else b


def maximum(a: Any, b: Any) -> Any:
    return a if a > b or a != a else b


def floor_divide(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return _floor_divide(a, b) if b else divide(a, b)
    return a // b if b else b


def remainder(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return _modulo(a, b) if b else math.nan
    return a % b if b else b


def whole_power(a: Any, b: Any) -> Any:
    if b < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return a**b if isinstance(a, np.uint32) else int(a**b)


def low_bits(x: Any) -> Any:
    """As a uint32."""
    whole = int(x)
    return np.uint32(whole >> 1 & 0x7FFFFFFF) << 1 | whole & 1


def with_sign(x: Any) -> Any:
    """The int64 that has the bits of a uint64."""
    return int(x) if x >> 63 == 0 else ~int(~x)


def short_power(a: Any, b: Any) -> Any:
    """Its low 16 bits."""
    return int(whole_power(low_bits(a), int(b)) & 0xFFFF)


def short_count(count: Any) -> Any:
    """NumPy shifts all the bits out for a count that is negative or too large. So does 16, and it cannot overflow."""
    return min(count & 0xFFFF, 16)


def within(x: Any, low: Any, high: Any) -> Any:
    if not low <= x <= high:
        raise OverflowError(f"Python integer {x} is out of bounds for the array's dtype")
    return int(x)


def of_length(row: Any, length: Any) -> Any:
    if len(row) != length:
        raise ValueError("setting an array element with a sequence: the rows have different lengths")
    return row


def check_mask(length: Any, wanted: Any) -> None:
    if length != wanted:
        raise IndexError(
            f"boolean index did not match indexed array: an axis has {wanted} items, and the mask {length}"
        )


def check_filled(size: Any) -> None:
    if not size:
        raise ValueError("an empty array has no smallest or largest element")
