"""Finds a kernel that changes its copy of an input, where the change is dropped and nothing comes of it."""

from collections.abc import Hashable

from epy.compiler import ir
from epy.compiler.analysis.dependences import OUTPUT, SHARED_ARRAYS, DependenceGraph
from epy.compiler.analysis.footprint import copies_in
from epy.compiler.types import reachable
from epy.machine.opcodes import Effect


def _outcomes(unit: ir.TypedUnit, graph: DependenceGraph) -> set[Hashable]:
    """All that can be seen of a call."""
    found: set[Hashable] = {OUTPUT, SHARED_ARRAYS, *unit.residents.values()}
    for variable in unit.residents.values():
        found |= graph.heap_parts(reachable(unit.globals[variable]))
    for function in unit.functions:
        for node in function.nodes:
            raises = (
                isinstance(node, ir.AskHost)
                and node.request.effect.startswith("raise")
                and not function.hidden
            )
            if raises or Effect.COMMUNICATES in node.effects:
                found |= {node, ("called", function)}
    return found


def refuse_unseen_writes(unit: ir.TypedUnit, argument_names: list[str], written: frozenset[int]) -> None:
    """`written` has the positions of the inputs that may be changed."""
    if not written:
        return
    graph = DependenceGraph(unit)
    seen = graph.sources_of(_outcomes(unit, graph))
    names = [*argument_names, *(capture.name for capture in unit.captures)]
    for position in sorted(written):
        changed = graph.heap_parts(copies_in(unit.inputs[position].type)) & graph.changed
        if not changed or changed & seen:
            continue
        places = (
            node.place
            for function in unit.functions
            for node in ([] if function.hidden else function.nodes)
            if graph.heap_parts(node.written) & changed
        )
        raise next(places, unit.launch.place).error(
            f"the kernel writes into '{names[position]}', but each call of a map or a stream has only a copy of that, "
            "so nobody would see the change; return it, or use a resident variable or epy.shared()"
        )
