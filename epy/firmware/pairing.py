"""Chooses the neighbouring instructions that share a handler."""

from collections import defaultdict

from epy.compiler.bytecode.program import Bytecode, Frame, Instruction
from epy.firmware import Firmware
from epy.machine.opcodes import Role
from epy.machine.pairs import PAIRS, Pair
from epy.machine.record import round_up

_HANDLERS = {pair: pair.handler for pair in PAIRS}
_FIRSTS = {pair.first for pair in PAIRS}


def _handler(first: Instruction, second: Instruction) -> str | None:
    if first.opcode.name not in _FIRSTS:
        return None
    result = first.fields[0] if first.opcode.roles[0] is Role.OUT else None
    passed = "".join(
        name
        for name, role, field in zip("abc", second.opcode.roles, second.fields, strict=False)
        if role is not Role.OUT and field == result
    )
    return _HANDLERS.get(Pair(first.opcode.name, second.opcode.name, passed or "none"))


def _depths(program: Bytecode) -> list[int]:
    """How many loops lie around each instruction, with those around its calls. Recursion counts as one."""
    steps = program.instructions
    depths = [0] * len(steps)
    for loop in program.loops:
        for at in loop.positions:
            depths[at] += 1
    around: dict[Frame, int] = defaultdict(int)
    for depth, step in zip(depths, steps, strict=True):
        if step.opcode.name == "call" and (target := program.target_of(step)) is not None:
            callee = steps[target].frame
            around[callee] = max(around[callee], around[step.frame] + depth, bool(step.saved))
    return [depth + around[step.frame] for depth, step in zip(depths, steps, strict=True)]


def paired(program: Bytecode, firmware: Firmware, room: int) -> dict[int, str]:
    """The handler for the first of each pair, by position. Inner loops have first call on the `room`, in bytes."""
    steps, depths = program.instructions, _depths(program)
    chosen: dict[int, str] = {}
    paid_for: set[str] = set()
    for at in sorted(range(len(steps) - 1), key=lambda at: -depths[at]):
        if not depths[at] or depths[at + 1] != depths[at] or at - 1 in chosen:
            continue
        if handler := _handler(steps[at], steps[at + 1]):
            cost = 0 if handler in paid_for else round_up(len(firmware.routines[handler].data))
            if cost <= room:
                chosen[at], room = handler, room - cost
                paid_for.add(handler)
    return chosen
