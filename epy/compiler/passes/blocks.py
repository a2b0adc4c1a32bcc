"""Tidies the control-flow graph, and leaves the code in its order."""

import itertools

from epy.compiler import ir


def _runs_into(block: ir.BasicBlock, following: ir.BasicBlock) -> bool:
    return isinstance(block.terminator, ir.Jump) and block.terminator.targets == (following,)


def merge_blocks(function: ir.Function) -> None:
    """Joins each block to the one before it, where that is the only way in and leads nowhere else."""
    predecessors, kept = function.predecessors(), function.blocks[:1]
    for block in function.blocks[1:]:
        last = kept[-1]
        if _runs_into(last, block) and len(predecessors[block]) == 1 and block.handler is last.handler:
            last.operations += block.operations
            last.terminator = block.terminator
        else:
            kept.append(block)
    function.blocks = kept


def skip_empty_blocks(function: ir.Function) -> None:
    """Removes a block that only runs into the next, unless it declares types, as a loop's header does."""
    skipped: dict[ir.BasicBlock, ir.BasicBlock] = {}
    for following, block in itertools.pairwise(reversed(function.blocks[1:])):
        is_empty = not block.operations and block.types is None and block.handler in (None, following.handler)
        if is_empty and _runs_into(block, following):
            skipped[block] = skipped.get(following, following)
    function.blocks = [block for block in function.blocks if block not in skipped]
    for block in function.blocks if skipped else []:
        block.terminator.to(*(skipped.get(target, target) for target in block.terminator.targets))
