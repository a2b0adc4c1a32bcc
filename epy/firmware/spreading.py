"""Links a program under `@epy.jit`. The cores that serve keep arrays in place of the code that only the leader runs."""

import contextlib
import dataclasses
from collections.abc import Callable

from epy.compiler.bytecode.program import Bytecode
from epy.compiler.errors import CompileError
from epy.compiler.options import Options
from epy.firmware import Firmware
from epy.firmware.linker import Linked, link, names_in, needed
from epy.firmware.machine_code import add_machine_code
from epy.firmware.sharing import with_twins
from epy.machine.protocol import CORE_BYTES
from epy.machine.values import Fork

SPREAD_SUFFIX, HOLDING_SUFFIX = "_spread", "_holding"
_TOO_LONG = "the function's code would not fit a core if it were spread; call its parts one by one"
_LEAST_TO_HOLD, _LEAST_TO_FORK = 5120, 3584  # bytes that must be left for machine code and the heap


def _left_by(linked: Linked, firmware: Firmware) -> int:
    return linked.slots - firmware.addresses["heap_start"]


def _served(program: Bytecode) -> list[int]:
    """The positions of the instructions that the other cores may run."""
    steps = program.instructions
    frames = [step.frame for step in steps if step.opcode.name == "await_task"]
    for frame in frames:  # grows meanwhile
        targets = (program.target_of(step) for step in steps if step.frame is frame)
        frames += {steps[target].frame for target in targets if target is not None} - set(frames)
    return [
        position
        for position, step in enumerate(steps)
        if step.frame in frames
        or (step.frame is steps[0].frame and step.opcode.name not in ("release", "dismiss"))
    ]


def _holding(program: Bytecode, firmware: Firmware, options: Options) -> Linked | None:
    served = _served(program)
    names = names_in(program.instructions[position] for position in served)
    linked = link(program, firmware, lowest=needed(firmware, names))
    if _left_by(linked, firmware) < _LEAST_TO_HOLD:
        return None
    if options.native:
        add_machine_code(linked, firmware, options)
    if not set(served).isdisjoint(linked.bytecode_for_dram):  # which costs a task more than holding saves
        return None
    names += (name for position in served for name in linked.called_at.get(position, ()))
    highest = max(linked.places[routine] for routine in needed(firmware, names))
    linked.leaders_code = min((at for at in linked.places.values() if at > highest), default=CORE_BYTES)
    return linked


def _plainly(program: Bytecode, firmware: Firmware, options: Options) -> Linked:
    linked = link(program, firmware, False if program.summary.forks else None)
    if options.native:
        add_machine_code(linked, firmware, options)
    return linked


def link_spread(compiled: Callable[[Options], Bytecode], firmware: Firmware, options: Options) -> Linked:
    """It gives up holding arrays, and then the other cores, if their code would crowd out the data."""
    program, plain = compiled(options), with_twins(firmware, SPREAD_SUFFIX)
    forks = (step.fields[1] for step in program.instructions if step.opcode.name == "fork")
    if any(isinstance(may, int) and may & ~(Fork.FILLS | Fork.BANDS) for may in forks):
        with contextlib.suppress(CompileError):
            if linked := _holding(program, with_twins(firmware, SPREAD_SUFFIX, HOLDING_SUFFIX), options):
                return linked
    with contextlib.suppress(CompileError):
        linked = _plainly(program, plain, options)
        if not program.summary.forks or _left_by(linked, plain) >= _LEAST_TO_FORK:
            return linked
    return _plainly(compiled(dataclasses.replace(options, alone=_TOO_LONG)), plain, options)
