"""Messages and collectives that put an array's items where the kernel says."""

import numpy as np
import pytest
from oracle import assert_same

import epy
from epy import allgather, bcast, coreid, numcores, offload, recv, reduce, send, sendrecv, split, sync


@offload(keep_dtypes=True)
def pass_pieces(source, cuts):
    """Each piece arrives in an array of ones, which must be left as it was on either side."""
    results = []
    for start, place, count in cuts:
        target = np.ones_like(source)
        sendrecv(source[start : start + count], 0, out=target[place : place + count])
        results.append(sum(i * int(target[i]) for i in range(len(target))))
    return results


@pytest.mark.parametrize("dtype, offsets", [(np.uint8, 8), (np.int16, 4), (np.int32, 2)])
def test_every_alignment_of_both_ends(device, dtype, offsets):
    source = np.random.default_rng(0).integers(2, 100, 230).astype(dtype)
    for count in (0, 3, 21, 215):
        cuts = [(start, place, count) for start in range(offsets) for place in range(offsets)]
        expected = []
        for start, place, _ in cuts:
            target = np.ones(len(source), int)
            target[place : place + count] = source[start : start + count]
            expected.append(target @ np.arange(len(target)))
        assert pass_pieces.on(3)(source, cuts) == [expected]


def test_halo_rows_arrive_in_place(device):
    @offload
    def exchange(band):
        above, below = (coreid() - 1) % numcores(), (coreid() + 1) % numcores()
        sendrecv(band[-2], below, source=above, out=band[0])
        sendrecv(band[1], above, source=below, out=band[-1])

    grid = np.random.default_rng(1).random((5, 4, 33), np.float32)
    expected = grid.copy()
    expected[:, 0], expected[:, -1] = np.roll(grid[:, -2], 1, 0), np.roll(grid[:, 1], -1, 0)
    exchange.on(range(5))(split(grid.reshape(20, 33)))
    np.testing.assert_array_equal(grid, expected)


@offload
def in_every_call(own, out, whole):
    """The results, each of which is its `out` unless that is None."""
    right, left = (coreid() + 1) % numcores(), (coreid() - 1) % numcores()
    if coreid() == 0:
        send(own, 1)
    received = recv(0, out=out).copy() if coreid() == 1 else own
    return (
        received,
        sendrecv(own, right, source=left, out=out).copy(),
        bcast(own, 1, out=out).copy(),
        reduce(own, "sum", out=out).copy(),
        allgather(own, out=whole).copy(),
    )


def from_every_call(pieces):
    return [
        (pieces[0 if rank == 1 else rank], pieces[rank - 1], pieces[1], sum(pieces), np.concatenate(pieces))
        for rank in range(len(pieces))
    ]


@pytest.mark.parametrize("shape", [(5,), (0,), (3, 4), (2, 3, 2), (0, 70_000)])
def test_arrays_of_any_shape(device, shape):
    data = np.arange(3 * np.prod(shape), dtype=np.int32).reshape(3 * shape[0], *shape[1:])
    got = in_every_call.on([1, 6, 7])(split(data), np.zeros(shape, np.int32), np.zeros_like(data))
    assert_same(got, from_every_call(np.split(data, 3)), 0)


def test_none_asks_for_a_new_array(device):
    data = np.arange(12, dtype=np.int32)
    assert_same(in_every_call.on(range(3))(split(data), None, None), from_every_call(np.split(data, 3)), 0)


def test_a_strided_view_may_be_either_end(device):
    @offload
    def columns(grid):
        sendrecv(grid[:, 0], 1 - coreid(), out=grid[:, 1])
        reduce(grid[:, 0], "max", out=grid[::-1, 2])
        return grid

    grid = np.arange(18, dtype=np.int32).reshape(6, 3)
    halves = np.split(grid, 2)
    expected = [np.c_[own[:, 0], other[:, 0], halves[1][::-1, 0]] for own, other in (halves, halves[::-1])]
    assert_same(columns.on([0, 1])(split(grid)), expected, 0)


def test_out_may_overlap_what_is_sent(device):
    @offload
    def in_place(own):
        right, left = (coreid() + 1) % numcores(), (coreid() - 1) % numcores()
        sendrecv(own, right, source=left, out=own)
        sendrecv(own[1:], right, source=left, out=own[:-1])
        passed = own.copy()
        reduce(own[:-3], "sum", out=own[3:])
        total = own.copy()
        bcast(own[2:], 2, out=own[:-2])
        allgather(own[:50], out=own[:150])
        return passed, total, own

    data = np.random.default_rng(2).integers(0, 100, (3, 301)).astype(np.int32)
    passed = np.roll(data, 1, 0)
    passed[:, :-1] = np.roll(passed, 1, 0)[:, 1:]
    total = passed.copy()
    total[:, 3:] = passed[:, :-3].sum(0)
    last = total.copy()
    last[:, :-2] = total[2, 2:]
    last[:, :150] = np.tile(total[2, 2:52], 3)
    assert_same(in_place.on(range(3))(split(data.ravel())), list(zip(passed, total, last, strict=True)), 0)


def test_out_may_lie_in_dram(device):
    far = epy.define_on_device("far", np.zeros(40, np.int32), memory="shared")

    @offload
    def fill(own, table):
        sendrecv(own, 1 - coreid(), out=table[coreid()])
        reduce(own, "sum", out=far)
        sync()
        return table[1 - coreid()].copy(), far.copy()

    data, table = np.arange(80, dtype=np.int32).reshape(2, 40), epy.shared(np.zeros((2, 40), np.int32))
    assert_same(fill.on([0, 1])(split(data.ravel()), table), [(row, data.sum(0)) for row in data], 0)


def test_nothing_is_allocated(device):
    """There is no room for a third array."""

    @offload
    def crowded(n):
        own, other = np.full(n, coreid() + 1, np.int32), np.zeros(n, np.int32)
        seen = [sendrecv(own, 1 - coreid(), out=other)[-1], bcast(own, 1, out=other)[-1]]
        return seen, reduce(own, "sum", out=other)[-1], allgather(own[: n // 2], out=other)[n // 2 - 1]

    assert crowded.on([0, 1])(1750) == [([2, 2], 3, 1), ([1, 2], 3, 1)]


@offload
def with_out(call, data, out):
    if call == 0:
        return sendrecv(data, 1 - coreid(), out=out)
    if call == 1:
        return bcast(data, 0, out=out)
    return reduce(data, "sum", out=out) if call == 2 else allgather(data, out=out)


@pytest.mark.parametrize(
    "data, out, error, message",
    [
        (
            np.ones((2, 3)),
            np.ones((3, 2)),
            ValueError,
            r"out has the shape \(3,2\), and the result has \([24],3\)",
        ),
        (
            np.ones((2, 3)),
            np.ones((2, 3), int),
            TypeError,
            "out has the dtype int32, and the result has float32",
        ),
        (1.5, np.ones(1), TypeError, "the message is of type 'float'"),
        (np.ones(2), [0.0, 0.0], TypeError, "out= takes an array, not 'list'"),
    ],
)
def test_an_out_that_does_not_suit_is_an_error(device, data, out, error, message):
    for call in range(4):
        with pytest.raises(error, match=message) as raised:
            with_out.on([4, 5])(call, data, out)
        assert raised.value.core == 4


@pytest.mark.parametrize("call", ["sendrecv", "recv", "bcast"])
def test_a_stop_amid_a_transfer_leaves_resident_data_whole(device, call):
    """Once a list has grown, a core moves its blocks as the launch ends. A peer that reads DRAM is still writing."""
    grown, *_ = (epy.define_on_device(name, [0]) for name in ("grown", "row", "above"))
    far = epy.define_on_device("far", np.full(1001, 7, np.int32), memory="shared")

    @offload(target=range(3), timeout=0.3 if call == "bcast" else None)
    def endless(is_bcast, is_recv):
        global row, above
        scrap = [0] * 1000
        grown.extend([len(scrap)] * 4)
        row, above = np.zeros(1000, np.int32), np.ones(1000, np.int32)
        while is_bcast:
            bcast(far[1:], 0, out=row)
        while coreid() < 2:
            if is_recv:
                send(far[1:], 1) if coreid() == 0 else recv(0, out=row)
            else:
                sendrecv(far[1:] if coreid() == 0 else above, 1 - coreid(), out=row)
        raise ValueError("the others are stopped")

    with pytest.raises(TimeoutError if call == "bcast" else ValueError):
        endless(call == "bcast", call == "recv")
    assert epy.copy_from_device(grown, target=1) == [[0, *[1000] * 4]]
    assert [set(kept) for kept in epy.copy_from_device("above", target=range(3))] == [{1}] * 3
    (arrived,) = map(set, epy.copy_from_device("row", target=1))
    assert arrived <= {0, 7} if call == "bcast" else arrived in ({0}, {7})
