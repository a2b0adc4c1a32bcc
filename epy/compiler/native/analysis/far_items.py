"""Which of a region's steps may reach items in DRAM, and which slots would lead to those."""

from typing import NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.native.analysis.graph import Graph, Step
from epy.compiler.types import NUMBERS, Atom, Site, Type, arrays_of, reachable, union


def may_lie_in_dram(atom: Atom) -> bool:
    if isinstance(atom, Site):
        return not atom.near and bool(atom.items) and atom.items <= NUMBERS
    return isinstance(atom, Array) and not (atom.near or atom.banded) and atom.dtype is not None


def far_containers(step: Step) -> Type:
    return frozenset(filter(may_lie_in_dram, step.instruction.container))


def reaches_shared_arrays(graph: Graph) -> bool:
    return any(array.shared for step in graph.steps for array in arrays_of(step.instruction.container))


def may_meet_spilled_data(graph: Graph) -> bool:
    """In a region that has no shared array, and so gets machine code for data in the core first."""
    return any(map(far_containers, graph.steps)) and not reaches_shared_arrays(graph)


class Suspects(NamedTuple):
    """How to tell, as a region is entered, whether it may meet data that has spilled."""

    slots: list[int]  # each holds a list, a tuple or an array that may have
    is_complete: bool  # no other slot may lead to such data


def suspects_of(graph: Graph) -> Suspects:
    read = 0
    for step in graph.steps:
        read |= step.reads
    types = graph.types
    slots, others = [], []
    for slot, type_ in types.items():
        if (read & graph.entry.live) >> slot & 1:
            if type_ and all(map(may_lie_in_dram, type_)):
                slots.append(slot)
            else:
                others.append(type_)
    return Suspects(slots, not any(map(may_lie_in_dram, reachable(union(others)))))


def can_do_without_buffer(graph: Graph) -> bool:
    """No innermost loop stores in DRAM, so nothing changes under a stream.

    Wide numbers are exempt, since none that the loop may change is streamed.
    """
    inner = (s for s in graph.steps if s.loop and s.loop.is_innermost and s.name != "set_wide")
    return not any(step.instruction.changes and far_containers(step) for step in inner)
