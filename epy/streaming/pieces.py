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
from epy.streaming.files import FileRecord, is_file
from epy.streaming.launcher import Launcher
from epy.streaming.sources import rows
from epy.streaming.tasks import CallArguments, Task, failed
from epy.streaming.values import measured

_SEQUENCES = (list, tuple, range, str, bytes, bytearray, memoryview, array.array, mmap.mmap)
_MARGIN = 512  # for views, tuples and other small values that the kernel makes
_WORD = 4
_MOST_CHECKED_WHOLE = 2**20  # elements of a record; a longer one is never read all at once


def is_record(value: Any) -> bool:
    """Whether a stream can cut the value. Arrays that are not NumPy's count too, such as those of HDF5 files."""
    return isinstance(value, _SEQUENCES) or (
        hasattr(value, "__getitem__") and bool(getattr(value, "shape", ()))
    )


def is_one_record(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        return not (is_record(data[0]) or is_file(data[0]))
    return is_record(data) or is_file(data)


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


def _stand_in(record: Any, start: int, length: int) -> Any:
    """A value as large as that piece. For an array it is zeros, since a bad number is for the piece to report."""
    piece = _slice(record, start, length)
    return np.zeros_like(piece) if isinstance(piece, np.ndarray) else piece


class _Plan(NamedTuple):
    room: int  # for a piece and for what the kernel makes
    words_made: int  # to allow for each element of the piece


class Cutter:
    def __init__(self, launcher: Launcher, chunk: int | None, overlap: int) -> None:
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
                    is_empty = not _reach(record, 1)
                    if _is_at_hand(record):
                        check_narrowing([record], self._intake.labels)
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
        is_uneven = not self._chunk and isinstance(record, list | tuple | str)  # its elements differ in size
        total = record.size if isinstance(record, FileRecord) else _length_of(record)
        while True:
            is_planning = False
            if is_uneven:
                length = self._overlap + 1  # all that is lost if its first element is bad
            try:
                if not self._chunk and not self._plan:
                    sample = self._intake([_stand_in(record, start, 1)])
                    is_planning = True  # what goes wrong there would for every record
                    self._plan, is_planning = self._make_plan(sample), False
                if is_uneven or not length:
                    length = self._fitting_length(record, start)
                task = Task(index, [self._intake([_slice(record, start, length)], start)])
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

    def _fitting_length(self, record: Any, start: int) -> int:
        assert self._plan
        room, shortest = self._plan.room, self._overlap + 1
        numbers = max(math.prod(getattr(record, "shape", ())[1:]), 1)  # in one element
        # These take no room in the core, but the kernel may copy them, and one call should not get all the work.
        is_weightless = isinstance(record, range | SharedData)
        besides = (self._plan.words_made + is_weightless) * _WORD * numbers
        length = _reach(record, start + room // numbers) - start
        while length > shortest:
            try:
                need = measured(
                    [_stand_in(record, start, length)],
                    self._intake.labels,
                    keep_dtypes=self._intake.keep_dtypes,
                ).size
            except (TypeError, OverflowError):
                if not isinstance(record, list | tuple):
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
        room = max(free - prepared.linked.beyond_reserve - (prepared.images[0].size - call.size) - _MARGIN, 0)
        if not prepared.linked.program.summary.footprint.allocates:
            return _Plan(room, 0)
        # If the kernel needs more, its piece is cut again. That takes a second run, which not all can be given.
        return _Plan(room, 1) if launcher.is_repeatable(call) else _Plan(room // 2, 4)

    def halves(self, call: CallArguments) -> list[CallArguments]:
        """Cuts in two a piece that left the kernel too little memory. Empty if it cannot be cut, or not run again."""
        assert call.start is not None
        (piece,) = call.arguments
        step = (len(piece) - self._overlap) // 2
        if self._chunk or step < 1 or not self._launcher.is_repeatable(call):
            return []
        return [
            self._intake([piece[: step + self._overlap]], call.start),
            self._intake([piece[step:]], call.start + step),
        ]
