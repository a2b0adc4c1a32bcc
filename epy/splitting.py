"""Values of which each core, or each call of a stream, gets its own piece."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bindings import SharedData


@dataclass(frozen=True, eq=False)
class Split:
    whole: Any
    overlap: int = 0

    def own(self, rank: int, count: int) -> range:
        """The rows that belong to the core of that rank."""
        size, longer = divmod(len(self.whole), count)
        return range(rank * size + min(rank, longer), (rank + 1) * size + min(rank + 1, longer))

    def start(self, rank: int, count: int) -> int:
        """Of its piece, with what that borrows."""
        return max(self.own(rank, count).start - self.overlap, 0)


@dataclass(frozen=True, eq=False)
class Zipped:
    records: tuple[Any, ...]


def split(data: Any, overlap: int = 0) -> Any:
    """Marks a sequence or array to be shared out among the cores, as `numpy.array_split` cuts it.

    Use it as a kernel's argument, or as the value in `define_on_device` or `copy_to_device`. Each piece also has
    the `overlap` rows before it and after it, where the data has them.
    """
    sequences = (list, tuple, range, str, bytes, np.ndarray, SharedData)
    if not isinstance(data, sequences) or getattr(data, "ndim", 1) == 0:
        raise TypeError(f"split() takes a list, tuple, range, str, bytes or array, not {type(data).__name__}")
    if isinstance(overlap, bool) or not hasattr(overlap, "__index__"):
        raise TypeError(f"overlap must be an int, not {type(overlap).__name__}")
    if overlap < 0:
        raise ValueError(f"overlap must be at least 0, not {overlap}")
    return Split(data, operator.index(overlap))


def zipped(first: Any, /, *more: Any) -> Any:
    """Marks sequences or arrays of one length for `kernel.stream` to cut at the same places, one argument each."""
    return Zipped((first, *more))


def piece_of(value: Any, rank: int, count: int) -> Any:
    """What the core of that rank gets of any value."""
    if not isinstance(value, Split):
        return value
    return value.whole[value.start(rank, count) : value.own(rank, count).stop + value.overlap]
