"""What becomes of each line of a function under `@epy.jit`, and what it must not have."""

from collections.abc import Iterable

from epy.compiler import ir
from epy.compiler.ir.calls import with_callees
from epy.compiler.ir.loops import loops_of
from epy.compiler.summary import LinePlan
from epy.compiler.touching import is_fork, touched_by
from epy.machine.opcodes import Effect
from epy.machine.values import Fork

_ABOUT_CORES = ("core_id", "core_count", "physical_core_id", "start_copy")


def refuse_what_is_for_one_core(unit: ir.TypedUnit) -> None:
    for name in unit.residents:
        raise unit.launch.place.error(
            f"under @epy.jit there are no resident variables such as '{name}'; use epy.shared()"
        )
    for function in unit.functions:
        for node in function.nodes if not function.hidden else ():
            own = with_callees([node]) if isinstance(node, ir.Invoke) and node.function.hidden else [node]
            for step in own:
                is_teamwork = getattr(step, "channel", None) == "" or step.opcode == "tiled_product"
                if step.opcode in _ABOUT_CORES or (Effect.COMMUNICATES in step.effects and not is_teamwork):
                    raise node.place.error(
                        "under @epy.jit the function is one program, without cores or messages; use @offload"
                    )


def catches_from_tasks(unit: ir.TypedUnit) -> bool:
    guarded = [node for f in unit.functions for block in f.blocks if block.handler for node in block.nodes]
    return any(map(is_fork, with_callees(guarded)))


def _in_library(node: ir.Node) -> list[ir.Node]:
    """The node, and what of epy's own code runs for it outside any task."""
    found, entered = [node], set()
    for own in found:  # grows meanwhile
        if (
            isinstance(own, ir.Invoke)
            and own.function.hidden
            and not is_fork(own)
            and own.function not in entered
        ):
            entered.add(own.function)
            found += own.function.nodes
    return found


def plan_of(unit: ir.TypedUnit, alone: str) -> tuple[LinePlan, ...]:
    """It has the lines of the leader's code that fork, or that work on arrays by themselves."""
    plans: dict[LinePlan, None] = {}
    reached = [unit.launch]
    for function in reached:  # grows meanwhile
        calls = (node for node in function.nodes if isinstance(node, ir.Invoke) and not is_fork(node))
        reached += dict.fromkeys(call.function for call in calls if call.function not in reached)
        repeated = {block for loop in loops_of(function) for block in loop.blocks}
        for block in function.blocks if not function.hidden else ():
            for node in block.nodes:
                place = node.place.source.filename, node.place.lineno, node.place.text.strip()
                for step in _in_library(node):
                    if isinstance(step, ir.Invoke) and is_fork(step):
                        plans[LinePlan(*place, True, _what_moves(step, block in repeated))] = None
                    elif isinstance(step, ir.NextInRange) and step.serial_because:
                        plans[LinePlan(*place, False, f"in order, since {step.serial_because}")] = None
                    elif touched_by(step):
                        way = (
                            "by a function that is not spread" if step is not node else "an element at a time"
                        )
                        plans[LinePlan(*place, False, alone or f"it uses arrays {way}")] = None
    return tuple(sorted(plans, key=lambda plan: (plan.filename, plan.lineno)))


def _of_loop(task: ir.Invoke, nodes: list[ir.Node], is_repeated: bool) -> str:
    def names(operands: Iterable[ir.Operand]) -> str:
        return ", ".join(
            dict.fromkeys(f"'{own.name}'" for own in operands if isinstance(own, ir.Variable) and own.name)
        )

    may_hold = (task.fork or 0) & Fork.BANDS
    parts = ["each core takes some of the iterations"]
    if banded := names(node.array for node in nodes if isinstance(node, ir.BandOf)):
        stay = ", which stay on the chip if they fit" * bool(may_hold and is_repeated)
        parts.append(f"it copies its rows of {banded}{stay}")
    if others := names(own for node in nodes for own in touched_by(node)):
        parts.append(
            f"it fetches what it needs of {others} from {'a copy on the chip, or ' * bool(may_hold)}DRAM"
        )
    return "; ".join(parts)


def _what_moves(task: ir.Invoke, is_repeated: bool) -> str:
    nodes = list(with_callees([task]))
    if any(node.opcode == "block_edge" for node in nodes):
        return _of_loop(task, nodes, is_repeated)
    if any(node.opcode == "tiled_product" for node in nodes):
        return "each core makes tiles of the product, and shares the operands' tiles with its row and column"
    if is_repeated:
        return "each core works on its own part, which stays on the chip if it fits; edges come from its neighbours"
    return "each core streams its share from DRAM, and any result back"
