"""epy.copy_async, on the chip and on the python device. NumPy gives the expected values."""

import random

import numpy as np
import pytest
from heap_check import check_heap

import epy
from epy import copy_async, coreid, numcores, offload, sync


@pytest.fixture(params=["chip", "python"])
def device(request, open_device):
    with epy.Device("python") if request.param == "python" else open_device() as opened:
        yield opened


def numbers(shape, dtype="int32"):
    return np.random.default_rng(1).integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)


def assert_holds(handle, expected):
    np.testing.assert_array_equal(np.asarray(handle), expected, strict=True)


def exchange_blocks(big, tile, cuts):
    for i, j, rows, columns, row_step, step, at in cuts:
        part = big[i::row_step, j::step][:rows, :columns]
        own = tile[: len(part), at : at + part.shape[1]]
        copy = copy_async(part, own) if at & 1 else copy_async(own, part)
        if rows & 1:
            copy.wait()
    return tile


def cuts_in(shape, count, seed):
    pick = random.Random(seed).choice
    starts, steps = [range(0, length, pick([1, 8])) for length in shape], [1, 1, 1, 2, -1, -3]
    return [
        (*map(pick, starts), pick(range(9)), pick([0, 1, 3, 8, 16]), pick(steps), pick(steps), pick(range(9)))
        for _ in range(count)
    ]


@pytest.mark.parametrize(
    "dtype, shape", [("float32", (20, 32)), ("uint8", (20, 40)), ("bool", (9, 21)), ("int32", (6, 9000))]
)
def test_blocks_go_either_way_and_in_the_order_of_their_starts(device, dtype, shape):
    """Half are not waited for. The longest rows are further apart than a descriptor can step."""
    expected, tile, cuts = numbers(shape, dtype), numbers((8, 24), dtype)[::-1].copy(), cuts_in(shape, 60, 1)
    big = epy.shared(expected)
    (found,) = offload(exchange_blocks, target=0)(big, tile, cuts)
    for i, j, rows, columns, row_step, step, at in cuts:
        part = expected[i::row_step, j::step][:rows, :columns]
        own = tile[: len(part), at : at + part.shape[1]]
        np.copyto(*((part, own) if at & 1 else (own, part)))
    assert_holds(big, expected)
    assert_holds(found, tile)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_long_rows_may_have_ragged_ends(device, dtype):
    def there_and_back(big, tile, cuts):
        for start, stop in cuts:
            copy_async(tile[:, start:stop], big[:2, start + 8 : stop + 8])
            copy_async(big[2, start:stop], tile[1, start:stop]).wait()
            tile[0, start] = 100

    expected, tile = numbers((3, 400), dtype), np.zeros((2, 392), dtype)
    cuts = [(0, 391), (1, 384), (3, 200), (207, 390), (8, 137)]
    big, found = epy.shared(expected), tile.copy()
    offload(there_and_back, target=0)(big, found, cuts)
    for start, stop in cuts:
        expected[2, start:stop] = (rows := expected[:2, start + 8 : stop + 8])[1]
        tile[:, start:stop], tile[0, start] = rows, 100
    assert_holds(big, expected)
    assert_holds(found, tile)


def test_blocks_may_have_more_axes_than_a_descriptor(device):
    def corner(big):
        tile = np.zeros((2, 3, 2, 4), np.int32)
        copy_async(tile, big[1:3, ::2, 1:3, 2:6]).wait()
        copy_async(big[:2, :3, :2, :4].T, tile.T).wait()
        return tile

    expected = numbers((3, 5, 4, 7))
    big = epy.shared(expected)
    assert_holds(offload(corner, target=0)(big)[0], tile := expected[1:3, ::2, 1:3, 2:6].copy())
    expected[:2, :3, :2, :4] = tile
    assert_holds(big, expected)


def test_every_core_doubles_its_rows_through_two_tiles(device):
    def double(rows):
        tile, other = np.zeros(rows.shape[1], np.int32), np.zeros(rows.shape[1], np.int32)
        arriving = copy_async(tile, rows[0])
        for i in range(len(rows)):
            arriving.wait()
            if i + 1 < len(rows):
                arriving = copy_async(other, rows[i + 1])
            tile *= 2
            copy_async(rows[i], tile)
            tile, other = other, tile

    table = epy.shared(numbers((50, 51)))
    offload(double)(epy.split(table))
    assert_holds(table, 2 * numbers((50, 51)))


def test_copies_and_single_items_see_each_others_writes(device):
    def mix(a):
        tile, seen = np.zeros(200, np.int32), [a[198], a[199]]
        a[3] = -1
        copy = copy_async(tile, a)
        a[199] = -2
        copy.wait()
        seen += [tile[3], tile[199]]
        tile[:] = 7
        a[5] = -3
        copy_async(a, tile)
        seen += [a[199], a[5]]
        copy_async(a, tile)
        a[198] = -4
        return seen

    before = numbers(200)
    a = epy.shared(before)
    assert offload(mix, target=0)(a) == [[before[198], before[199], -1, before[199], 7, 7]]
    assert_holds(a, np.int32([7] * 198 + [-4, 7]))


def test_cores_that_meet_see_each_others_copies(device):
    def pass_on(table):
        tile = np.full(300, coreid() + 1, np.int32)
        copy_async(table[coreid()], tile)
        sync()
        copy_async(tile, table[(coreid() + 1) % numcores()]).wait()
        return tile.min(), tile.max()

    table = epy.shared(np.zeros((4, 300), np.int32))
    assert offload(pass_on, target=range(4))(table) == [(2, 2), (3, 3), (4, 4), (1, 1)]


def test_the_collector_neither_moves_nor_frees_an_array_under_a_copy(device):
    def churn(source, target):
        for row in range(3):
            garbage = np.zeros(900, np.int32)
            tile = np.zeros(1000, np.int32)
            copy = copy_async(tile, source[row])
            garbage = None
            garbage = np.full(2000, -1, np.int32)
            copy.wait()
            garbage = None
            copy_async(target[row], tile)
            tile = None
            garbage = np.full(2900, -1, np.int32)
        return len(garbage)

    target = epy.shared(np.zeros((3, 1000), np.int32))
    offload(churn, target=0)(epy.shared(numbers((3, 1000))), target)
    assert_holds(target, numbers((3, 1000)))


@pytest.mark.parametrize("ending, error", [(0, None), (1, ZeroDivisionError), (2, TimeoutError)])
def test_a_launch_that_ends_in_any_way_finishes_its_copies(device, ending, error):
    def leave(source, target, ending):
        global kept
        copy_async(kept, source)
        copy_async(target[coreid()], np.full(1000, 5, np.int32))
        while ending == 2:
            pass
        return 1 // (ending - 1)

    epy.define_on_device("kept", np.zeros(1000, np.int32))
    kernel = offload(leave, target=[0], timeout=0.3 if error is TimeoutError else None)
    source, target = epy.shared(numbers(1000)), epy.shared(np.zeros((1, 1000), np.int32))
    if error:
        with pytest.raises(error):
            kernel(source, target, ending)
    else:
        kernel(source, target, ending)
    assert_holds(target, np.full((1, 1000), 5, np.int32))
    assert_holds(epy.copy_from_device("kept", target=0)[0], numbers(1000))
    if device.name != "python":
        check_heap(device, 0)


def test_an_argument_that_is_copied_into_changes_on_the_host(device):
    def fetch(tile, big):
        copy_async(tile, big[10:20])

    tile = np.zeros(10, np.int32)
    offload(fetch, target=0)(tile, epy.shared(numbers(30)))
    assert_holds(tile, numbers(30)[10:20])


def test_the_cores_array_may_have_spilled(device):
    def through(a):
        whole = np.zeros((90, 80), np.int32)
        copy_async(whole, a[:, 1:]).wait()
        whole[89, 79] = -1
        copy_async(a[:, :80], whole).wait()
        return a[89, 79]

    expected = numbers((90, 81))
    a = epy.shared(expected)
    assert offload(through, target=0, spill=True)(a) == [-1]
    expected[:, :80], expected[89, 79] = expected[:, 1:], -1
    assert_holds(a, expected)


def test_mismatches_say_what_they_are(device):
    def copy(destination, source):
        copy_async(destination, source)

    big, kernel = epy.shared(np.ones((4, 6), np.float32)), offload(copy, target=0)
    for arguments, error, message in [
        ((np.zeros((6, 4)), big), ValueError, r"of shape \(4,6\) into one of shape \(6,4\)"),
        ((big, np.zeros(24)), ValueError, r"of shape \(24,\) into one of shape \(4,6\)"),
        ((np.zeros((4, 6), np.int32), big), TypeError, "cannot copy float32 into int32"),
        ((big[0], big[1]), ValueError, "one shared array and one that is the core's own"),
        ((np.zeros(3), np.zeros(3)), ValueError, "one shared array and one that is the core's own"),
        (([0.0] * 6, big[0]), TypeError, "takes arrays, not 'list'"),
    ]:
        with pytest.raises(error, match=message):
            kernel(*arguments)
    assert_holds(big, np.ones((4, 6), np.float32))


def test_the_host_cannot_start_a_copy():
    with pytest.raises(RuntimeError, match="only in a running kernel"):
        copy_async(np.zeros(1), np.zeros(1))
