"""Running ahead and skipping spins must give just what plain lockstep gives, however a run is cut up."""

import itertools
import random

import epysim
import numpy as np
import pytest
from simulator.baremetal import CYCLE_LIMIT, PROGRAMS, Run, assemble, compile_c

ALL = range(16)


def snapshot(chip):
    cores = [
        (chip.registers(core), chip.counters(core), chip.read(epysim.core_address(core), 0x8000))
        for core in ALL
    ]
    return chip.cycle, chip.read(epysim.DRAM_BASE, 256), cores


def crowd(seed, chaos=None):
    run = Run(compile_c(PROGRAMS / "crowd.c"), ALL, chaos=chaos)
    run.set_word("seed", seed)
    run.set_word("rounds", 150)
    return run.start()


def in_lockstep(chip, cycles=CYCLE_LIMIT):
    assert list(chip.trace(cycles, cores=[])) == []
    return snapshot(chip)


@pytest.mark.parametrize("chaos", [None, 7])
@pytest.mark.parametrize("seed", range(6))
def test_a_crowd_ends_as_it_does_in_lockstep(seed, chaos):
    run = crowd(seed, chaos)
    assert not run.chip.run(CYCLE_LIMIT)
    assert len({run.word("hash", core) for core in ALL}) == 16
    assert snapshot(run.chip) == in_lockstep(crowd(seed, chaos).chip)


@pytest.mark.parametrize("chaos", [None, 7])
@pytest.mark.parametrize("longest", [20, 600, 20_000])
def test_cutting_a_run_into_pieces_changes_nothing(longest, chaos):
    whole, pieces = crowd(1, chaos).chip, crowd(1, chaos).chip
    whole.run(CYCLE_LIMIT)
    lengths = random.Random(longest)
    while pieces.run(lengths.randrange(longest)):
        pass
    assert snapshot(pieces) == snapshot(whole)


def test_the_chip_is_exact_wherever_a_run_stops():
    fast, slow = crowd(2).chip, crowd(2).chip
    for cycles in itertools.islice(itertools.cycle([1, 4999, 30, 12_345]), 20):
        assert fast.run(cycles)
        assert snapshot(fast) == in_lockstep(slow, cycles)


def jacobi(sweeps):
    run = Run(compile_c(PROGRAMS / "jacobi.c"), ALL)
    run.set_word("sweeps", sweeps)
    return run


def test_a_solver_that_waits_for_its_neighbours_matches_numpy_and_lockstep():
    grid = np.zeros((16 * 8 + 2, 32), np.float32)
    grid[:, 0] = 100
    for _ in range(20):
        grid[1:-1, 1:-1] = 0.25 * ((grid[:-2, 1:-1] + grid[2:, 1:-1]) + (grid[1:-1, :-2] + grid[1:-1, 2:]))
    run = jacobi(20).finish()
    strips = [np.array(run.words("grids", 10 * 32, core), np.uint32).view(np.float32)[32:-32] for core in ALL]
    assert np.array_equal(np.concatenate(strips), grid[1:-1].ravel())
    assert snapshot(run.chip) == in_lockstep(jacobi(20).start().chip)


def test_a_spinning_core_counts_every_lap_of_a_wait_too_long_to_simulate():
    run = Run(assemble("mov r1,#0x4000 | 1: ldr r0,[r1] | sub r0,r0,#0 | beq 1b")).start()
    run.chip.run(1000)
    before = run.chip.counters(0)["instructions"]
    laps = 10**13
    assert run.chip.run(7 * laps)  # The load, a cycle's wait for it, the subtraction and a taken branch.
    assert run.chip.counters(0)["instructions"] - before == 3 * laps
    run.chip.write(epysim.core_address(0, 0x4000), b"\1")
    assert not run.chip.run(20)


def test_a_program_with_more_paths_than_the_decoded_code_has_room_for_still_runs():
    # Each lap writes a new routine of 2,000 instructions, with dependencies all its own, and calls it.
    source = """
    static volatile uint16_t code[2004];
    int main(void) {
        uint32_t state = 1, calls = 0;
        for (int lap = 0; lap < 60; lap++) {
            for (int i = 0; i < 2000; i++) {
                state = state * 1664525 + 1013904223;
                unsigned rd = 1 + (state >> 30) % 3, rn = state >> 24 & 3;
                code[i] = (uint16_t)(rd << 13 | rn << 10 | (state >> 23 & 1 ? 0x07 : 0x1a)); /* fadd, add */
            }
            code[2000] = 0x0093; /* add r0, r0, #1 */
            code[2001] = 0x194f;
            code[2002] = 0x0402; /* rts */
            calls = ((uint32_t(*)(uint32_t))(uint32_t)code)(calls);
        }
        return (int)calls;
    }"""
    assert Run(compile_c(source)).finish().register("r0") == 60
