"""The routines for `bits=64` against the host's own doubles, long doubles and ints."""

import math
import operator

import numpy as np
import pytest
from wide.routines import on_host
from wide.samples import EDGES, assert_same_bits, double_pairs, long_pairs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def pairs():
    return double_pairs(1_000_000)


@pytest.mark.parametrize("name", "add subtract multiply divide less less_equal equal copysign".split())
def test_basic_operations_give_the_hosts_bits(pairs, name):
    assert_same_bits(getattr(on_host(), f"double_{name}")(*pairs), getattr(np, name)(*pairs), *pairs)


@pytest.mark.parametrize("name", "sqrt floor ceil round_even".split())
def test_so_do_roots_and_roundings(pairs, name):
    x = np.concatenate(
        [pairs[0], pairs[1][:50_000].astype(np.float32).astype(float) ** 2, np.arange(-99, 99) / 4]
    )
    reference = np.rint if name == "round_even" else getattr(np, name)
    assert_same_bits(getattr(on_host(), f"double_{name}")(x), reference(x), x)


def test_the_fpus_estimates_need_not_round_as_the_manual_says(pairs):
    a, b = (column[:200_000] for column in pairs)
    assert_same_bits(on_host(doubted=True).double_divide(a, b), a / b, a, b)
    assert_same_bits(on_host(doubted=True).double_sqrt(a), np.sqrt(a), a)


def test_remainders_and_floor_division_are_pythons(pairs):
    a, b = (column[:20_000][pairs[1][:20_000] != 0] for column in pairs)
    assert_same_bits(on_host().double_fmod(a, b), np.fmod(a, b), a, b)
    for name, reference in (("modulo", operator.mod), ("floor_divide", operator.floordiv)):
        expected = list(map(reference, a.tolist(), b.tolist()))
        assert_same_bits(getattr(on_host(), f"double_{name}")(a, b), expected, a, b)


def test_conversions(pairs):
    c, x, n = on_host(), pairs[0], np.array(long_pairs(20_000))[:, 0]
    singles = x.astype(np.float32)
    singles[np.abs(singles) < np.finfo(np.float32).smallest_normal] *= 0
    is_clear = ~((np.abs(x) < 2.0**-126) & (singles != 0))  # the host rounds those as denormals
    found = c.double_to_float(x).astype(np.uint32).view(np.float32)
    assert_same_bits(found[is_clear], singles[is_clear], x[is_clear])
    assert_same_bits(c.double_from_float(singles.view(np.uint32)), singles)
    assert_same_bits(c.double_from_long(n), n.astype(float))
    assert_same_bits(c.double_from_ulong(n.view(np.uint64)), n.view(np.uint64).astype(float))
    finite = x[np.isfinite(x)][:20_000]
    assert c.double_to_long(finite).tolist() == [int(each) % 2**64 for each in finite]
    near = n.astype(float)
    expected = [(a > b) - (a < b) for a, b in zip(n.tolist(), near.tolist(), strict=True)]
    assert np.sign(c.long_minus_double(n, near)).tolist() == expected


def fitting(number):
    return number if -(2**63) <= number < 2**63 else None


@pytest.mark.parametrize(
    "name, reference",
    [
        ("checked_long_add", lambda a, b: fitting(a + b)),
        ("checked_long_subtract", lambda a, b: fitting(a - b)),
        ("checked_long_multiply", lambda a, b: fitting(a * b)),
        ("checked_long_floor_divide", lambda a, b: fitting(a // b) if b else None),
        ("checked_long_shift_left", lambda a, b: None if b < 0 else fitting(a << min(b, 99))),
        ("checked_long_power", lambda a, b: fitting(a ** min(b % 2**64, 64 + b % 2))),
        ("long_shift_right", lambda a, b: a >> min(b % 2**64, 99)),
        ("long_modulo", operator.mod),
        ("long_divide", operator.truediv),
        ("long_less", operator.lt),
    ],
)
def test_ints_are_pythons(name, reference):
    pairs = [(a, b) for a, b in long_pairs(20_000) if b or "checked" in name]
    a, b = np.array(pairs).T
    assert getattr(on_host(), name)(a, b).tolist() == [reference(*pair) for pair in pairs]


def test_ints_without_a_sign():
    a, b = np.array([pair for pair in long_pairs(20_000) if pair[1]]).view(np.uint64).T
    for c in (on_host(), on_host(doubted=True)):
        assert (c.ulong_floor_divide(a, b) == a // b).all() and (c.ulong_modulo(a, b) == a % b).all()
    assert (c.long_multiply(a, b) == a * b).all() and (c.long_power(a, b) == a**b).all()
    triples = a[:4000], a[::-1][:4000], b[:4000]
    assert c.ulong_modular_power(*triples).tolist() == list(map(pow, *(own.tolist() for own in triples)))


def arguments(rng, count):
    """Of every size, of everyday sizes, near 1, and near the multiples of pi / 2."""
    sizes = [2 ** rng.uniform(-1074, 1024, count), 2 ** rng.uniform(-30, 10, count), rng.uniform(0, 4, count)]
    sizes += [1 + rng.normal(size=count) * 2 ** rng.uniform(-53, 0, count), np.arange(count) * (np.pi / 2)]
    return np.concatenate([EDGES, [6381956970095103 * 2.0**797], *sizes, *np.negative(sizes)])


def worst_error(name, count):
    """In units in the last place."""
    rng = np.random.default_rng(0)
    x = [arguments(rng, count)]
    if name in ("atan2", "hypot", "power"):
        y = rng.permutation(x[0])
        if name == "power":  # so that most results are in range, and some bases may be negative
            y[::2] = (rng.uniform(-745, 710, len(y)) / np.log(np.abs(x[0])))[::2]
            y[::4] = np.rint(y[::4])
        x = [np.append(x[0], np.repeat(EDGES, len(EDGES))), np.append(y, np.tile(EDGES, len(EDGES)))]
    found = getattr(on_host(), f"double_{name}")(*x)
    if name == "erf":
        exact = np.array(list(map(math.erf, x[0])), np.longdouble)
    else:
        reference = getattr(np, "arc" + name[1:] if name[0] == "a" else name)
        exact = np.where(np.isfinite(x[0]), reference(*np.array(x, np.longdouble)), reference(*x))
    rounded = exact.astype(float)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    assert_same_bits(found[is_special], rounded[is_special], *(column[is_special] for column in x))
    unit = np.spacing(np.minimum(np.abs(rounded), 2.0**1023))
    return float((np.abs(found - exact) / unit)[~is_special].max())


FUNCTIONS = """exp expm1 log log2 log10 log1p power sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
    erf hypot""".split()


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a long double that is longer")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_two_units_in_the_last_place(name):
    assert worst_error(name, 4000) <= 2


def test_powers_and_logarithms_that_are_exact_come_out_so():
    base, exponent = (grid.ravel() for grid in np.mgrid[1.0:40, 0.0:11])
    assert_same_bits(on_host().double_power(base, exponent), base**exponent, base, exponent)
    assert on_host().double_log10([float(10**n) for n in range(23)]).tolist() == list(range(23))
    assert on_host().double_log2(2.0 ** np.arange(-1074, 1024)).tolist() == list(range(-1074, 1024))
