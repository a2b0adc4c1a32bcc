"""The end of what inference knew of where each number came from."""

import math
from typing import TypeVar

from epy.compiler import ir
from epy.compiler.types import TOO_LARGE, TOO_SMALL, RecordSite, only, plain
from epy.machine.values import SMALLEST_FLOAT

N = TypeVar("N", bound=ir.Node)

# A bound may be assigned, passed on and compared.
_KEEPING_A_BOUND = (ir.Move, ir.NumpyScalar, ir.Require, ir.Release, ir.Invoke, ir.Branch, ir.UnaryOp)
_COMPUTING = (ir.BinaryOp, ir.MathCall, ir.Round, ir.MakeComplex)


def _refuse(unit: ir.TypedUnit, node: ir.Node, is_large: bool) -> None:
    atom = TOO_LARGE if is_large else TOO_SMALL
    constants = [
        (o, n) for n in unit.nodes for o in n.operands if isinstance(o, ir.Constant) and atom in o.type
    ]
    literal, written = next((pair for pair in constants if pair[1] is node), constants[0])
    place = (
        written.place
        if any(function.hidden and node in function.nodes for function in unit.functions)
        else node.place
    )
    raise place.error(
        f"the literal {literal.value!r} is too {'large' if is_large else 'small'} for a 32-bit float, so it can "
        f"only be compared; floats reach from {SMALLEST_FLOAT:.2g} to 3.4e+38, unless bits=64"
    )


def _check_bounds(unit: ir.TypedUnit, function: ir.Function, node: ir.Node) -> None:
    for operand in node.operands:
        is_kept = isinstance(node, _KEEPING_A_BOUND) or (
            isinstance(node, ir.Return) and function is not unit.launch
        )
        if TOO_SMALL in operand.type and not is_kept:
            _refuse(unit, node, is_large=False)
        if operand.type == only(TOO_LARGE) and isinstance(node, _COMPUTING):
            _refuse(unit, node, is_large=True)


def _plain(operand: ir.Operand) -> ir.Operand:
    if isinstance(operand, ir.Variable):
        return operand.typed(plain(operand.type))
    if operand.type <= {TOO_LARGE, TOO_SMALL}:
        return ir.Constant(
            math.copysign(math.inf if TOO_LARGE in operand.type else SMALLEST_FLOAT, operand.value)
        )
    return operand


def _plain_node(node: N) -> N:
    return node.with_operands(_plain).at(node.place, node.dest and node.dest.typed(plain(node.dest.type)))


def _plain_types(types: ir.Types) -> ir.Types:
    return {variable: plain(type_) for variable, type_ in types.items()}


def forget_provenance(unit: ir.TypedUnit) -> None:
    """Leaves each number just its tag. First it refuses arithmetic on a literal that a float cannot hold."""
    constants = (o for node in unit.nodes for o in node.operands if isinstance(o, ir.Constant))
    if any(constant.type <= {TOO_LARGE, TOO_SMALL} for constant in constants):
        for function in unit.functions:
            for node in function.nodes:
                _check_bounds(unit, function, node)
    for function in unit.functions:
        function.result = plain(function.result)
        for parameter in function.parameters:
            parameter.variable.type = plain(parameter.variable.type)
        for block in function.blocks:
            block.operations = list(map(_plain_node, block.operations))
            block.terminator = _plain_node(block.terminator)
            block.types = block.types and _plain_types(block.types)
    for site in unit.sites:
        site.items, site.fields = plain(site.items), site.fields and list(map(plain, site.fields))
        if isinstance(site, RecordSite):
            site.attributes = {name: plain(type_) for name, type_ in site.attributes.items()}
    for capture in unit.captures:
        capture.type = plain(capture.type)
    unit.globals, unit.anything = _plain_types(unit.globals), plain(unit.anything)
