"""Machine code on shared arrays, and on data that has spilled. NumPy gives the expected values."""

import runpy

import numpy as np
import pytest
from heap_check import check_heap
from toolchain import ROOT

import epy
from epy import coreid, numcores, offload
from epy.profiling import count_cycles
from epy.testing import cycle_budget


def numbers(shape, dtype="int32"):
    return np.random.default_rng(1).integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("way", ["reading_floats", "reading_bytes", "writing_floats", "writing_bytes"])
def test_a_plain_loop_moves_70_megabytes_a_second(way):
    with epy.Device("sim"):
        row = runpy.run_path(str(ROOT / "benchmarks/whole_call.py"))[f"loop_{way}"]()
    assert 70 <= row.measured <= row.limit


def total(a):
    found = 0
    for x in a:
        found += x
    return found


def test_a_column_is_gathered(device):
    def column(a):
        found = 0
        for i in range(len(a)):
            found += a[i, 7]
        return found, total(a[::-1, 3])

    a = numbers((500, 90))
    table = epy.shared(a)
    with cycle_budget(2 * 500 * 100):
        assert offload(column, target=0)(table) == [(a[:, 7].sum(), a[:, 3].sum())]


@pytest.mark.parametrize("items, most", [(1000, 10), (4000, 10), (20_000, 30)])
def test_a_kernel_that_may_spill_is_quick_wherever_its_data_lies(device, items, most):
    """4,000 items leave no room for the machine code for DRAM, which they do not need."""
    a = numbers(items)
    with cycle_budget(most * items):
        assert offload(total, target=0, spill=True)(a) == [a.sum()]


def test_the_machine_code_for_dram_comes_back_when_there_is_room(device):
    def make_and_sum(n):
        return total(np.ones(n, np.int32))

    kernel = offload(make_and_sum, target=0, spill=True)
    assert kernel(4000) == [4000]
    with cycle_budget(70 * 20_000):
        assert kernel(20_000) == [20_000]


def test_data_in_the_core_is_no_slower_beside_data_that_has_spilled(device):
    def scattered(tile, beside):
        found = 0
        for i in range(2000):
            found += tile[i * 37 & 255]
        return found

    kernel, tile = offload(scattered, target=0, spill=True), numbers(256)
    with count_cycles() as alone:
        kernel(tile, 0)
    with cycle_budget(alone.cycles[0] + 100):
        found = kernel(tile, epy.define_on_device("beside", numbers(999), memory="shared"))
    assert found == [tile[np.arange(2000) * 37 & 255].sum()]


@pytest.mark.parametrize("shift", [0, 1, 3, 64])
def test_shared_arguments_may_overlap(device, shift):
    def add_up(target, source):
        for i in range(len(target)):
            target[i] = (source[i] + target[i]) & 1023

    expected = numbers(400)
    a = epy.shared(expected)
    offload(add_up, target=0)(a[shift:] if shift else a, a)
    add_up(expected[shift:], expected)
    np.testing.assert_array_equal(a, expected)


def test_cores_whose_strips_share_words_do_not_undo_each_other(device):
    def mark(a, b):
        for i in range(len(a) // 16):
            a[16 * i + coreid()] = coreid()
        for i in range(coreid() * 301, (coreid() + 1) * 301):
            b[i] = coreid() + b[i] // numcores()

    a, b = epy.shared(np.full(800, 99, np.uint8)), epy.shared(np.full(16 * 301, 16, np.uint8))
    offload(mark)(a, b)
    np.testing.assert_array_equal(a, np.tile(np.arange(16), 50))
    np.testing.assert_array_equal(b, np.repeat(np.arange(1, 17), 301))


@pytest.mark.parametrize("home", ["shared", "resident"])
def test_a_timeout_amid_transfers_loses_no_write(device, home):
    def count(a):
        while True:
            for i in range(len(a)):
                a[i] += 1

    zeros = np.zeros(3000, np.int32)
    a = epy.shared(zeros) if home == "shared" else epy.define_on_device("a", zeros, memory="shared")
    with pytest.raises(TimeoutError):
        offload(count, target=0, timeout=0.3)(a)
    left = np.asarray(a) if home == "shared" else epy.copy_from_device(a, target=0)[0]
    assert left[0] > 0 and np.diff(left).max() <= 0 and left[0] - left[-1] <= 1
    check_heap(device, 0)


@pytest.mark.parametrize("start", [0, 2**31 - 200_000, 2**31 - 3000])
def test_a_sum_of_bytes_overflows_just_where_it_should(device, start):
    def add(a, found):
        global done
        for i in range(len(a)):
            found += a[i]
        done = found

    a = np.full(700, 255, np.uint8)
    epy.define_on_device("done", -1)
    for given in (a, epy.shared(a)):
        if start + 700 * 255 < 2**31:
            offload(add, target=0)(given, start)
            assert epy.copy_from_device("done", target=0) == [start + 700 * 255]
        else:
            with pytest.raises(OverflowError):
                offload(add, target=0)(given, start)
