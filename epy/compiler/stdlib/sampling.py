"""The `random` module."""

import math
import random
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements


def _below(bound: Any) -> Any:
    # Draws again in the few cases that would favour the small numbers.
    size = np.uint32(bound)
    while True:
        bits = core.random_bits()
        result = bits % size
        if bits - result <= -size:
            return int(result)


@implements("random.randrange")
def randrange(start: Any, stop: Any = None, step: Any = None) -> Any:
    if stop is None or step is None:  # with no range, so a loop that calls it can be machine code
        low = 0 if stop is None else core.to_index(start)
        high = core.to_index(start if stop is None else stop)
        if low < high:
            return low + _below(high - low)
    else:
        choices = range(start, stop, step)
        if choices:
            return choices[_below(len(choices))]
    raise ValueError("empty range for randrange()")


@implements("random.randint")
def randint(a: Any, b: Any) -> Any:
    span = core.to_index(b) - core.to_index(a)
    if span < 0:
        raise ValueError("empty range for randint()")
    return a + _below(np.uint32(span) + 1)


@implements("random.getrandbits")
def getrandbits(k: Any, /) -> Any:
    if not 0 <= k <= 31:
        raise ValueError("in a kernel, getrandbits() gives 0 to 31 bits")
    return int(core.random_bits() >> (32 - k))


@implements("random.choice")
def choice(seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("cannot choose from an empty sequence")
    return seq[_below(len(seq))]


@implements("random.shuffle")
def shuffle(x: Any) -> None:
    for i in reversed(range(1, len(x))):
        j = _below(i + 1)
        x[i], x[j] = x[j], x[i]


@implements("random.uniform")
def uniform(a: Any, b: Any) -> Any:
    return a + (b - a) * random.random()


@implements("random.gauss")
def gauss(mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    radius = math.sqrt(-2.0 * math.log(1.0 - random.random()))
    return mu + sigma * radius * math.cos(math.tau * random.random())
