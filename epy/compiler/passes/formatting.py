"""Leaves `%` on a str to the host."""

from epy.compiler import ir
from epy.compiler.passes.rewriting import new_block_after, split_at
from epy.compiler.request import Request
from epy.compiler.types import STR
from epy.machine.values import Tag

_FORMAT = Request("value", lambda pair: pair[0] % pair[1], frozenset([Tag.STR]))


def _on_host(node: ir.BinaryOp, text: ir.Operand) -> ir.AskHost:
    return ir.AskHost(_FORMAT, [text, node.right]).at(node.place, node.dest and node.dest.typed(STR))


def _by_tag(function: ir.Function, block: ir.BasicBlock, node: ir.BinaryOp) -> None:
    left, place = node.left, node.place
    assert isinstance(left, ir.Variable) and node.dest
    rest = split_at(function, block, node)
    if_number = new_block_after(function, block)
    if_text = new_block_after(function, block)
    block.terminator = ir.HasTag(left, frozenset([Tag.STR])).at(place).to(if_text, if_number)
    remainder = ir.BinaryOp("%", left.typed(left.type - STR), node.right)
    if_text.operations = [_on_host(node, left.typed(STR))]
    if_number.operations = [remainder.at(place, node.dest.typed(node.result - STR))]
    for arm in (if_text, if_number):
        arm.terminator = ir.Jump().at(place).to(rest)


def format_on_host(function: ir.Function) -> None:
    """Where the left side may be a str or a number, a test of its tag chooses."""
    for block in function.blocks:  # grows meanwhile
        for position, node in enumerate(block.operations):
            if not (isinstance(node, ir.BinaryOp) and node.symbol == "%" and Tag.STR in node.left.type):
                continue
            if node.left.type != STR:
                _by_tag(function, block, node)
                break
            block.operations[position] = _on_host(node, node.left)
