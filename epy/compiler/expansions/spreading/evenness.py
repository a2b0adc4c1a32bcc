"""Whether the iterations of a `prange` loop take about equally long."""

from epy.compiler import ir
from epy.compiler.expansions.spreading.body import LoopBody, variables_in
from epy.compiler.ir.calls import reached_from
from epy.compiler.ir.loops import loops_of


def _varying(body: LoopBody) -> list[ir.Node]:
    """The nodes with an operand that follows from the loop's variable."""
    homes, found = {body.counter}, dict[ir.Node, None]()
    known = -1
    while known < (known := len(found)):
        for node in body.nodes:
            if node is not body.step and any(own.home in homes for own in variables_in(node.operands)):
                found[node] = None
                homes |= {node.dest.home} if node.dest else set()
    return list(found)


def _has_varying_length(node: ir.Node, varying: list[ir.Node], body: LoopBody) -> bool:
    match node:
        case ir.Subscript(_, parts, bounds) | ir.SetSubscript(_, _, parts, bounds):
            ends = [
                end
                for part, own in zip(parts, ir.bounds_by_part(parts, bounds), strict=True)
                if part != "index"
                for end in own
            ]
        case ir.Slice():
            ends = node.operands[1:]
        case _:
            return False
    homes = {body.counter, *(own.dest.home for own in varying if own.dest)}
    return any(own.home in homes for own in variables_in(ends))


def is_even(body: LoopBody) -> bool:
    """A choice that only an inner loop's own iterations make is taken to even out."""
    inner = [
        loop for loop in loops_of(body.function) if loop.header in body.blocks and loop.header is not body.top
    ]
    varying = _varying(body)
    if any(loops_of(function) and not function.hidden for function in reached_from(varying)):
        return False
    for block in body.blocks if inner else ():
        around = [loop for loop in inner if block in loop.blocks]
        leaves = not around or any(
            way not in loop.blocks for loop in around for way in block.terminator.targets
        )
        if block.terminator in varying and leaves:
            return False
    return not any(_has_varying_length(node, varying, body) for node in varying)
