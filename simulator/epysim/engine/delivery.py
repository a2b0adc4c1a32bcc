"""What happens when a packet arrives."""

from epysim import timing
from epysim.engine.banks import take_bank
from epysim.engine.control import end_wait, raise_interrupt
from epysim.engine.dma import data_arrived, remind, step_channel
from epysim.engine.elink import choose_sender, is_full, occupy
from epysim.engine.far_fetch import take_line
from epysim.engine.load_store import finish_load
from epysim.engine.mesh import WRITE_NETWORK, deliver_at, network_of, send_on_chip
from epysim.engine.packets import post
from epysim.engine.registers import read_register, write_register
from epysim.engine.speculation import read_sram, write_sram
from epysim.engine.sram import extract, insert
from epysim.engine.state import LINK_RING, CoreState, Count, Kind, Machine, Packet, WaitReason
from epysim.memory_map import DRAM_BASE, DRAM_NODE, NODE_SIZE, SRAM_SIZE, Interrupt, core_id, node_of


def deliver(machine: Machine, packet: Packet, now: int) -> None:
    kind = packet.kind
    if kind == Kind.WRITE or kind == Kind.MESSAGE:
        _write(machine, packet, now)
    elif kind == Kind.REPLY:
        _take_reply(machine, machine.cores[node_of(packet.address)], packet.value, now)
    elif kind == Kind.DMA_STEP:
        core = machine.cores[packet.source]
        if packet.value == core.channels[packet.address].transfer:
            step_channel(machine, core, packet.address, now)
    elif kind == Kind.DMA_ARRIVED:
        data_arrived(machine, machine.cores[node_of(packet.address)], packet.value, now)
    elif kind == Kind.LINK_FREE:
        _use_link(machine, now)
    else:
        _answer(machine, packet, now)


def _write(machine: Machine, packet: Packet, now: int) -> None:
    node, offset = node_of(packet.address), packet.address % NODE_SIZE
    if node == DRAM_NODE:
        dword = (packet.address - DRAM_BASE) >> 3
        machine.dram[dword] = insert(machine.dram[dword], offset & 7, packet.width, packet.value)
        return
    core = machine.cores[node]
    if offset < SRAM_SIZE:
        take_bank(machine, core, offset, now)
        write_sram(machine, core, offset, packet.width, packet.value, now)
    else:
        write_register(machine, core, offset, packet.value, now)
    if packet.kind == Kind.MESSAGE:
        raise_interrupt(machine, core, Interrupt.MESSAGE, now)


def _answer(machine: Machine, packet: Packet, now: int) -> None:
    """Serve a read request."""
    node, offset, width = node_of(packet.address), packet.address % NODE_SIZE, packet.width
    if node == DRAM_NODE:
        value = extract(machine.dram[(packet.address - DRAM_BASE) >> 3], offset & 7, width)
    elif offset >= SRAM_SIZE:
        value = read_register(machine, machine.cores[node], offset, now)
    else:
        take_bank(machine, machine.cores[node], offset, now)
        value = read_sram(machine, machine.cores[node], offset, width, now)
        if packet.kind == Kind.TESTSET and value == 0:
            write_sram(machine, machine.cores[node], offset, width, packet.value, now)
    asker = core_id(packet.source) * NODE_SIZE
    if packet.kind == Kind.LOAD or packet.kind == Kind.TESTSET:
        _reply(machine, now, Kind.REPLY, node, asker, width, value)
        return
    _reply(machine, now, Kind.WRITE, node, packet.value, width, value)
    if packet.kind != Kind.DMA_READ:
        _reply(machine, now, Kind.DMA_ARRIVED, node, asker, width, packet.kind - Kind.LAST_READ_0)


def _reply(machine: Machine, now: int, kind: int, node: int, address: int, width: int, value: int) -> None:
    if node == DRAM_NODE:
        deliver_at(machine, now + timing.DRAM_READ_LATENCY, kind, node, address, width, value)
    elif node_of(address) == DRAM_NODE:
        deliver_at(machine, now + machine.link.write, kind, node, address, width, value)
    else:
        send_on_chip(machine, now, kind, node, address, width, value)


def _take_reply(machine: Machine, core: CoreState, value: int, now: int) -> None:
    if core.wait == WaitReason.LOAD:
        end_wait(machine, core, Count.REMOTE_LOAD_STALLS, now)
        finish_load(core.context, core.load_register, core.load_width, value)
    elif core.wait == WaitReason.FETCH:
        take_line(machine, core, value, now)


def _use_link(machine: Machine, now: int) -> None:
    """Carry one queued packet to DRAM, and let its sender go on if it was held up."""
    link = machine.link
    core = machine.cores[choose_sender(machine)]
    packet = core.link_queue[core.link_head]
    core.link_head = (core.link_head + 1) % LINK_RING
    core.link_count -= 1
    link.queued -= 1
    occupy(link, packet, now)
    if core.is_probed:
        core.probe.link_cycles += link.free_at - now
    if network_of(packet.kind) == WRITE_NETWORK and not machine.chaos:
        _write(machine, packet, now)
    else:
        deliver_at(machine, now, packet.kind, packet.source, packet.address, packet.width, packet.value)
    if link.queued:
        post(machine, link.free_at, Kind.LINK_FREE, 0, 0, 0, 0)
    # The host hears of a trap once the core's writes have reached DRAM, as it may need to read them.
    machine.needs_host |= core.trap_is_new and core.link_count == 0
    if is_full(core):
        return
    if core.wait == WaitReason.LINK:
        end_wait(machine, core, Count.REMOTE_STORE_STALLS, now)
    for channel in range(2):
        if core.channels[channel].awaits_link:
            core.channels[channel].awaits_link = False
            remind(machine, core, channel, now)
