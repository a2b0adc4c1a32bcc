"""The narrowed copies of one launch under CPython."""

import contextlib
from collections.abc import Callable, Iterator
from types import CellType
from typing import Any

import numpy as np

from epy.compiler.width import at_width
from epy.runtime.engine import encode_variable
from epy.runtime.nesting import arrays_in
from epy.runtime.python_engine.copying import for_a_core, for_the_host
from epy.runtime.shared_heap import Bytes
from epy.runtime.stand_ins import NarrowedSpan, NarrowedVariable, merged
from epy.runtime.work import Placement


@contextlib.contextmanager
def narrowed_span(span: NarrowedSpan, dram: Callable[[int, int], Bytes]) -> Iterator[None]:
    wide, copy = dram(span.address, span.size), dram(span.copy_address, span.copy_size)
    copy[:] = given = span.narrowed(wide)
    try:
        yield
    finally:
        wide[:] = span.merged(wide, given, copy)


@contextlib.contextmanager
def narrowed_variable(variable: NarrowedVariable, cells: dict[int, CellType], wide: Any) -> Iterator[None]:
    """`cells` are one core's variables, and `wide` is what the host would fetch of this one."""
    if variable.may_change and isinstance(own := cells[variable.id].cell_contents, np.ndarray):
        others = [
            cell.cell_contents for id_, cell in cells.items() if id_ != variable.id and cell != CellType()
        ]
        if any(np.may_share_memory(own, other) for other in arrays_in(others)):
            raise variable.aliased()
    images = encode_variable(variable.name, wide, Placement.on([0]), variable.in_dram, 32)
    variable.check(images[0].descriptions[0])
    with at_width(32):
        cells[variable.copy_id] = CellType(for_a_core(wide))
    try:
        yield
    finally:
        left = cells.pop(variable.copy_id).cell_contents
        if variable.may_change and (new := merged(wide, wide, for_the_host(left))) is not wide:
            with at_width(64):
                cells[variable.id].cell_contents = for_a_core(new)
