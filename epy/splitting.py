"""Values of which each core gets its own piece."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bindings import SharedData


@dataclass(frozen=True, eq=False)
class Split:
    whole: Any


def split(data: Any) -> Any:
    """Marks a sequence or array to be shared out among the cores, as `numpy.array_split` cuts it.

    Use it as a kernel's argument, or as the value in `define_on_device` or `copy_to_device`.
    """
    sequences = (list, tuple, range, str, bytes, np.ndarray, SharedData)
    if not isinstance(data, sequences) or getattr(data, "ndim", 1) == 0:
        raise TypeError(f"split() takes a list, tuple, range, str, bytes or array, not {type(data).__name__}")
    return Split(data)


def start_of_piece(value: Split, rank: int, count: int) -> int:
    size, longer = divmod(len(value.whole), count)
    return rank * size + min(rank, longer)


def piece_of(value: Any, rank: int, count: int) -> Any:
    """What the core of that rank gets of any value."""
    if not isinstance(value, Split):
        return value
    return value.whole[start_of_piece(value, rank, count) : start_of_piece(value, rank + 1, count)]
