"""What a run of a kernel may touch. It errs towards more."""

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.summary import Footprint
from epy.compiler.types import Atom, Site, Type, reachable, tags_of, union, with_tags
from epy.machine.opcodes import Effect
from epy.machine.values import ARRAYS, RECORDS, Tag

_MUTABLE = ARRAYS | RECORDS | {Tag.LIST}


def identity(atom: Atom) -> object:
    """What a list or an array has in common with all that may be an alias of it."""
    return atom.origin if isinstance(atom, Array) else atom if isinstance(atom, Site) else None


def is_unknown(atom: Atom, anything: Type) -> bool:
    """Whether it is a container that inference has lost track of."""
    return atom.dtype is None and atom.origin is None if isinstance(atom, Array) else atom in anything


def _is_seen_outside(node: ir.Node, unit: ir.TypedUnit) -> bool:
    prints = isinstance(node, ir.AskHost) and node.request.effect in ("print", "relay")
    assigns_resident = node.dest is not None and node.dest.home in unit.residents.values()
    return prints or assigns_resident or Effect.RANDOM in node.effects


def _allocates(node: ir.Node) -> bool:
    is_view = isinstance(node, ir.Slice) and tags_of(node.result) <= {Tag.ARRAY, Tag.RANGE}
    return Effect.ALLOCATES in node.effects and not is_view and not isinstance(node, ir.Build)


def copies_in(type_: Type) -> Type:
    """The lists and arrays that a core has its own copies of, at any depth."""
    mutable = with_tags(reachable(type_), _MUTABLE)
    return frozenset(atom for atom in mutable if not (isinstance(atom, Array) and atom.shared))


class _Aliases:
    """The lists and arrays that some types may be."""

    def __init__(self, type_: Type, anything: Type) -> None:
        self._identities = set(map(identity, type_)) - {None}
        self._may_be_any = any(is_unknown(atom, anything) for atom in type_)

    def meet(self, type_: Type) -> bool:
        return bool(type_) and (self._may_be_any or not self._identities.isdisjoint(map(identity, type_)))


def footprint_of(unit: ir.TypedUnit, argument_names: list[str]) -> Footprint:
    nodes = list(unit.nodes)
    written = with_tags(union(node.written for node in nodes), _MUTABLE)
    changed = _Aliases(written, unit.anything)
    inputs = [copies_in(variable.type) for variable in unit.inputs]
    positions = frozenset(position for position, copies in enumerate(inputs) if changed.meet(copies))
    changed_inputs = union(inputs[position] for position in positions)
    kept = [*unit.residents.values(), *(capture.home for capture in unit.captures)]
    return Footprint(
        written_inputs=positions,
        written_arguments=frozenset(
            name for position, name in enumerate(argument_names) if position in positions
        ),
        keepers=tuple(
            name
            for name, variable in unit.residents.items()
            if _Aliases(copies_in(unit.globals[variable]), unit.anything).meet(changed_inputs)
        ),
        has_side_effects=any(_is_seen_outside(node, unit) for node in nodes)
        or any(
            is_unknown(atom, unit.anything) or (isinstance(atom, Array) and not atom.near) for atom in written
        )
        or any(changed.meet(copies_in(unit.globals[variable])) for variable in kept),
        allocates=any(map(_allocates, nodes)),
    )
