"""Under `@epy.jit`, the first core runs the program. The others serve: they wait for a task, run it, and wait again."""

from epy.compiler import ir
from epy.compiler.ir.calls import reached_from, with_callees
from epy.compiler.passes.rewriting import Inserter
from epy.compiler.types import BOOL, INT, NONE


def _sent(task: ir.Invoke) -> list[ir.Operand]:
    """The first says whether to fork at all. Other constants need not travel."""
    return [task.arguments[0], *(own for own in task.arguments[1:] if isinstance(own, ir.Variable))]


def _globals_of(task: ir.Invoke, unit: ir.TypedUnit) -> list[ir.Variable]:
    """The others know only what comes with the task."""
    operands = (own for node in with_callees(task.function.nodes) for own in node.operands)
    homes = {own.home: None for own in operands if isinstance(own, ir.Variable) and own.is_global}
    return [home.typed(unit.globals[home]) for home in homes]


def _server(unit: ir.TypedUnit, tasks: list[ir.Invoke]) -> ir.Function:
    place = unit.launch.place
    function = ir.Function("<serve>", place, hidden=True)
    entry, top = ir.BasicBlock(), ir.BasicBlock()
    entry.terminator, top.types = ir.Jump().at(place).to(top), {}
    number = Inserter(top.operations, place).value(ir.TeamStep("await_task", [], []), INT)
    function.blocks, function.result, test = [entry, top], NONE, top
    for wanted, task in enumerate(tasks, 1):
        running, other = ir.BasicBlock(), ir.BasicBlock()
        test.terminator = ir.Compare("==", number, ir.Constant(wanted)).at(place).to(running, other)
        before = Inserter(running.operations, task.place)
        sent = {
            id(own): before.value(ir.TeamStep("task_operand", [position], []), own.type)
            for position, own in enumerate(_sent(task))
        }
        for position, variable in enumerate(_globals_of(task, unit), len(_sent(task))):
            before.do(ir.TeamStep("task_operand", [position], []), variable)
        arguments = [sent.get(id(own), own) for own in task.arguments]
        before.value(ir.Invoke(task.function, arguments), task.function.result)
        before.do(ir.TeamStep("join", [0], []))
        running.terminator = ir.Jump().at(place).to(top)
        function.blocks += [running, other]
        test = other
    test.terminator = ir.Return(ir.Constant(None)).at(place)
    return function


def _begin_and_end(unit: ir.TypedUnit, server: ir.Function) -> None:
    launch, place = unit.launch, unit.launch.place
    for block in launch.blocks:
        if isinstance(block.terminator, ir.Return):
            block.operations.append(ir.TeamStep("dismiss", [0], []).at(place))
    # Held arrays would lie where the stack of recursive calls grows.
    may_hold = not any(function in reached_from(function.nodes) for function in unit.functions)
    entry, serving = ir.BasicBlock(), ir.BasicBlock()
    leads = Inserter(entry.operations, place).value(ir.TeamStep("begin_team", [int(may_hold)], []), BOOL)
    entry.terminator = ir.Truth(leads).at(place).to(launch.blocks[0], serving)
    serving.terminator = ir.Return(Inserter(serving.operations, place).value(ir.Invoke(server, []), NONE)).at(
        place
    )
    launch.blocks, launch.result = [entry, *launch.blocks, serving], launch.result | NONE


def fork_tasks(unit: ir.TypedUnit) -> None:
    tasks: list[ir.Invoke] = []
    for block in (block for function in unit.functions if function.spreads for block in function.blocks):
        nodes, block.operations = block.operations, []
        for node in nodes:
            if isinstance(node, ir.Invoke) and node.fork is not None:
                tasks.append(node)
                fork = ir.TeamStep(
                    "fork", [len(tasks), int(node.fork)], [*_sent(node), *_globals_of(node, unit)]
                )
                block.operations += [fork.at(node.place), node, ir.TeamStep("join", [0], []).at(node.place)]
            else:
                block.operations.append(node)
    if tasks:
        unit.functions.append(server := _server(unit, tasks))
        _begin_and_end(unit, server)


def begin_alone(unit: ir.TypedUnit) -> None:
    unit.launch.blocks[0].operations.insert(0, ir.TeamStep("begin_alone", [0], []).at(unit.launch.place))
