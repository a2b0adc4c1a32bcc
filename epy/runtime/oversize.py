"""Refuses values that are far too large for a chip, without the time and memory that encoding them would take.

What is nearer the limit goes on to the cores, whose refusal has the details. So does any array.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from epy.compiler.layouts import is_record
from epy.errors import raised_on_core
from epy.machine.protocol import CORE_BYTES, DRAM, FAR_HEAP_BYTES, SHARED_ARRAYS, SHARED_ARRAYS_BYTES
from epy.machine.values import BLOCK
from epy.runtime.records import contents
from epy.splitting import Split

ALL_DRAM = SHARED_ARRAYS + SHARED_ARRAYS_BYTES - DRAM
_COLLECTIONS = (list, tuple, dict, set, frozenset, deque)
_IN_A_SLOT = (int, float, type(None), np.generic)
_HEADER_WEIGHT = 4  # headers never go to DRAM, so fewer of them are hopeless
_ADVICE = (
    "kernel.stream() and kernel.map() send a piece at a time, and epy.shared() passes an array by reference."
)


def _hopeless_size(value: Any, cores: int) -> int:
    """At least how many bytes it takes, if that is far more than so many cores hold. Otherwise 0."""
    size = weight = 0
    room = cores * (CORE_BYTES + FAR_HEAP_BYTES)
    pending, seen = [value], set()
    for part in pending:  # grows meanwhile
        if id(part) in seen:
            continue
        seen.add(id(part))
        size, weight = size + BLOCK.size, weight + _HEADER_WEIGHT * BLOCK.size
        if isinstance(part, _COLLECTIONS):
            size += 4 * len(part)
            is_quick = isinstance(part, list | tuple) and set(map(type, part)) in ({int}, {float})
            weight += 0 if is_quick and 4 * len(part) <= ALL_DRAM else 4 * len(part)
            if weight <= room and not is_quick:
                items = [*part, *part.values()] if isinstance(part, dict) else part
                pending += (item for item in items if not isinstance(item, _IN_A_SLOT))
        elif is_record(part):
            pending += (item for item in contents(part).values() if not isinstance(item, _IN_A_SLOT))
        if weight > room:
            return size
    return 0


def refuse_oversize(values: Sequence[Any], labels: Sequence[str], cores: int = 1) -> None:
    """An `epy.split` goes to that many `cores`."""
    for value, label in zip(values, labels, strict=True):
        whole, count = (value.whole, cores) if isinstance(value, Split) else (value, 1)
        if not isinstance(whole, _IN_A_SLOT) and (size := _hopeless_size(whole, count)):
            message = (
                f"{label} needs at least {size:,} bytes, and a core has {CORE_BYTES:,} in all. {_ADVICE}"
            )
            raise raised_on_core(MemoryError(message), "", None, None, None)
