"""Finds kernels that change a copy of the host's data and then drop it."""

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.inference import Inference
from epy.compiler.rules import after_indexes
from epy.compiler.types import NOTHING, Atom, Site, Type, reachable, tags_of
from epy.machine.values import Tag

_LOOK_AT_THE_OUTSIDE = {
    "move",
    "require",
    "forget",
    "length",
    "shape",
    "dimension",
    "array_size",
    "array_ndim",
    "tag",
    "truth",
    "is",
}
CHANGE_THE_FIRST = {"append", "truncate", "move_item", "assign_array"}
# These functions of the prelude read their first argument only to change it.
_REARRANGING = {"set_slice", "delete_slice", "reverse", "sort", "shuffle"}


def _rearranges(function: ir.Function) -> bool:
    return function.hidden and function.name in _REARRANGING


def identity(atom: Atom) -> object:
    return atom.origin if isinstance(atom, Array) else atom if isinstance(atom, Site) else None


def _without_rows(container: Type, result: Type) -> Type:
    """Taking a row of an array reads none of it."""
    return NOTHING if tags_of(container) == tags_of(result) == {Tag.ARRAY} else container


def lost_writes(inference: Inference) -> list[tuple[ir.Variable, ir.Place]]:
    """The inputs that are written to but never read or returned, each with a place that writes."""
    written: dict[object, ir.Place] = {}
    read: set[Atom] = set(reachable(inference.instances[0].result))
    for instance in inference.instances:
        if _rearranges(instance.function):
            continue
        for position, fact in instance.facts.items():
            changed, used = NOTHING, NOTHING
            match instruction := instance.function.body[position]:
                case ir.Op("set", _, args, nested):
                    changed = after_indexes(fact.types[1], args[2:-1], True) if nested else fact.types[1]
                    used = reachable(fact.types[0])
                case ir.Op("get", _, args, nested):
                    container = after_indexes(fact.types[0], args[1:-1], True) if nested else fact.types[0]
                    used = _without_rows(container, fact.result)
                case ir.Branch("next"):
                    used = _without_rows(fact.types[0], fact.result)
                case ir.Op("slice"):
                    used = _without_rows(fact.types[0], fact.result)
                case ir.Op(name) if name in CHANGE_THE_FIRST:
                    changed, used = fact.types[0], reachable(NOTHING.union(*fact.types[1:]))
                case ir.Op("update") if tags_of(fact.types[0]) == {Tag.LIST}:
                    changed, used = fact.types[0], reachable(fact.types[1])
                case ir.Call(_, ir.Constant(ir.Function() as callee)) if _rearranges(callee):
                    changed, used = fact.types[1], reachable(NOTHING.union(*fact.types[2:]))
                case ir.Op("move", ir.Variable(shared=True)):
                    used = reachable(fact.types[0])
                case ir.Op(name) | ir.Branch(name) if name not in _LOOK_AT_THE_OUTSIDE:
                    used = reachable(NOTHING.union(*fact.types))
            read |= used
            if changed and not isinstance(instruction, ir.Label):
                place = (
                    inference.instances[0].function.place if instance.function.hidden else instruction.place
                )
                for atom in changed:
                    written.setdefault(identity(atom), place)
    lost = written.keys() - set(map(identity, read)) - {None}
    found = []
    for variable, type_ in inference.input_types.items():
        copies = [atom for atom in reachable(type_) if not (isinstance(atom, Array) and atom.shared)]
        if places := [written[key] for key in map(identity, copies) if key in lost]:
            found.append((variable, min(places, key=lambda place: place.lineno)))
    return found
