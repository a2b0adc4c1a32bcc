"""The routines whose results are exact, held to NumPy and CPython bit for bit."""

import numpy as np
import pytest
from numeric.samples import (
    TINY,
    assert_same_bits,
    both_signs,
    everyday_floats,
    float_pairs,
    floats,
    flushed,
    generator,
    neighbours,
    word_pairs,
)

COUNT = 100_000


def test_integer_product_and_its_overflow(c):
    a, b = (np.concatenate([w, w, -w]).view(np.int32) for w in word_pairs(COUNT))
    b = np.where(np.arange(len(b)) % 2, b, -b)
    # Products on either side of the limit.
    factor = np.tile(np.arange(2, 50_000), 6)
    a = np.concatenate([a, factor])
    b = np.concatenate(
        [b, (2**31 // factor + np.repeat([-1, 0, 1] * 2, 49_998)) * np.repeat([1, -1], 149_994)]
    )
    product = a * b
    assert_same_bits(c.int_multiply(a, b), product, a, b)
    assert_same_bits(c.int_multiply_overflows(a, b), product != product.astype(np.int32), a, b)


def test_divmod(c):
    a, b = word_pairs(COUNT)
    a, b = a[b != 0], b[b != 0]
    multiples = a - a % b
    a, b = np.concatenate([a, multiples, multiples - 1]), np.tile(b, 3)
    assert_same_bits(c.uint_divmod(a, b), (a % b).astype(np.uint64) << 32 | a // b, a, b)


def test_unsigned_to_float(c):
    n, _ = word_pairs(COUNT)
    assert_same_bits(c.uint_to_float(n), n.astype(np.float64), n)


def test_truncate(c):
    x = floats(COUNT)
    x = x[(x >= -(2.0**31)) & (x < 2.0**31)]
    assert_same_bits(c.float_truncate(x), x.astype(np.int32), x)


@pytest.mark.parametrize(
    "name, reference",
    [
        ("float_sqrt", np.sqrt),
        ("float_floor", np.floor),
        ("float_ceil", np.ceil),
        ("float_round_even", np.rint),
    ],
)
def test_one_argument(c, name, reference):
    x = floats(COUNT)
    assert_same_bits(getattr(c, name)(x), reference(flushed(x)), x)


def test_square_roots_that_are_nearly_ties(c):
    roots = generator().integers(2**23, 2**24, COUNT) + 0.5
    x = neighbours(roots * roots)
    assert_same_bits(c.float_sqrt(x), np.sqrt(x), x)


def test_divide(c):
    a, b = float_pairs(COUNT)
    # The float64 quotient rounds to the float32 one, and shows which results are denormal.
    quotient = flushed(a).astype(np.float64) / flushed(b)
    want = np.where(np.abs(quotient) < TINY, np.copysign(0, quotient), quotient)
    assert_same_bits(c.float_divide(a, b), want, a, b)


def test_quotients_that_are_nearly_ties(c):
    b = everyday_floats(generator(), COUNT)
    a = neighbours(b * (generator().permutation(COUNT) * 83 + 2**23 + 0.5))
    b = np.repeat(b, 3)
    assert_same_bits(c.float_divide(a, b), a / b, a, b)


def test_fmod(c):
    a, b = float_pairs(COUNT)
    assert_same_bits(c.float_fmod(a, b), flushed(np.fmod(flushed(a), flushed(b))), a, b)


@pytest.mark.parametrize(
    "name, reference", [("float_modulo", np.mod), ("float_floor_divide", np.floor_divide)]
)
def test_python_division_rules(c, name, reference):
    a, b = map(flushed, float_pairs(COUNT // 2))
    remainder = np.fmod(a, b)
    keep = (b != 0) & ~((remainder != 0) & (np.abs(remainder) < TINY))
    a, b = a[keep], b[keep]
    assert_same_bits(getattr(c, name)(a, b), flushed(reference(a, b)), a, b)


def assert_rounds_as_python(c, x, digits):
    want = [round(value, count) for value, count in zip(flushed(x).tolist(), digits.tolist(), strict=True)]
    assert_same_bits(c.float_round_digits(x, digits), flushed(want), x, digits)


def test_round_to_digits_that_matter(c):
    x = floats(10_000)
    leading = np.nan_to_num(np.log10(np.abs(x)), posinf=0, neginf=0).astype(int)
    assert_rounds_as_python(c, x, generator().integers(-2, 10, len(x)) - leading)


@pytest.mark.parametrize("digits", [-(2**31), -51, -39, -38, -3, -1, 0, 1, 2, 3, 45, 51, 2**31 - 1])
def test_round_at_ties_and_limits(c, digits):
    halves = (np.arange(200) + 0.5) / 10.0 ** np.clip(digits, -30, 30)
    x = np.concatenate([floats(0)[::3], both_signs(neighbours(halves))])
    assert_rounds_as_python(c, x, np.full(len(x), digits))
