"""The two DMA channels of each core."""

from enum import IntEnum

from epysim import timing
from epysim.engine.banks import EVERY_BANK, expect_competition, was_busy
from epysim.engine.control import raise_interrupt, stop_with_fault
from epysim.engine.elink import is_full
from epysim.engine.mesh import hops
from epysim.engine.packets import post
from epysim.engine.routing import as_global, exists, send
from epysim.engine.speculation import attend, read_sram, write_sram
from epysim.engine.state import WORD, CoreState, FaultKind, Kind, Machine
from epysim.isa import sign_extend
from epysim.memory_map import DRAM_NODE, SRAM_SIZE, Interrupt, SpecialRegister, node_of

CHANNEL_STRIDE = SpecialRegister.DMA1CONFIG - SpecialRegister.DMA0CONFIG
DESCRIPTOR_SIZE = 24


class Mode(IntEnum):
    """Bits of DMAxCONFIG."""

    ENABLE = 1 << 0
    MASTER = 1 << 1
    CHAIN = 1 << 2
    STARTUP = 1 << 3
    INTERRUPT = 1 << 4
    MESSAGE = 1 << 10


class Phase(IntEnum):
    """The low four bits of DMAxSTATUS. Only that idle is 0 is documented."""

    IDLE = 0
    MOVING = 5
    AWAITING_DATA = 6
    FETCHING = 13


def configure(machine: Machine, core: CoreState, channel: int, config: int, now: int) -> None:
    """Write DMAxCONFIG, which abandons any transfer under way and may start another."""
    registers, at = core.node_special, channel * CHANNEL_STRIDE
    registers[SpecialRegister.DMA0CONFIG + at] = config
    progress = core.channels[channel]
    progress.transfer += 1
    progress.awaits_link = False
    progress.quarters = 0
    if config & Mode.STARTUP:
        registers[SpecialRegister.DMA0STATUS + at] = config & 0xFFFF0000 | Phase.FETCHING
        remind(machine, core, channel, now + timing.DMA_SETUP)
    elif config & Mode.ENABLE:
        expect_competition(machine, core, EVERY_BANK, now)
        progress.row_length = registers[SpecialRegister.DMA0COUNT + at] & 0xFFFF
        progress.outer_strides = registers[SpecialRegister.DMA0STRIDE + at]
        _set_phase(machine, core, channel, Phase.MOVING, now)
        remind(machine, core, channel, now + 2)  # It needs the bank for a cycle first.
    else:
        _set_phase(machine, core, channel, Phase.IDLE, now)


def remind(machine: Machine, core: CoreState, channel: int, time: int) -> None:
    post(machine, time, Kind.DMA_STEP, core.number, channel, 0, core.channels[channel].transfer)


def step_channel(machine: Machine, core: CoreState, channel: int, now: int) -> None:
    phase = core.node_special[SpecialRegister.DMA0STATUS + channel * CHANNEL_STRIDE] & 15
    if phase == Phase.FETCHING:
        _fetch_descriptor(machine, core, channel, now)
    elif phase == Phase.MOVING:
        _move_item(machine, core, channel, now)


def data_arrived(machine: Machine, core: CoreState, channel: int, now: int) -> None:
    if core.node_special[SpecialRegister.DMA0STATUS + channel * CHANNEL_STRIDE] & 15 == Phase.AWAITING_DATA:
        _finish(machine, core, channel, now)


def _set_phase(machine: Machine, core: CoreState, channel: int, phase: int, now: int) -> None:
    attend(machine, core, now)
    status = SpecialRegister.DMA0STATUS + channel * CHANNEL_STRIDE
    core.node_special[status] = core.node_special[status] & ~15 | phase


def _fail(machine: Machine, core: CoreState, channel: int, fault: int, address: int, now: int) -> None:
    _set_phase(machine, core, channel, Phase.IDLE, now)
    stop_with_fault(machine, core, fault, core.context.special[SpecialRegister.PC], address)


def _fetch_descriptor(machine: Machine, core: CoreState, channel: int, now: int) -> None:
    registers, at = core.node_special, channel * CHANNEL_STRIDE
    descriptor = registers[SpecialRegister.DMA0STATUS + at] >> 16
    if descriptor & 7 or descriptor + DESCRIPTOR_SIZE > SRAM_SIZE:
        _fail(machine, core, channel, FaultKind.BAD_DESCRIPTOR, descriptor, now)
        return
    config_and_strides = read_sram(machine, core, descriptor, 8, now)
    counts_and_strides = read_sram(machine, core, descriptor + 8, 8, now)
    addresses = read_sram(machine, core, descriptor + 16, 8, now)
    registers[SpecialRegister.DMA0CONFIG + at] = config_and_strides
    registers[SpecialRegister.DMA0STRIDE + at] = config_and_strides >> 32
    registers[SpecialRegister.DMA0COUNT + at] = counts_and_strides
    registers[SpecialRegister.DMA0SRCADDR + at] = addresses
    registers[SpecialRegister.DMA0DSTADDR + at] = addresses >> 32
    core.channels[channel].row_length = counts_and_strides & 0xFFFF
    core.channels[channel].outer_strides = counts_and_strides >> 32
    if config_and_strides & Mode.ENABLE:
        expect_competition(machine, core, EVERY_BANK, now)
        _set_phase(machine, core, channel, Phase.MOVING, now)
        remind(machine, core, channel, now + 1)
    else:
        _set_phase(machine, core, channel, Phase.IDLE, now)


def _move_item(machine: Machine, core: CoreState, channel: int, now: int) -> None:
    registers, at = core.node_special, channel * CHANNEL_STRIDE
    progress = core.channels[channel]
    config = registers[SpecialRegister.DMA0CONFIG + at]
    count = registers[SpecialRegister.DMA0COUNT + at]
    source = registers[SpecialRegister.DMA0SRCADDR + at]
    target = registers[SpecialRegister.DMA0DSTADDR + at]
    width = 1 << (config >> 5 & 3)
    if count & 0xFFFF == 0 or count >> 16 == 0 or not config & Mode.MASTER:
        _fail(
            machine,
            core,
            channel,
            FaultKind.BAD_DESCRIPTOR,
            registers[SpecialRegister.DMA0STATUS + at] >> 16,
            now,
        )
        return
    for address in (source, target):
        if address & (width - 1) or not exists(as_global(core, address), width):
            _fail(machine, core, channel, FaultKind.BAD_DMA, address, now)
            return
    reads = source >= SRAM_SIZE
    if node_of(source if reads else target) == DRAM_NODE and is_full(core):
        progress.awaits_link = True
        return
    if not reads:
        expect_competition(machine, core, EVERY_BANK, now)
        if was_busy(core, source, now - 1) or was_busy(core, target, now - 1):
            remind(machine, core, channel, now + 1)
            return

    is_last = count == 0x10001
    is_message = is_last and config & Mode.MESSAGE != 0
    if reads:
        kind = Kind.LAST_READ_0 + channel if is_message else Kind.DMA_READ
        pushback = send(machine, core, now, kind, as_global(core, source), width, as_global(core, target))
        off_chip = node_of(source) == DRAM_NODE or node_of(target) == DRAM_NODE
        progress.quarters += 4 * (pushback + (machine.link.dma_read if off_chip else timing.DMA_READ_ITEM))
    else:
        value = read_sram(machine, core, source, width, now)
        progress.quarters += timing.DMA_ITEM_QUARTERS + _write(
            machine, core, target, width, value, is_message, now
        )

    _advance(core, channel)
    if not is_last:
        remind(machine, core, channel, now + (progress.quarters >> 2))
        progress.quarters &= 3
    elif reads and is_message:
        _set_phase(machine, core, channel, Phase.AWAITING_DATA, now)
    else:
        _finish(machine, core, channel, now)


def _write(
    machine: Machine, core: CoreState, target: int, width: int, value: int, is_message: bool, now: int
) -> int:
    """Write an item, and give the quarter cycles that its route adds to the channel's pace."""
    if target < SRAM_SIZE:
        write_sram(machine, core, target, width, value, now)
        return 0
    target = as_global(core, target)
    pushback = send(machine, core, now, Kind.MESSAGE if is_message else Kind.WRITE, target, width, value)
    if node_of(target) == DRAM_NODE:
        return 0
    return 4 * pushback + timing.DMA_HOP_QUARTERS * hops(core.number, node_of(target))


def _advance(core: CoreState, channel: int) -> None:
    """Count an item off. At the end of a row, the outer strides replace the inner ones."""
    registers, at = core.node_special, channel * CHANNEL_STRIDE
    count = registers[SpecialRegister.DMA0COUNT + at] - 1
    strides = registers[SpecialRegister.DMA0STRIDE + at]
    if count & 0xFFFF == 0:
        strides = core.channels[channel].outer_strides & WORD
        count -= 1 << 16
        if count:
            count |= core.channels[channel].row_length
    registers[SpecialRegister.DMA0COUNT + at] = count
    registers[SpecialRegister.DMA0SRCADDR + at] += sign_extend(strides, 16)
    registers[SpecialRegister.DMA0DSTADDR + at] += sign_extend(strides >> 16, 16)


def _finish(machine: Machine, core: CoreState, channel: int, now: int) -> None:
    config = core.node_special[SpecialRegister.DMA0CONFIG + channel * CHANNEL_STRIDE]
    core.channels[channel].quarters = 0
    _set_phase(machine, core, channel, Phase.IDLE, now)
    if config & Mode.INTERRUPT:
        raise_interrupt(machine, core, Interrupt.DMA0 + channel, now)
    if config & Mode.CHAIN:
        core.node_special[SpecialRegister.DMA0STATUS + channel * CHANNEL_STRIDE] = (
            config & 0xFFFF0000 | Phase.FETCHING
        )
        remind(machine, core, channel, now + timing.DMA_SETUP)
