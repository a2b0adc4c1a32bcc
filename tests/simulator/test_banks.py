"""Packets, the pipeline and DMA, when they want the same bank."""

import pytest
from epysim import core_address
from simulator.baremetal import Run, assemble
from simulator.test_dma import descriptor, start

CODE, BUSY, SPARE = 0x1800, 0x4000, 0x6000  # in three banks
ITEMS = 100
LOADS = f"mov r1,#{BUSY} | .rept 400 | ldr r20,[r1] | ldr r21,[r1] | ldr r22,[r1] | .endr"


def loads_under_fire(offset, reads=False):
    """Core 1 loads in every cycle, while core 0's DMA writes to it, or reads from it."""
    run = Run(assemble(LOADS), [1]).start()
    run.chip.run(100)
    there = core_address(1, offset)
    start(run.chip, descriptor(there, SPARE, ITEMS) if reads else descriptor(SPARE, there, ITEMS))
    assert not run.chip.run(10_000)
    return run.chip.cycle, run.chip.counters(1)


@pytest.mark.parametrize("reads", [False, True])
def test_each_packet_takes_a_cycle_from_a_core_that_keeps_its_bank_busy(reads):
    alone, undisturbed = loads_under_fire(SPARE, reads)
    shared, disturbed = loads_under_fire(BUSY + 8, reads)
    assert (shared - alone, undisturbed["packet_stalls"], disturbed["packet_stalls"]) == (ITEMS, 0, ITEMS)


def test_a_packet_takes_the_codes_bank_from_fetch():
    alone, _ = loads_under_fire(SPARE)
    shared, counters = loads_under_fire(CODE)
    assert 0 < shared - alone == counters["bank_stalls"] <= ITEMS


@pytest.mark.parametrize("offset", [BUSY, BUSY + 8, CODE])
def test_a_spin_that_is_skipped_loses_the_same_cycles_as_one_in_lockstep(offset):
    def stalls(advance):
        run = Run(assemble(f"mov r1,#{BUSY} | 1: ldr r0,[r1] | sub r0,r0,#0 | beq 1b"), [1]).start()
        for burst in range(40):
            # Two channels bring packets in neighbouring cycles, and each end of a run settles the spinning core.
            for channel in range(2):
                start(run.chip, descriptor(SPARE, core_address(1, offset), 20, strides=(0, 0)), channel)
            for cycles in (13 + burst % 11, 1, 1, 700):
                advance(run.chip, cycles)
        return run.chip.counters(1)

    skipping = stalls(lambda chip, cycles: chip.run(cycles))
    assert skipping == stalls(lambda chip, cycles: list(chip.trace(cycles, cores=[])))
    assert skipping["packet_stalls"] + skipping["bank_stalls"] > 100


def dma_beside_loads(source, target):
    """When the last item lands, while the DMA's own core loads in each of 1,200 cycles."""
    run = Run(assemble(LOADS)).start()
    run.chip.write(core_address(0, source), b"\1" * 8 * ITEMS)
    run.chip.run(100)
    start(run.chip, descriptor(source, target, ITEMS), at=0x2000)
    last = (target if target > 0x8000 else core_address(0, target)) + 8 * ITEMS - 1
    while run.chip.read(last, 1) != b"\1":
        run.chip.run(10)
    return run.chip.cycle, run.chip.counters(0)["packet_stalls"]


def test_dma_yields_to_the_core():
    neighbour = core_address(1, SPARE)
    assert dma_beside_loads(SPARE, neighbour)[0] < 350
    for source, target in [(BUSY, neighbour), (SPARE, BUSY)]:
        cycle, stalls = dma_beside_loads(source, target)
        assert 1200 + ITEMS < cycle < 1500 and stalls == 0
