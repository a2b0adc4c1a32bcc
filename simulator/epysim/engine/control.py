"""A core's run state: sleeping, waiting, faults, interrupts and timers."""

from epysim.engine.probing import charge
from epysim.engine.scoreboard import AFTER, after_branch
from epysim.engine.speculation import attend
from epysim.engine.sram import instruction_word
from epysim.engine.state import NEVER, After, CoreState, Count, Machine, WaitReason
from epysim.memory_map import SRAM_SIZE, Interrupt, SpecialRegister, Status

SOFTWARE_CAUSE = 1
FPU_CAUSE = 3
GIE_THEN_IDLE = 0x01B20192

CLOCK_EVENT = 1
IDLE_EVENT = 2
_COUNTED_EVENTS = {
    IDLE_EVENT: Count.IDLE_CYCLES,
    4: Count.INTEGER_INSTRUCTIONS,
    5: Count.FPU_INSTRUCTIONS,
    6: Count.DUAL_ISSUES,
    7: Count.NARROW_LOAD_STALLS,
    8: Count.REGISTER_STALLS,
    10: Count.BANK_STALLS,
    11: Count.PACKET_STALLS,
    12: Count.REMOTE_FETCH_STALLS,
    13: Count.REMOTE_LOAD_STALLS,
}
EVENT_COUNTERS = tuple(int(_COUNTED_EVENTS.get(event, -1)) for event in range(16))
# A stall is counted all at once, when it ends, but none in the pipeline is longer than this.
LARGEST_STEP = 16


def is_active(core: CoreState) -> bool:
    return core.context.special[SpecialRegister.STATUS] & Status.ACTIVE != 0


def can_issue(core: CoreState) -> bool:
    return is_active(core) and core.wait == WaitReason.NOTHING and not core.halted


def set_status(core: CoreState, status: int, now: int) -> None:
    """Write all of STATUS, which may put the core to sleep or wake it."""
    context = core.context
    if is_active(core) and not status & Status.ACTIVE:
        core.asleep_since = now
    elif status & Status.ACTIVE and not is_active(core):
        context.counts[Count.IDLE_CYCLES] += now - core.asleep_since
        hold_until(core, now)
    context.special[SpecialRegister.STATUS] = status


def hold_until(core: CoreState, cycle: int) -> None:
    """Let nothing issue before `cycle`."""
    context = core.context
    if context.now < cycle:
        context.now = cycle - 1
        if context.in_flight & AFTER < After.NARROW_LOAD:
            context.in_flight = context.in_flight & ~AFTER | After.FULL


def begin_wait(core: CoreState, wait: int, now: int) -> None:
    charge(core, now)
    core.wait = wait
    core.waiting_since = now


def end_wait(machine: Machine, core: CoreState, counter: int, now: int) -> None:
    attend(machine, core, now)
    charge(core, now)
    core.wait = WaitReason.NOTHING
    core.context.counts[counter] += now - core.waiting_since
    hold_until(core, now + 1)


def stop_with_fault(machine: Machine, core: CoreState, fault: int, pc: int, address: int) -> None:
    core.halted = True
    core.fault, core.fault_pc, core.fault_address = fault, pc, address
    core.context.special[SpecialRegister.PC] = pc
    machine.needs_host = True


def raise_interrupt(machine: Machine, core: CoreState, interrupt: int, now: int) -> None:
    attend(machine, core, now)
    core.context.special[SpecialRegister.ILAT] |= 1 << interrupt


def raise_exception(core: CoreState, cause: int) -> None:
    special = core.context.special
    special[SpecialRegister.STATUS] = special[SpecialRegister.STATUS] & ~Status.EXCAUSE | cause << 16
    special[SpecialRegister.ILAT] |= 1 << Interrupt.EXCEPTION


def take_interrupt(core: CoreState, now: int) -> None:
    """Enter the most urgent interrupt, if one is allowed."""
    context = core.context
    special = context.special
    in_service = special[SpecialRegister.IPEND]
    more_urgent = (in_service & -in_service) - 1
    allowed = special[SpecialRegister.ILAT] & ~special[SpecialRegister.IMASK] & more_urgent
    if (
        not allowed
        or special[SpecialRegister.STATUS] & Status.GID
        or core.halted
        or core.wait != WaitReason.NOTHING
    ):
        return
    if is_active(core) and _is_between_gie_and_idle(core):
        return
    interrupt = 0
    while not allowed >> interrupt & 1:
        interrupt += 1
    set_status(core, special[SpecialRegister.STATUS] | Status.ACTIVE | Status.GID, now)
    special[SpecialRegister.ILAT] ^= 1 << interrupt
    special[SpecialRegister.IPEND] |= 1 << interrupt
    special[SpecialRegister.IRET] = special[SpecialRegister.PC]
    context.now = max(context.now, now)
    jump(core, 4 * interrupt)


def _is_between_gie_and_idle(core: CoreState) -> bool:
    """Such a pair goes down the pipeline together if one fetch brings both, so no wake-up is lost."""
    pc = core.context.special[SpecialRegister.PC]
    return pc < SRAM_SIZE and pc & 7 != 0 and pc & 1 == 0 and instruction_word(core, pc - 2) == GIE_THEN_IDLE


def return_from_interrupt(core: CoreState) -> None:
    special = core.context.special
    special[SpecialRegister.IPEND] &= special[SpecialRegister.IPEND] - 1
    special[SpecialRegister.STATUS] &= ~Status.GID
    jump(core, special[SpecialRegister.IRET])


def jump(core: CoreState, address: int) -> None:
    core.context.special[SpecialRegister.PC] = address
    core.context.in_flight = after_branch(core.context.in_flight)
    core.context.computed = 0
    core.context.fetch_lag = -NEVER


def _timer_event(core: CoreState, timer: int) -> int:
    return core.context.special[SpecialRegister.CONFIG] >> (4 + 4 * timer) & 15


def _events_so_far(core: CoreState, event: int, now: int) -> int:
    if event == CLOCK_EVENT:
        return now
    count = core.context.counts[EVENT_COUNTERS[event]] if EVENT_COUNTERS[event] >= 0 else 0
    if event == IDLE_EVENT and not is_active(core):
        count += now - core.asleep_since
    return count


def read_timer(core: CoreState, timer: int, now: int) -> int:
    return max(0, core.timer_end[timer] - _events_so_far(core, _timer_event(core, timer), now))


def write_timer(core: CoreState, timer: int, value: int, now: int) -> None:
    # The register itself only tells whether the timer has yet to reach zero.
    core.context.special[SpecialRegister.CTIMER0 + timer] = value
    core.timer_end[timer] = _events_so_far(core, _timer_event(core, timer), now) + value


def check_timers(core: CoreState, now: int) -> None:
    """Interrupt for each timer that has reached zero, and work out when to look again."""
    special = core.context.special
    is_due = now >= core.deadline
    core.deadline = NEVER
    for timer in range(2):
        event = _timer_event(core, timer)
        if event == 0 or special[SpecialRegister.CTIMER0 + timer] == 0:
            continue
        left = read_timer(core, timer, now)
        if left == 0 and is_due:
            special[SpecialRegister.CTIMER0 + timer] = 0
            special[SpecialRegister.ILAT] |= 1 << (Interrupt.TIMER0 + timer)
        elif core.halted:
            continue
        elif left == 0 or event == CLOCK_EVENT or (event == IDLE_EVENT and not is_active(core)):
            core.deadline = min(core.deadline, now + max(1, left))
        elif event != IDLE_EVENT and can_issue(core):
            core.deadline = min(core.deadline, now + max(1, (left - LARGEST_STEP) >> 1))
