"""Under `@epy.jit`, makes a task of each `prange` loop whose iterations are found to be independent."""

from epy.compiler import ir
from epy.compiler.expansions.spreading.accesses import Accesses
from epy.compiler.expansions.spreading.body import LoopBody, Serial
from epy.compiler.expansions.spreading.outlining import outline
from epy.compiler.expansions.spreading.watching import watch
from epy.compiler.ir.loops import loops_of


def spread_loops(function: ir.Function) -> bool:
    """Takes the outermost that is left. One that must stay in order keeps the reason."""
    if not function.spreads:
        return False
    for loop in loops_of(function):
        latch = next((block for block in loop.blocks if loop.header in block.terminator.targets), loop.header)
        step = latch.terminator
        if not isinstance(step, ir.NextInRange) or step.reductions is None:
            continue
        try:
            body = LoopBody(function, loop, latch, step)
            accesses = Accesses(body)
            if doubtful := accesses.doubtful():
                raise Serial(watch(body, accesses, doubtful))
            outline(body, accesses)
        except Serial as reason:
            step.reductions, step.serial_because = None, str(reason)
        return True
    return False
