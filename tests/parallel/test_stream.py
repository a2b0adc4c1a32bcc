import array
import contextlib
import functools
import gzip
import io
import itertools
import mmap
import operator
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epy
from epy import copy_from_device, define_on_device, offload

same = offload(lambda piece: piece)
length = offload(lambda piece: len(piece))
SCALES = np.arange(2000, dtype=np.float32)
ballast = seen = None  # resident


def joined(pieces):
    return (
        np.concatenate(pieces)
        if isinstance(pieces[0], np.ndarray)
        else functools.reduce(operator.add, pieces)
    )


@pytest.mark.parametrize(
    "data",
    [
        np.arange(20_000, dtype=np.float64),
        np.arange(60_000).astype(np.uint8),
        np.arange(30_000, dtype=np.int16).reshape(100, 300).T,
        list(range(12_000)),
        [1, 2.5, None] * 3000,
        b"acgt" * 15_000,
        "a" * 25_000 + "\N{SNOWMAN}" * 12_000,
    ],
    ids=["floats", "uint8", "rows", "list", "mixed list", "bytes", "str"],
)
def test_the_pieces_make_up_the_data(device, data):
    pieces = list(same.stream(data))
    assert 1 < len(pieces) < 40 and len(pieces[0]) > len(data) / 8
    assert np.array_equal(joined(pieces), data) if isinstance(data, np.ndarray) else joined(pieces) == data


def test_memory_mapped_files(device, tmp_path):
    data = np.random.default_rng(0).integers(0, 256, 50_000, np.uint8)
    data.tofile(tmp_path / "data")
    assert np.array_equal(joined(list(same.stream(np.memmap(tmp_path / "data", mode="r")))), data)
    with (
        open(tmp_path / "data", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
    ):
        assert joined(list(same.stream(mapped))) == data.tobytes()


def test_the_last_pieces_are_shorter_only_where_cores_can_share_them(device):
    data = np.zeros(120_000, np.float32)
    spread, alone = list(length.stream(data)), list(length.on(0).stream(data))
    assert sum(spread) == sum(alone) == len(data)
    assert spread == sorted(spread, reverse=True) and spread[0] == alone[0] and spread[-8] < alone[0] / 8
    assert len(set(alone[:-1])) == 1
    assert list(length.stream(data[:5000])) == [5000]


@pytest.mark.parametrize("options", [{}, {"overlap": 3}, {"chunk": 700, "overlap": 2}], ids=str)
def test_zipped_records_are_cut_at_the_same_places(device, options):
    @offload
    def ends(numbers, rows, text, extra):
        assert len(numbers) == len(rows) == len(text)
        return numbers[0], rows[0, 1], text[0], numbers[-1] + extra

    numbers, rows, text = list(range(6000)), np.arange(18_000).reshape(6000, 3), "abcdefg" * 1000
    results = list(ends.stream(epy.zipped(numbers, rows, text[:6000]), 1, positions=True, **options))
    starts = [start for _, start, _ in results]
    assert len(starts) > 4 and starts[0] == 0
    stops = [start + options.get("overlap", 0) for start in starts[1:]] + [6000]
    assert [value for _, _, value in results] == [
        (start, rows[start, 1], text[start], stop) for start, stop in zip(starts, stops, strict=True)
    ]


def test_zipped_pieces_that_leave_too_little_memory_are_all_cut_again(device):
    @offload
    def combined(x, y):
        copies = [x.copy() for _ in range(6)]
        return copies[5] - y

    x = np.arange(9000)
    np.testing.assert_array_equal(np.concatenate(list(combined.stream(epy.zipped(x, x[::-1])))), x - x[::-1])


def test_zipped_takes_shared_arrays_and_refuses_what_cannot_be_cut_alike(device):
    add = offload(lambda x, y: x[0] + y[0])
    assert list(add.stream(epy.zipped(epy.shared([1, 2, 3]), range(10, 13)), chunk=2)) == [11, 15]
    assert list(add.stream(epy.zipped([], []))) == []
    with pytest.raises(ValueError, match="one length, not 2, 3"):
        add.stream(epy.zipped([1, 2], [1, 2, 3]))
    with pytest.raises(TypeError, match="not int"):
        add.stream(epy.zipped([1], 5))
    with pytest.raises(TypeError, match="all of a stream's data"):
        list(length.stream(iter([epy.zipped([1], [2])])))


def test_positions_say_which_record_and_offset(device):
    records = [
        np.arange(3),
        np.arange(0),
        np.arange(15_000),
        bytearray(b"xy"),
        range(7),
        array.array("f", [1.5]),
    ]
    for source in records, iter(records):
        results = list(same.stream(source, positions=True))
        assert [index for index, _, _ in results] == [0, 2, 2, 2, 3, 4, 5]
        for index, start, piece in results:
            assert list(piece) == list(records[index][start : start + len(piece)])
        assert sum(len(piece) for _, _, piece in results) == sum(map(len, records))


def test_an_endless_source_of_records(device):
    assert list(itertools.islice(length.stream("x" * n for n in itertools.count(1)), 300)) == list(
        range(1, 301)
    )


@settings(max_examples=40)
@given(size=st.integers(0, 40), step=st.integers(1, 9), overlap=st.integers(0, 5))
def test_every_window_is_in_exactly_one_piece(reused_device, size, step, overlap):
    pieces = list(same.on(device=reused_device).stream(range(size), chunk=step + overlap, overlap=overlap))
    windows = [piece[i : i + overlap + 1] for piece in pieces for i in range(len(piece) - overlap)]
    assert windows == [range(i, i + overlap + 1) for i in range(size - overlap)]
    assert all(len(piece) == step + overlap for piece in pieces[:-1])
    assert set().union(*pieces) == set(range(size))


def test_further_arguments_go_to_every_call(device):
    scale = offload(lambda piece, by, *, plus: [x * by[0] + plus for x in piece])
    factor = [3]
    results = scale.stream(range(6), factor, plus=1, chunk=2)
    factor[0] = 100
    assert list(results) == [[1, 4], [7, 10], [13, 16]]


def test_pieces_allow_for_resident_data_arguments_and_globals(device):
    define_on_device("ballast")
    epy.copy_to_device("ballast", np.zeros(1000), target=7)
    results = offload(lambda piece, table: len(piece) + SCALES[0] * table[0]).stream(
        np.zeros(40_000), np.zeros(1500)
    )
    sizes = list(results)
    assert sum(sizes) == 40_000
    assert 0.8 < 4 * sizes[0] / (device.memory(7).free - 4 * 3500) <= 1


@offload
def hungry(piece):
    a, b, c, table = np.zeros(len(piece)), np.zeros(len(piece)), np.zeros(len(piece)), np.zeros(3000)
    return piece[0] + a[0] + b[0] + c[0] + table[0], piece[-1]


def test_pieces_allow_for_what_the_kernel_makes(device):
    results = list(hungry.stream(np.arange(9000), overlap=2, positions=True))
    assert [start for _, start, _ in results] == [first for _, _, (first, _) in results]
    ends = [ends for _, _, ends in results]
    assert [first for first, _ in ends] == [0] + [last - 1 for _, last in ends[:-1]]
    assert ends[-1][1] == 8999


def test_a_kernel_with_side_effects_is_given_room_and_never_run_twice(simulator):
    @offload(target=0)
    def tally(piece, extra):
        seen[0] += len(piece)
        return len(np.zeros(3 * len(piece) + extra))

    define_on_device("seen", [0])
    assert sum(tally.stream(np.zeros(9000), 0)) == 27_000
    with pytest.raises(MemoryError, match="chunk="):
        list(tally.stream(np.zeros(10), 5800))
    assert copy_from_device("seen", 0) == [[9010]]


def test_a_kernel_that_fits_with_no_piece_fails(simulator):
    with pytest.raises(MemoryError, match="record 0, in the piece from offset 0"):
        next(offload(lambda piece: len([0] * 9000)).stream(np.zeros(10**6)))


def test_pieces_that_cannot_be_made_small_enough(device):
    for data, options, advice in [
        (np.zeros(10_000), {"chunk": 9000}, "smaller chunk="),
        (np.zeros((3, 9000)), {}, "first axis"),
        (np.zeros(10_000), {"overlap": 9000}, "overlap="),
    ]:
        with pytest.raises(MemoryError, match=f"(?s){advice}.*record 0"):
            next(length.stream(data, **options))


def test_a_fault_names_the_record_and_the_offset(device):
    inverses = offload(lambda piece: [6 // x for x in piece])
    results = inverses.stream([[1, 2], [3, 3, 1, 0, 6]], chunk=2)
    assert list(itertools.islice(results, 2)) == [[6, 3], [2, 2]]
    with pytest.raises(ZeroDivisionError, match="record 1, in the piece from offset 2") as caught:
        next(results)
    assert caught.value.index == 1


def test_bad_records_can_be_skipped(device):
    skipped = []
    records = iter([np.zeros(2, object), [1], 5, [2**40], "ab"])
    assert list(length.stream(records, on_error=lambda index, _: skipped.append(index))) == [1, 2]
    assert skipped == [0, 2, 3]


@pytest.mark.parametrize(
    "data, options, kind, message",
    [
        (5, {}, TypeError, "not int"),
        ({1: 2}, {}, TypeError, "not dict"),
        (np.array(1), {}, TypeError, "no dimensions"),
        ([1], {"chunk": 0}, ValueError, "chunk must be at least 1"),
        ([1], {"overlap": -1}, ValueError, "overlap must be at least 0"),
        ([1], {"chunk": 2, "overlap": 2}, ValueError, "more than 2"),
    ],
)
def test_bad_arguments(data, options, kind, message):
    with epy.Device("python"), pytest.raises(kind, match=message):
        length.stream(data, **options)


def test_transfers_overlap_with_computing(simulator):
    def cycles_for(passes):
        clock = simulator._engine.thread.queue
        began = clock.now
        with epy.profile() as profile:
            assert sum(work.stream(np.zeros(128_000), passes, chunk=1000)) == 128_000
        return (clock.now - began) * 600e6, sum(profile.cycles) / 16

    @offload
    def work(piece, passes):
        s = 1
        for i in range(passes):
            s = (s + i) % 1000
        return len(piece)

    transfer, _ = cycles_for(0)
    _, sample = cycles_for(100)
    # Simulated time runs on while the host's threads are held up, so the quickest run counts.
    both, compute = min(cycles_for(round(50 * transfer / sample)) for _ in range(4))
    assert compute > 0.3 * transfer and both < transfer + 0.8 * compute


def test_shared_arrays_go_by_reference(device):
    def square(piece):
        for i in range(len(piece)):
            piece[i] *= piece[i]

    def mark(i, out):
        out[i] += 1

    table = epy.shared(np.arange(12_000))
    assert len(list(offload(square).stream(table))) > 1
    assert len(list(offload(mark).map(range(200), out=table))) == 200
    assert np.array_equal(table, np.arange(12_000) ** 2 + (np.arange(12_000) < 200))


@pytest.mark.parametrize("bad", [0, 1, 7000, 11_999])
@pytest.mark.parametrize("kind", [list, np.array])
def test_a_bad_element_costs_only_its_own_piece(device, kind, bad):
    data, errors = kind([2**40 if n == bad else n for n in range(12_000)]), []
    pieces = list(same.stream(data, on_error=lambda index, error: errors.append(error)))
    (error,) = errors
    missing = sorted(set(range(12_000)).difference(*pieces))
    assert bad in missing and missing == list(range(missing[0], missing[-1] + 1)) and len(missing) < 6000
    assert isinstance(error, OverflowError) and f"from offset {missing[0]}." in str(error)


def test_a_record_that_cannot_be_read_is_an_error_like_any_other(device):
    closed = mmap.mmap(-1, 10)
    closed.close()
    results = length.stream([b"ab", closed, b"c"])
    assert next(results) == 2
    with pytest.raises(ValueError, match=r"closed.*\nAt record 1\.$"):
        next(results)
    skipped = []
    records = [b"ab", closed, np.zeros(9000, object), b"c"]
    assert list(length.stream(records, on_error=lambda index, error: skipped.append(index))) == [2, 1]
    assert skipped == [1, 2]


@pytest.mark.parametrize("ordered", [True, False])
def test_endless_empty_records_do_not_hold_back_the_results_before_them(device, ordered):
    def records():
        yield b"ab"
        yield from itertools.repeat(b"", 1_000_000)
        pytest.fail("the first result is still to come")

    assert next(length.stream(records(), ordered=ordered, prefetch=8)) == 2


# Files

LINES = b"".join(b"line %d\n" % n for n in range(5000))


class Trickle(io.RawIOBase):
    """Like a pipe, it cannot seek and gives less than it is asked for. At the end it may raise."""

    def __init__(self, data, error=None):
        self._data, self._error = io.BytesIO(data), error

    def read(self, size):
        data = self._data.read(min(size, 777))
        if size and not data and self._error:
            raise self._error
        return data


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(LINES)
    return tmp_path / "data"


def compressed(path):
    return gzip.open(io.BytesIO(gzip.compress(path.read_bytes())))


@pytest.mark.parametrize("opened", [contextlib.nullcontext, lambda path: path.open("rb"), compressed])
def test_a_binary_file_is_one_record(device, path, opened):
    with opened(path) as file:
        found = list(same.stream(file, overlap=1, positions=True))
        assert not getattr(file, "closed", False)
    assert 1 < len(found) < 20 and {record for record, _, _ in found} == {0}
    assert all(piece == LINES[offset : offset + len(piece)] for _, offset, piece in found)
    assert found[0][2] + b"".join(piece[1:] for _, _, piece in found[1:]) == LINES


@pytest.mark.parametrize("size", [0, 1, 2, 999, 1000, 1001, 1998, 1999])
def test_a_file_is_cut_as_its_bytes_are(device, size):
    data = LINES[:size]
    expected = [data[start : start + 1000] for start in range(0, max(size - 2, bool(size)), 998)]
    assert list(same.stream(Trickle(data), chunk=1000, overlap=2)) == expected


def test_each_of_several_files_is_a_record_from_where_it_stands(device, path):
    begun = io.BytesIO(b"header\nbody\n")
    begun.readline()
    found = list(length.stream([path, begun, str(path)], chunk=20_000, positions=True))
    totals = [sum(size for record, _, size in found if record == index) for index in range(3)]
    assert totals == [len(LINES), len(b"body\n"), len(str(path))]


def test_a_missing_file_can_be_skipped_but_not_the_rest_of_one_that_fails(device, path):
    skipped = []
    records = [path.with_name("missing"), Trickle(b"abcd", OSError("bad sector")), b"never"]
    results = same.stream(
        records, chunk=2, on_error=lambda index, error: skipped.append((index, type(error)))
    )
    assert (next(results), next(results), skipped) == (b"ab", b"cd", [(0, FileNotFoundError)])
    with pytest.raises(OSError, match="bad sector"):
        next(results)


def test_a_stream_that_is_left_early_closes_the_file_that_it_opened(device, path):
    before = len(os.listdir("/dev/fd"))
    with same.stream(path, chunk=10, prefetch=2) as results:
        assert next(results) == LINES[:10]
    assert len(os.listdir("/dev/fd")) == before
