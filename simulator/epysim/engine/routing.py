"""Which addresses exist, and which way a packet leaves a core."""

from epysim.engine.elink import join_queue
from epysim.engine.mesh import READ_NETWORK, network_of, send_on_chip
from epysim.engine.probing import note_packet
from epysim.engine.state import CoreState, Machine
from epysim.memory_map import DRAM_NODE, NODE_SIZE, NOWHERE, SRAM_SIZE, core_id, is_register, node_of


def as_global(core: CoreState, address: int) -> int:
    return core_id(core.number) * NODE_SIZE + address if address < NODE_SIZE else address


def is_memory(address: int) -> bool:
    """Whether a global address lies in DRAM or some core's SRAM."""
    node = node_of(address)
    return node == DRAM_NODE or (node != NOWHERE and address % NODE_SIZE < SRAM_SIZE)


def exists(address: int, width: int) -> bool:
    """Whether a global address is memory, or a register accessed as a word."""
    return is_memory(address) or (
        node_of(address) != NOWHERE and width == 4 and is_register(address % NODE_SIZE)
    )


def send(machine: Machine, core: CoreState, now: int, kind: int, address: int, width: int, value: int) -> int:
    """Send a packet to a global address, and give the cycles for which the mesh pushes back."""
    if core.is_probed:
        note_packet(core, network_of(kind) == READ_NETWORK, address, width)
    if node_of(address) == DRAM_NODE:
        join_queue(machine, core, now, kind, address, width, value)
        return 0
    return send_on_chip(machine, now, kind, core.number, address, width, value)
