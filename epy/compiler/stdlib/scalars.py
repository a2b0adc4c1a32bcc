"""Functions of single numbers: those of `math`, and the longer forms of `round` and `pow`."""

import math
from typing import Any

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements


def round_to_digits(number: Any, digits: Any) -> Any:
    if digits is None:
        return round(number)
    digits = core.to_index(digits)
    if isinstance(number, float):
        return core.round_digits(number, digits)
    if digits >= 0:
        return +number
    if digits < -9:
        return 0
    unit = int(10**-digits)
    units, rest = divmod(number, unit)
    return (units + (rest > unit - rest or (rest == unit - rest and units % 2 == 1))) * unit


def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    # By doubling, since the whole product may need 62 bits. No sum here goes past the modulus.
    product = 0
    while b:
        if b & 1:
            product = product - (modulus - a) if product >= modulus - a else product + a
        a = a - (modulus - a) if a >= modulus - a else a + a
        b >>= 1
    return product


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    base, exponent, modulus = core.to_index(base), core.to_index(exponent), core.to_index(modulus)
    if modulus == 0 or exponent < 0:
        raise ValueError("in a kernel, pow() needs a modulus other than 0 and an exponent of 0 or more")
    size = abs(modulus)
    result, base = 1 % size, base % size
    while exponent:
        if exponent & 1:
            result = _modular_product(result, base, size)
        base = _modular_product(base, base, size)
        exponent >>= 1
    return result % modulus


@implements("math.isnan")
def isnan(x: Any, /) -> Any:
    x = math.fabs(x)
    return x != x


@implements("math.isinf")
def isinf(x: Any, /) -> Any:
    return math.fabs(x) == math.inf


@implements("math.isfinite")
def isfinite(x: Any, /) -> Any:
    return math.fabs(x) < math.inf


@implements("cmath.isclose")
@implements("math.isclose")
def isclose(a: Any, b: Any, *, rel_tol: Any = None, abs_tol: Any = 0.0) -> Any:
    if rel_tol is None:  # CPython's 1e-9 is far less than the step from one float32 to the next
        rel_tol = 5e-6 if isinstance(a, float | complex) or isinstance(b, float | complex) else 1e-9
    distance = float(abs(a - b))
    return a == b or (distance < math.inf and distance <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@implements("math.degrees")
def degrees(x: Any, /) -> Any:
    return x * 57.29577951308232


@implements("math.radians")
def radians(x: Any, /) -> Any:
    return x * 0.017453292519943295


def log_in_base(x: Any, base: Any) -> Any:
    if base == 10:
        return math.log10(x)
    return math.log2(x) / math.log2(base)


@implements("math.gcd")
def gcd(a: Any, b: Any, /) -> Any:
    a, b = core.to_index(a), core.to_index(b)
    while b:
        a, b = b, a % b
    return abs(a)


def common_divisor(integers: Any) -> Any:
    result = 0
    for n in integers:
        result = math.gcd(result, n)
    return result


def norm(coordinates: Any) -> Any:
    result = 0.0
    for x in coordinates:
        result = math.hypot(result, x)
    return result


@implements("math.isqrt")
def isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(core.to_index(n)))
    return root - 1 if root * root > n else root


@implements("math.factorial")
def factorial(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(range(2, n + 1))


def _scaled(x: Any, exponent: Any) -> Any:
    for _ in range(
        min(abs(exponent) // 30, 80)
    ):  # in steps that are exact, and by which any float ends at 0 or inf
        x *= 1073741824.0 if exponent > 0 else 9.313225746154785e-10
    step = 1 << abs(exponent) % 30
    return x * step if exponent > 0 else x / step


@implements("math.ldexp")
def ldexp(x: Any, i: Any, /) -> Any:
    result = _scaled(math.copysign(x, x), core.to_index(i))
    if math.isinf(result) and math.isfinite(x):
        raise OverflowError("math range error")
    return result


@implements("math.frexp")
def frexp(x: Any, /) -> Any:
    x = math.copysign(x, x)
    if not x or not math.isfinite(x):
        return x, 0
    exponent = math.floor(math.log2(abs(x)))
    x = _scaled(x, -exponent)
    while abs(x) >= 1:
        x, exponent = x * 0.5, exponent + 1
    return x, exponent


@implements("math.modf")
def modf(x: Any, /) -> Any:
    fraction = math.copysign(0.0, x) if math.isinf(x) else math.fmod(x, 1.0)
    return fraction, math.copysign(x - fraction, x)


@implements("math.remainder")
def remainder(x: Any, y: Any, /) -> Any:
    size, period = math.fabs(x), math.fabs(y)
    over = math.fmod(size, period)
    under = period - over
    if over == under:  # to the even multiple
        over -= 2.0 * math.fmod(0.5 * (size - over), period)
    return math.copysign(1.0, x) * (-under if over > under else over)


def exp2(x: Any, /) -> Any:
    return math.pow(2.0, x)


def cbrt(x: Any, /) -> Any:
    if not x or not math.isfinite(x):
        return math.copysign(x, x)
    root = math.copysign(math.pow(math.fabs(x), 1 / 3), x)
    return root - (root - x / (root * root)) / 3


for _function in (exp2, cbrt):
    if hasattr(math, _function.__name__):  # from Python 3.11
        implements(f"math.{_function.__name__}")(_function)


def bit_length(n: Any) -> Any:
    length = 0
    while n:
        n, length = (n >> 1) + (n & 1 if n < 0 else 0), length + 1
    return length


def bit_count(n: Any) -> Any:
    count = 0
    while n:
        n, count = (n >> 1) + (n & 1 if n < 0 else 0), count + (n & 1)
    return count


def is_integer(x: Any) -> Any:
    return not isinstance(x, float) or (math.isfinite(x) and math.fmod(x, 1.0) == 0)


def add_flags(a: Any, b: Any) -> Any:
    """`a + b`, where a bool is NumPy's."""
    if isinstance(a, bool):
        return a | b if isinstance(b, bool) else a + b
    return a + b


def multiply_flags(a: Any, b: Any) -> Any:
    if isinstance(a, bool):
        return a & b if isinstance(b, bool) else a * b
    return a * b


def invert_flag(a: Any) -> Any:
    return a ^ True if isinstance(a, bool) else ~a
