"""What a run of a kernel may touch. It errs towards more."""

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.effects import CHANGE_THE_FIRST, identity
from epy.compiler.inference import Fact, Inference
from epy.compiler.program import Footprint
from epy.compiler.rules import after_indexes
from epy.compiler.types import NOTHING, Atom, Type, reachable, tags_of, union, with_tags
from epy.machine.values import Tag

_MUTABLE = frozenset([Tag.LIST, Tag.ARRAY])
_RANDOM = {"random_bits", "random_float", "random_seed"}
_ALLOCATING = {"append", "fill", "convert", "new_array", "host", "receive", "exchange", "broadcast"}
_COPYING = {"slice", "binary", "update"}  # when what they give is a sequence
_COPIED = {Tag.BYTES, Tag.STR, Tag.TUPLE, Tag.LIST}


def _written(op: ir.Op, fact: Fact) -> Type:
    if op.name == "set":
        return after_indexes(fact.types[1], op.args[2:-1], True) if op.detail else fact.types[1]
    return fact.types[0] if op.name in CHANGE_THE_FIRST | {"update"} else NOTHING


def _may_be_anyones(atom: Atom, anything: Type) -> bool:
    return atom in anything or (isinstance(atom, Array) and not atom.near)


def footprint(unit: ir.Unit, inference: Inference, argument_names: list[str]) -> Footprint:
    steps = [
        (op, fact)
        for instance in inference.instances
        for position, fact in instance.facts.items()
        if isinstance(op := instance.function.body[position], ir.Op)
    ]
    written = with_tags(union(_written(op, fact) for op, fact in steps), _MUTABLE)
    identities = set(map(identity, written)) - {None}

    def is_written(type_: Type) -> bool:
        return not identities.isdisjoint(map(identity, reachable(type_)))

    leaves_traces = (
        any(op.name in _RANDOM or (op.name == "host" and op.detail.effect == "print") for op, _ in steps)
        or any(_may_be_anyones(atom, inference.heap.anything) for atom in written)
        or not inference.instances[0].assigns.isdisjoint(unit.residents.values())
        or any(is_written(inference.heap.pool(kept)) for kept in [*unit.residents.values(), *unit.captures])
    )
    arguments = zip(argument_names, inference.input_types.values(), strict=False)
    return Footprint(
        frozenset(name for name, type_ in arguments if is_written(type_)),
        leaves_traces,
        any(
            op.name in _ALLOCATING or (op.name in _COPYING and tags_of(fact.result) & _COPIED)
            for op, fact in steps
        ),
    )
