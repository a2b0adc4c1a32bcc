"""Loops that should have machine code get it, and nothing but their speed shows that."""

import copy
import math
import random

import numpy as np
import pytest
from machine_code.test_generated_loops import plain
from oracle import assert_same, observe

import epy
from epy import copy_from_device, coreid, define_on_device, offload, sync
from epy.profiling import count_cycles

INTS = [(7 * i * i + 3) % 101 - 50 for i in range(300)]
FLOATS = [i / 8 for i in INTS]
EDGES = [0, 1, -1, 2, 3, 46340, 46341, -46341, 65535, 65536, 2**30, 2**31 - 1, -(2**31), -(2**31) + 1]
ODD = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    1.5e-38,
    1.6e-38,
    -1.5e-38,
    3e38,
    2.0**31,
    math.inf,
    -math.inf,
    math.nan,
]


def timed(function, *args, **options):
    kernel, args = offload(function, target=0, **options), copy.deepcopy(args)
    with count_cycles() as counted:
        results, error, output = observe(lambda: kernel(*args))
    return (plain(results), repr(error), output, plain(args)), counted.cycles[0]


def faster(times, *args, **options):
    """Makes a test that machine code gives the same as bytecode, in at most that share of the cycles."""

    def make_test(function):
        def test(device):
            ours, quick = timed(function, *args, **options)
            theirs, slow = timed(function, *args, native=False, **options)
            assert ours == theirs and ours[1] == "None"
            assert quick * times <= slow

        return test

    return make_test


@faster(6, np.array(FLOATS) * (1 + 2j), 0.6 + 0.8j)
def test_complex_numbers_that_start_as_an_int_and_pass_through_a_helper(z, turn):
    def mixed(a, b):
        return a * b.conjugate()

    total, last = 0, 1
    for i, sample in enumerate(z):
        z[i], last = mixed(sample, last), last * turn
        total += z[i]
    return total.real, total.imag


@faster(3, np.array(INTS, np.int8), keep_dtypes=True)
def test_a_sum_of_squares_of_narrow_samples(samples):
    total = 0
    for sample in samples:
        total += sample * sample
    return total


@faster(3, FLOATS, FLOATS[::-1])
def test_a_sum_over_zip_that_starts_as_an_int(a, b):
    return sum(x * y for x, y in zip(a, b))  # noqa: B905


@faster(4, INTS)
def test_built_ins_that_loop(a):
    return max(a), min(a), sum(a), a.count(3), 1000 in a, any(x > 99 for x in a)


@faster(3, FLOATS)
def test_a_list_of_zeros_that_takes_floats(a):
    out = [0] * len(a)
    for i in range(len(a)):
        out[i] = a[i] * 2 + out[i - 1]
    return out


@faster(4, [FLOATS[i : i + 16] for i in range(16)])
def test_lists_of_lists(a):
    n = len(a)
    c = [[0] * n for _ in range(n)]
    for i in range(n):
        for j in range(n):
            for k in range(n):
                c[i][j] += a[i][k] * a[k][j]
    return c


@faster(6, np.reshape(INTS[:216], (6, 6, 6)))
def test_three_dimensions_that_wrap_round(a):
    total = 0
    for i in range(6):
        for j in range(6):
            for k in range(6):
                total += a[i - 1, j, k - 1] * a[i, -j, (k + 1) % 6]
    return total


def distance(p, q):
    return sum((p[d] - q[d]) ** 2 for d in range(len(p)))


@faster(5, np.reshape(FLOATS, (75, 4)).astype(np.float32))
def test_rows_of_arrays(points):
    nearest = np.zeros(len(points), np.int32)
    for i, point in enumerate(points):
        best = 1e30
        for j in range(len(points)):
            row = points[j]
            own = distance(point, row)
            if j != i and own < best:
                best, nearest[i] = own, j
            row[0] += 0.25
    return nearest, point, row


@faster(2, INTS)
def test_a_comprehension(a):
    return [x * x + 1 for x in a if x != 3]


@faster(2, INTS)
def test_a_stack(a):
    stack, total = [99], 0
    for x in a:
        while stack[-1] < x:
            total += stack.pop()
        stack.append(x)
    return total, stack


def turn(x, y):
    return (y, x + y) if x < 1000 else (1, x % 7)


@faster(8)
def test_results_that_are_unpacked_at_once():
    x = y = 1
    for _ in range(500):
        x, y = turn(x, y)
    return x, y


@faster(5, 10**9)
def test_large_positions_with_small_indexes(low):
    segment = np.ones(2000, np.uint8)
    for p in (3, 5, 7, 11):
        for multiple in range(low + -low % p, low + 2000, p):
            segment[multiple - low] = 0
    return segment


@faster(8, bytes(range(256)), overflow="wrap")
def test_a_hash_that_wraps(data):
    h = 5381
    for byte in data:
        h = (h * 33 ^ byte) * 16777619
    return h


@faster(2)
def test_random_numbers_and_maths():
    random.seed(1)
    hits = 0
    for _ in range(300):
        hits += random.random() ** 2 + random.random() ** 2 < math.cos(coreid())
    return hits


@faster(4)
def test_random_ints():
    random.seed(1)
    return sum(random.randrange(6) + random.randrange(-3, 9) + random.randint(1, 6) for _ in range(300))


@faster(5, FLOATS, spill=True)
def test_data_that_might_have_spilled(a):
    for i in range(1, len(a)):
        a[i] += a[i - 1]
    return a


@faster(2, INTS)
def test_a_print_that_seldom_happens(a):
    total = 0
    for x in a:
        total += x
        if total == -47:
            print(x)
    return total


@faster(4, INTS, [*INTS[:200], 99])
def test_a_search_that_ends_before_the_shorter_list_does(a, b):
    i = 0
    while i < len(a) and a[i] == b[i]:
        i += 1
    return i


@faster(4, [n * 10**6 for n in INTS], 2.5e7 + 4)
def test_large_ints_beside_a_float(a, limit):
    return sum(1 for n in a if n > limit)


@faster(2, INTS)
def test_a_tuple_that_is_seldom_kept(a):
    found = []
    for i, x in enumerate(a):
        if x == 3:
            found.append((i, x))
    return found


@faster(2, INTS)
def test_a_loop_of_prints_that_is_seldom_reached(a):
    for x in a:
        if x == 999:
            for y in a:
                print(y)


@faster(2, INTS)
def test_a_list_of_nones_that_takes_ints(a):
    latest = [None] * 101
    for i, x in enumerate(a):
        latest[x] = i if latest[x] is None else None
    return latest


@faster(4, range(5, 1000, 3), np.ones((3, 4), np.int32))
def test_a_range_object_and_the_size_of_an_array(numbers, a):
    return sum(n + a.size * a.ndim for n in numbers)


@faster(10, "the rain in Spain stays mainly in the plain, caf\xe9" * 5, "ain")
def test_characters(text, pattern):
    found = vowels = 0
    for i in range(len(text) - len(pattern) + 1):
        found += all(text[i + j] == pattern[j] for j in range(len(pattern)))
    for letter in text:
        vowels += ord(letter) if letter in "aeiou" or letter > "z" else 0
    return found, vowels, letter


def long_formula(x, y):
    u = x * x - y * y + 0.5
    v = 2.0 * x * y - 0.25
    w = u * v + x - y
    return u * u + v * v - w * 0.125 if w < u else w * w - u - v


@faster(1.1)
def test_a_function_that_bytecode_calls():
    total = 0.0
    for i in range(50):
        total += long_formula(i * 0.5, 1.5)
        sync()
    return total


def test_more_values_than_registers(device):
    names = [f"v{n}" for n in range(40)]
    source = f"def f(a, {', '.join(names)}):\n    for i in range(len(a)):\n"
    source += "".join(f"        a[i] = a[i] / {name} + {n}.5\n" for n, name in enumerate(names))
    arguments = [FLOATS[:30], *(1 + n / 8 for n in range(40))]
    (ours, quick), (theirs, slow) = (
        timed(source + "    return a", *arguments, native=n) for n in (True, False)
    )
    assert ours == theirs and 1.5 * quick < slow


def test_the_last_of_many_loops_is_not_crowded_out(device):
    source = "def f(a):\n"
    source += "".join(
        f"    for i in range(len(a) // 30):\n        a[i] += a[i + 1] + {n}\n" for n in range(18)
    )
    source += "    t = 0\n    for _ in range(21):\n        for x in a:\n            t ^= x\n    return t"
    (ours, quick), (theirs, slow) = (timed(source, INTS, native=n) for n in (True, False))
    assert ours == theirs and 3 * quick < slow


def test_resident_data(device):
    define_on_device("row", np.array(FLOATS, np.float32))
    define_on_device("total", 0.0)

    def add_up():
        global total
        for x in row:  # noqa: F821
            total += x

    quick, slow = (timed(add_up, native=native)[1] for native in (True, False))
    assert copy_from_device("total", target=0) == [2 * sum(FLOATS)] and 5 * quick < slow


@pytest.mark.parametrize("shift", range(-5, 6))
def test_arrays_that_overlap(reused_device, shift):
    def f(a, low, high):
        source, target = a[low:], a[high:]
        for i in range(20):
            target[i] = source[i] + 1
        return a

    arguments = max(-shift, 0), max(shift, 0)
    (result,) = offload(f, target=0, device=reused_device)(np.arange(30), *arguments)
    assert result.tolist() == f(np.arange(30), *arguments).tolist()


@pytest.mark.parametrize("second", ["b", "b[0]"])
def test_one_array_that_is_passed_twice(reused_device, second):
    source = f"def f(a, b):\n    for i in range(1, len(a)):\n        a[i] = {second}[i - 1] + 1\n    return a"
    a = np.zeros(20, np.int32)
    (result,) = offload(source, target=0, device=reused_device)(a, a if second == "b" else [a])
    assert result.tolist() == list(range(20))


def test_loops_back_to_back_that_need_the_fpu_in_different_modes(reused_device):
    def f(x, p, n):
        while True:
            x *= 1.5
            if x > 100:
                return x, p
            while True:
                p = (p * n & 255) + 1
                if p & 3 == 0:
                    break

    assert offload(f, target=0, device=reused_device, overflow="wrap", timeout=5)(1.0, 5, 7) == [f(1.0, 5, 7)]


@pytest.mark.parametrize("expression, k", [("a[k]", 3000), ("a[k]", -2), ("t >> k", 40), ("a[i] << k", -3)])
def test_a_variable_that_turns_out_to_be_a_constant_too_large_for_an_instruction(device, expression, k):
    source = (
        f"def f(a):\n    t = 1\n    for _ in range(2):\n        k = {k}\n        for i in range(a[5]):\n"
        f"            if a[i]:\n                t += {expression}\n            k = {k}\n    return t"
    )
    octets = (np.arange(4000) % 251).astype(np.uint8)
    ours, theirs = (timed(source, octets, native=native)[0] for native in (True, False))
    assert ours == theirs


def on_every_pair(device, expression, values, **options):
    """One launch for each first value, since a fault ends it."""
    source = (
        "def f(a, values, start):\n    global out\n    out = []\n"
        f"    for i in range(start, len(values)):\n        b = values[i]\n        out.append({expression})"
    )
    define_on_device("out", None)
    seen, cycles = [], {True: 0, False: 0}
    for native in (True, False):
        kernel, outcomes = offload(source, target=0, native=native, **options), []
        for a in values:
            start = 0
            while start < len(values):
                with count_cycles() as counted:
                    _, error, _ = observe(lambda: kernel(a, values, start))  # noqa: B023
                cycles[native] += counted.cycles[0]
                (out,) = copy_from_device("out", target=0)
                outcomes += [plain(out), repr(error)]
                start += len(out) + 1
        seen.append(outcomes)
    assert seen[0] == seen[1]
    assert cycles[True] != cycles[False], "no machine code ran"


@pytest.mark.parametrize(
    "expression",
    ["a + b", "a - b", "a * b", "b * b", "b * -3", "a // b", "a % b", "abs(b) - a", "b << (a & 31)"]
    + [f"b // {d} ^ b % {d}" for d in (3, 10, 641, 65537, 2**29 - 1, 2**31 - 1)],
)
def test_ints_at_their_limits(device, expression):
    on_every_pair(device, expression, EDGES)


@pytest.mark.parametrize(
    "expression",
    [
        "(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (b < a) + 16 * (b != b)",
        "(b > 0.0) + 2 * (b >= 0.5) + 4 * (b < 1) + 8 * (b == 0) + 16 * (b > -1.0) + 32 * (not b)",
        "int(b) ^ math.floor(b) << 1 ^ math.ceil(b) << 2 ^ round(b) << 3",
        "a / b + b ** 2",
        "round(b, 1)",
    ],
)
def test_floats_at_their_limits(device, expression):
    on_every_pair(device, expression, ODD)


def test_ints_and_floats_are_compared_exactly(device):
    values = [2**24 + 1, 2.0**24, -(2**24) - 1, -(2.0**24), 2**31 - 1, 2.0**31, 2**24, 3, 2.5, math.nan]
    on_every_pair(device, "(a < b) + 2 * (a <= b) + 4 * (a == b)", values)


def test_fastmath_is_close_and_quicker(device):
    def norm(a):
        total = 0.0
        for x in a:
            total += x * x
        return total

    for length in range(1, 12):
        assert_same(offload(norm, target=0, fastmath=True)(FLOATS[:length])[0], norm(FLOATS[:length]))
    assert timed(norm, FLOATS, fastmath=True)[1] < 0.6 * timed(norm, FLOATS)[1]


@pytest.mark.parametrize(
    "loop",
    ["while True:", "for i in range(2**31 - 1):", "while spins != -1:", "for i in range(0, 2**31 - 9, 2):"],
)
def test_a_timeout_stops_it_with_its_work_kept(device, loop):
    define_on_device("spins", 0)
    source = f"def f(a):\n    global spins\n    {loop}\n        spins = (spins * 5 + a[0]) & 1023 | 1024"
    with pytest.raises(TimeoutError, match=r"line [34]"):
        offload(source, target=0, timeout=0.1)([1])
    assert copy_from_device("spins", target=0)[0] >= 1024


def test_so_it_does_if_an_index_stands_still(device):
    def f(a, step):
        for i in range(2**31 - 9):
            a[i * step] = 1
        return a

    with pytest.raises(TimeoutError):
        offload(f, target=0, timeout=0.1, overflow="wrap")([0], 0)


@pytest.mark.parametrize("items", ["range(2**31 - 1)", "np.zeros((2**31 - 1, 0), np.int32)"])
def test_and_if_its_items_take_no_memory(device, items):
    source = f"def f():\n    items, n = {items}, 0\n    for _ in items:\n        n ^= 1\n    return n"
    with pytest.raises(TimeoutError):
        offload(source, target=0, timeout=0.1)()


def test_launching_again_compiles_nothing(device):
    kernel = offload("def f(a):\n    return sum(a)")
    with count_cycles() as counted:
        assert [kernel(FLOATS[:n])[0] for n in (5, 50, 200)] == [sum(FLOATS[:n]) for n in (5, 50, 200)]
    [linked] = counted._tally.programs
    assert linked.machine_code


def test_a_fault_in_a_function_that_was_written_in_names_both_lines(device):
    def item(a, i):
        return a[i]

    def total(a):
        s = 0
        for i in range(400):
            s += item(a, i)
        return s

    with pytest.raises(IndexError, match=r"(?s)index 300 .*s \+= item\(a, i\).*return a\[i\]") as caught:
        offload(total, target=0)(INTS)
    assert (
        isinstance(caught.value, epy.DeviceError) and caught.value.lineno == item.__code__.co_firstlineno + 1
    )


def test_so_does_an_error_that_it_raises(device):
    def positive(x):
        if x <= 0:
            raise ValueError(x)
        return x

    def total(a):
        s = positive(1)
        for x in a:
            s += positive(x)
        return s

    with pytest.raises(ValueError, match=r"(?s)s \+= positive\(x\).*raise ValueError"):
        offload(total, target=0)([1, 2, -3])


@pytest.mark.parametrize("divisor", [3, 0.1, 2 - 2**-23, 999_983.0])
def test_dividing_by_a_literal_is_quick_and_rounds_as_numpy_does(divisor):
    random_floats = (
        np.random.default_rng(1).integers(0x1A000000, 0x70000000, 2000, np.uint32).view(np.float32)
    )
    extremes = np.float32([0.0, -0.0, 1.0, 2**-78, 1.1 * 2**-79, -1e-30, 2**100, -1.7e37, math.inf, math.nan])
    values = np.concatenate([random_floats[::2], -random_floats[1::2], extremes])
    kernel = offload(f"def divided(a):\n a /= {divisor!r}\n return a", target=0)
    with epy.Device("sim"), count_cycles() as counted:
        (found,) = kernel(values)
    expected = values / np.float32(divisor)
    np.testing.assert_array_equal(found.view(np.uint32)[:-1], expected.view(np.uint32)[:-1])
    assert math.isnan(found[-1]) and counted.cycles[0] < 25 * len(values)
