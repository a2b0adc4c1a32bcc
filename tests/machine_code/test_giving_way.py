"""A program that fits without machine code fits with it."""

import bisect
import math

import pytest

import epy
from epy import define_on_device, offload
from epy.profiling import count_cycles


def work(a):
    """Enough code that its machine code lies where data may go."""
    total = 0.0
    for x in a:
        total += x * 0.5
    for i in range(1, len(a)):
        total += a[i] * a[i - 1]
    for i in range(len(a)):
        total -= a[i] * a[~i]
    for i in range(2):
        total += math.sin(a[i]) * 0.0
    return total


def one_list(n):
    return work([1.0, 2.0]) + work([2.0] * n) - n


def growing_list(n):
    a = [2.0, 2.0]
    for _ in range(n - 2):
        a.append(2.0)
    return work([1.0, 2.0]) + work(a) - n


def many_lists(n):
    rows = [[2.0] * 50 for _ in range(n // 60)]
    return sum(work(row) for row in rows)


def deep(n):
    return work([1.0, 2.0]) + deep(n - 4) if n > 0 else 0.0


def two_growing_lists(n):
    a, b = [2.0], [2.0]
    for i in range(n // 2):
        a.append(2.0)
        b.append(work([1.0, 2.0, 0.0][: 2 + i % 2]) * 0.0)
    return work(a) + work(b) - n


def given(a):
    return work(a)


def fits(kernel, argument):
    try:
        (result,) = kernel(argument)
    except (MemoryError, RecursionError):
        return False
    is_deep = kernel.py_func is deep  # too deep for CPython
    assert result == pytest.approx(
        work([1.0, 2.0]) * -(-argument // 4) if is_deep else kernel.py_func(argument)
    )
    return True


@pytest.mark.parametrize("function", [one_list, growing_list, two_growing_lists, many_lists, deep, given])
def test_the_largest_size_is_the_same(device, function):
    def argument(n):
        return [2.0] * n if function is given else n

    def largest(native):
        kernel = offload(function, target=0, native=native)
        return bisect.bisect(range(7000), False, lo=2, key=lambda n: not fits(kernel, argument(n))) - 1

    assert 3000 < largest(False) == largest(True) < 6999


def test_it_comes_back_once_there_is_room_again(device):
    kernel = offload(one_list, target=0)

    def cycles():
        with count_cycles() as counted:
            assert fits(kernel, 200)
        return counted.cycles[0]

    quick = cycles()
    room = next(n for n in range(device.memory(0).free // 4, 0, -20) if fits(kernel, n))
    define_on_device("ballast", [0.0] * (room - 230))
    with epy.profile() as crowded:
        assert cycles() > 3 * quick
    assert "no room for the machine code of one_list" in " ".join(repr(crowded).split())
    epy.free_on_device("ballast")
    assert cycles() < 2 * quick


def test_garbage_does_not_drive_it_out(device):
    def churn():
        total = 0.0
        for _ in range(100):
            total += work([1.0] * 300) + work([1.0 for _ in range(20)])
        return total

    spent = []
    for native in (True, False):
        with count_cycles() as counted:
            assert offload(churn, target=0, native=native)() == [churn()]
        spent.append(counted.cycles[0])
    assert 4 * spent[0] < spent[1]


def test_a_reference_that_a_loop_overwrites_is_let_go(device):
    def f(n):
        big = [0.0] * n
        for i in range(5):
            big = i  # noqa: F841
        return len([1.0] * n)

    assert offload(f, target=0)(4000) == [4000]
