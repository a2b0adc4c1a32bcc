"""Finds what a call may leave behind, and what its result may depend on of all that earlier calls left.

For a filter the two overlap. A histogram changes its state too, but nothing flows from there to its result.
"""

from collections.abc import Hashable

from epy.compiler import ir
from epy.compiler.analysis.dependences import OUTPUT, SHARED_ARRAYS, DependenceGraph
from epy.compiler.summary import CarriedState, StatePart
from epy.compiler.types import Type, arrays_of, reachable


def _shared_arrays(type_: Type) -> Type:
    return frozenset(array for array in arrays_of(reachable(type_)) if array.shared)


def carried_state(unit: ir.TypedUnit, argument_names: list[str]) -> CarriedState:
    if not unit.residents and not any(_shared_arrays(variable.type) for variable in unit.inputs):
        return CarriedState(frozenset(), frozenset())
    graph = DependenceGraph(unit)
    # A shared array that is only updated in place is the kernel's output, not its state.
    feeding_output = graph.sources_of([OUTPUT])
    feeding_any = graph.sources_of([OUTPUT, SHARED_ARRAYS])
    parts: list[tuple[StatePart, set[Hashable], set[Hashable]]] = []
    for name, variable in unit.residents.items():
        held = reachable(unit.globals[variable])
        parts.append((StatePart(name, "value"), {variable}, feeding_any))
        parts.append((StatePart(name, "items"), graph.items(held), feeding_any))
        parts.append((StatePart(name, "lengths"), graph.lengths(held), feeding_any))
    names = [*argument_names, *(capture.name for capture in unit.captures)]
    for position, (name, variable) in enumerate(zip(names, unit.inputs, strict=True)):
        part = StatePart(name, "items", position < len(argument_names))
        parts.append((part, graph.items(_shared_arrays(variable.type)), feeding_output))
    return CarriedState(
        read=frozenset(part for part, vertices, feeding in parts if vertices & feeding),
        changed=frozenset(part for part, vertices, _ in parts if vertices & graph.changed),
    )
