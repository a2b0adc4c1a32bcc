"""The routines that approximate, held to float64 answers."""

import math
import re
import runpy
from fractions import Fraction

import numpy as np
import pytest
from numeric import builds, references
from numeric.samples import SPECIAL, assert_same_bits, flushed, neighbours


@pytest.mark.parametrize("name", references.APPROXIMATE)
def test_within_four_ulp(c, name):
    error, where = references.worst_error(c, name, references.arguments(name, 40_000))
    assert error <= 4, where


@pytest.mark.parametrize("name", ["math_sin", "math_cos", "math_tan"])
def test_angles_next_to_a_multiple_of_half_pi(c, name):
    small = neighbours(np.arange(1, 20_000) * (np.pi / 2))
    # Of all floats, 16367173 * 2**72 comes nearest to one.
    error, where = references.worst_error(c, name, [np.append(small, 16367173 * 2.0**72)])
    assert error <= 4, where


@pytest.mark.parametrize("name", references.UNARY)
def test_answers_of_zero_and_one_are_exact(c, name):
    want = references.UNARY[name](flushed(SPECIAL).astype(np.float64))
    plain = np.isin(want, [0, 1, -1])
    assert plain.any()
    assert_same_bits(flushed(getattr(c, name)(SPECIAL[plain])), want[plain], SPECIAL[plain])


@pytest.mark.parametrize(
    "name, base, low, high", [("math_log2", 2.0, -126, 127), ("math_log10", 10.0, -37, 38)]
)
def test_logarithm_of_a_power_of_its_base(c, name, base, low, high):
    powers = np.arange(low, high + 1)
    assert_same_bits(getattr(c, name)(base**powers), powers, powers)


@pytest.mark.parametrize(
    "name, arguments, angle",
    [
        ("math_acos", [-1], math.pi),
        ("math_acos", [0], math.pi / 2),
        ("math_asin", [1], math.pi / 2),
        ("math_atan", [1], math.pi / 4),
        ("math_atan", [math.inf], math.pi / 2),
        ("math_atan2", [1, 1], math.pi / 4),
        ("math_atan2", [1, 0], math.pi / 2),
        ("math_atan2", [0, -1], math.pi),
    ],
)
def test_well_known_angles(c, name, arguments, angle):
    assert getattr(c, name)(*arguments) == np.float32(angle)


def test_right_triangles_with_whole_sides(c):
    m, n = (grid.ravel() for grid in np.meshgrid(np.arange(45), np.arange(45)))
    assert_same_bits(c.math_hypot(m * m - n * n, 2 * m * n), m * m + n * n, m, n)


def test_whole_powers_are_exact_if_a_float_can_hold_them(c):
    cases = [(2.0**k, n) for k in range(-126, 128) for n in range(-127, 128) if -126 <= k * n <= 127]
    for n in range(1, 16):
        odd = [m for m in range(3, 4096, 2) if m**n < 2**24]
        cases += [(m * 2.0**k, n) for m in odd for k in (-8, 0, 3)]
    cases += [(-x, n) for x, n in cases]
    x, y = np.array(cases).T
    assert_same_bits(c.float_power(x, y), [float(Fraction(x) ** n) for x, n in cases], x, y)


def test_powers_of_ten_match_their_literals(c):
    powers = np.arange(-7, 8)
    assert_same_bits(c.float_power(10, powers), [float(f"1e{n}") for n in powers], powers)


def test_power_of_a_half_is_the_square_root(c):
    roots = np.arange(4096)
    assert_same_bits(c.float_power(roots * roots, 0.5), roots, roots)


def test_polynomials_are_those_that_the_script_derives():
    derived = runpy.run_path(builds.FOLDER / "fit_polynomials.py")["header"]()
    committed = (builds.FOLDER / "polynomials.h").read_text().strip()
    # Linear algebra libraries differ in the last bits, which the highest coefficients feel most.
    number = re.compile(r"-?\d[\d.]*(?:e-\d+)?(?=f)")
    assert number.sub("", derived) == number.sub("", committed)
    derived, committed = (np.array(number.findall(text), float) for text in (derived, committed))
    np.testing.assert_allclose(derived, committed, rtol=1e-3)
