"""The one link to DRAM, which all cores queue for."""

from epysim import timing
from epysim.engine.packets import fill, post
from epysim.engine.state import LINK_RING, CoreState, ELink, Kind, Machine, Packet
from epysim.memory_map import COLUMNS, ROWS


def join_queue(
    machine: Machine, core: CoreState, now: int, kind: int, address: int, width: int, value: int
) -> None:
    """Queue a packet for DRAM. The sender must then wait while `is_full`."""
    link = machine.link
    fill(
        core.link_queue[(core.link_head + core.link_count) % LINK_RING],
        kind,
        core.number,
        address,
        width,
        value,
    )
    core.link_count += 1
    link.queued += 1
    if link.queued == 1:
        post(machine, max(now + 1, link.free_at), Kind.LINK_FREE, 0, 0, 0, 0)


def is_full(core: CoreState) -> bool:
    return core.link_count >= timing.LINK_QUEUE


def choose_sender(machine: Machine) -> int:
    """Rows take turns. Within a row, each router alternates between its own core and those to its west."""
    link = machine.link
    while True:
        link.last_row = (link.last_row + 1) % ROWS
        first = link.last_row * COLUMNS
        waiting = 0
        for column in range(COLUMNS):
            waiting |= (machine.cores[first + column].link_count > 0) << column
        for column in range(COLUMNS - 1, -1, -1):
            west_waits = waiting & ((1 << column) - 1) != 0
            if waiting >> column & 1 and not (west_waits and link.west_goes_next[first + column]):
                link.west_goes_next[first + column] = True
                return first + column
            if west_waits:
                link.west_goes_next[first + column] = False


def occupy(link: ELink, packet: Packet, now: int) -> None:
    """Hold the link for as long as `packet` needs it."""
    is_write = packet.kind == Kind.WRITE or packet.kind == Kind.MESSAGE
    may_burst = is_write and packet.width == 8
    if may_burst and packet.source == link.burst_source and packet.address == link.burst_address:
        link.free_at = now + link.burst_write
    else:
        link.free_at = now + (link.write if is_write else link.read)
    link.burst_source = packet.source
    link.burst_address = packet.address + 8 if may_burst else 0
