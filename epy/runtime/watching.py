"""The host's lists and arrays whose copies a kernel may change, as they were when the call was made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.compiler.bindings import SharedData
from epy.runtime.nesting import Path, arrays_in, is_array, parts_of, path_text
from epy.runtime.overlaps import Overlap, overlaps_among
from epy.runtime.records import contents, is_changeable
from epy.splitting import Split, piece_of


@dataclass(eq=False)
class Watched:
    sent: Any  # a list, an array or a record
    before: Any  # a shallow copy of it
    label: str  # of the input that holds it
    path: Path
    whole: Any  # what it was cut from by `epy.split`, or else itself
    start: int = 0  # its place in that
    overlap: Overlap | None = None
    own_rows: range | None = None  # if it lies in a piece that borrows rows from its neighbours

    def name(self, *index: int) -> str:
        """Of it, or of an element, as the caller knows it."""
        steps = path_text(self.path)
        element = f"[{', '.join(map(str, [index[0] + self.start, *index[1:]]))}]" if index else ""
        return self.label + steps + (element if steps or not element else f" at {element}")


@dataclass(eq=False)
class CoreInputs:
    """What one core gets of a launch's inputs."""

    values: list[Any]
    overlaps: list[Overlap]  # among those that the kernel may change
    watched: list[Watched]


def cut(values: list[Any], count: int) -> list[CoreInputs]:
    """By rank. Without an `epy.split`, all the cores have the same object."""
    if not any(isinstance(value, Split) for value in values):
        return [CoreInputs(values, [], [])] * count
    return [CoreInputs(_pieces(values, rank, count), [], []) for rank in range(count)]


def _pieces(values: list[Any], rank: int, count: int) -> list[Any]:
    """What is split twice gives a core the same piece twice."""
    pieces: dict[tuple[int, int], Any] = {}
    return [
        pieces.setdefault((id(value.whole), value.overlap), piece_of(value, rank, count))
        if isinstance(value, Split)
        else value
        for value in values
    ]


def find_overlaps(
    inputs: CoreInputs, values: Sequence[Any], labels: Sequence[str], written: Collection[int]
) -> None:
    """A piece is its core's own, so it overlaps other pieces but not what every core has whole."""
    changing = set(map(id, arrays_in([inputs.values[position] for position in written])))
    inputs.overlaps = []
    for are_pieces in (False, True):
        own = [p for p, value in enumerate(values) if isinstance(value, Split) == are_pieces]
        for overlap in overlaps_among(arrays_in([inputs.values[position] for position in own])):
            members = set(map(id, overlap.members))
            if changing.isdisjoint(members):
                continue
            if not overlap.is_regular:
                names = [
                    labels[p] for p in own if not members.isdisjoint(map(id, arrays_in(inputs.values[p])))
                ]
                raise ValueError(
                    f"the kernel may write to memory that is reached in two ways, through {' and '.join(names)}. "
                    "On a core, such views must have one dtype; pass the whole array, or a .copy()"
                )
            inputs.overlaps.append(overlap)


def watch(
    by_rank: list[CoreInputs], values: Sequence[Any], labels: Sequence[str], written: Collection[int]
) -> None:
    befores: dict[int, Any] = {}

    def before(part: Any) -> Any:
        if id(part) not in befores:
            befores[id(part)] = (
                list(part)
                if isinstance(part, list)
                else np.array(part)
                if is_array(part)
                else contents(part)
                if is_changeable(part)
                else None
            )
        return befores[id(part)]

    for rank, inputs in enumerate(dict.fromkeys(by_rank)):
        overlap_of = {id(member): overlap for overlap in inputs.overlaps for member in overlap.members}
        seen: set[int] = set()
        # The others are walked for the arrays that overlap one which may change.
        for position in [*written, *(range(len(values)) if overlap_of else ())]:
            value = values[position]
            start = value.start(rank, len(by_rank)) if isinstance(value, Split) else 0
            for part, path in parts_of(inputs.values[position], seen):
                is_mutable = isinstance(part, list | SharedData) or is_array(part) or is_changeable(part)
                if is_mutable and (position in written or id(part) in overlap_of):
                    is_piece = isinstance(value, Split) and path is None
                    whole, first = (value.whole, start) if is_piece else (part, 0)
                    own = Watched(part, before(part), labels[position], _moved(path, start), whole, first)
                    own.overlap = overlap_of.get(id(part))
                    if isinstance(value, Split) and value.overlap:
                        rows = value.own(rank, len(by_rank))
                        own.own_rows = _own_rows(range(rows.start - start, rows.stop - start), path)
                    inputs.watched.append(own)


def _own_rows(of_piece: range, path: Path) -> range | None:
    """Those of the piece itself, or of a part of it, which is borrowed wholly or not at all."""
    if path is None:
        return of_piece
    while path[0]:
        path = path[0]
    return None if path[1] in of_piece else range(0)


def _moved(path: Path, start: int) -> Path:
    """A path within a piece, as one within the whole."""
    if path is None or not start:
        return path
    return (None, path[1] + start) if path[0] is None else (_moved(path[0], start), path[1])
