"""Where a kernel writes to shared arrays, for the simulator's search for races."""

from epy.compiler import ir
from epy.compiler.source import Source
from epy.compiler.types import Type, arrays_of, union


def _has_shared(type_: Type) -> bool:
    return any(array.shared for array in arrays_of(type_))


def writes_shared_arrays(unit: ir.TypedUnit) -> bool:
    return any(_has_shared(node.written) for node in unit.nodes)


def shared_updates(unit: ir.TypedUnit) -> frozenset[tuple[Source, int]]:
    """The lines that may update one. A whole array's update has become a call of its loops."""

    def changed(node: ir.Node) -> Type:
        return union(own.type for own in node.operands) if isinstance(node, ir.Invoke) else node.written

    return frozenset(
        (node.place.source, node.place.lineno)
        for function in unit.functions
        if not function.hidden
        for node in function.nodes
        if node.place in function.generic.updates and _has_shared(changed(node))
    )
