"""Everything that is on its way, in a binary heap by time of arrival."""

from epysim.engine.state import NEVER, PACKET_CAPACITY, FaultKind, Machine, Packet
from epysim.memory_map import CORES
from epysim.records import copy_record


def post(machine: Machine, time: int, kind: int, source: int, address: int, width: int, value: int) -> None:
    if machine.packet_count == PACKET_CAPACITY:
        core = machine.cores[source % CORES]
        core.fault, core.fault_address = FaultKind.FLOODED, address
        machine.needs_host = True
        return
    index = machine.packet_count
    machine.packet_count += 1
    # The newest packet goes after all others of its time.
    while index > 0 and machine.packets[(index - 1) >> 1].time > time:
        copy_record(machine.packets[index], machine.packets[(index - 1) >> 1])
        index = (index - 1) >> 1
    packet = machine.packets[index]
    machine.packet_serial += 1
    packet.time, packet.serial = time, machine.packet_serial
    fill(packet, kind, source, address, width, value)


def fill(packet: Packet, kind: int, source: int, address: int, width: int, value: int) -> None:
    packet.kind, packet.source, packet.address, packet.width, packet.value = (
        kind,
        source,
        address,
        width,
        value,
    )


def next_arrival(machine: Machine) -> int:
    return machine.packets[0].time if machine.packet_count else NEVER


def take_first(machine: Machine) -> None:
    """Move the earliest packet to `machine.arriving`."""
    packets = machine.packets
    copy_record(machine.arriving, packets[0])
    machine.packet_count -= 1
    count = machine.packet_count
    index = 0
    while 2 * index + 1 < count:
        child = 2 * index + 1
        if child + 1 < count and _is_before(packets[child + 1], packets[child]):
            child += 1
        if _is_before(packets[count], packets[child]):
            break
        copy_record(packets[index], packets[child])
        index = child
    copy_record(packets[index], packets[count])


def _is_before(one: Packet, other: Packet) -> bool:
    return one.time < other.time or (one.time == other.time and one.serial < other.serial)
