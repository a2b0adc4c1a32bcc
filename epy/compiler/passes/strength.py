"""Strength reduction: cheaper operators that give the same bits."""

import math

from epy.compiler import ir
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.types import INT_ATOMS, UINT


def _is_power_of_two(value: float) -> bool:
    return 2.0**-100 < value < 2.0**100 and math.frexp(value)[0] == 0.5


def _reduced(node: ir.BinaryOp, _: Inserter) -> ir.BinaryOp:
    symbol, left, right = node.symbol, node.left, node.right
    if symbol == "/" and isinstance(right, ir.Constant) and _is_power_of_two(right.value):
        return ir.BinaryOp("*", left, ir.Constant(1 / right.value))
    literal = ir.literal_int(right)
    if literal is None or not (left.type <= INT_ATOMS or left.type == UINT):
        return node
    # Shifts and masks round down, as Python does.
    if symbol == "//" and _is_power_of_two(literal):
        return ir.BinaryOp(">>", left, ir.Constant(literal.bit_length() - 1))
    if symbol == "%" and _is_power_of_two(literal):
        return ir.BinaryOp("&", left, ir.Constant(literal - 1))
    return ir.BinaryOp("*", left, left) if symbol == "**" and literal == 2 else node


def _reduced_call(node: ir.MathCall, before: Inserter) -> ir.Operation:
    """The division of an array's elements."""
    divisor = node.arguments[-1]
    if (
        node.routine == "float_divide"
        and isinstance(divisor, ir.Constant)
        and _is_power_of_two(divisor.value)
    ):
        return _reduced(ir.BinaryOp("/", node.arguments[0], divisor), before)
    return node


def reduce_strength(function: ir.Function) -> None:
    """Dividing by a power of two becomes a product, a shift or a mask, and an int's square a product."""
    rewrite(function, ir.MathCall, _reduced_call)
    rewrite(function, ir.BinaryOp, _reduced)
