"""Lets each core run ahead of the others without changing any result.

A core runs a slice of thousands of cycles at a time, on the guess that nothing outside will touch what it
uses. It notes which dwords it reads and writes, and does nothing that others could see. When a packet turns
out to have arrived in the midst of the slice and the guess was wrong, the slice is undone and run again up
to the packet's cycle. Slice lengths, `contested` and `may_be_spinning` affect only the simulator's speed.
"""

from epysim.engine.bank_use import forget_uses
from epysim.engine.pipeline import Pause, execute
from epysim.engine.probe_state import LONGEST_SLICE
from epysim.engine.sram import peek, poke, set_word
from epysim.engine.state import (
    CORE_SPECIALS,
    COUNTS,
    GRACE,
    NEVER,
    PATIENCE,
    REGISTER_SLOTS,
    Action,
    Context,
    CoreState,
    Machine,
)
from epysim.memory_map import SpecialRegister
from epysim.records import copy_record

SHORTEST_SLICE = 256
NOTING_CYCLES = 20_000  # A core notes its use of a bank for at least this long after others have wanted it.
LONGEST_SPIN = 400  # Cycles in which a spin loop has to show itself.


def run_slice(machine: Machine, core: CoreState, now: int) -> int:
    """Run ahead from cycle `now`, and return the cycle of the core's next turn."""
    copy_record(core.checkpoint, core.context)
    core.slice += 1
    core.overwritten_count = 0
    core.speculating = True
    if now >= core.noted_until:
        core.noted_banks, core.wanted_banks, core.noted_until = core.wanted_banks, 0, now + NOTING_CYCLES
    limit = min(now + core.slice_length, core.deadline, machine.limit)
    turn = now
    if core.may_be_spinning:
        core.may_be_spinning = False
        turn = _look_for_spin(core, min(limit, now + LONGEST_SPIN))
    if core.spin_period:
        core.reached = core.context.now
        return NEVER
    if core.action == Action.NONE:
        turn = execute(core, limit, now, Pause.NEVER)
    core.reached = core.context.now
    if core.action != Action.NONE:
        core.reached = max(turn, now)
        core.slice_length = SHORTEST_SLICE
    elif turn >= limit:
        core.may_be_spinning = core.overwritten_count == 0
        core.slice_length = min(2 * core.slice_length, LONGEST_SLICE)
    elif core.overwritten_count:
        core.may_be_spinning = False
    return max(turn, now)


def _look_for_spin(core: CoreState, limit: int) -> int:
    """Run from branch to branch for one lap of a loop, and see whether that changed nothing."""
    context = core.context
    has_lap = False
    while True:
        turn = execute(core, limit, NEVER, Pause.AT_TAKEN_BRANCH)
        if turn >= limit or core.action != Action.NONE or core.overwritten_count:
            return turn
        if not has_lap:
            copy_record(core.lap, context)
            has_lap = True
        elif context.special[SpecialRegister.PC] == core.lap.special[SpecialRegister.PC]:
            if _is_same_state(context, core.lap):
                core.spin_period = context.now - core.lap.now
            return turn


def _is_same_state(one: Context, other: Context) -> bool:
    """Whether two contexts, each just past a taken branch, will go on alike."""
    differences = one.change_count ^ other.change_count  # A probe cannot skip laps that go between sites.
    for register in range(REGISTER_SLOTS):
        differences |= one.regs[register] ^ other.regs[register]
    for number in range(CORE_SPECIALS):
        differences |= one.special[number] ^ other.special[number]
    return differences == 0


def settle(machine: Machine, core: CoreState, now: int) -> None:
    """Make the core just as it is at the start of cycle `now`, whether it is ahead or spinning."""
    if not core.speculating:
        return
    core.speculating = False
    context = core.context
    until = now + 1 if core.held_at == now else now  # What a hold has moved to this cycle has already issued.
    if core.reached >= until:
        if core.noted_banks:
            forget_uses(core, until, core.reached)
        for index in range(core.overwritten_count - 1, -1, -1):
            set_word(core, core.overwritten[index].word, core.overwritten[index].value)
        copy_record(context, core.checkpoint)
        core.overwritten_count = 0
        core.action = Action.NONE
        core.slice_length = SHORTEST_SLICE
    elif core.spin_period:
        # The last cycle is run and not skipped, so that its use of the banks is noted.
        laps = max(until - 2 - context.now, 0) // core.spin_period
        context.now += laps * core.spin_period
        for counter in range(COUNTS):
            context.counts[counter] += laps * (context.counts[counter] - core.lap.counts[counter])
    else:
        return
    core.may_be_spinning = core.spin_period != 0
    core.spin_period = 0
    machine.turns[core.number] = max(now, min(execute(core, until, NEVER, Pause.NEVER), core.deadline))


def read_sram(machine: Machine, core: CoreState, offset: int, width: int, now: int) -> int:
    """Read a core's memory from outside its pipeline."""
    if core.marks[offset >> 3].written_in == core.slice:
        settle(machine, core, now)
    return peek(core, offset, width)


def write_sram(machine: Machine, core: CoreState, offset: int, width: int, value: int, now: int) -> None:
    """Write a core's memory from outside its pipeline."""
    marks = core.marks[offset >> 3]
    was_read = marks.read_in == core.slice
    if marks.contested or (was_read and core.speculating and (core.reached >= now or core.spin_period != 0)):
        marks.contested = GRACE + PATIENCE
    if was_read or marks.written_in == core.slice or marks.decoded:
        settle(machine, core, now)
        core.may_be_spinning = False
    if marks.decoded:
        attend(machine, core, now)
    poke(core, offset, width, value)


def attend(machine: Machine, core: CoreState, now: int) -> None:
    """Settle a core before changing its registers, and give it a turn to notice."""
    settle(machine, core, now)
    machine.turns[core.number] = min(machine.turns[core.number], now)
