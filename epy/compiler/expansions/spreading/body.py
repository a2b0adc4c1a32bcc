"""The body of a `prange` loop: its blocks, and the variables that enter and leave it."""

from collections.abc import Iterable

from epy.compiler import ir
from epy.compiler.errors import CompileError
from epy.compiler.ir.calls import with_callees
from epy.compiler.ir.loops import Loop
from epy.compiler.types import COMPLEXES, NUMBERS, UNBOUND


class Serial(Exception):
    """Says why a loop's iterations must run in order, on one core."""


def variables_in(operands: Iterable[ir.Operand]) -> list[ir.Variable]:
    return [operand for operand in operands if isinstance(operand, ir.Variable)]


def _reached(start: ir.BasicBlock, ends: set[ir.BasicBlock]) -> set[ir.BasicBlock]:
    """It goes no further than the `ends`."""
    found, pending = {start}, [start]
    while pending:
        if (block := pending.pop()) not in ends:
            pending += (fresh := set(block.successors) - found)
            found |= fresh
    return found


def _first_read(variable: ir.Variable, start: ir.BasicBlock, ends: set[ir.BasicBlock]) -> ir.Node | None:
    """A node that may read what the variable holds at the start."""
    seen, pending = {start}, [start]
    for block in pending:  # grows meanwhile
        for node in block.nodes:
            if not isinstance(node, ir.Release) and any(
                own.home is variable for own in variables_in(node.operands)
            ):
                return node
            if node.dest and node.dest.home is variable and isinstance(node, ir.Operation):
                break
        else:
            end = block.terminator
            onward = end.targets[1:] if end.dest and end.dest.home is variable else block.successors
            pending += (fresh := [other for other in onward if other not in seen and block not in ends])
            seen.update(fresh)
    return None


class LoopBody:
    """Raises `Serial` if something other than its arrays keeps the iterations in order."""

    def __init__(self, function: ir.Function, loop: Loop, latch: ir.BasicBlock, step: ir.NextInRange) -> None:
        self.function, self.top, self.latch, self.step = function, loop.header, latch, step
        self.counter, self.done = step.counter.home, step.targets[1]
        (self.before,) = (block for block in function.predecessors()[self.top] if block is not latch)
        if latch.handler:
            raise Serial("an exception in it may be caught outside it")
        inside = _reached(self.top, {latch})  # with the blocks that only raise
        self.blocks = [block for block in function.blocks if block in inside]
        if self.before in inside or any(isinstance(block.terminator, ir.Return) for block in inside):
            raise Serial("it may end early, by break or return")
        self.nodes = [node for block in self.blocks for node in block.nodes]
        self.assigned = {node.dest.home: node.dest for node in self.nodes if node.dest}
        self.assigned |= {
            node.counter.home: node.counter for node in self.nodes if isinstance(node, ir.NextInRange)
        }
        self._refuse_side_effects()
        self.reductions = {
            variable: way
            for variable, way in (step.reductions or {}).items()
            if variable in self.assigned and self.assigned[variable].type <= NUMBERS | COMPLEXES
        }
        self._refuse_carried_variables()
        used = (own for node in self.nodes for own in variables_in(node.operands))
        self.inputs = {own.home: own for own in used if own.home not in self.assigned}

    @property
    def start(self) -> int | None:
        """The first value of the loop's variable, if that is a literal."""
        last = next(reversed(self.before.operations), None)
        is_first = isinstance(last, ir.Move) and last.dest and last.dest.home is self.counter
        return ir.literal_int(last.source) if isinstance(last, ir.Move) and is_first else None

    def always_runs(self, node: ir.Node) -> bool:
        """In every iteration that does not raise."""
        block = next(block for block in self.blocks if node in block.nodes)
        if block.handler:
            return False
        return block is self.latch or self.latch not in _reached(self.top, {block, self.latch})

    def dependence(self, name: str, node: ir.Node) -> CompileError:
        return node.place.error(
            f"the iterations of this prange loop depend on each other, through '{name}'; use range"
        )

    def _refuse_side_effects(self) -> None:
        for node in with_callees(self.nodes):
            if isinstance(node, ir.AskHost) and node.request.effect == "print":
                raise Serial("it prints")
            if node.dest and node.dest.is_global:
                raise Serial(f"it assigns '{node.dest.name}', which other functions share")

    def _refuse_carried_variables(self) -> None:
        for variable, mention in self.assigned.items():
            if variable in self.reductions or not variable.name:
                continue
            if variable is not self.counter and (read := _first_read(variable, self.top, {self.latch})):
                is_number = mention.type <= NUMBERS | COMPLEXES | UNBOUND
                if is_number and self.always_runs(read) and not self.function.hidden:
                    raise self.dependence(variable.name, read)
                raise Serial(f"'{variable.name}' may go on from one iteration to the next")
            if _first_read(variable, self.done, set()):
                raise Serial(f"the last value of '{variable.name}' may be used after it")
