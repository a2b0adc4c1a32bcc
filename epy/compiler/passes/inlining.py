"""Puts the library's functions in the place of their calls, where that makes the code smaller.

A user's functions stay, since tracebacks and profiles show their frames. So do those that may wait for other cores,
which reports name.
"""

from collections import Counter

from epy.compiler import ir
from epy.compiler.ir.loops import loops_of
from epy.compiler.passes.rewriting import split_at
from epy.compiler.types import plain
from epy.machine.opcodes import Effect


def _calls(function: ir.Function) -> list[tuple[ir.BasicBlock, ir.Invoke]]:
    return [(b, node) for b in function.blocks for node in b.operations if isinstance(node, ir.Invoke)]


def _is_small(function: ir.Function) -> bool:
    """No larger than a call of it, which moves each argument."""
    free = (ir.Jump, ir.Return, ir.Require, ir.Move, ir.NumpyScalar, ir.PartOf, ir.MakeComplex)
    size = sum(not isinstance(node, free) for node in function.nodes)
    return size <= len(function.parameters) + 1 and not _calls(function) and not loops_of(function)


def _ways_out(function: ir.Function) -> set[ir.BasicBlock]:
    """The blocks that lie amid a loop's and are not in it. Machine code would take a loop there for an inner one."""
    found: set[ir.BasicBlock] = set()
    for loop in loops_of(function):
        first, last = (function.blocks.index(loop.blocks[end]) for end in (0, -1))
        found |= set(function.blocks[first:last]).difference(loop.blocks)
    return found


def _inline(function: ir.Function, block: ir.BasicBlock, call: ir.Invoke) -> None:
    callee, place, homes = call.function, call.place, dict[ir.Variable, ir.Variable]()

    def renamed(variable: ir.Variable) -> ir.Variable:
        if variable.is_global:
            return variable
        return homes.setdefault(variable.home, ir.Variable()).typed(variable.type)

    def copied(node: ir.N) -> ir.N:
        copy = node.with_operands(lambda o: renamed(o) if isinstance(o, ir.Variable) else o)
        return copy.at(place, node.dest and renamed(node.dest))

    rest, twins = split_at(function, block, call), {own: ir.BasicBlock() for own in callee.blocks}
    around = {
        variable: plain(type_) for variable, type_ in (call.types or {}).items() if not variable.is_global
    }
    for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
        block.operations.append(ir.Move(argument).at(place, renamed(parameter.variable)))
    block.terminator = ir.Jump().at(place).to(twins[callee.blocks[0]])
    for own, twin in twins.items():
        twin.operations, end = list(map(copied, own.operations)), copied(own.terminator)
        twin.handler = twins[own.handler] if own.handler else block.handler
        if own.types is not None:
            twin.types = around | {renamed(variable).home: type_ for variable, type_ in own.types.items()}
        if isinstance(end, ir.Return):
            twin.operations.append(ir.Move(end.value).at(place, call.dest))
            twin.terminator = ir.Jump().at(place).to(rest)
        else:
            twin.terminator = end.to(*(twins[target] for target in end.targets))
    position = function.blocks.index(rest)
    function.blocks[position:position] = twins.values()


def inline_library(unit: ir.TypedUnit) -> None:
    sites = Counter(call.function for function in unit.functions for _, call in _calls(function))
    entered, finished = set[ir.Function](), set[ir.Function]()
    recursive, waiting = (
        set[ir.Function](),
        {f for f in unit.functions if any(Effect.WAITS in n.effects for n in f.nodes)},
    )

    def visit(function: ir.Function) -> None:
        """Callees first."""
        entered.add(function)
        for _, call in _calls(function):
            if call.function not in entered:
                visit(call.function)
            elif call.function not in finished:
                recursive.add(call.function)
            if call.function in waiting:
                waiting.add(function)
        calls = [
            (block, call) for block, call in _calls(function) if call.function.hidden and call.fork is None
        ]
        ways_out = _ways_out(function) if calls else set()
        for block, call in reversed(calls) if function is not unit.launch else ():
            callee = call.function
            if block in ways_out and loops_of(callee):
                continue
            is_plain = callee.result and callee.wraps == function.wraps and not callee.has_cells
            if is_plain and callee not in recursive | waiting and (sites[callee] == 1 or _is_small(callee)):
                _inline(function, block, call)
                sites[callee] -= 1
        finished.add(function)

    visit(unit.launch)
    unit.functions = [function for function in unit.functions if function is unit.launch or sites[function]]
