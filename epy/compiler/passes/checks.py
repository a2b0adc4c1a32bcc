"""Removes the checks and conversions that the types make needless, and prepares for those that are left."""

from epy.compiler import ir
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.types import FLOAT, INT, UINT, UNBOUND, ZERO, may_be_reference, with_tags
from epy.machine.values import Tag

_ALREADY = {"index": INT | {ZERO}, "int": INT | {ZERO}, "uint": UINT, "float": FLOAT}


def _unless_proven(node: ir.Operation, _: Inserter) -> ir.Operation | None:
    match node:
        case ir.Require(value, tags) if value.type and with_tags(value.type, tags) == value.type:
            return None
        case ir.Release(variable) if not may_be_reference(variable.type):
            return None
        case ir.Convert(to, value) if value.type <= _ALREADY[to]:
            source = value
        case ir.Move(value) | ir.NumpyScalar(value):
            source = value
        case _:
            return node
    is_idle = isinstance(source, ir.Variable) and node.dest and node.dest.home is source.home
    return None if is_idle else node if isinstance(node, ir.Move) else ir.Move(source)


def remove_proven_checks(function: ir.Function) -> None:
    """Drops each check that cannot fail, and turns a conversion that changes nothing into a move."""
    rewrite(function, ir.Operation, _unless_proven)


def remove_proven_requirements(function: ir.Function) -> None:
    """The part of that which holds while numbers still have their provenance."""
    rewrite(function, ir.Require, _unless_proven)


def unbind_locals(function: ir.Function) -> None:
    """Frames share slots, so a variable that may be read before it is assigned must be unbound on entry."""
    parameters = {parameter.variable.home for parameter in function.parameters}
    checked = [node.value for node in function.nodes if isinstance(node, ir.Require)]
    doubtful = {
        value.home: None
        for value in checked
        if isinstance(value, ir.Variable) and Tag.UNBOUND in value.type and not value.is_global
    }
    function.blocks[0].operations[:0] = [
        ir.Unbind().at(function.place, home.typed(UNBOUND)) for home in doubtful if home not in parameters
    ]
