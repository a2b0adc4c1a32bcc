"""Finds kernels that change a copy of the host's data and then drop it."""

from epy.compiler import ir
from epy.compiler.analysis.footprint import identity
from epy.compiler.descriptions import Array
from epy.compiler.place import Place
from epy.compiler.types import NOTHING, Atom, Type, reachable, tags_of, union
from epy.machine.opcodes import Effect
from epy.machine.values import Tag

# These functions of the library read their first argument only to change it.
_REARRANGING = {"set_slice", "delete_slice", "reverse", "sort", "shuffle"}


def _rearranges(function: ir.Function) -> bool:
    return function.hidden and function.name in _REARRANGING


def _changed_and_read(node: ir.Node) -> tuple[Type, Type]:
    types = [operand.type for operand in node.operands]
    if isinstance(node, ir.Invoke) and _rearranges(node.function):
        return types[0], reachable(union(types[1:]))
    if node.written:
        return node.written, reachable(
            types[0] if isinstance(node, ir.SetItem | ir.SetCell) else union(types[1:])
        )
    if Effect.VIEWS in node.effects and node.dest:  # taking a row of an array reads none of it
        is_view = tags_of(types[0]) == tags_of(node.dest.type) == {Tag.ARRAY}
        return NOTHING, NOTHING if is_view else types[0]
    is_read = Effect.READS in node.effects or (node.dest and node.dest.is_global)
    return NOTHING, reachable(union(types)) if is_read else NOTHING


def lost_writes(unit: ir.TypedUnit, argument_names: list[str]) -> list[tuple[str, Place]]:
    """A warning for each input that is written to but never read or returned, with a place that writes."""
    written: dict[object, Place] = {}
    read: set[Atom] = set(reachable(unit.launch.result))
    for function in unit.functions:
        for node in [] if _rearranges(function) else function.nodes:
            changed, used = _changed_and_read(node)
            read |= used
            for atom in changed:
                written.setdefault(identity(atom), unit.launch.place if function.hidden else node.place)
    lost, found = written.keys() - set(map(identity, read)) - {None}, []
    for name, variable in zip([*argument_names, *(c.name for c in unit.captures)], unit.inputs, strict=True):
        copies = [atom for atom in reachable(variable.type) if not (isinstance(atom, Array) and atom.shared)]
        if places := [written[key] for key in map(identity, copies) if key in lost]:
            message = (
                f"the kernel writes into '{name}', which is a copy of the host's "
                "data, and neither reads nor returns it; return it, or keep it on the cores with define_on_device"
            )
            found.append((message, min(places, key=lambda place: place.lineno)))
    return found
