"""The engine's entry point, and the loop that decides what happens next.

Within a cycle, packets arrive first, in the order they were sent, and then the cores act in order of number.
"""

from epysim.engine.actions import perform_action
from epysim.engine.banks import hold_cores
from epysim.engine.common_code import rejoin
from epysim.engine.control import can_issue, check_timers, take_interrupt
from epysim.engine.delivery import deliver
from epysim.engine.following import follow_messages
from epysim.engine.packets import next_arrival, take_first
from epysim.engine.pipeline import Pause, execute
from epysim.engine.probing import book_changes
from epysim.engine.registers import read_register, reset_core, write_register
from epysim.engine.speculation import attend, run_slice, settle
from epysim.engine.sram import forget_code, instruction_word
from epysim.engine.state import (
    NEVER,
    PATIENCE,
    TRACE_CAPACITY,
    Action,
    CoreState,
    Count,
    HostRequest,
    Machine,
)
from epysim.memory_map import CORES, SRAM_SIZE, SpecialRegister

# The engine returns to Python after this much work, some hundredths of a second, so that signals are seen.
# A unit is one cycle of one busy core.
WORK_PER_CALL = 5_000_000
WORK_PER_EVENT = 20
WORK_BEFORE_REJOINING = 5_000_000  # Cores with code of their own try the common code again after this much.


def serve(machine: Machine, request: int, number: int, first: int, second: int) -> int:
    """Do what the host asks. `number` is a core's; the other arguments depend on the request."""
    core = machine.cores[number]
    if request == HostRequest.RUN:
        return _run(machine, first)
    if request == HostRequest.READ_REGISTER:
        return read_register(machine, core, first, machine.cycle)
    if request == HostRequest.WRITE_REGISTER:
        write_register(machine, core, first, second, machine.cycle)
    elif request == HostRequest.SRAM_WRITTEN:
        _notice_write(machine, core, first, second)
    elif request == HostRequest.FOLLOW_MESSAGES:
        follow_messages(machine, first)
    elif request == HostRequest.SET_UP:
        rejoin(machine)
    else:
        core.number = number
        reset_core(machine, core, machine.cycle)
    return 0


def _notice_write(machine: Machine, core: CoreState, start: int, end: int) -> None:
    for dword in range(start >> 3, (end + 7) >> 3):
        marks = core.marks[dword]
        if marks.decoded:
            forget_code(core, dword)
            if can_issue(core):
                attend(machine, core, machine.cycle)
        if core.may_be_spinning and marks.read_in == core.slice:
            marks.contested = PATIENCE


def _run(machine: Machine, limit: int) -> int:
    """Run until cycle `limit`, or less far if the host is needed. Return whether more is to happen."""
    machine.limit = limit
    work = 0
    if machine.own_code_work > WORK_BEFORE_REJOINING:
        rejoin(machine)
    while True:
        first = NEVER * CORES
        for number in range(CORES):
            first = min(first, machine.turns[number] * CORES + number)
        turn, arrival = first // CORES, next_arrival(machine)
        now = min(turn, arrival)
        if machine.last_with_packet and now >= machine.cycle:
            hold_cores(machine, machine.cycle - 1)
            continue
        if now >= machine.limit:
            break
        machine.cycle = now + 1
        work += WORK_PER_EVENT
        if arrival <= turn:
            take_first(machine)
            deliver(machine, machine.arriving, now)
        else:
            core = machine.cores[first % CORES]
            machine.turns[core.number] = _take_turn(machine, core, now)
            ahead = core.reached - now if core.speculating and core.reached > now else 0
            work += ahead
            machine.own_code_work += 0 if core.has_common_code else ahead
        if machine.needs_host or work > WORK_PER_CALL or machine.trace_count > TRACE_CAPACITY - 4 * CORES:
            machine.limit = now + 1

    is_busy = now < NEVER
    for number in range(CORES):
        is_busy |= machine.cores[number].spin_period != 0
    if is_busy:
        machine.cycle = machine.limit
    for number in range(CORES):
        core = machine.cores[number]
        settle(machine, core, machine.cycle)
        if core.is_probed:
            book_changes(core)  # so that the host finds every core's events up to the same cycle
    return int(is_busy)


def _take_turn(machine: Machine, core: CoreState, now: int) -> int:
    """Let a core act in cycle `now`, and return the cycle of its next turn."""
    if core.spin_period:
        settle(machine, core, now)
    core.speculating = False
    if core.is_probed:
        book_changes(core)
    if core.action != Action.NONE:
        perform_action(machine, core, now)
    check_timers(core, now)
    if core.context.special[SpecialRegister.ILAT]:
        take_interrupt(core, now)
        check_timers(core, now)
    if not can_issue(core):
        return core.deadline
    if machine.lockstep:
        return min(_issue_one(machine, core, now), core.deadline)
    return min(run_slice(machine, core, now), core.deadline)


def _issued(core: CoreState) -> int:
    counts = core.context.counts
    return (
        counts[Count.INTEGER_INSTRUCTIONS]
        + counts[Count.FPU_INSTRUCTIONS]
        + counts[Count.CONTROL_INSTRUCTIONS]
    )


def _issue_one(machine: Machine, core: CoreState, now: int) -> int:
    """The plain way to run a core, without running ahead."""
    pc = core.context.special[SpecialRegister.PC]
    word = instruction_word(core, pc & ~1) if pc < SRAM_SIZE else core.far_instruction
    before = _issued(core)
    core.overwritten_count = 0
    turn = execute(core, now + 1, NEVER, Pause.AT_ONCE)
    if _issued(core) > before and machine.traced_cores >> core.number & 1:
        issue = machine.trace[machine.trace_count]
        issue.cycle, issue.core, issue.pc, issue.word = now, core.number, pc, word
        machine.trace_count += 1
    return max(turn, now)
