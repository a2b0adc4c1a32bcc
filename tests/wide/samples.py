"""Operands that are hard for arithmetic on wide numbers."""

import itertools

import numpy as np

LARGEST, SMALLEST = np.finfo(float).max, np.finfo(float).smallest_normal
EDGES = [0.0, 5e-324, SMALLEST - 5e-324, SMALLEST, 0.5, 1 - 2**-53, 1.0, 1 + 2**-52, 1.5, 2.0, 2.5, 3.0]
EDGES += [2.0**52 - 0.5, 2.0**53, 2.0**63, 2.0**64, LARGEST, np.inf]
EDGES = np.array([*EDGES, *np.negative(EDGES), np.nan])


def _words(rng, count):
    """Random bits, or a few runs of ones, which make ties and long carries."""
    runs = np.zeros(count, np.uint64)
    for _ in range(3):
        runs ^= ~np.uint64(0) >> rng.integers(0, 64, count, np.uint64)
    return np.where(rng.random(count) < 0.5, runs, rng.integers(0, 2**64, count, np.uint64))


def _doubles(rng, exponents):
    signs = rng.integers(0, 2, len(exponents), np.uint64) << np.uint64(63)
    fractions = _words(rng, len(exponents)) & np.uint64(2**52 - 1)
    return (signs | exponents.clip(0, 2047).astype(np.uint64) << np.uint64(52) | fractions).view(float)


def double_pairs(count, seed=0):
    """Of any sizes, of like sizes, nearly equal, and with a product or a quotient near an end of the range."""
    rng = np.random.default_rng(seed)
    first, near = rng.integers(-20, 2050, count), rng.integers(-66, 66, count)
    choices = [rng.permutation(first), first + near, first + near // 32, 1023 - first + near, 3070 - first]
    second = np.choose(rng.integers(0, 7, count), [*choices, first + 1023 + near, first - 1023])
    a, b = _doubles(rng, first), _doubles(rng, second)
    b[::8] = (a[::8].view(np.int64) + near[::8] ** 3).view(float)
    edges = np.array(list(itertools.product(EDGES, repeat=2)))
    return np.append(edges[:, 0], a), np.append(edges[:, 1], b)


def long_pairs(count, seed=0):
    """Of every length, as Python's ints."""
    rng = np.random.default_rng(seed)
    edges = [0, 1, -1, 2, 63, 64, 2**31, -(2**31), 2**32, 3037000500, 2**53 + 1, 2**63 - 1, -(2**63)]
    a, b = ((_words(rng, count).view(np.int64) >> rng.integers(0, 64, count)).tolist() for _ in "ab")
    pairs = [*itertools.product(edges, repeat=2), *zip(a, b, strict=True)]
    return pairs + [(x, (2**63 - 1) // x + step) for x in a[: count // 8] if abs(x) > 1 for step in (0, 1)]


def assert_same_bits(found, expected, *arguments):
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    wrong = (found.view(np.uint64) != expected.view(np.uint64)) & ~(np.isnan(found) & np.isnan(expected))
    assert not wrong.any(), [float(column[wrong.argmax()]).hex() for column in (*arguments, found, expected)]
