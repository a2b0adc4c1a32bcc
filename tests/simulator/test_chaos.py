"""Chaos mode breaks what a board may break, and nothing else."""

import epysim
import pytest
from simulator.baremetal import PROGRAMS, Run, compile_c

SAFE, DATA_ON_A_THIRD_CORE, DATA_IN_DRAM, READ_BACK_FROM_A_CORE, READ_BACK_FROM_DRAM = range(5)
SEEDS = range(5)


def relay(method, chaos):
    run = Run(compile_c(PROGRAMS / "relay.c"), [0, 1, 2], chaos=chaos)
    run.set_word("method", method)
    return run.finish()


@pytest.mark.parametrize(
    "race", [DATA_ON_A_THIRD_CORE, DATA_IN_DRAM, READ_BACK_FROM_A_CORE, READ_BACK_FROM_DRAM]
)
def test_a_race_that_an_orderly_chip_hides_is_caught_by_every_seed(race):
    assert relay(race, None).word("stale", 1) == 0
    assert all(relay(race, seed).word("stale", 1) > 0 for seed in SEEDS)


def test_writes_on_one_path_stay_in_order():
    assert [relay(SAFE, seed).word("stale", 1) for seed in range(20)] == [0] * 20


def test_a_seed_decides_the_whole_run():
    cycles = [relay(SAFE, seed).chip.cycle for seed in SEEDS]
    assert cycles == [relay(SAFE, seed).chip.cycle for seed in SEEDS]
    assert len(set(cycles)) == len(SEEDS)


def test_cores_start_at_different_times():
    run = Run(compile_c("int main(void) { return 0; }"), range(16), chaos=0).start()
    starts = [issued.cycle for issued in run.chip.trace(10**6) if issued.pc == 0]
    assert len(starts) == 16
    assert max(starts) - min(starts) > 1000


def test_unwritten_memory_and_registers_hold_junk():
    chip = epysim.Chip(chaos=0)
    assert len(set(chip.read(epysim.core_address(3, 0x7000), 256))) > 100
    assert len(set(chip.read(epysim.DRAM_BASE + 31 * 2**20, 256))) > 100
    assert len({chip.registers(3)[f"r{n}"] for n in range(64)}) == 64


def test_the_hosts_writes_keep_their_order_only_within_one_destination():
    chip = epysim.Chip(chaos=0)
    data, flag, far_flag = epysim.DRAM_BASE, epysim.DRAM_BASE + 64, epysim.core_address(0)
    overtaken = 0
    for round_ in range(1, 30):
        value = bytes([round_]) * 32
        for address in (data, flag, far_flag):
            chip.write(address, value)
        while chip.run(16):
            data_is_there = chip.read(data, 32) == value
            assert data_is_there or chip.read(flag, 32) != value
            overtaken += not data_is_there and chip.read(far_flag, 32) == value
        assert chip.read(data, 32) == chip.read(far_flag, 32) == value
    assert overtaken
