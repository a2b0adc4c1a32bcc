import numpy as np
import pytest
from heap_check import check_heap
from oracle import as_in_cpython, assert_same

import epy
from epy import copy_from_device, copy_to_device, define_on_device, offload

row = other = None  # the kernels' resident variables, as far as linters can tell


@as_in_cpython(8000, spill=True)
def test_lists_and_arrays_larger_than_a_core(n):
    squares = [0] * n
    grid = np.zeros((100, n // 100), dtype=np.int32)
    for i in range(0, n, 7):
        squares[i] = i / 4
        grid[i % 100][i // 100] += i
        assert squares[i] * 4 == grid[i % 100, i // 100]
    grown = []
    for i in range(n):
        grown.append(i)
    grown.insert(n - 5, -1)
    return squares, grid, grid[7], grown[::9] + grown[-9:]


@as_in_cpython((np.arange(20_000, dtype=np.int32), list(range(9000)), [1.5]), spill=True)
def test_arguments_larger_than_a_core(array, items, small):
    array[-1] = items[-1]
    items[0] = array[5]
    return array, items[:2], small


@as_in_cpython(spill=True)
def test_shared_memory_is_reused_and_compacted():
    kept = np.zeros(9000, dtype=np.int32)
    for n in range(12):
        scratch = [n] * 30_000
        view = kept[100:]
        kept = kept.copy()
        kept[n] = view[n] + scratch[-1]
    return kept, view[:3]


def test_data_that_fits_stays_in_the_core(device):
    def total(items):
        return sum(items + [1] * 1000)

    with epy.profile() as counted:
        assert offload(total, target=0, spill=True)([2] * 1000) == [3000]
    assert counted.cycles[0] < 2000 * 100  # a load from DRAM takes over 500


def test_a_shared_variable_takes_little_of_the_core(device):
    empty = device.memory(0)
    data = np.arange(50_000, dtype=np.float32).reshape(500, 100)
    define_on_device("row", data, memory="shared")
    assert device.memory(0).free > empty.free - 100

    @offload
    def mark():
        row[epy.coreid(), 0] = -1
        return row[epy.coreid(), 0] + row[499][99]

    assert mark() == [49_998.0] * 16
    data[3, 0] = -1
    assert_same(copy_from_device("row", 3), [data])
    rows = [list(range(n, n + 3000)) for n in range(5)]
    copy_to_device("row", rows, 1)
    assert copy_from_device("row", 1) == [rows]


def test_shared_memory_has_the_same_guarantees(device):
    define_on_device("row", np.zeros(1000), memory="shared")
    define_on_device("other", np.arange(1000, dtype=np.int32), memory="shared")
    for n in (100_000, 120_000, 130_000):
        copy_to_device("row", np.full(n, n), 0)
    with pytest.raises(MemoryError, match="shared memory"):
        copy_to_device("row", np.zeros(131_000), 0)
    assert_same(copy_from_device("row", 0), [np.full(130_000, 130_000)])
    assert_same(copy_from_device("other", 0), [np.arange(1000)])
    check_heap(device, 0)


def test_a_spilled_list_that_gets_a_reference_moves_into_the_core(device):
    define_on_device("row", list(range(1000)), memory="shared")

    @offload(target=0)
    def widen():
        row[5] = [1]

    widen()
    assert copy_from_device("row", 0) == [[*range(5), [1], *range(6, 1000)]]
    check_heap(device, 0)
    copy_to_device("row", list(range(9000)), 0)
    with pytest.raises(MemoryError):
        widen()
    assert copy_from_device("row", 0) == [list(range(9000))]


def test_what_one_kernel_spilled_is_right_in_the_next(device):
    define_on_device("row", [1])

    @offload(target=0, spill=True)
    def grow():
        row.extend(range(7000))

    @offload(target=0)
    def overwrite():
        for i in range(100):
            row[0] = i
            assert row[0] == i
        return len(row)

    grow()
    assert overwrite() == [7001]
