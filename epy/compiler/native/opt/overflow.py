"""Checks a run of small additions for overflow once: at its end, or before the loop that consists of it."""

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import Condition, MachineBlock, Operand, SideExit, Value
from epy.compiler.native.mir.uses import count_uses, substituted
from epy.machine.values import INT_MAX

_MOST_HOISTED, _MOST_TRIPS = 1 << 12, 1 << 16  # so that what a loop adds in all fits an int


def _most_added(guard: Value) -> int | None:
    """For a guard that exits if a sum is less than its start, since it has wrapped: the most that is added."""
    if guard.op is not ops.GUARD or guard.detail is not Condition.LT:
        return None
    total, start = guard.args
    if not isinstance(total, Value) or total.op is not ops.ADD or start not in total.args:
        return None
    added = total.args[1] if total.args[0] is start else total.args[0]
    return added.high if isinstance(added, Value) and added.low >= 0 else None


def _hoist(block: MachineBlock, guard: Value, most: int) -> None:
    """If the block is a whole loop with a trip count, and the guard is for a sum that it carries."""
    total, phi = guard.args
    if not isinstance(phi, Value) or phi not in block.phis or phi.args[1:] != [total] or most > _MOST_HOISTED:
        return
    entry, exit = block.predecessors[0], guard.exit
    is_one_block = len(block.successors) == 2 and block.successors[0].successors == [block]
    if not (is_one_block and exit and entry.end and entry.end.op is ops.JUMP and entry.end.args):
        return
    has_effects = any(value.op is ops.STORE for value in block.values[: block.values.index(guard)])
    if has_effects or any(used in block.values for used in exit.values()):
        return
    in_all = Value(ops.LSL, [entry.end.args[0], most.bit_length()], entry, guard.origin)
    limit = Value(ops.SUB, [INT_MAX, in_all], entry, guard.origin)
    block.values.remove(guard)
    guard.args, guard.detail, guard.block = [limit, phi.args[0]], Condition.LT, entry
    starts = {own: own.args[0] for own in block.phis}
    stores = [(offset, substituted(word, starts)) for offset, word in exit.stores]
    guard.exit = SideExit(exit.position, stores, entry.index)
    is_long = Value(ops.GUARD, [entry.end.args[0], _MOST_TRIPS], entry, guard.origin, Condition.GTU)
    is_long.exit = guard.exit
    entry.values += [is_long, in_all, limit, guard]


def merge_overflow_guards(blocks: list[MachineBlock]) -> None:
    uses = count_uses(blocks)
    for block in blocks:
        checked: dict[
            Operand, tuple[Value, int]
        ] = {}  # by sum: its guard, and the most added since that one's start
        merged = set()
        for value in block.values:
            if (most := _most_added(value)) is None:
                if (
                    value.op.has_effect
                    or value.op is ops.CALL
                    or (value.op is ops.LOAD and not value.detail.is_safe)
                ):
                    checked = {}
                continue
            start = value.args[1]
            earlier, before = checked.get(start, (None, 0))
            # Its uses are its own guard, the next addition and this guard. Any other may count on the check.
            is_private = isinstance(start, Value) and uses[start] == 3
            if earlier and earlier.exit is value.exit and is_private and before + most <= INT_MAX:
                value.args[1], most = earlier.args[1], before + most
                merged.add(earlier)
            checked = {total: own for total, own in checked.items() if own[0].exit is value.exit}
            checked[value.args[0]] = value, most
        block.values = [value for value in block.values if value not in merged]
        for guard, most in checked.values():
            _hoist(block, guard, most)
