"""Spares the moves that are left where inference has decided a test of a tag."""

from collections import Counter

from epy.compiler import ir
from epy.machine.opcodes import Effect


def _can_write(node: ir.Operation, move: ir.Move) -> bool:
    """Whether the node may as well give its result straight to the move's variable."""
    temporary, variable = node.dest, move.dest
    if not (temporary and variable and isinstance(move.source, ir.Variable)) or temporary.name:
        return False
    # Those that give up their variable's old value early would do so too soon.
    is_plain = not isinstance(node, ir.Invoke) and Effect.ALLOCATES not in node.effects
    return is_plain and move.source.home is temporary.home and variable.type == temporary.type


def skip_temporaries(function: ir.Function) -> None:
    """For a temporary that is written once, and read only by a move that follows at once."""
    mentions = Counter(
        operand.home
        for node in function.nodes
        for operand in [node.dest, *node.operands]
        if isinstance(operand, ir.Variable)
    )
    skipped: set[ir.Variable] = set()
    for block in function.blocks:
        kept: list[ir.Operation] = []
        for node in block.operations:
            last = kept[-1] if kept else None
            if (
                last
                and last.dest
                and mentions[last.dest.home] == 2
                and isinstance(node, ir.Move)
                and _can_write(last, node)
            ):
                skipped.add(last.dest.home)
                last.dest = node.dest
            else:
                kept.append(node)
        block.operations = kept
    calls = (node for node in function.nodes if isinstance(node, ir.Invoke))
    holders: list[ir.BasicBlock | ir.Invoke] = [*function.blocks, *calls] if skipped else []
    for holder in holders:
        if holder.types:
            holder.types = {home: type_ for home, type_ in holder.types.items() if home not in skipped}
