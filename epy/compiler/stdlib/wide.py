"""What the library does in another way with `bits=64`.

Here as in the rest of the library, arithmetic on plain ints stays 32 bits wide until `int()` has widened one.
"""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import collectives, lists, scalars
from epy.compiler.stdlib.registry import at_64_bits
from epy.machine.protocol import Collective

_SUM = int(Collective.SUM)


def signed_power(base: Any, exponent: Any) -> Any:
    """`base ** exponent` for ints."""
    return float(base) ** exponent if exponent < 0 else core.whole_power(int(base), exponent)


def as_flag(number: Any) -> Any:
    return float(number) != 0


def precedes(a: Any, b: Any, or_equals: Any) -> Any:
    """`a < b` or `a <= b`, item by item."""
    if not isinstance(a, list | tuple) or not isinstance(b, list | tuple):
        return bool(a <= b if or_equals else a < b)
    if isinstance(a, list) != isinstance(b, list):
        raise TypeError("a list and a tuple have no order")
    for i in range(min(len(a), len(b))):
        if a[i] is not b[i] and not lists.equal(a[i], b[i]):
            return precedes(a[i], b[i], or_equals)
    return len(a) <= len(b) if or_equals else len(a) < len(b)


def lost_so_far(lost: Any, total: Any, term: Any, grown: Any) -> Any:
    """What the roundings in `sum` have taken, by Neumaier's method. CPython counts that only for its own floats."""
    if isinstance(total, core.PythonFloat) and isinstance(term, core.PythonFloat):
        return lost + (total - grown + term if abs(total) >= abs(term) else term - grown + total)
    return lost


def made_up(total: Any, lost: Any) -> Any:
    return total + lost if isinstance(total, core.PythonFloat) and lost and lost - lost == 0 else total


def _integer(n: Any) -> Any:
    if isinstance(n, float):
        raise TypeError("'float' object cannot be interpreted as an integer")
    return int(n)


@at_64_bits(scalars.round_to_digits)
def round_to_digits(number: Any, digits: Any) -> Any:
    if digits is None:
        return round(number)
    digits = core.to_index(digits)
    if isinstance(number, float):
        return core.like(core.round_on_host(float(number), digits), number)
    if digits >= 0:
        return +number
    if digits < -18:
        if digits == -19 and not -5 * 10**18 <= number <= 5 * 10**18:
            raise OverflowError("the result does not fit a 64-bit int")
        return 0
    unit = core.whole_power(int(10), -digits)  # noqa: UP018, RUF046
    units, rest = divmod(int(number), unit)
    return (units + (rest > unit - rest or (rest == unit - rest and units % 2 == 1))) * unit


@at_64_bits(scalars.modular_power)
def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    base, exponent, modulus = _integer(base), _integer(exponent), _integer(modulus)
    if modulus == 0 or exponent < 0:
        raise ValueError("in a kernel, pow() needs a modulus other than 0 and an exponent of 0 or more")
    size = np.uint64(modulus if modulus > 0 else ~modulus) + (modulus < 0)
    rest = base if base >= 0 else int(size - 1 - np.uint64(~base) % size)
    power = core.modular_power(rest, exponent, size)
    return power + modulus if modulus < 0 and power else power


@at_64_bits(scalars.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    distance = abs(a - b)
    return a == b or (distance < math.inf and distance <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@at_64_bits(scalars.log_in_base)
def log_in_base(x: Any, base: Any) -> Any:
    return math.log(x) / math.log(base)


@at_64_bits(scalars.gcd)
def gcd(a: Any, b: Any, /) -> Any:
    a, b = _integer(a), _integer(b)
    while b:
        a, b = b, a % b
    return abs(a)


@at_64_bits(scalars.isqrt)
def isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(_integer(n)))
    return root - 1 if root * root > n else root


@at_64_bits(scalars.factorial)
def factorial(n: Any, /) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(int(factor) for factor in range(2, n + 1))


# Reductions, by way of arrays


def reduce_double(number: Any, operation: Any) -> Any:
    return core.like(float(core.reduce_array(np.full(1, number, np.float64), operation)[0]), number)


def reduce_long(number: Any, operation: Any) -> Any:
    return int(core.reduce_array(np.full(1, number, np.int64), operation)[0])


def reduce_ulong(number: Any, operation: Any) -> Any:
    return core.reduce_array(np.full(1, number, np.uint64), operation)[0]


def reduce_either(number: Any, operation: Any) -> Any:
    """One core may have a float where another has an int."""
    if core.any_core(isinstance(number, float)):
        return reduce_double(number, operation)
    return reduce_long(number, operation)


def reduce_list(items: Any, operation: Any) -> Any:
    core.match_length(len(items))
    return [core.reduce_number(item, operation) for item in items]


@at_64_bits(collectives.reduce_part)
def reduce_part(part: Any, operation: Any) -> Any:
    if isinstance(part, np.ndarray):
        return core.reduce_array(part, operation)
    return reduce_list(part, operation) if isinstance(part, list) else core.reduce_number(part, operation)


@at_64_bits(collectives.reduce_complex)
def reduce_complex(number: Any, operation: Any) -> Any:
    if operation != _SUM:
        raise TypeError("with bits=64, the only reduction of complex numbers is 'sum'")
    return complex(core.reduce_array(np.full(1, number, complex), _SUM)[0])
