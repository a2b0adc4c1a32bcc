"""Fits operands to what the chip's instructions can take."""

from collections import Counter

from epy.compiler.native.codegen.spilling import ITERATIONS
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.ssa import INCREMENT, MachineBlock, Operand, Value, fits_displacement
from epy.compiler.native.mir.uses import count_uses, replace

PRODUCT_BIAS = 1 << 15
_MOST_KEPT = 24  # constants in registers; more would only be spilled, at some cost in time


def _is_immediate(value: Value, place: int, constant: int) -> bool:
    if value.op.accesses_memory:
        return place == 1 and fits_displacement(constant, value.detail.width)
    if value.op is ops.ALLOCATE:
        return place > 0
    if value.op is ops.SELECT and place == 3:
        return 0 <= constant <= 0xFFFF
    return value.op in (ops.CALL, ops.JUMP) or (place == 1 and constant in value.op.immediates)


def load_constants(blocks: list[MachineBlock], at_entry: bool) -> None:
    """Gives registers to constants that are no immediates. With `at_entry`, loops' constants are loaded on entry."""
    entry, kept = blocks[0], dict[int, Value]()
    worth = Counter[Operand]()
    for block in blocks:
        for value in block.without_phis() if at_entry and block.depth else ():
            wanted = (
                arg
                for place, arg in enumerate(value.args)
                if isinstance(arg, int) and not _is_immediate(value, place, arg)
            )
            worth.update(dict.fromkeys(wanted, ITERATIONS**block.depth))
    chosen = {PRODUCT_BIAS, *(constant for constant, _ in worth.most_common(_MOST_KEPT))}
    for block in blocks:
        values: list[Value] = []
        for value in block.without_phis():
            if value.op is ops.GUARD_PRODUCT:
                value.args.append(PRODUCT_BIAS)
            for place, arg in enumerate(value.args):
                if isinstance(arg, Value) or _is_immediate(value, place, arg):
                    continue
                if at_entry and block.depth and arg in chosen:
                    if arg not in kept:
                        kept[arg] = Value(ops.CONSTANT, [], entry, value.origin, arg)
                    value.args[place] = kept[arg]
                else:
                    values.append(Value(ops.CONSTANT, [], block, value.origin, arg))
                    value.args[place] = values[-1]
            values.append(value)
        block.values = values[:-1]
    entry.values += kept.values()


def _carrier(step: Value, block: MachineBlock, uses: int) -> Value | None:
    """The load or store that can post-increment the base. The offsets of those after it are adjusted to suit."""
    base, stride = step.args
    users = [value for value in block.values if value is not step and base in value.inputs()]
    if len(users) + 1 != uses or not all(
        value.op.accesses_memory and value.args[0] is base and isinstance(value.args[1], int)
        for value in users
    ):
        return None
    carrier = next(
        (value for value in reversed(users) if value.args[1] == 0 and not value.detail.post_increments), None
    )
    if not carrier or not isinstance(stride, int):
        is_ready = carrier and stride not in block.values[block.values.index(carrier) :]
        return carrier if is_ready and carrier is users[-1] else None
    later = users[users.index(carrier) + 1 :]
    offsets = [int(value.args[1]) - stride for value in later]  # type: ignore[arg-type]
    if not all(
        map(fits_displacement, [stride, *offsets], [value.detail.width for value in (carrier, *later)])
    ):
        return None
    for value, offset in zip(later, offsets, strict=True):
        value.args[1] = offset
    return carrier


def _increments_of(phi: Value) -> list[Value]:
    """The adds by which an iteration advances the phi, if it is an induction variable."""
    steps, step = [], phi.args[-1]
    while isinstance(step, Value) and step.detail is INCREMENT:
        steps.append(step)
        step = step.args[0]
    return steps if step is phi else []


def use_post_increment(blocks: list[MachineBlock]) -> None:
    """Folds pointers' increments into loads and stores. This ends SSA form, since such a base is assigned again."""
    uses, replacements = count_uses(blocks), dict[Value, Operand]()
    steps = {step for block in blocks for phi in block.phis for step in _increments_of(phi)}
    for block in blocks:
        for step in [value for value in block.values if value in steps]:
            base = step.args[0]
            assert isinstance(base, Value)
            is_last = all(
                block.values.index(v) <= block.values.index(step) for v in block.values if base in v.args
            )
            if is_last and (carrier := _carrier(step, block, uses[base])):
                carrier.args[1], carrier.detail.post_increments = step.args[1], True
                block.values.remove(step)
                replacements[step] = base
    replace(blocks, replacements)
