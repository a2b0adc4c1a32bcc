"""What a run of a kernel may touch. It errs towards more."""

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.summary import Footprint
from epy.compiler.types import Atom, Site, Type, reachable, tags_of, union, with_tags
from epy.machine.opcodes import Effect
from epy.machine.values import Tag

_MUTABLE = frozenset([Tag.LIST, Tag.ARRAY])


def identity(atom: Atom) -> object:
    """What a list or an array has in common with all that may be an alias of it."""
    return atom.origin if isinstance(atom, Array) else atom if isinstance(atom, Site) else None


def _may_be_anyones(atom: Atom, anything: Type) -> bool:
    return atom in anything or (isinstance(atom, Array) and not atom.near)


def _is_seen_outside(node: ir.Node, unit: ir.TypedUnit) -> bool:
    prints = isinstance(node, ir.AskHost) and node.request.effect == "print"
    assigns_resident = node.dest is not None and node.dest.home in unit.residents.values()
    return prints or assigns_resident or Effect.RANDOM in node.effects


def _allocates(node: ir.Node) -> bool:
    is_view = isinstance(node, ir.Slice) and tags_of(node.result) <= {Tag.ARRAY, Tag.RANGE}
    return Effect.ALLOCATES in node.effects and not is_view and not isinstance(node, ir.Build)


def footprint_of(unit: ir.TypedUnit, argument_names: list[str]) -> Footprint:
    nodes = list(unit.nodes)
    written = with_tags(union(node.written for node in nodes), _MUTABLE)
    identities = set(map(identity, written)) - {None}

    def is_written(type_: Type) -> bool:
        return not identities.isdisjoint(map(identity, reachable(type_)))

    kept = [*unit.residents.values(), *(capture.home for capture in unit.captures)]
    arguments = zip(argument_names, unit.inputs, strict=False)
    return Footprint(
        written_arguments=frozenset(name for name, argument in arguments if is_written(argument.type)),
        has_side_effects=any(_is_seen_outside(node, unit) for node in nodes)
        or any(_may_be_anyones(atom, unit.anything) for atom in written)
        or any(is_written(unit.globals[variable]) for variable in kept),
        allocates=any(map(_allocates, nodes)),
    )
