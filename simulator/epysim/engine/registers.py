"""Reads and writes of registers by their mapped offset, from the core itself or from outside."""

from epysim import timing
from epysim.engine.control import hold_until, jump, read_timer, set_status, stop_with_fault, write_timer
from epysim.engine.dma import configure
from epysim.engine.packets import post
from epysim.engine.scoreboard import with_rounding
from epysim.engine.speculation import SHORTEST_SLICE, attend, settle
from epysim.engine.state import CORE_SPECIALS, NEVER, WORD, Action, After, Core, Fault, Kind, Machine, Wait
from epysim.memory_map import (
    ALL_INTERRUPTS,
    CORES,
    GENERAL_REGISTERS,
    NODE_SIZE,
    SPECIAL_COUNT,
    SPECIAL_REGISTERS,
    Interrupt,
    Special,
    Status,
    core_id,
    special_address,
)


def read_register(machine: Machine, core: Core, offset: int, now: int) -> int:
    settle(machine, core, now)
    if offset < SPECIAL_REGISTERS:
        return core.context.regs[(offset - GENERAL_REGISTERS) >> 2]
    number = (offset - SPECIAL_REGISTERS) >> 2
    if number == Special.CTIMER0 or number == Special.CTIMER1:
        return read_timer(core, number - Special.CTIMER0, now)
    if number == Special.DEBUGSTATUS:
        return int(core.halted) | (2 if core.wait == Wait.LOAD or core.wait == Wait.FETCH else 0)
    return core.context.special[number] if number < CORE_SPECIALS else core.node_special[number]


def write_register(machine: Machine, core: Core, offset: int, value: int, now: int) -> None:
    attend(machine, core, now)
    value &= WORD
    special = core.context.special
    number = (offset - SPECIAL_REGISTERS) >> 2
    if offset < SPECIAL_REGISTERS:
        core.context.regs[(offset - GENERAL_REGISTERS) >> 2] = value
    elif number == Special.CONFIG:
        _write_config(core, value, now)
    elif number == Special.STATUS or number == Special.FSTATUS:
        kept = Status.FORCED_ONLY if number == Special.STATUS else 0
        set_status(core, special[Special.STATUS] & kept | value & ~kept, now)
        check_wand(machine, now)
    elif number == Special.PC:
        jump(core, value)
    elif number == Special.ILAT or number == Special.IPEND:
        special[number] = value & ALL_INTERRUPTS
    elif number == Special.ILATST:
        special[Special.ILAT] |= value & ALL_INTERRUPTS
    elif number == Special.ILATCL:
        special[Special.ILAT] &= ~value
    elif number == Special.CTIMER0 or number == Special.CTIMER1:
        write_timer(core, number - Special.CTIMER0, value, now)
    elif number == Special.DEBUGCMD:
        core.halted = value & 1 != 0
        if not core.halted:
            core.trap = -1
            hold_until(core, now)
    elif number < CORE_SPECIALS:
        special[number] = value
    elif number == Special.DMA0CONFIG or number == Special.DMA1CONFIG:
        configure(machine, core, int(number == Special.DMA1CONFIG), value, now)
    elif number == Special.RESETCORE:
        if value & 1:
            reset_core(machine, core, now)
    elif value and (
        number == Special.MEMPROTECT or number == Special.MULTICAST or number > Special.RESETCORE
    ):
        stop_with_fault(machine, core, Fault.UNSUPPORTED_REGISTER, special[Special.PC], offset)
    elif number != Special.COREID:
        core.node_special[number] = value


def _write_config(core: Core, value: int, now: int) -> None:
    """The timers keep their values, whatever they count from now on."""
    first = read_timer(core, 0, now)
    second = read_timer(core, 1, now)
    core.context.special[Special.CONFIG] = value
    core.context.in_flight = with_rounding(core.context.in_flight, value)
    write_timer(core, 0, first, now)
    write_timer(core, 1, second, now)


def check_wand(machine: Machine, now: int) -> None:
    """Interrupt every core at the moment the last of them has set its WAND bit."""
    complete = True
    for number in range(CORES):
        complete &= machine.cores[number].context.special[Special.STATUS] & Status.WAND != 0
    if complete and not machine.wand_complete:
        broadcast(machine, Special.ILATST, 1 << Interrupt.WAND, now)
    machine.wand_complete = complete


def broadcast(machine: Machine, number: int, value: int, now: int) -> None:
    for core in range(CORES):
        address = core_id(core) * NODE_SIZE + special_address(number)
        post(machine, now + timing.BROADCAST, Kind.WRITE, core, address, 4, value)


def reset_core(machine: Machine, core: Core, now: int) -> None:
    """Put a core to sleep with its special registers cleared. Its memory and counters stay."""
    attend(machine, core, now)
    context = core.context
    set_status(core, 0, now)
    for number in range(CORE_SPECIALS):
        context.special[number] = 0
    for number in range(SPECIAL_COUNT):
        core.node_special[number] = 0
    core.node_special[Special.COREID] = core_id(core.number)
    for index in range(2):
        configure(machine, core, index, 0, now)
        write_timer(core, index, 0, now)
    context.in_flight, context.computed = After.FULL, 0
    context.lowest_sp = NEVER
    core.halted = core.trap_is_new = False
    core.fault = Fault.NONE
    core.trap = -1
    core.action = Action.NONE
    core.wait = Wait.NOTHING
    core.far_pc = -1
    core.far_address = core.far_line_count = 0
    core.deadline = NEVER
    core.slice_length = SHORTEST_SLICE
    machine.turns[core.number] = NEVER
    machine.wand_complete = False
