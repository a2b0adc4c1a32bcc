"""Seeded arguments for the numeric routines, and ways to compare results."""

import numpy as np

TINY = np.finfo(np.float32).tiny
HUGE = np.finfo(np.float32).max


def generator():
    return np.random.default_rng(1)


def flushed(x):
    """As float32, with denormals replaced by zeros of the same sign."""
    with np.errstate(all="ignore"):
        x = np.asarray(x).astype(np.float32)
        return np.where(np.abs(x) < TINY, np.copysign(np.float32(0), x), x)


def neighbours(x, reach=1):
    bits = np.asarray(x, np.float32).view(np.int32)
    return (bits[:, None] + np.arange(-reach, reach + 1, dtype=np.int32)).ravel().view(np.float32)


def both_signs(x):
    return np.concatenate([x, -x]).astype(np.float32)


SPECIAL = both_signs(
    np.array(
        [0, 1e-40, TINY, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 4, 10, 2**23 + 1, 2**24, 2**31, HUGE, np.inf, np.nan]
    )
)


def any_floats(rng, count):
    """Every bit pattern is as likely as any other."""
    x = rng.integers(0, 2**32, count, dtype=np.uint32).view(np.float32)
    return np.where(np.isnan(x), np.float32(np.nan), x)  # the host's library treats signalling NaNs apart


def everyday_floats(rng, count):
    return (rng.choice([-1, 1], count) * 2 ** rng.uniform(-8, 8, count)).astype(np.float32)


def floats(count):
    rng = generator()
    edges = both_signs(neighbours(2.0 ** np.arange(-125, 128), 2))
    quarters = np.arange(-400, 400, dtype=np.float32) / 4
    return np.concatenate([SPECIAL, edges, quarters, any_floats(rng, count), everyday_floats(rng, count)])


def float_pairs(count):
    rng = generator()
    grid = np.meshgrid(SPECIAL, SPECIAL)
    edges = both_signs(neighbours(2.0 ** np.array([-125, -64, -31, -1, 0, 1, 2, 33, 64, 127]), 2))
    return [
        np.concatenate(
            [
                grid[side].ravel(),
                np.meshgrid(edges, edges)[side].ravel(),
                any_floats(rng, count),
                everyday_floats(rng, count),
                rng.integers(-100, 100, count).astype(np.float32) / np.float32(10),
            ]
        )
        for side in (0, 1)
    ]


def word_pairs(count):
    """Unsigned words of every length, and every pair of words next to a power of two."""
    rng = generator()
    edges = (2 ** np.arange(33)[:, None] + np.arange(-2, 3)).ravel().astype(np.uint32)
    return [
        np.concatenate(
            [
                grid.ravel(),
                rng.integers(0, 2**32, count, dtype=np.uint32) >> rng.integers(0, 32, count, dtype=np.uint32),
            ]
        )
        for grid in np.meshgrid(edges, edges)
    ]


def assert_same_bits(got, want, *arguments):
    """Zeros must agree in sign. Any NaN matches any other."""
    want = np.asarray(want).astype(got.dtype)
    wrong = (got != want) & ~(np.isnan(got) & np.isnan(want))
    wrong |= (got == 0) & (np.signbit(got) != np.signbit(want))
    assert not wrong.any(), [[a[i] for a in (*arguments, got, want)] for i in np.flatnonzero(wrong)[:5]]


def ulp_errors(got, want):
    """The distance from float64 answers in float32 units. A wrong NaN, sign or exact infinity is infinite."""
    with np.errstate(all="ignore"):
        beyond = 2.0**128
        near, true = np.clip(got.astype(np.float64), -beyond, beyond), np.clip(want, -beyond, beyond)
        unit = np.ldexp(1.0, np.clip(np.frexp(true)[1], -125, 128) - 24)
        errors = np.abs(near - true) / unit
        # Zero stands for everything below the smallest normal float.
        errors = np.where(got == 0, np.maximum(np.abs(true) - TINY, 0) / unit, errors)
        wrong = (np.signbit(got) != np.signbit(want)) | (np.isinf(want) & np.isfinite(got))
        wrong |= np.isnan(got) | ((want == 0) & (got != 0))
        return np.where(np.isnan(want), np.where(np.isnan(got), 0, np.inf), np.where(wrong, np.inf, errors))
