"""Cuts a stream's records into pieces that fit a core."""

import array
import contextlib
import dataclasses
import math
import mmap
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from epy.compiler.bindings import SharedData
from epy.runtime.narrowing import check_narrowing
from epy.splitting import Zipped
from epy.streaming.batches import BATCH_BYTES
from epy.streaming.files import FileRecord, is_file
from epy.streaming.launcher import Launcher
from epy.streaming.sources import rows
from epy.streaming.tasks import CallArguments, Task, failed
from epy.streaming.values import measured

_SEQUENCES = (list, tuple, range, str, bytes, bytearray, memoryview, array.array, mmap.mmap)
_MARGIN = 512  # for views, tuples and other small values that the kernel makes
_WORD = 4
_LAUNCH_BYTES = 256  # would take as long to cross the link as a launch's handshakes
_PIECE_TO_OVERHEAD = 3
_MOST_CHECKED_WHOLE = 2**20  # elements of a record; a longer one is never read all at once


def is_record(value: Any) -> bool:
    """Whether a stream can cut the value. Arrays that are not NumPy's count too, such as those of HDF5 files."""
    return isinstance(value, _SEQUENCES) or (
        hasattr(value, "__getitem__") and bool(getattr(value, "shape", ()))
    )


def is_one_record(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        return not (is_record(data[0]) or is_file(data[0]))
    return isinstance(data, Zipped) or is_record(data) or is_file(data)


def arity_of(data: Any) -> int:
    """How many arguments a piece makes."""
    if not isinstance(data, Zipped):
        return 1
    for part in data.records:
        if not is_record(part):
            raise TypeError(f"zipped() takes arrays and sequences, not {_kind(part)}")
    lengths = list(map(_length_of, data.records))
    if len(set(lengths)) > 1:
        raise ValueError(
            f"zipped() takes arrays and sequences of one length, not {', '.join(map(str, lengths))}"
        )
    return len(lengths)


def _columns(record: Any) -> tuple[Any, ...]:
    """What is cut for each argument."""
    return record.records if isinstance(record, Zipped) else (record,)


def records_of(data: Any) -> Iterator[Any]:
    if is_one_record(data):
        return iter([data])
    if not isinstance(data, Iterable) or isinstance(data, Mapping | Set | np.ndarray):
        raise TypeError(
            f"stream() takes an array, a sequence, a path, a binary file or an iterable of those, not {_kind(data)}"
        )
    return iter(data)


def _is_at_hand(record: Any) -> bool:
    """Whether it costs little to look at all of it before its first piece."""
    if isinstance(record, list | tuple):
        return len(record) <= _MOST_CHECKED_WHOLE
    return type(record) is np.ndarray and record.size <= _MOST_CHECKED_WHOLE


def _kind(value: Any) -> str:
    return "an array of no dimensions" if isinstance(value, np.ndarray) else type(value).__name__


def _length_of(record: Any) -> int:
    record = _columns(record)[0]
    if not is_record(record):
        raise TypeError(
            f"a record is an array, a sequence or a file, not {_kind(record)}; kernel.map() takes single values"
        )
    return record.shape[0] if hasattr(record, "shape") else len(record)


def _reach(record: Any, end: int) -> int:
    """`end`, or the record's length if that is less. A file is read no further to find out."""
    return record.reach(end) if isinstance(record, FileRecord) else min(_length_of(record), end)


def _slice(record: Any, start: int, length: int) -> Any:
    piece = record[start : start + length]
    if isinstance(piece, bytearray) or (
        isinstance(piece, memoryview) and (piece.format, piece.ndim) == ("B", 1)
    ):
        return bytes(piece)
    return (
        piece
        if isinstance(piece, list | tuple | range | str | bytes | np.ndarray | SharedData)
        else np.asarray(piece)
    )


def _piece(record: Any, start: int, length: int) -> list[Any]:
    return [_slice(column, start, length) for column in _columns(record)]


def _stand_in(record: Any, start: int, length: int) -> list[Any]:
    """Values as large as that piece. For an array it is zeros, since a bad number is for the piece to report."""
    return [
        np.zeros_like(part) if isinstance(part, np.ndarray) else part
        for part in _piece(record, start, length)
    ]


class _Plan(NamedTuple):
    room: int  # for a piece and for what the kernel makes
    words_made: int  # to allow for each element of the piece
    besides: int  # bytes that go with every piece


class Cutter:
    def __init__(self, launcher: Launcher, chunk: int | None, overlap: int, is_one_record: bool) -> None:
        self._is_one_record = is_one_record
        self._launcher = launcher
        self._chunk = chunk
        self._overlap = overlap
        self._plan: _Plan | None = None
        self.expected: int | None = None  # pieces in the latest record, if they go on as long as the latest
        self.advice = (
            "Give a smaller chunk=, or none."
            if chunk
            else "The pieces are cut along the first axis, and are longer than overlap=; chunk= sets their length."
        )
        self._intake = dataclasses.replace(launcher.intake, advice=self.advice)

    def tasks(self, records: Iterator[Any], skips: bool) -> Iterator[Task]:
        for row in rows([records], skips):
            if isinstance(row, Task):
                yield row
                continue
            index, (record,) = row
            with contextlib.ExitStack() as files:
                try:
                    if not is_record(record) and is_file(record):
                        record = files.enter_context(contextlib.closing(FileRecord(record)))
                    if isinstance(record, Zipped) and not self._is_one_record:
                        raise TypeError("zipped() must be all of a stream's data, not one of its records")
                    is_empty = not _reach(record, 1)
                    if self._intake.bits == 32 and all(map(_is_at_hand, _columns(record))):
                        check_narrowing(_columns(record), self._intake.labels)
                except Exception as error:
                    yield failed(index, error)
                    continue
                # An empty one is a task too, or a long run of them would hold back the results before it.
                yield from [Task(index)] if is_empty else self._pieces(index, record)
                if isinstance(record, FileRecord) and record.error:
                    yield failed(
                        index, record.error, is_fatal=True
                    )  # the rest of the file would be lost with it

    def _pieces(self, index: int, record: Any) -> Iterator[Task]:
        start, length, count = 0, self._chunk or 0, 0
        size = 0.0  # of an element, if the last pieces are to be shorter
        # Its elements differ in size.
        is_uneven = not self._chunk and any(
            isinstance(column, list | tuple | str) for column in _columns(record)
        )
        total = record.size if isinstance(record, FileRecord) else _length_of(record)
        while True:
            is_planning = False
            if is_uneven:
                length = self._overlap + 1  # all that is lost if its first element is bad
            try:
                if not self._chunk and not self._plan:
                    sample = self._intake(_stand_in(record, start, 1))
                    is_planning = True  # what goes wrong there would for every record
                    self._plan, is_planning = self._make_plan(sample), False
                if is_uneven or not length:
                    length = self._fitting_length(record, start)
                    longest = length
                if size and total is not None:
                    length = min(longest, self._tapered(total - start, size))
                task = Task(index, [self._intake(_piece(record, start, length), start)])
                if self._is_one_record and not self._chunk:
                    size = task.calls[0].size / length
            except Exception as error:
                task = failed(index, error, start if length else None, is_planning)
            if not length:
                yield task
                return
            count += 1
            if total is not None:
                self.expected = count + math.ceil(max(total - start - length, 0) / (length - self._overlap))
            yield task
            end = start + length
            if (record.reach(end + 1) if isinstance(record, FileRecord) else total or 0) <= end:
                return
            start += length - self._overlap

    def _tapered(self, left: int, size: float) -> int:
        """The most for a piece, when `left` elements of that size are all that remain. Short ones end together."""
        assert self._plan
        overhead = self._plan.besides + _LAUNCH_BYTES + self._overlap * size
        worth_a_launch = math.ceil(max(_PIECE_TO_OVERHEAD * overhead, BATCH_BYTES / 2) / size)
        return max(left // self._launcher.cores + self._overlap, worth_a_launch)

    def _fitting_length(self, record: Any, start: int) -> int:
        assert self._plan
        room, shortest = self._plan.room, self._overlap + 1
        numbers = besides = 0  # in one element, and the bytes to leave for it
        for column in _columns(record):
            own = max(math.prod(getattr(column, "shape", ())[1:]), 1)
            # These take no room in the core, but the kernel may copy them, and one call should not get all the work.
            is_weightless = isinstance(column, range | SharedData)
            numbers, besides = (
                numbers + own,
                besides + (self._plan.words_made + is_weightless) * _WORD * self._intake.bits // 32 * own,
            )
        length = _reach(record, start + room // numbers) - start
        while length > shortest:
            try:
                need = measured(
                    _stand_in(record, start, length),
                    self._intake.labels,
                    keep_dtypes=self._intake.keep_dtypes,
                    bits=self._intake.bits,
                ).size
            except (TypeError, OverflowError):
                if not any(isinstance(column, list | tuple) for column in _columns(record)):
                    raise
                length //= 2  # the element that no core takes belongs to a later piece
                continue
            need += length * besides
            if need <= room:
                break
            length = length * room // need
        return max(length, shortest)

    def _make_plan(self, call: CallArguments) -> _Plan:
        launcher = self._launcher
        prepared = launcher.prepare(call)
        free = min(launcher.device.memory(core).free for core in launcher.candidates)
        besides = prepared.images[0].size - call.size
        room = max(free - prepared.linked.beyond_reserve - besides - _MARGIN, 0)
        if not prepared.linked.program.summary.footprint.allocates:
            return _Plan(room, 0, besides)
        # If the kernel needs more, its piece is cut again. That takes a second run, which not all can be given.
        return _Plan(room, 1, besides) if launcher.is_repeatable(call) else _Plan(room // 2, 4, besides)

    def halves(self, call: CallArguments) -> list[CallArguments]:
        """Cuts in two a piece that left the kernel too little memory. Empty if it cannot be cut, or not run again."""
        assert call.start is not None
        step = (len(call.arguments[0]) - self._overlap) // 2
        if self._chunk or step < 1 or not self._launcher.is_repeatable(call):
            return []
        return [
            self._intake([part[: step + self._overlap] for part in call.arguments], call.start),
            self._intake([part[step:] for part in call.arguments], call.start + step),
        ]
