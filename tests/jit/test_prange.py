"""`prange` loops: spread where their iterations are independent, and never a silent race."""

import re

import numpy as np
import pytest
from jit.plainly import check, floats, function_of, is_spread

import epy
from epy import prange


def test_it_is_range_on_the_host_and_under_offload(reused_device):
    assert prange(1, 9, 3) == range(1, 9, 3)

    def running(a):
        for i in prange(1, len(a)):
            a[i] += a[i - 1]
        return a

    assert epy.offload(running, target=0, device=reused_device)([1, 2, 3]) == [[1, 3, 6]]


def reductions(x, start):
    total, product, low, high, count = start, 1.0, 9.0, 0.0, 0
    for i in prange(len(x)):
        total += x[i] ** 2
        product *= 1 + x[i] / 500
        low = min(low, x[i])
        if x[i] > high:
            high = x[i]
        count += 1
    return total, product, low, high, count


@pytest.mark.parametrize("length", [0, 5, 333])
def test_reductions(reused_device, length):
    assert is_spread(reductions, floats(length), 2.0)
    assert not check(reused_device, reductions, floats(length), 2.0, cores=(1, 3, 7, 16))


def forces(x, out):
    for i in prange(len(x)):
        total = 0.0
        for j in range(len(x)):
            total += x[j] - x[i]
        out[i] = total / len(x)


def rows(m, v):
    for i in prange(len(m) - 1, -1, -2):
        m[i, :] = m[i] * v + i
    return m.sum()


@pytest.mark.parametrize(
    "function, shapes", [(forces, [(301,), (301,)]), (forces, [(3,), (3,)]), (rows, [(45, 11), (11,)])]
)
def test_each_iteration_writes_its_own_part(reused_device, function, shapes):
    arguments = [floats(*shape) for shape in shapes]
    assert is_spread(function, *arguments)
    assert not check(reused_device, function, *arguments, cores=(3, 16))


def test_uneven_iterations_are_balanced():
    def triangle(n):
        total = 0
        for i in prange(n):
            for j in range(i):
                total += (i ^ j) & 3
        return total

    durations = []
    for count in (1, 16):
        with epy.Device("sim"), epy.profile() as profile:
            assert epy.jit(triangle, target=range(count))(1200) == triangle(1200)
        durations.append(profile.duration)
    assert durations[0] / durations[1] > 12  # equal blocks would give 8


@pytest.mark.parametrize(
    "text, name",
    [
        ("for i in prange(1, 9):\n a[i] = a[i - 1]", "a"),
        ("for i in prange(9):\n a[0] += i", "a"),
        ("last = 0.0\nfor i in prange(9):\n a[i] = last\n last = a[i] + 1", "last"),
    ],
)
def test_a_proven_dependence_is_a_compile_error(reused_device, text, name):
    with pytest.raises(epy.CompileError, match=f"depend on each other, through '{name}'") as raised:
        epy.jit(function_of(text, "a"), device=reused_device)(floats(9))
    assert raised.value.text.strip().startswith("a[")


def scatter(a, places):
    for i in prange(len(places)):
        a[places[i]] += 1


def test_other_dependences_are_found_as_it_runs(reused_device):
    places = np.random.default_rng(1).permutation(400)
    assert not check(reused_device, scatter, floats(400), places)
    places[390] = places[3]
    with pytest.raises(epy.DeviceError, match="'a'") as raised:
        epy.jit(scatter, device=reused_device)(floats(400), places)
    assert raised.value.lineno == scatter.__code__.co_firstlineno + 2


def test_arguments_that_overlap_keep_the_order(reused_device):
    def follow(a, b):
        for i in prange(len(a)):
            a[i] = b[i] + 1

    own = np.zeros(600, np.int32)
    epy.jit(follow, device=reused_device)(own[1:], own[:-1])
    np.testing.assert_array_equal(own, np.arange(600))


@pytest.mark.parametrize(
    "text, reason",
    [
        ("for i in prange(3):\n print(i)\n a[i] = 0", "it prints"),
        ("for i in prange(9):\n if a[i] > 1: break\n a[i] = 0", "may end early"),
        ("found = []\nfor i in prange(9):\n found.append(i)\nfound", "'found', which is no array"),
    ],
)
def test_what_cannot_be_spread_runs_in_order_and_says_why(reused_device, text, reason):
    function = function_of(text, "a")
    assert not check(reused_device, function, floats(9))
    assert reason in epy.jit(function, device=reused_device).explain(floats(9))


def test_a_fault_in_another_core_has_the_functions_line(reused_device):
    def look_up(table, keys, out):
        for i in prange(len(keys)):
            out[i] = table[keys[i]]

    keys = np.zeros(500, np.int32)
    keys[333] = 9
    error = check(reused_device, look_up, floats(4), keys, floats(500))
    assert isinstance(error, IndexError) and error.lineno == look_up.__code__.co_firstlineno + 2


@pytest.mark.parametrize(
    "text",
    [
        "for i in prange(len(m)):\n w[i] = m[i - 2] + m[i][::-1]",
        "for _ in range(3):\n for i in prange(len(tall)):\n  tall[i, 0] += tall[i].mean()",  # it collects meanwhile
        "for i in prange(-20, 17):\n w[i, 0] += m[i, 1]",
        "for i in prange(len(b)):\n if i + 1 < len(b): b[i] = b[i] // 2 + (x[i + 1] > x[i - 1])",
        "for i in prange(2):\n for j in range(0, 9000, 900):\n  wide[i, j] += wide[i, j - 900]",
        "for i in prange(len(m)):\n for j in range(29):\n  w[i, j] = m[-1 - i, -1 - j] + m[j, 3] + x[i * j]",
        "for _ in range(3):\n for i in prange(len(m[1])):\n  m[0][i] += m[1].sum() / 99\n m *= 0.5",
        "u, v = x[:500], x[500:]\nfor _ in range(3):\n for i in prange(0, 500, 2):\n  u[i] += v[9]\n x *= 0.5",
    ],
)
def test_rows_that_wrap_or_do_not_fit_and_tables(reused_device, text):
    given = {"m": floats(37, 29), "w": floats(37, 29), "x": floats(1501), "wide": floats(2, 9000)}
    given = {
        name: own
        for name, own in (given | {"tall": floats(900, 5), "b": np.arange(1501, dtype=np.uint8)}).items()
        if re.search(rf"\b{name}\b", text)
    }
    assert not check(reused_device, function_of(text, given), *given.values(), cores=(1, 7, 16))


def test_a_row_beyond_the_end_is_an_index_error(reused_device):
    function = function_of("for i in prange(len(a)):\n b[i] = a[i + 1]", "ab")
    assert "900" in str(check(reused_device, function, floats(900), floats(900)))


def diffuse(steps, u, v):
    for _ in range(steps):
        for i in prange(1, len(u) - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u, v = v, u


def cycles_of(function, *arguments):
    with epy.Device("sim") as device, epy.profile() as profile:
        assert not check(device, function, *arguments)
    return profile.duration


def test_rows_stay_on_the_chip_from_step_to_step():
    few, many = (cycles_of(diffuse, steps, *floats(2, 96, 96).copy()) for steps in (2, 8))
    once_over_the_link = 96 * 96 * 4 * 35 / 8
    assert (many - few) / 6 < once_over_the_link / 4


def test_a_table_that_all_read_is_read_in_machine_code_from_the_chip():
    assert cycles_of(forces, floats(800), floats(800)) < 800 * 800 / 16 * 30  # bytecode would take 700


def test_a_core_may_fail_long_after_the_first(reused_device):
    text = "for i in prange(16):\n a[i, 1] = sum(j & 1 for j in range(i * i * 400)) + a[i, 300]"
    assert isinstance(check(reused_device, function_of(text, "a"), floats(16, 100)), IndexError)
