"""A bank serves one access in a cycle: an arriving packet's first, then the pipeline's, then DMA's.

A packet that takes a bank from the pipeline holds the whole core for a cycle. That only moves what the core has
done ahead by a cycle, so nothing need be undone.
"""

from epysim import timing
from epysim.engine.bank_use import FETCHED, bank_bit, uses_in
from epysim.engine.control import can_issue
from epysim.engine.hints import apart
from epysim.engine.speculation import settle
from epysim.engine.state import BANKS, Context, CoreState, Count, Machine

EVERY_BANK = (1 << BANKS) - 1


def expect_competition(machine: Machine, core: CoreState, banks: int, now: int) -> None:
    """From `now` on, the core notes its use of a set of banks."""
    if banks & ~core.noted_banks:
        settle(machine, core, now)
        core.noted_banks |= banks
    core.wanted_banks |= banks


def take_bank(machine: Machine, core: CoreState, offset: int, now: int) -> None:
    """For an arriving packet."""
    expect_competition(machine, core, bank_bit(offset), now)
    if not core.banks_taken:
        core.earlier_with_packet, machine.last_with_packet = machine.last_with_packet, core.number + 1
    core.banks_taken |= bank_bit(offset)


def was_busy(core: CoreState, offset: int, cycle: int) -> bool:
    """Whether DMA would have had to yield, in the cycle that has just ended."""
    banks = core.busy_banks if core.busy_cycle == cycle else uses_in(core, cycle)
    return (banks | banks >> FETCHED) & bank_bit(offset) != 0


@apart
def hold_cores(machine: Machine, cycle: int) -> None:
    """At the end of a cycle, holds each core that has lost a bank in it."""
    while machine.last_with_packet:
        core = machine.cores[machine.last_with_packet - 1]
        machine.last_with_packet = core.earlier_with_packet
        used, taken = uses_in(core, cycle), core.banks_taken
        core.busy_cycle, core.busy_banks, core.banks_taken = cycle, used | taken, 0
        if (used | used >> FETCHED) & taken and can_issue(core):
            _hold(machine, core, cycle + 1, Count.PACKET_STALLS if used & taken else Count.BANK_STALLS)


def _hold(machine: Machine, core: CoreState, now: int, counter: int) -> None:
    if core.is_probed or core.reached + 1 >= core.deadline:  # a probe's times and a timer's do not move
        settle(machine, core, now)
    _delay(core.context, counter)
    _delay(core.checkpoint, counter)
    _delay(core.lap, counter)
    core.reached += 1
    core.held_cycles += 1
    core.held_at = now
    machine.turns[core.number] = min(machine.turns[core.number] + 1, core.deadline)


def _delay(context: Context, counter: int) -> None:
    context.now += 1
    context.fetch_lag += timing.FETCH_LINE
    context.counts[counter] += 1
