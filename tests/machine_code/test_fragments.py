"""Machine code for recursive functions, and within loops that bytecode runs. CPython gives the expected values."""

import re
import runpy

import pytest
from heap_check import check_heap
from toolchain import ROOT

import epy
from epy import coreid, offload, sendrecv
from epy.profiling import count_cycles


def both_ways(function, *arguments, target=0):
    """The results and cycles with machine code, and without."""
    for native in (True, False):
        with count_cycles() as counted:
            results = offload(function, target=target, native=native)(*arguments)
        yield results, counted.cycles[0]


def test_a_call_of_fib_takes_55_cycles():
    with epy.Device("sim"):
        assert runpy.run_path(str(ROOT / "benchmarks/whole_call.py"))["recursion"]().measured <= 55


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, ackermann(m, n - 1) if n else 1)


def queens(n, row, columns):
    if row == n:
        return 1
    count = 0
    for column in range(n):
        for above in range(row):
            if columns[above] == column or abs(columns[above] - column) == row - above:
                break
        else:
            columns[row] = column
            count += queens(n, row + 1, columns)
    return count


def solutions(n):
    return queens(n, 0, [0] * n)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def tuples(n):
    made, x = [], 1
    for i in range(n):
        x = (x * 75 + i) % 65537 // 3
        made.append((x % 1000, x // 7 * 0.5 + i))
    return made


@pytest.mark.parametrize(
    "function, arguments", [(ackermann, (2, 9)), (solutions, (6,)), (is_even, (101,)), (tuples, (100,))]
)
def test_it_is_at_least_twice_as_fast(device, function, arguments):
    (results, quick), (_, slow) = both_ways(function, *arguments)
    assert results == [function(*arguments)] and 2 * quick < slow


def test_the_arithmetic_between_messages_gets_it(device):
    def swap(n):
        x = coreid()
        for i in range(n):
            x = sendrecv((x * 75 + i) % 65537 // 3, 1 - coreid())
            x = (x ^ x >> 3) % 1000 + x // 7
        return x

    expected = [0, 1]
    for i in range(50):
        sent = [(x * 75 + i) % 65537 // 3 for x in expected]
        expected = [(x ^ x >> 3) % 1000 + x // 7 for x in reversed(sent)]
    assert offload(swap, target=[0, 1])(50) == expected
    with epy.Device("sim"):  # with no chaos in the messages' cycles
        (_, quick), (_, slow) = both_ways(swap, 50, target=[0, 1])
    assert 2 * quick < slow


def down(n, floor):
    if n == floor:
        return 1 // (n - floor)
    below = across(n - 1, floor)
    if below > 2:
        raise ValueError("too many")
    return below + n


def across(n, floor):
    return down(n, floor) + 1 if n else 0


@pytest.mark.parametrize(
    "n, floor, error", [(3, 1, ZeroDivisionError), (4, -1, ValueError), (-1, 0, RecursionError)]
)
def test_a_fault_has_the_traceback_that_bytecode_gives(device, n, floor, error):
    reports = []
    for native in (True, False):
        with pytest.raises(error) as raised:
            offload(down, target=0, native=native)(n, floor)
        reports.append(str(raised.value))
    assert reports[0] == reports[1] and len(re.findall("in down", reports[0])) >= 2
    check_heap(device, 0)


def test_a_timeout_stops_recursion_and_keeps_its_work(device):
    def branch(depth):
        global leaves
        if not depth:
            leaves += 1
            return 0
        return branch(depth - 1) + branch(depth - 1)

    epy.define_on_device("leaves", 0)
    with pytest.raises(TimeoutError):
        offload(branch, target=0, timeout=0.3)(60)
    assert epy.copy_from_device("leaves", target=0)[0] > 0
    check_heap(device, 0)
