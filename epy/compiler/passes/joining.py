"""Lets the leader prepare the next task while the other cores are still at the last."""

from epy.compiler import ir
from epy.compiler.ir.loops import loops_of
from epy.compiler.types import NUMBERS, arrays_of
from epy.machine.dtypes import FLOAT32

_MAKING_VIEWS = (ir.Move, ir.Require, ir.Release, ir.Subscript, ir.Slice, ir.NewBroadcast, ir.HasTag, ir.Is)
_GOING_ON = (ir.Jump, ir.NextInRange, ir.Compare, ir.Truth, ir.Is, ir.HasTag)


def _is_step(node: ir.Node, opcode: str) -> bool:
    return isinstance(node, ir.TeamStep) and node.opcode == opcode


def _is_quiet(task: ir.Node) -> bool:
    """An array statement of floats, which cannot fail in one core alone. So no error can overtake an earlier one."""
    return (
        isinstance(task, ir.Invoke)
        and any(isinstance(node, ir.StartChunks) and node.stores for node in task.function.nodes)
        and all(array.dtype is FLOAT32 for own in task.arguments for array in arrays_of(own.type))
    )


def _is_aloof(node: ir.Node) -> bool:
    """It touches no element, and nobody can see that it has run."""
    if isinstance(node, (*_GOING_ON, ir.BinaryOp, ir.UnaryOp, ir.Convert)):
        return isinstance(node, ir.Is | ir.HasTag) or all(own.type <= NUMBERS for own in node.operands)
    return isinstance(node, _MAKING_VIEWS) or node.opcode == "unshared"


def _catch_up_after(start: ir.BasicBlock, join: ir.Operation, plain_loops: set[ir.BasicBlock]) -> None:
    """On each path, unless that leads to another fork first."""
    pending, seen = [(start, start.operations.index(join) + 1)], set[ir.BasicBlock]()
    for block, first in pending:  # grows meanwhile
        end = next((node for node in block.nodes[first:] if not _is_aloof(node)), None)
        if end is None and plain_loops.isdisjoint(block.successors):
            pending += [(other, 0) for other in block.successors if other not in seen]
            seen.update(block.successors)
        elif not (end and (_is_step(end, "fork") or _is_step(end, "catch_up"))):
            end = end or block.terminator
            block.operations.insert(block.nodes.index(end), ir.TeamStep("catch_up", [0], []).at(join.place))


def defer_joins(unit: ir.TypedUnit) -> None:
    for function in (function for function in unit.functions if function.spreads):
        loops = loops_of(function)
        forking = [loop for loop in loops if any(_is_step(n, "fork") for b in loop.blocks for n in b.nodes)]
        plain = {loop.header for loop in loops if loop not in forking}
        for block in dict.fromkeys(block for loop in forking for block in loop.blocks):
            for task, join in list(zip(block.operations, block.operations[1:], strict=False)):
                if isinstance(join, ir.TeamStep) and join.opcode == "join" and _is_quiet(task):
                    join.opcode = "join_later"
                    _catch_up_after(block, join, plain)
