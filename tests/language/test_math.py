import math
import random
import statistics

import numpy as np
import pytest
from oracle import as_in_cpython, check

import epy

ONE_ARGUMENT = (
    "sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf "
    "fabs degrees radians isnan isinf isfinite"
).split()


@pytest.mark.parametrize("name", ONE_ARGUMENT)
def test_functions_of_one_number(reused_device, name):
    kernel = epy.offload(f"def f(x):\n    return math.{name}(x)", device=reused_device)
    for x in (0.0, 0.5, 1, -1.0, 3.75, -20, True, math.inf, -math.inf, math.nan, None):
        check(kernel, (x,))


@pytest.mark.parametrize("name", ["atan2", "hypot", "pow", "fmod", "copysign", "log", "isclose"])
def test_functions_of_two_numbers(reused_device, name):
    kernel = epy.offload(f"def f(x, y):\n    return math.{name}(x, y)", device=reused_device)
    for x in (0.0, 8, -1.5, math.inf):
        for y in (0, 2, -0.5, 10.0, 1):
            check(kernel, (x, y))


@as_in_cpython(1000.0)
def test_overflow_is_an_error(x):
    return math.exp(x)


@as_in_cpython((12, 18), (0, -5), (2**31 - 1, 46340**2), (46340**2 - 1, 1), (-1, 0))
def test_functions_of_ints(a, b):
    return math.gcd(a, b), math.isqrt(a), math.factorial(a % 13), math.prod([a % 7, 2.5]), math.hypot(1, 2, 2)


@epy.offload
def uniforms(n, seed=None):
    if seed is not None:
        random.seed(seed)
    return [random.random() for _ in range(n)]


def test_each_core_has_its_own_stream_which_seed_restarts(device):
    first, second = uniforms(5), uniforms(5)
    assert len({x for stream in first + second for x in stream}) == 2 * 16 * 5
    seeded = uniforms(5, 42)
    assert seeded == uniforms(5, 42) != uniforms(5, 43)
    assert len({tuple(stream) for stream in seeded}) == 16
    assert uniforms.on([7, 9])(5, 42) == seeded[:2]


def test_random_floats_are_uniform_and_uncorrelated(device):
    streams = np.array(uniforms(2000, 1))
    assert streams.min() >= 0 and streams.max() < 1
    counts, _ = np.histogram(streams, bins=32, range=(0, 1))
    assert ((counts - 1000) ** 2 / 1000).sum() < 61.1  # chi-squared with 31 degrees of freedom, p = 0.001
    assert np.abs(np.corrcoef(streams) - np.eye(16)).max() < 0.1


def test_random_choices_cover_their_range_and_no_more(device):
    @epy.offload(target=0)
    def draws():
        deck = list(range(20))
        random.shuffle(deck)
        return deck, [
            (
                random.randint(-1, 2),
                random.randrange(3),
                random.randrange(10, 0, -4),
                random.choice("ab"),
                random.getrandbits(2),
            )
            for _ in range(100)
        ]

    [(deck, rows)] = draws()
    assert sorted(deck) == list(range(20)) != deck
    assert [set(column) for column in zip(*rows, strict=True)] == [
        {-1, 0, 1, 2}, {0, 1, 2}, {10, 6, 2}, {"a", "b"}, {0, 1, 2, 3},
    ]  # fmt: skip


def test_gauss_and_uniform_have_their_moments(device):
    @epy.offload(target=0)
    def draws():
        return [random.gauss(3, sigma=2) for _ in range(2000)], [random.uniform(-1, 5) for _ in range(2000)]

    [(normal, flat)] = draws()
    assert (statistics.mean(normal), statistics.stdev(normal)) == pytest.approx((3, 2), abs=0.15)
    assert (statistics.mean(flat), statistics.stdev(flat)) == pytest.approx((2, math.sqrt(3)), abs=0.15)


@as_in_cpython(*range(3))
def test_drawing_from_nothing(case):
    if case == 0:
        return random.randrange(0)
    if case == 1:
        return random.randint(2, 1)
    return random.choice([])


@pytest.mark.parametrize("bits, kind", [(32, np.float32), (64, np.float64)])
def test_neighbouring_floats_and_their_digits(reused_device, bits, kind):
    def kernel(x):
        return math.nextafter(x, 0), math.nextafter(x, -math.inf), math.ulp(x), x.hex()

    kernel = epy.offload(kernel, target=0, device=reused_device, bits=bits)
    for x in map(kind, (0.1, -1.0, 2.0**-20, 3e30)):
        down = np.nextafter(x, kind(-np.inf))
        assert kernel(float(x)) == [(np.nextafter(x, kind(0)), down, np.spacing(abs(x)), float(x).hex())]


def test_the_float_after_zero_is_no_denormal(reused_device):
    kernel = epy.offload(
        lambda x: (math.nextafter(x, 1), (x + 2.0**-20).as_integer_ratio()), device=reused_device
    )
    assert kernel.on(0)(0.0) == [(2.0**-126, (1, 2**20))]
