"""The natural loops of a function's control-flow graph."""

from __future__ import annotations

from dataclasses import dataclass

from epy.compiler.ir.core import BasicBlock, Function


@dataclass(eq=False)
class Loop:
    header: BasicBlock  # every way in leads here
    blocks: list[BasicBlock]  # in the function's order, with those of inner loops
    parent: Loop | None

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 1


def reverse_postorder(function: Function) -> list[BasicBlock]:
    """The blocks that can be reached. Each comes after all that lead to it, but for a loop's back edges."""
    finished: list[BasicBlock] = []
    entry = function.blocks[0]
    seen, path = {entry}, [(entry, iter(entry.successors))]
    while path:
        block = next((successor for successor in path[-1][1] if successor not in seen), None)
        if block is None:
            finished.append(path.pop()[0])
        else:
            seen.add(block)
            path.append((block, iter(block.successors)))
    return finished[::-1]


def loops_of(function: Function) -> list[Loop]:
    """Each comes before those inside it. They are found anew at each call, so no pass has to keep them up."""
    ranks = {block: rank for rank, block in enumerate(reverse_postorder(function))}
    positions = {block: position for position, block in enumerate(function.blocks)}
    predecessors = function.predecessors()
    innermost: dict[BasicBlock, Loop] = {}
    loops = []
    for header, rank in ranks.items():
        pending = [latch for latch in predecessors[header] if ranks.get(latch, -1) >= rank]
        if not pending:
            continue
        inside = {header}
        while pending:
            if (block := pending.pop()) not in inside and block in ranks:
                inside.add(block)
                pending += predecessors[block]
        loops.append(Loop(header, sorted(inside, key=positions.__getitem__), innermost.get(header)))
        innermost |= dict.fromkeys(inside, loops[-1])
    return loops
