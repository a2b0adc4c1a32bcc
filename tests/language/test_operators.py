import itertools
import math

import numpy as np
import pytest
from oracle import as_in_cpython, assert_same, check, observe, without_types

import epy

INT_MIN, INT_MAX = -(2**31), 2**31 - 1
INTS = [0, 1, -1, 2, 3, -7, 31, 32, 46341, -65536, INT_MAX, INT_MIN]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.375, 7.0, math.inf, -math.inf, math.nan]
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**"]
BITWISE = ["<<", ">>", "&", "|", "^"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


def binary(symbol, **options):
    return epy.offload(f"def binary(a, b):\n    return a {symbol} b", **options)


def outcomes(kernel, pairs):
    """Each result or exception class, with known and with unknown types."""
    for a, b in pairs:
        typed = observe(lambda: kernel(a, b))  # noqa: B023
        with without_types():
            generic = observe(lambda: kernel(a, b))  # noqa: B023
        for results, error, _ in (typed, generic):
            yield a, b, results[0] if results else type(error).__name__


def is_affordable(symbol, a, b):
    return symbol not in ("**", "<<") or b < 100 or (symbol == "**" and abs(a) < 2) or a == 0


def in_cpython(kernel, a, b):
    result, error, _ = observe(lambda: kernel.py_func(a, b))
    return type(error).__name__ if error else result


@pytest.mark.parametrize("symbol", ARITHMETIC + BITWISE + COMPARISONS)
def test_ints_give_cpythons_answer_or_overflow(reused_device, symbol):
    kernel = binary(symbol, target=0, device=reused_device)
    for a, b, got in outcomes(kernel, itertools.product([*INTS, True], [*INTS, False])):
        expected = in_cpython(kernel, a, b) if is_affordable(symbol, a, b) else "OverflowError"
        if isinstance(expected, int) and not INT_MIN <= expected <= INT_MAX:
            expected = "OverflowError"
        if isinstance(expected, float) and abs(expected) < 2**-126:
            expected *= 0
        assert_same((a, b, got), (a, b, expected))


@pytest.mark.parametrize("symbol", ["+", "-", "*", "//", "%", "**", "<<"])
def test_wrapping_ints_keep_the_low_bits(reused_device, symbol):
    kernel = binary(symbol, target=0, device=reused_device, overflow="wrap")
    pairs = [(a, b) for a in INTS for b in INTS if is_affordable(symbol, a, b) and (symbol != "**" or b >= 0)]
    for a, b, got in outcomes(kernel, pairs):
        expected = in_cpython(kernel, a, b)
        assert got == (expected if isinstance(expected, str) else (expected + 2**31) % 2**32 - 2**31), (a, b)


@pytest.mark.parametrize("symbol", ARITHMETIC + BITWISE[:3] + COMPARISONS)
def test_floats_give_cpythons_answer(reused_device, symbol):
    kernel = binary(symbol, target=0, device=reused_device)
    pairs = [*itertools.product(FLOATS, [*FLOATS, 0, -3, True]), *itertools.product([0, 5], FLOATS)]
    for a, b, got in outcomes(kernel, pairs):
        expected = in_cpython(kernel, a, b)
        assert_same((a, b, got), (a, b, "ValueError" if isinstance(expected, complex) else expected))


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%", "**", *BITWISE, *COMPARISONS])
def test_uint32_behaves_as_in_numpy(reused_device, symbol):
    kernel = binary(symbol, target=0, device=reused_device)
    unsigned = [np.uint32(n) for n in (1, 5, 32, 2**31, 2**32 - 1)]
    pairs = [*itertools.product(unsigned, [*unsigned, 3, -1, True]), *itertools.product([7, -1], unsigned)]
    for a, b, got in outcomes(kernel, pairs):
        assert_same((a, b, got), (a, b, in_cpython(kernel, a, b)))


@pytest.mark.parametrize("symbol", ["*", "//", "%", "**", "/", "<", "=="])
@pytest.mark.parametrize("literal", ["2", "8", "3", "-4", "0", "0.5", "16777217"])
def test_a_literal_operand_gives_what_a_variable_does(reused_device, symbol, literal):
    options = {"target": 0, "device": reused_device}
    special, general = (
        epy.offload(f"def f(a): return a {symbol} {literal}", **options),
        binary(symbol, **options),
    )
    for a in (-9, 1, 46341, 2.5, -0.0, 16777216.0, 3e19, np.uint32(2**32 - 3), True):
        got, expected = observe(lambda: special(a)), observe(lambda: general(a, eval(literal)))  # noqa: B023
        assert type(got[1]) is type(expected[1])
        assert_same(got[0], expected[0])


@pytest.mark.parametrize("symbol", ["+", "*", "-", "<", "==", "!="])
def test_operators_on_sequences_and_none(reused_device, symbol):
    kernel = binary(symbol, device=reused_device)
    values = [None, 2, 1.5, [1, 2], [1, 2.5], (1, 2), "ab", "a\u0394", b"ab", []]
    for pair in itertools.product(values, repeat=2):
        check(kernel, pair)


@as_in_cpython((16777217, 16777216.0), (INT_MAX, 2.0**31), (INT_MIN, -(2.0**31)), (np.uint32(7), 7.0))
def test_ints_and_floats_compare_exactly(n, x):
    return n == x, n < x, n > x, x <= n


@as_in_cpython(0, 5, -3, True, 2.5, -0.0, np.uint32(3), None, "s")
def test_unary_operators(x):
    return not x, +x, -x, abs(x), ~x


@as_in_cpython((1, 2, 3), (3, 2, 1), (1, 1, 1), (1, 3, 2), (1.0, math.nan, 2))
def test_chains(a, b, c):
    return a < b < c, a <= b <= c, a == b == c, a < b > c, not a < b < c, a != b != c


def noisy(x):
    print("saw", x)
    return x


@as_in_cpython(*itertools.product([0, 2], [0.0, 1.5], [None, [], [0]]))
def test_and_and_or_stop_early_and_give_an_operand(a, b, c):
    if noisy(a) and not (noisy(b) or noisy(c)):
        print("taken")
    return noisy(a) and noisy(b) and c, noisy(a) or noisy(b) or c, noisy(1) < noisy(a) < noisy(3)


@as_in_cpython(0, 3, 2.5)
def test_conditional_expressions(x):
    return "big" if x > 2 else None, 1 if (x if x else 1) else 2


@as_in_cpython(None, 0, False, True, [1])
def test_identity(x):
    y = x
    return x is None, x is not None, x is y, x is True, [x] == [x]


@as_in_cpython(5, 2.0)
def test_augmented_assignment(x):
    x += 3
    x *= 2
    x -= 1
    x //= 2
    x **= 2
    x %= 10
    x /= 4
    return x


@as_in_cpython(1)
def test_literals_are_exact_until_they_are_used(x):
    return x + (2**31 - 2), -(2**31), (1 << 40) >> 38, x < 10**10, x > -(10**10), 1.5 * 2**40, x / 10**10


@as_in_cpython(np.uint32(0x12345678), b"123456789")
def test_crc32(seed):
    crc = np.uint32(0xFFFFFFFF)
    for byte in seed if isinstance(seed, bytes) else [seed & 0xFF]:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ 0xEDB88320 if crc & 1 else crc >> 1
    return ~crc, crc == 0x340BC6D9, int(crc >> 8)


@as_in_cpython(2.5, 3.5, -2.5, -0.4, 7, True, 1e9, math.inf, math.nan, None)
def test_conversions(x):
    return bool(x), float(x), int(x), round(x), math.floor(x), math.ceil(x), math.trunc(x)


@as_in_cpython((2.375, 2), (1250, -2), (1350, -2), (-1251, -2), (5, 1), (1234.5, -1), (7, -12), (2.5, None))
def test_round_to_digits(x, digits):
    return round(x, digits)


@as_in_cpython((7, 2, 5), (-7, 3, 4), (123456789, 987654321, 2147483647), (5, 0, 1), (3, 5, -7))
def test_divmod_and_pow(a, b, m):
    quotient, rest = divmod(a, m)
    return quotient, rest, divmod(a / 2, 4) if a < 10 else 0, pow(a, b, m), pow(2, 5)


@pytest.mark.parametrize("expression", ["0x80000000 >> n", "2**32 // n", "2**32 % n", "n % 2**32"])
def test_a_wide_literal_does_not_wrap_where_that_would_change_the_low_bits(reused_device, expression):
    kernel = epy.offload(f"def f(n): return {expression}", target=0, device=reused_device, overflow="wrap")
    with pytest.raises(OverflowError, match="does not fit"):
        kernel(5)
