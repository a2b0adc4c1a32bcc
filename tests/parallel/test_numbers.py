"""Numbers that 32 bits could get wrong without a word. Expected values are NumPy's or CPython's."""

import contextlib
import math

import numpy as np
import pytest

import epy

FLAGS = np.array([True, True, False])


def run(function, *args, **options):
    return epy.offload(function, target=0, **options)(*args)[0]


@pytest.mark.parametrize(
    "text",
    [
        *["~f[0]", "~f[2]", "f[0] + f[1]", "f[2] + f[2]", "f[0] * f[2]", "f[0] + 1", "f[0] + True"],
        *["f[0] & f[2]", "f[0] ^ f[1]", "sum(f)", "f.sum()", "[~x for x in f]", "~f.max()"],
        *["~(a[0] > 0)", "(a[0] > 0) + (a[1] > 0)", "~(f[0] | f[2])", "[x + x for x in f]", "~f[1:][0]"],
        *["True + f[0]", "True & f[0]", "~(False | f[2])", "f'{f[0]} {f[0]:d}'"],
    ],
)
def test_an_element_of_a_bool_array_is_numpys_bool(device, text):
    kernel = epy.offload(f"def k(f, a):\n return {text}", target=0)
    arguments = FLAGS, np.array([1, 2])
    assert repr(kernel(*arguments)[0]) == repr(np.array(kernel.py_func(*arguments)).tolist())


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
def test_a_signed_element_less_an_unsigned_one_is_signed(device, dtype):
    a, u = np.array([1], np.int32), np.array([5], dtype)
    assert run(lambda a, u: (a[0] - u[0], -a[0] * u[0], -a[0] < u[0], -a[0] // u[0]), a, u) == (
        -4,
        -5,
        True,
        -1,
    )


def test_the_result_of_a_reduction_is_signed_too(device):
    u = np.full(4, 5, np.uint32)
    assert run(lambda a, u: (a.argmax() - u[0], u.max() - u.sum()), np.ones(1), u) == (-5, -15)


def test_a_uint16_less_a_constant_is_as_a_plain_int(device):
    assert run(lambda u: (u[0] - 32768) / 32768, np.array([100], np.uint16)) == (100 - 32768) / 32768


def test_a_product_of_uint64_elements_does_not_wrap(device, device_name):
    assert run(lambda u: u[0] * u[0], np.array([40_000], np.uint64)) == 1_600_000_000
    with contextlib.nullcontext() if device_name == "python" else pytest.raises(OverflowError):
        assert run(lambda u: u[0] * u[1], np.array([100_000, 300_000], np.uint64)) == 30_000_000_000


def test_uint32_arithmetic_wraps_as_in_numpy(device):
    u = np.array([4_000_000_000, 7], np.uint32)
    with np.errstate(over="ignore"):
        assert run(lambda u: (u[0] * u[1], u[1] - 8), u) == (u[0] * u[1], u[1] - 8)


@pytest.mark.parametrize("text", ["a.sum()", "sum(a)", "np.mean(a) * len(a)", "np.dot(a, a) * 10"])
def test_a_long_sum_is_as_close_as_numpys(device, text):
    length = 100_000
    tenths = np.full(length, 0.1, np.float32)
    kernel = epy.offload(f"def k(a):\n import numpy as np\n return {text}", target=0)
    # One after another, they come to 9998.557.
    assert kernel(epy.shared(tenths))[0] == pytest.approx(length / 10, rel=4e-7)


def test_a_sum_of_a_million_floats(simulator):
    total = run(lambda n: sum(0.1 for _ in range(n)), 1_000_000)
    assert abs(total - 100_000) <= abs(np.full(1_000_000, 0.1, np.float32).sum() - 100_000) + 0.01


def test_a_sum_that_reaches_infinity_stays_there(device):
    values = np.array([1.0] * 40 + [math.inf] + [1.0] * 40)
    assert run(lambda a: (a.sum(), sum(a), sum(-x for x in a)), values) == (math.inf, math.inf, -math.inf)


@pytest.mark.parametrize("value", [2_000_001, -2_000_001, 2**31 - 128])
def test_a_mean_of_ints_is_exact(device, value):
    assert run(lambda a: np.mean(a), np.full(4000, value, np.int32)) == value


@pytest.mark.parametrize("rounding", ["int", "math.floor", "math.ceil", "math.trunc", "round"])
@pytest.mark.parametrize(
    "real",
    [
        "n / 10",
        "n / -d",
        "math.sqrt(abs(n))",
        "abs(n) ** (1 / 2)",
        "math.pow(abs(n), 0.5)",
        "math.log(abs(n), 2)",
        "math.log2(abs(n))",
    ],
)
def test_rounding_an_exact_quotient_or_root_of_ints(device, rounding, real):
    kernel = epy.offload(f"def k(ns, d):\n import math\n return [{rounding}({real}) for n in ns]", target=0)
    numbers = [123456789, -123456785, 2147395599, 2147395600, 2147441940, 2**30 - 1, 2**31 - 1, 25, 35, 1]
    assert kernel(numbers, 2) == [kernel.py_func(numbers, 2)]


def test_a_quotient_that_is_rounded_later(device):
    def digits(n):
        quotient = n / 10
        return int(quotient), quotient > 1

    assert run(digits, 123456789) == (12345678, True)


def test_a_quotient_that_takes_the_place_of_its_int(device):
    def prefixes(n):
        found = []
        while n:
            n /= 10
            n = int(n)
            found.append(n)
        return found

    def either(n, by_ten):
        q = n / 7
        if by_ten:
            q = 0.5
        return int(q)

    assert run(prefixes, 123456789) == prefixes(123456789)
    assert (run(either, 70, False), run(either, 70, True)) == (10, 0)


STAMPS = 1_700_000_000.0 + np.arange(100)
DAYS = 1_700_000_000.0 + 86_400 * np.arange(100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1700000030.0, 1700000000.0), r"'y' is 1700000000.0 and argument 'x' is 1700000030.0.*offset"),
        ((STAMPS, 0), r"'x' has values from 1700000000.0 to 1700000099.0.*offset.*astype\(np.float32\)"),
        ((0, STAMPS.tolist()), "'y' has values from"),
        (([[1.0], [STAMPS]], 0), r"'x' at \[1\]\[0\] has values from"),
        ((epy.split(STAMPS), 0), "'x' has values from"),
        ((1700000030.0, 1700000000), "'y' is 1700000000 and argument 'x' is 1700000030.0"),
        (([1700000000, 1700000030.0], 0), "'x' has values from"),
        (([[t] for t in STAMPS], 0), "'x' has values from"),
        (([(t, 1.5) for t in STAMPS], 0), "column 0 of argument 'x' has values from"),
        ((np.stack([np.ones(100), STAMPS], axis=1), 0), "column 1 of argument 'x' has values from"),
        ((DAYS, DAYS + 10), r"'x' at \[0\] is 1700000000.0 and argument 'y' at \[0\] is 1700000010.0"),
        ((1e-50, 0), r"'x' is 1e-50, which would become 0.*astype"),
        ((np.array([1e-50, 3e-60]), 0), "'x' has no value larger than 1e-50"),
    ],
)
def test_narrowing_that_would_erase_is_refused(device, arguments, message):
    with pytest.raises(ValueError, match=message):
        run(lambda x, y: 0, *arguments)


def test_narrowing_is_checked_wherever_data_goes_to_the_device(device):
    offset = 1e-50
    for send in (
        lambda: run(lambda: offset),
        lambda: epy.shared(STAMPS),
        lambda: epy.define_on_device("stamps", STAMPS),
        lambda: list(epy.offload(lambda a: 0).map([STAMPS])),
        lambda: list(epy.offload(lambda a: 0).stream(STAMPS, chunk=50)),
        lambda: list(epy.offload(lambda a: 0).stream(STAMPS, chunk=1)),
        lambda: list(epy.offload(lambda a: 0).stream(np.full(4, 1e-50))),
        lambda: list(epy.offload(lambda t, start: t - start).map([1700000030.0], start=1700000000.0)),
        lambda: epy.shared(np.zeros(100)).__setitem__(slice(None), STAMPS),
    ):
        with pytest.raises(ValueError, match="accept the loss"):
            send()


def test_ordinary_floats_are_never_refused(device):
    random = np.random.default_rng(0)
    x = np.linspace(-40, 40, 801)
    for arguments in [
        (random.random(1000), random.normal(1000, 5, 1000)),
        (np.full(100, 1700000000.123), np.zeros(3)),
        (np.exp(-(x**2)), np.exp(-(x**2)).tolist()),
        (0.1 + 0.2, 0.3),
        (np.tanh(x[::4]).reshape(-1, 3).tolist(), list(np.tanh(x[::40]).reshape(-1, 3))),
        (DAYS, DAYS + 3600),
        (1700000000, 1700000001),
        (2**31 - 1, 2.0**31),
        (np.array([0.1 + 0.2, 0.3]), [0.1 + 0.2, 0.3]),
        (209.59 + random.integers(0, 9, 500) / 1000, 1e30),
        (STAMPS.astype(np.float32), np.float32(1e-50)),
        (np.array([np.nan, np.inf, 1.0]), np.array([])),
    ]:
        assert run(lambda x, y: 1, *arguments) == 1
    assert len(list(epy.offload(lambda a: a[0]).stream(np.exp(-(x**2)), chunk=100))) == 9
    assert len(list(epy.offload(lambda a: a[0]).stream(np.tanh(x), chunk=100))) == 9
    assert len(list(epy.offload(lambda a: a[0]).map(np.tanh(x).reshape(9, -1)))) == 9


@pytest.mark.parametrize("text", ["1e300 * x", "math.log(x + 1e-300)", "x / 1e-300", "x + 10**-300"])
def test_a_literal_that_32_bits_destroy_is_refused(device, text):
    with pytest.raises(epy.CompileError, match=r"1e[-+]\d+"):
        run(f"def k(x):\n import math\n return {text}", 0.0)


def test_such_a_literal_is_still_a_bound(device):
    def extremes(values):
        best, worst = 1e300, -1e300
        for x in values:
            if x < best:
                best = x
            worst = max(worst, x)
        return best - worst

    assert run(extremes, [3.0, 1.0, 2.0]) == -2
    assert run(lambda x, y: (x < 1e-60, y < 1e-60, x > -1e-60, x == 1e-60), 0.0, 1e-30) == (
        True,
        False,
        True,
        False,
    )


def test_isclose_allows_for_the_width_of_a_float(device):
    def close(x):
        return math.isclose(math.sqrt(x) ** 2, x), math.isclose(x, 2.001), math.isclose(10**9, 10**9 + 2)

    assert run(close, 2.0) == close(2.0) == (True, False, False)


def sobel(image):
    out = np.zeros(image.shape, np.uint8)
    for i in range(1, len(image) - 1):
        for j in range(1, len(image[0]) - 1):
            gx = image[i - 1, j + 1] + 2 * image[i, j + 1] - image[i - 1, j - 1] - 2 * image[i, j - 1]
            gy = image[i + 1][j] - image[i - 1][j]
            out[i, j] = min(255, abs(gx) + abs(gy))
    return out


def test_a_filter_on_bytes_computes_with_ints(device):
    image = np.random.default_rng(1).integers(0, 256, (6, 7), np.uint8)
    np.testing.assert_array_equal(run(sobel, image), sobel(image.astype(int)), strict=True)


def test_arrays_of_two_shapes_cannot_be_reduced(device):
    @epy.offload(target=[0, 1])
    def add():
        return epy.reduce(np.zeros((2, 3) if epy.coreid() else (3, 2)), "sum")

    with pytest.raises(ValueError, match="shape"):
        add()


@pytest.mark.parametrize("line", ["a[no] = 9", "a[False] = 9", "x = a[no]", "m[0, no] = 9", "x = m[True, 0]"])
def test_a_bool_is_no_index_of_an_array(device, line):
    with pytest.raises((IndexError, TypeError), match="bool"):
        run(f"def k(a, m, no):\n {line}", np.zeros(2), np.zeros((2, 2)), False)
    assert run(lambda items, yes: items[yes], [1, 2], True) == 2


def test_a_list_plus_an_array_is_not_an_extension(device):
    def add(items, array):
        items += array
        return items

    assert run(add, [1, 2], np.array([3, 4])).tolist() == add([1, 2], np.array([3, 4])).tolist() == [4, 6]


@pytest.mark.parametrize("change", ["kept.extend(more)", "kept += more", "kept[1:2] = more"])
@pytest.mark.parametrize("more", ["range(9000)", "[0.5] * 3500", "(0,) * 3500", "[1, 0.5] * 1000"])
def test_a_list_that_runs_out_of_memory_is_as_it_was(simulator, change, more):
    epy.define_on_device("kept", [1, 2, 3])
    with pytest.raises(MemoryError):
        run(f"def k():\n global kept\n more = {more}\n {change}", spill=False)
    assert epy.copy_from_device("kept", 0) == [[1, 2, 3]]


@pytest.mark.parametrize("change", ["kept.extend({})", "kept[:0] = list({})"])
def test_a_list_that_runs_out_of_memory_under_a_generator_is_as_it_was(simulator, change):
    epy.define_on_device("kept", [1, 2, 3])
    with pytest.raises(MemoryError):
        run(f"def k():\n global kept\n {change.format('i for i in range(9000)')}")
    assert epy.copy_from_device("kept", 0) == [[1, 2, 3]]
