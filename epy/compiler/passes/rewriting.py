"""What passes use to change typed IR."""

from collections.abc import Callable
from typing import TypeVar

from epy.compiler import ir
from epy.compiler.place import Place
from epy.compiler.types import Type

N = TypeVar("N", bound=ir.Node)


class Inserter:
    """Adds operations just before the node in hand, at its place in the source."""

    def __init__(self, operations: list[ir.Operation], place: Place) -> None:
        self._operations = operations
        self._place = place

    def do(self, operation: ir.Operation, dest: ir.Variable | None = None) -> None:
        self._operations.append(operation.at(self._place, dest))

    def value(self, operation: ir.Operation, type_: Type) -> ir.Variable:
        """A new temporary that holds its result."""
        result = ir.Variable().typed(type_)
        self._operations.append(operation.at(self._place, result))
        return result


def rewrite(function: ir.Function, kind: type[N], change: Callable[[N, Inserter], ir.Node | None]) -> bool:
    """Puts what `change` gives in the place of each node of that kind, with its `dest` and its targets.

    None removes an operation. Returns whether anything has changed.
    """
    has_changed = False
    for block in function.blocks:
        operations: list[ir.Operation] = []
        for node in block.nodes:
            new: ir.Node | None = node
            if isinstance(node, kind) and (new := change(node, Inserter(operations, node.place))):
                new.at(node.place, node.dest)
            has_changed |= new is not node
            if isinstance(node, ir.Terminator):
                assert isinstance(new, ir.Terminator)
                block.terminator = new.to(*node.targets)
            elif new:
                assert isinstance(new, ir.Operation)
                operations.append(new)
        block.operations = operations
    return has_changed


def new_block_after(function: ir.Function, block: ir.BasicBlock) -> ir.BasicBlock:
    """It is empty, and has the same handler."""
    new = ir.BasicBlock()
    new.handler = block.handler
    function.blocks.insert(function.blocks.index(block) + 1, new)
    return new


def split_at(function: ir.Function, block: ir.BasicBlock, operation: ir.Operation) -> ir.BasicBlock:
    """Takes the operation out, and gives a new block with all that followed it. The old one needs a terminator."""
    rest, position = new_block_after(function, block), block.operations.index(operation)
    rest.operations, rest.terminator = block.operations[position + 1 :], block.terminator
    del block.operations[position:], block.terminator
    return rest


def duplicate_under(test: ir.Branch, function: ir.Function, block: ir.BasicBlock, node: ir.Node) -> None:
    """Puts the test in the node's place, and a copy of the node on each of its edges."""
    rest = split_at(function, block, node) if isinstance(node, ir.Operation) else None
    arms = [new_block_after(function, block) for _ in range(2)][::-1]
    for arm in arms:
        copy = node.with_operands(lambda operand: operand)
        if isinstance(copy, ir.Terminator):
            arm.terminator = copy
        elif rest and isinstance(copy, ir.Operation):
            arm.operations, arm.terminator = [copy], ir.Jump().at(node.place).to(rest)
    block.terminator = test.at(node.place).to(*arms)
