"""Where `numpy.random` draws from: a `Generator`, or with None for one, the core's own stream.

On a core, a generator is its state: four words of xoshiro128++, by Blackman and Vigna.
"""

import math
import random
from typing import Any

import numpy as np

import epy.compiler.stdlib.primitives as core
from epy.compiler.stdlib.registry import implements

_WORDS = 4


def _rotated(word: Any, count: Any) -> Any:
    return word << count | word >> 32 - count


def _scrambled(word: Any) -> Any:
    """MurmurHash3's last step, which can be undone. Without it, near seeds would give related numbers."""
    word = (word ^ word >> 16) * np.uint32(0x85EBCA6B)
    word = (word ^ word >> 13) * np.uint32(0xC2B2AE35)
    return word ^ word >> 16


def seed_word(number: Any) -> Any:
    return core.to_index(number)


@implements("numpy.random.default_rng")
def default_rng(seed: Any = None) -> Any:
    state = np.zeros(_WORDS, np.uint32)
    if seed is None:
        for i in range(_WORDS):
            state[i] = core.random_bits()
        return state
    for part in seed if isinstance(seed, list | tuple | np.ndarray) else (seed,):
        word = part if isinstance(part, np.uint32) else seed_word(part)
        if word < 0:
            raise ValueError("expected non-negative integer")
        for i in range(_WORDS):
            state[i] = _scrambled(state[i] + state[i - 1] + np.uint32(word) + np.uint32(0x9E3779B9))
    return state


def _bits(rng: Any) -> Any:
    if rng.dtype != np.uint32 or rng.ndim != 1 or len(rng) != _WORDS:
        raise AttributeError("an array is no Generator; make one with np.random.default_rng()")
    a, b, c, d = rng[0], rng[1], rng[2] ^ rng[0], rng[3]
    rng[0], rng[1], rng[2], rng[3] = a ^ d ^ b, b ^ c, c ^ b << 9, _rotated(d ^ b, 11)
    return _rotated(a + d, 7) + a


def fraction(rng: Any) -> Any:
    return random.random() if rng is None else int(_bits(rng) >> 8) * 5.9604644775390625e-08


def gaussian(rng: Any) -> Any:
    return math.sqrt(-2.0 * math.log(1.0 - fraction(rng))) * math.cos(math.tau * fraction(rng))


def between(rng: Any, low: Any, high: Any) -> Any:
    """An int, short of `high`."""
    if rng is None:
        return random.randrange(low, high)
    if low >= high:
        raise ValueError("low >= high")
    size = np.uint32(high - low)
    while True:  # draws again in the few cases that would favour the small numbers
        bits = _bits(rng)
        if bits - bits % size <= -size:
            return low + int(bits % size)
