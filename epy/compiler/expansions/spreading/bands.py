"""The arrays of which each iteration of a `prange` loop uses only its own row, and those near it."""

from typing import NamedTuple

from epy.compiler import ir
from epy.compiler.expansions.arrays.cases import ABOUT_SHAPES
from epy.compiler.expansions.spreading.accesses import Accesses
from epy.compiler.expansions.spreading.body import LoopBody, variables_in
from epy.compiler.types import arrays_of, tags_of
from epy.machine.values import Tag

_MOST_FURTHER_ROWS = 1024


class Band(NamedTuple):
    array: ir.Variable
    uses: list[ir.Node]  # that select from its rows
    lowest: int  # the first and last row, counted from the loop's variable
    highest: int
    is_written: bool
    is_filled: bool  # every iteration stores its element, and none reads it


def _band(body: LoopBody, accesses: Accesses, array: ir.Variable) -> Band | None:
    offsets: dict[ir.Node, int] = {}
    for node in body.nodes:
        mentions = sum(own.home is array.home for own in variables_in(node.operands))
        if (
            not mentions
            or node.opcode in ABOUT_SHAPES
            or isinstance(node, ir.Require | ir.Shape | ir.ResultType)
        ):
            continue
        container, indexes, _ = accesses.selected(node) or (None, [], False)
        first = indexes[0] if indexes else None
        is_by_row = mentions == 1 and getattr(container, "home", None) is array.home
        if not (is_by_row and first and first.scale == 1 and not first.others):
            return None
        offsets[node] = first.offset
    if (
        not offsets
        or (highest := max(offsets.values())) - (lowest := min(offsets.values())) > _MOST_FURTHER_ROWS
    ):
        return None
    is_written = array.home in accesses.written
    if is_written and lowest != highest:
        return None
    is_filled = (
        all(own.ndim == 1 for own in arrays_of(array.type))
        and all(isinstance(node, ir.SetItem) for node in offsets)
        and any(map(body.always_runs, offsets))
    )
    return Band(array, list(offsets), lowest, highest, is_written, is_filled)


def bands_of(body: LoopBody, accesses: Accesses) -> list[Band]:
    """Those that are written come first."""
    if ir.literal_int(body.step.step) != 1:
        return []
    arrays = (own for own in accesses.roots.values() if tags_of(own.type) == {Tag.ARRAY})
    found = filter(None, (_band(body, accesses, array) for array in arrays))
    return sorted(found, key=lambda band: not band.is_written)
