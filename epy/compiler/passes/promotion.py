"""Makes implicit conversions explicit, so that typed instructions can take their operands as they are."""

from dataclasses import replace

import numpy as np

from epy.compiler import ir
from epy.compiler.descriptions import Array
from epy.compiler.inference.rules import INTEGER_OPERATORS
from epy.compiler.passes.rewriting import Inserter, rewrite
from epy.compiler.types import BOOL, FLOAT, FLOAT_BITS, INT, INT_ATOMS, NUMBER_ATOMS, UINT
from epy.machine.dtypes import FLOAT32
from epy.machine.values import Tag


def _as_float(operand: ir.Operand, before: Inserter) -> ir.Operand:
    """An operand whose bits are the float, whatever its tag."""
    if operand.type <= FLOAT_BITS:
        return operand
    if isinstance(operand, ir.Constant) and operand.type <= NUMBER_ATOMS:
        return ir.Constant(float(operand.value))
    return before.value(ir.Convert("float", operand), FLOAT)


def _as_indexes(indexes: list[ir.Operand], before: Inserter) -> list[ir.Operand]:
    return [
        before.value(ir.Convert("index", index), INT)
        if Tag.UINT in index.type and index.type <= INT_ATOMS - BOOL | UINT
        else index
        for index in indexes
    ]


def _is_exact_float(operand: ir.Operand) -> bool:
    literal = ir.literal_int(operand)
    return operand.type <= FLOAT_BITS or (literal is not None and float(np.float32(literal)) == literal)


def _is_on_floats(node: ir.BinaryOp | ir.Compare) -> bool:
    a, b = node.left.type, node.right.type
    if isinstance(node, ir.Compare):  # which Python does exactly
        return Tag.FLOAT in a | b and _is_exact_float(node.left) and _is_exact_float(node.right)
    has_a_float = FLOAT in (a, b) and a | b <= NUMBER_ATOMS
    return node.symbol == "/" or (has_a_float and node.symbol not in INTEGER_OPERATORS)


def _stores_a_float(node: ir.SetItem) -> bool:
    return node.value.type <= NUMBER_ATOMS and all(
        isinstance(atom, Array) and (atom.dtype, atom.ndim, atom.near) == (FLOAT32, len(node.indexes), True)
        for atom in node.container.type
    )


def _promoted(node: ir.Node, before: Inserter) -> ir.Node:
    match node:
        case ir.BinaryOp() | ir.Compare() if _is_on_floats(node):
            return node.with_operands(lambda operand: _as_float(operand, before))
        case ir.GetItem(indexes=indexes):
            return replace(node, indexes=_as_indexes(indexes, before))
        case ir.SetItem(value, indexes=indexes):
            indexes = _as_indexes(indexes, before)
            return replace(
                node, indexes=indexes, value=_as_float(value, before) if _stores_a_float(node) else value
            )
    return node


def promote_operands(function: ir.Function) -> None:
    """An int that meets a float, or goes into an array of them, becomes one. A uint32 index becomes an int."""
    rewrite(function, ir.Node, _promoted)
