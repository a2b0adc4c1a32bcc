"""Every timing constant of the model, in core clock cycles, each with its source.

"Manual" is Adapteva's Epiphany Architecture Reference. "Fitted" names the measurement from a real board
that the value was chosen to match; docs/simulator.md lists them. "Assumed" means that no source settles it.
"""

from typing import NamedTuple

CLOCK_HZ = 600_000_000  # The Parallella's setting, checked against wall time by the EBSP project.

# The pipeline. A distance is from the producer's issue to the consumer's; 1 is back to back.
INTEGER_DISTANCE = 1  # Manual.
LOAD_DISTANCE = 2  # Manual.
FPU_DISTANCE = 5  # Manual. One less when truncating.
FPU_OPERAND_DELAY = 1  # Manual: the FPU waits this much longer for a load or an integer result.
STORE_DATA_ADVANCE = 1  # Manual: a store takes an FPU result as its data this much sooner.
TAKEN_BRANCH = 3  # Manual. Assumed for interrupt entry too.
SPLIT_TARGET = 1  # Manual: the branch lands on a 32-bit instruction that crosses a fetch line.
NARROW_LOAD = 2  # Manual: byte and halfword loads.
FETCH_LINE = 8  # Manual: the bytes that a bank delivers in a cycle.
FETCH_AHEAD = 24  # Fitted to the FIR filter in DRAM: the bytes by which fetch can lead execution.

# The mesh.
ROUTER_HALF_CYCLES = 3  # Manual: 1.5 cycles for each router passed.
WRITE_SPACING = 1  # Manual: a link carries one write a cycle.
READ_SPACING = 8  # Manual: a link carries one read request in 8 cycles.
ROUTER_BUFFER = 1  # Manual: the packets that a router holds before it pushes back.
WRITE_DELIVERY = 1  # Fitted to flag ping-pong: into the mesh and out again, besides the routers.
READ_SERVICE = 8  # Fitted to memcpy from another core: the part of a remote load that is not travel.
BROADCAST = 10  # Assumed: WAND, SYNC and MBKPT reach every core in the time of a corner-to-corner write.

# DMA.
DMA_SETUP = 10  # Assumed: fetching a descriptor.
DMA_ITEM_QUARTERS = 7  # Fitted, with the next, to DMA writes over one hop and over six.
DMA_HOP_QUARTERS = 1
DMA_READ_ITEM = 9  # Fitted to a DMA read from another core.

# The eLink.
DRAM_READ_LATENCY = 515  # Fitted to DRAM loads from one core.
LINK_QUEUE = 6  # Assumed: the packets that a core posts before it stalls.


class LinkSpeed(NamedTuple):
    """Cycles for which one transaction holds the eLink."""

    write: int
    burst_write: int  # A dword that follows the same core's dword at the address before.
    read: int
    dma_read: int  # Not the link's time but one channel's pace.


# Fitted to the EBSP project's DRAM measurements of 2015.
SLOW_LINK = LinkSpeed(write=32, burst_write=18, read=35, dma_read=51)
# Later drivers double the link's clock. Fitted to the vendor's bandwidth test, and `read` to inverting words.
FAST_LINK = LinkSpeed(write=16, burst_write=9, read=27, dma_read=29)

# The host, in MiB a second. From the vendor's bandwidth test.
HOST_SRAM_WRITE = 14.62
HOST_SRAM_READ = 17.85
HOST_DRAM_WRITE = 100.71
HOST_DRAM_READ = 135.42
