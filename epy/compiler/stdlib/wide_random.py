"""Random numbers with `bits=64`, which take two words of a generator each."""

import math
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib import sampling
from epy.compiler.stdlib.numpy import generators
from epy.compiler.stdlib.registry import at_64_bits
from epy.compiler.stdlib.wide import _integer


def _word(rng: Any) -> Any:
    return np.uint64(core.random_bits() if rng is None else generators._bits(rng))


def _bits(rng: Any) -> Any:
    """63 of them."""
    return int(_word(rng) << 31 ^ _word(rng))


@at_64_bits(generators.fraction)
def fraction(rng: Any) -> Any:
    return (_bits(rng) >> 10) * 1.1102230246251565e-16


@at_64_bits(generators.between)
def between(rng: Any, low: Any, high: Any) -> Any:
    if low >= high:
        raise ValueError("low >= high")
    return int(low) + _up_to(rng, int(high) - int(low) - 1)


def _up_to(rng: Any, last: Any) -> Any:
    mask = last | last >> 32
    for places in range(5):
        mask |= mask >> (1 << places)
    while True:
        if (drawn := _bits(rng) & mask) <= last:
            return drawn


@at_64_bits(sampling.randrange)
def randrange(start: Any, stop: Any = None, step: Any = None) -> Any:
    first, end = (0, _integer(start)) if stop is None else (_integer(start), _integer(stop))
    stride = 1 if step is None else _integer(step)
    if not stride or first == end or (first < end) != (stride > 0):
        raise ValueError("empty range for randrange()")
    if step is None:
        return int(first) + _up_to(None, end - 1 - first)
    return first + stride * _up_to(None, (abs(end - first) - 1) // abs(stride))


@at_64_bits(sampling.randint)
def randint(a: Any, b: Any) -> Any:
    if _integer(b) < _integer(a):
        raise ValueError("empty range for randint()")
    return int(a) + _up_to(None, int(b) - int(a))


@at_64_bits(sampling.getrandbits)
def getrandbits(k: Any, /) -> Any:
    if not 0 <= k <= 63:
        raise ValueError("with bits=64, getrandbits() gives 0 to 63 bits")
    return _bits(None) >> 63 - k


def _folded(n: Any) -> Any:
    return (n ^ n >> 31 ^ n >> 62) & 0x7FFFFFFF


@at_64_bits(generators.seed_word)
def seed_word(number: Any) -> Any:
    return -1 if number < 0 else _folded(_integer(number))


def seed(a: Any) -> None:
    core.random_seed(_folded(int(math.fmod(a * 1e6, 1e18) if isinstance(a, float) else a + 0)))
