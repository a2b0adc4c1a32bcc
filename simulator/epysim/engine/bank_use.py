"""When a core's pipeline uses the banks that packets or DMA compete with it for.

Each cycle's use is kept in a ring, by the core's own time, which stands still while a packet holds the core.
"""

from epysim import timing
from epysim.engine.hints import inlined
from epysim.engine.issue import cycle_at
from epysim.engine.scoreboard import AFTER
from epysim.engine.state import BANK_RING, BANKS, After, CoreState, TimedStep
from epysim.memory_map import BANK_SIZE, SRAM_SIZE

# In a set of uses, a bank's bit stands for a load or a store, and the one so much higher for a fetch.
FETCHED = BANKS


def bank_bit(address: int) -> int:
    return 1 << address // BANK_SIZE if address < SRAM_SIZE else 0


@inlined
def is_among(address: int, banks: int) -> bool:
    return banks >> (address // BANK_SIZE & BANKS - 1) & 1 != 0


@inlined
def note_access(core: CoreState, noted_banks: int, address: int, due: int) -> None:
    if noted_banks:  # Which bank it is would be hard for the host's processor to predict.
        own_time = cycle_at(core.context, due) - core.held_cycles
        core.bank_uses[own_time & BANK_RING - 1].access = own_time << BANKS | bank_bit(address)


@inlined
def note_fetch(core: CoreState, step: TimedStep, due: int) -> None:
    """Each line of code is fetched as it is reached."""
    reaches_line = -step.pc & (timing.FETCH_LINE - 1) < step.instruction.size
    if reaches_line or step.in_flight & AFTER == After.BRANCH:
        own_time = cycle_at(core.context, due) - core.held_cycles
        core.bank_uses[own_time & BANK_RING - 1].fetch = own_time << BANKS | bank_bit(step.pc)


def forget_uses(core: CoreState, first: int, last: int) -> None:
    """For cycles that are being undone."""
    for cycle in range(first, last + 1):
        use = core.bank_uses[cycle - core.held_cycles & BANK_RING - 1]
        use.access = use.fetch = 0


def uses_in(core: CoreState, cycle: int) -> int:
    """For a cycle that the core has run or is spinning through, and that is not before its latest hold."""
    if core.spin_period and cycle > core.context.now:
        cycle = core.context.now - (core.context.now - cycle) % core.spin_period
    own_time = cycle - core.held_cycles
    use = core.bank_uses[own_time & BANK_RING - 1]
    return _noted_at(use.access, own_time) | _noted_at(use.fetch, own_time) << FETCHED


def _noted_at(entry: int, own_time: int) -> int:
    return entry & (1 << BANKS) - 1 if entry >> BANKS == own_time else 0
