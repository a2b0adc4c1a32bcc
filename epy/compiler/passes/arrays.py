"""Operators on whole arrays."""

from epy.compiler import ir
from epy.compiler.types import tags_of
from epy.machine.faults import Fault
from epy.machine.values import Tag


def refuse_array_operators(function: ir.Function) -> None:
    """In epy's own functions they are left to fault, since only a traceback has the user's line."""
    for node in [] if function.hidden else function.nodes:
        if not isinstance(node, ir.BinaryOp | ir.UnaryOp | ir.Compare):
            continue
        if any(tags_of(operand.type) == {Tag.ARRAY} for operand in node.operands):
            raise node.place.error(Fault.WHOLE_ARRAY.message)
