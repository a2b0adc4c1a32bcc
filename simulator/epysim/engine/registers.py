"""Reads and writes of registers by their mapped offset, from the core itself or from outside."""

from epysim import timing
from epysim.engine.control import hold_until, jump, read_timer, set_status, stop_with_fault, write_timer
from epysim.engine.dma import configure
from epysim.engine.packets import post
from epysim.engine.scoreboard import with_rounding
from epysim.engine.speculation import SHORTEST_SLICE, attend, settle
from epysim.engine.state import (
    CORE_SPECIALS,
    NEVER,
    WORD,
    Action,
    After,
    CoreState,
    FaultKind,
    Kind,
    Machine,
    WaitReason,
)
from epysim.memory_map import (
    ALL_INTERRUPTS,
    CORES,
    GENERAL_REGISTERS,
    NODE_SIZE,
    SPECIAL_COUNT,
    SPECIAL_REGISTERS,
    Interrupt,
    SpecialRegister,
    Status,
    core_id,
    special_address,
)


def read_register(machine: Machine, core: CoreState, offset: int, now: int) -> int:
    settle(machine, core, now)
    if offset < SPECIAL_REGISTERS:
        return core.context.regs[(offset - GENERAL_REGISTERS) >> 2]
    number = (offset - SPECIAL_REGISTERS) >> 2
    if number == SpecialRegister.CTIMER0 or number == SpecialRegister.CTIMER1:
        return read_timer(core, number - SpecialRegister.CTIMER0, now)
    if number == SpecialRegister.DEBUGSTATUS:
        return int(core.halted) | (2 if core.wait == WaitReason.LOAD or core.wait == WaitReason.FETCH else 0)
    return core.context.special[number] if number < CORE_SPECIALS else core.node_special[number]


def write_register(machine: Machine, core: CoreState, offset: int, value: int, now: int) -> None:
    attend(machine, core, now)
    value &= WORD
    special = core.context.special
    number = (offset - SPECIAL_REGISTERS) >> 2
    if offset < SPECIAL_REGISTERS:
        core.context.regs[(offset - GENERAL_REGISTERS) >> 2] = value
    elif number == SpecialRegister.CONFIG:
        _write_config(core, value, now)
    elif number == SpecialRegister.STATUS or number == SpecialRegister.FSTATUS:
        kept = Status.FORCED_ONLY if number == SpecialRegister.STATUS else 0
        set_status(core, special[SpecialRegister.STATUS] & kept | value & ~kept, now)
        check_wand(machine, now)
    elif number == SpecialRegister.PC:
        jump(core, value)
    elif number == SpecialRegister.ILAT or number == SpecialRegister.IPEND:
        special[number] = value & ALL_INTERRUPTS
    elif number == SpecialRegister.ILATST:
        special[SpecialRegister.ILAT] |= value & ALL_INTERRUPTS
    elif number == SpecialRegister.ILATCL:
        special[SpecialRegister.ILAT] &= ~value
    elif number == SpecialRegister.CTIMER0 or number == SpecialRegister.CTIMER1:
        write_timer(core, number - SpecialRegister.CTIMER0, value, now)
    elif number == SpecialRegister.DEBUGCMD:
        core.halted = value & 1 != 0
        if not core.halted:
            core.trap = -1
            hold_until(core, now)
    elif number < CORE_SPECIALS:
        special[number] = value
    elif number == SpecialRegister.DMA0CONFIG or number == SpecialRegister.DMA1CONFIG:
        configure(machine, core, int(number == SpecialRegister.DMA1CONFIG), value, now)
    elif number == SpecialRegister.RESETCORE:
        if value & 1:
            reset_core(machine, core, now)
    elif value and (
        number == SpecialRegister.MEMPROTECT
        or number == SpecialRegister.MULTICAST
        or number > SpecialRegister.RESETCORE
    ):
        stop_with_fault(machine, core, FaultKind.UNSUPPORTED_REGISTER, special[SpecialRegister.PC], offset)
    elif number != SpecialRegister.COREID:
        core.node_special[number] = value


def _write_config(core: CoreState, value: int, now: int) -> None:
    """The timers keep their values, whatever they count from now on."""
    first = read_timer(core, 0, now)
    second = read_timer(core, 1, now)
    core.context.special[SpecialRegister.CONFIG] = value
    core.context.in_flight = with_rounding(core.context.in_flight, value)
    write_timer(core, 0, first, now)
    write_timer(core, 1, second, now)


def check_wand(machine: Machine, now: int) -> None:
    """Interrupt every core at the moment the last of them has set its WAND bit."""
    complete = True
    for number in range(CORES):
        complete &= machine.cores[number].context.special[SpecialRegister.STATUS] & Status.WAND != 0
    if complete and not machine.wand_complete:
        broadcast(machine, SpecialRegister.ILATST, 1 << Interrupt.WAND, now)
    machine.wand_complete = complete


def broadcast(machine: Machine, number: int, value: int, now: int) -> None:
    for core in range(CORES):
        address = core_id(core) * NODE_SIZE + special_address(number)
        post(machine, now + timing.BROADCAST, Kind.WRITE, core, address, 4, value)


def reset_core(machine: Machine, core: CoreState, now: int) -> None:
    """Put a core to sleep with its special registers cleared. Its memory and counters stay."""
    attend(machine, core, now)
    context = core.context
    set_status(core, 0, now)
    for number in range(CORE_SPECIALS):
        context.special[number] = 0
    for number in range(SPECIAL_COUNT):
        core.node_special[number] = 0
    core.node_special[SpecialRegister.COREID] = core_id(core.number)
    for index in range(2):
        configure(machine, core, index, 0, now)
        write_timer(core, index, 0, now)
    context.in_flight, context.computed = After.FULL, 0
    context.lowest_sp = NEVER
    core.halted = core.trap_is_new = False
    core.fault = FaultKind.NONE
    core.trap = -1
    core.action = Action.NONE
    core.wait = WaitReason.NOTHING
    core.far_pc = -1
    core.far_address = core.far_line_count = 0
    core.deadline = NEVER
    core.slice_length = SHORTEST_SLICE
    machine.turns[core.number] = NEVER
    machine.wand_complete = False
