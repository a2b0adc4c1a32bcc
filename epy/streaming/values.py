"""Takes values in from the caller: checked, measured, and copied, since a source may reuse its buffer."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bindings import ResidentName, is_table
from epy.compiler.layouts import is_code, is_record
from epy.machine.protocol import FAR_HEAP_BYTES
from epy.machine.values import BLOCK, INT_MAX, INT_MIN, VALUE
from epy.runtime.encoding import SIZE_BEYOND_ANY_CORE, Image, encode
from epy.runtime.narrowing import Number, check_narrowing
from epy.runtime.nesting import snapshot
from epy.runtime.oversize import ALL_DRAM, refuse_oversize
from epy.splitting import Split, piece_of
from epy.streaming.tasks import CallArguments

USE_STREAM = "kernel.stream() cuts data into pieces that fit."


def _is_plain_number(value: Any) -> bool:
    return type(value) in (int, float) and INT_MIN <= value <= INT_MAX


def measured(
    values: Sequence[Any],
    labels: Sequence[str],
    spill: bool = False,
    keep_dtypes: bool = False,
    bits: int = 32,
) -> Image:
    """The values' image, for its size. Refuses what no core takes."""
    data = [
        None if is_code(value) or isinstance(value, ResidentName) or is_table(value) else value
        for value in values
    ]
    return encode(data, labels, spill, keep_dtypes=keep_dtypes, bits=bits)


def largest_piece(value: Any, team: int) -> Any:
    """The most that one core of a team gets of it."""
    return (
        max((piece_of(value, rank, team) for rank in range(team)), key=len)
        if isinstance(value, Split)
        else value
    )


def is_taken_by_cores(value: Any) -> bool:
    """At either width."""
    for bits in (32, 64):
        with contextlib.suppress(TypeError, ValueError, OverflowError):  # for the launch to report
            return measured([largest_piece(value, 1)], ["a value"], bits=bits).size <= ALL_DRAM
    return False


def own_copy(result: Any) -> Any:
    """A copy of a result, since those of one batch may have parts in common."""
    return snapshot(result) if isinstance(result, list | tuple | np.ndarray) or is_record(result) else result


@dataclass(frozen=True)
class Intake:
    """Checks, measures and copies an item. It pickles, so that a loader's process can use it."""

    labels: tuple[str, ...]  # of the parameters that an item fills
    capacity: int  # of a core with nothing in it
    spill: bool
    keep_dtypes: bool
    beside: tuple[Number, ...]  # what goes to every call, and must stay apart from an item's numbers
    bits: int = 32
    advice: str = USE_STREAM
    team: int | None = None

    def __call__(self, values: Sequence[Any], start: int | None = None) -> CallArguments:
        refuse_oversize(values, self.labels, self.team or 1)
        # A piece or a row may be all tail, where the whole is not.
        are_parts = start is not None or any(getattr(value, "base", None) is not None for value in values)
        if self.bits == 32:
            check_narrowing(values, self.labels, are_parts, self.beside)
        if self.bits == 32 and all(map(_is_plain_number, values)):
            return CallArguments(values, VALUE.size * len(values), start)
        pieces = [largest_piece(value, self.team) for value in values] if self.team else values
        image = measured(pieces, self.labels, self.spill, self.keep_dtypes, self.bits)
        size = image.size + image.far_size - BLOCK.size
        if image.size > self.capacity or image.far_size > FAR_HEAP_BYTES:
            room = FAR_HEAP_BYTES if image.far_size > FAR_HEAP_BYTES else self.capacity
            is_cut_off = max(image.size, image.far_size) == SIZE_BEYOND_ANY_CORE
            raise MemoryError(
                f"the data takes {'at least ' * is_cut_off}{size:,} bytes, "
                f"and a core has room for {room:,}. {self.advice}"
            )
        return CallArguments(snapshot(values), size, start)
