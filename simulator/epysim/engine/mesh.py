"""How long a packet takes to cross the chip, and what chaos adds to that."""

from epysim import timing
from epysim.engine.packets import post
from epysim.engine.state import MESH_PORTS, MESH_SLOTS, WORD, Kind, Machine
from epysim.memory_map import COLUMNS, CORES, node_of

WRITE_NETWORK = 0
READ_NETWORK = 1
EAST, WEST, SOUTH, NORTH, INTO_CORE = range(MESH_PORTS)
LONGEST_CHAOS_BITS = 11


def hops(source: int, target: int) -> int:
    return abs(source // COLUMNS - target // COLUMNS) + abs(source % COLUMNS - target % COLUMNS)


def network_of(kind: int) -> int:
    return READ_NETWORK if Kind.LOAD <= kind <= Kind.LAST_READ_1 else WRITE_NETWORK


def send_on_chip(
    machine: Machine, now: int, kind: int, source: int, address: int, width: int, value: int
) -> int:
    """Send a packet from one core to another, and give the cycles for which the mesh pushes back."""
    target = node_of(address)
    network = network_of(kind)
    routers = hops(source, target) + 1
    arrival = _cross(machine, network, source, target, 2 * now)
    waited = (arrival - 2 * now - routers * timing.ROUTER_HALF_CYCLES) >> 1
    delivery = timing.READ_SERVICE if network == READ_NETWORK else timing.WRITE_DELIVERY
    deliver_at(machine, ((arrival + 1) >> 1) + delivery, kind, source, address, width, value)
    return max(0, waited - routers * timing.ROUTER_BUFFER * _spacing(network))


def deliver_at(
    machine: Machine, time: int, kind: int, source: int, address: int, width: int, value: int
) -> None:
    """Have a packet arrive at `time`, or later under chaos, but never before an earlier one on its path."""
    path = (network_of(kind) * (CORES + 1) + source) * (CORES + 1) + node_of(address)
    if machine.chaos:
        time += _chaotic_delay(machine, network_of(kind))
    time = max(time, machine.last_arrival[path])
    machine.last_arrival[path] = time
    post(machine, time, kind, source, address, width, value)


def _spacing(network: int) -> int:
    return timing.READ_SPACING if network == READ_NETWORK else timing.WRITE_SPACING


def _cross(machine: Machine, network: int, router: int, target: int, time: int) -> int:
    """Book each link along the row and then the column. Times are in half cycles."""
    slot_length = 2 * _spacing(network)
    while True:
        if router % COLUMNS != target % COLUMNS:
            port, step = (EAST, 1) if router % COLUMNS < target % COLUMNS else (WEST, -1)
        elif router != target:
            port, step = (SOUTH, COLUMNS) if router < target else (NORTH, -COLUMNS)
        else:
            port, step = INTO_CORE, 0
        first = ((network * CORES + router) * MESH_PORTS + port) * MESH_SLOTS
        slot = (
            time // (2 * timing.READ_SPACING)
            if network == READ_NETWORK
            else time // (2 * timing.WRITE_SPACING)
        )
        while machine.taken_slots[first + slot % MESH_SLOTS] == (slot + 1) & WORD:
            slot += 1
        machine.taken_slots[first + slot % MESH_SLOTS] = slot + 1
        time = max(time, slot * slot_length) + timing.ROUTER_HALF_CYCLES
        if step == 0:
            return time
        router += step


def _chaotic_delay(machine: Machine, network: int) -> int:
    """Often nothing, and otherwise as likely to be a few cycles as a few thousand. Reads stay prompt."""
    state = machine.chaos * 6364136223846793005 + 1442695040888963406
    machine.chaos = state | 1
    if state >> 62 & 1:
        return 0
    bits = 1 + (state >> 48 & 0x3FFF) % (4 if network == READ_NETWORK else LONGEST_CHAOS_BITS)
    return state >> 32 & ((1 << bits) - 1)
