"""The host's side of the chip: loading, access, running and faults."""

import _thread
import pickle
import random
import struct
import threading

import epysim
import numpy as np
import pytest
from epysim import DRAM_BASE, core_address
from simulator.baremetal import Run, assemble, compile_c
from simulator.images import BRANCH_TO_SELF, IDLE, JUMP_TO_R1, NOP, code, elf, increment, mov, trap

COUNT_FOR_EVER = elf({0: code(increment(0), 0xFFE0)})


def started(program, cores=(0,), **options):
    chip = epysim.Chip(**options)
    chip.load(program, cores)
    for core in cores:
        chip.start(core)
    return chip


def test_addresses_follow_the_parallellas_mesh():
    assert [core_address(core, 4) for core in (0, 3, 4, 15)] == [
        0x80800004,
        0x80B00004,
        0x84800004,
        0x8CB00004,
    ]


def test_memories_are_separate_and_exactly_as_large_as_the_chips():
    chip = epysim.Chip()
    for core in range(16):
        chip.write(core_address(core), bytes([core]) * 0x8000)
    chip.write(DRAM_BASE + 2**25 - 4, np.array([7], np.int32))
    assert [set(chip.read(core_address(core), 0x8000)) for core in range(16)] == [
        {core} for core in range(16)
    ]
    assert chip.read(DRAM_BASE + 2**25 - 4, 4) == b"\7\0\0\0"
    assert epysim.Chip().read(core_address(5), 4) == bytes(4)


@pytest.mark.parametrize(
    "address, size",
    [
        (0, 4),
        (core_address(0, 0x7FFD), 4),
        (core_address(0, 0xF0400), 2),
        (core_address(0, 0xF0444), 4),
        (core_address(3) + 2**20, 4),
        (DRAM_BASE - 1, 2),
        (DRAM_BASE + 2**25 - 1, 2),
        (2**32 + core_address(0), 4),
    ],
)
def test_the_host_cannot_reach_past_real_memory(address, size):
    with pytest.raises(ValueError, match="not within"):
        epysim.Chip().read(address, size)
    with pytest.raises(ValueError, match="not within"):
        epysim.Chip().write(address, bytes(size))


@pytest.mark.parametrize("core", [-1, 16])
def test_there_are_sixteen_cores(core):
    chip = epysim.Chip()
    for method in (chip.start, chip.registers, chip.counters, chip.step, chip.state):
        with pytest.raises(ValueError, match="no core"):
            method(core)


def test_run_tells_whether_the_limit_ended_it():
    chip = started(elf({0: code(*[NOP] * 100, IDLE)}))
    assert (chip.run(50), chip.cycle, chip.state(0)) == (True, 50, "running")
    assert (chip.run(10**30), chip.cycle, chip.state(0)) == (False, 105, "idle")
    assert (chip.run(50), chip.cycle) == (False, 105)


def test_an_endless_run_of_a_spinning_chip_leaves_it_usable():
    chip = started(elf({0: code(BRANCH_TO_SELF)}))
    assert chip.run(10**30)
    chip.write(core_address(0), code(IDLE))
    assert not chip.run(100)
    assert chip.state(0) == "idle"


def test_step_goes_one_instruction_at_a_time():
    chip = started(elf({0: code(mov(1, 42), increment(1), trap(3))}))
    assert [(issued.pc, issued.text) for issued in chip.step(0)] == [(0, "mov r1,0x2a")]
    assert chip.registers(0)["r1"] == 42
    assert [issued.text for issued in chip.step(0) + chip.step(0)] == ["add r1,r1,1", "trap 0x3"]
    assert (chip.registers(0)["r1"], chip.counters(0)["instructions"]) == (43, 3)
    assert chip.step(0) == chip.step(1) == []


@pytest.mark.parametrize("address", [0x100, core_address(1), DRAM_BASE])
def test_the_host_can_replace_running_code(address):
    chip = started(elf({0: code(JUMP_TO_R1), address: code(BRANCH_TO_SELF)}))
    chip.write(core_address(0, 0xF0004), struct.pack("<I", address))
    assert chip.run(10**6)
    chip.write(address if address > 0x8000 else core_address(0, address), code(mov(0, 9), trap(3)))
    assert not chip.run(10_000)
    assert chip.registers(0)["r0"] == 9


def test_a_core_can_replace_half_of_an_instruction_that_straddles_two_dwords():
    patched = ".balignw 8,0x01a2 | nop | nop | nop | 2: mov.l r20,#0x100"
    patch = "add r21,r21,r20 | mov r1,%low(2b+2) | ldrh r2,[r1] | add r2,r2,#0x10 | strh r2,[r1]"
    run = Run(assemble(f"mov r4,#3 | {patched} | {patch} | sub r4,r4,#1 | bne 2b")).finish()
    assert run.register("r21") == 0x100 + 0x200 + 0x300


def test_loading_resets_only_the_cores_it_names():
    chip = started(COUNT_FOR_EVER, [0, 1])
    chip.run(1000)
    chip.write(core_address(1, 0x5000), b"old")
    chip.load(elf({0: code(IDLE), DRAM_BASE: b"dram", core_address(7, 8): b"far"}), [1])
    assert (chip.state(0), chip.state(1)) == ("running", "idle")
    assert [chip.registers(1)[name] for name in ("r0", "config", "imask")] == [0, 0x400000, 0x3FE]
    assert chip.read(core_address(1, 0x5000), 3) == bytes(3)
    assert (chip.read(DRAM_BASE, 4), chip.read(core_address(7, 8), 3)) == (b"dram", b"far")


def test_the_loader_fills_in_the_sdks_config_blocks():
    source = """
    __attribute__((section("workgroup_cfg"))) uint32_t group[10];
    __attribute__((section("ext_mem_cfg"))) uint32_t memory[2];
    __attribute__((section("loader_cfg"))) uint32_t loader[4];
    int main(void) { return 0; }"""
    run = Run(compile_c(source), [5, 6, 7, 9, 10, 11])
    assert run.words("group", 10, core=11) == [3, 0, 0x849, 33, 9, 2, 3, 1, 2, 0xDEADBEEF]
    assert (run.words("memory", 2, core=5), run.word("loader", core=5)) == ([5, DRAM_BASE], 1)


@pytest.mark.parametrize(
    "image, message",
    [
        (b"", "not an ELF file"),
        (COUNT_FOR_EVER[:30], "truncated"),
        (COUNT_FOR_EVER[:-1], "truncated"),
        (elf({0: b"ab"}, machine=40), "built for EM_ARM"),
        (elf({0: b"ab"}, kind=1), "not a linked executable"),
        (elf({}), "nothing to load"),
        (elf({0x7FFF: b"ab"}), "past the end of a core's 32 KB"),
        (elf({DRAM_BASE + 2**25 - 1: b"ab"}), "past the end of the shared DRAM"),
        (elf({0x10000000: b"ab"}), "no memory"),
    ],
)
def test_bad_programs_are_refused(image, message):
    with pytest.raises(epysim.ElfError, match=message):
        epysim.Chip().load(image)


def test_damage_to_a_real_program_gives_no_other_error():
    image, choose, chip = assemble("nop"), random.Random(0), epysim.Chip()
    refused = 0
    for _ in range(300):
        damaged = bytearray(image)
        for _ in range(3):
            damaged[choose.randrange(-800, 150)] = choose.randrange(256)
        try:
            chip.load(bytes(damaged), [0])
        except epysim.ElfError:
            refused += 1
    assert 0 < refused < 300


def test_random_code_cannot_harm_the_simulator():
    choose, faults = random.Random(0), 0
    for seed in range(4):
        chip = epysim.Chip(chaos=seed)
        for _ in range(500):
            for core in range(16):
                if chip.state(core) != "running":
                    chip.write(core_address(core, 0xF0408), struct.pack("<I", choose.randrange(0, 0x8000, 2)))
                    chip.write(core_address(core, 0xF0440), struct.pack("<I", 1))
                    chip.write(core_address(core, 0xF0448), bytes(4))
            try:
                chip.run(5000)
            except epysim.CoreFault:
                faults += 1
    assert faults > 1000


@pytest.mark.parametrize(
    "instruction, address, message",
    [
        ("ldr r0,[r1]", 0x8000, "load from 0x8000"),
        ("str r0,[r1]", 0x80C00000, "store to 0x80c00000"),
        ("strb r0,[r1]", 0xF0400, "store to 0xf0400"),
        ("ldr r0,[r1]", 0x90000000, "load from 0x90000000"),
        ("ldrh r0,[r1]", 0x4001, "misaligned"),
        ("strd r2,[r1]", DRAM_BASE + 4, "misaligned"),
        ("testset r0,[r1,r2]", 0x4000, "TESTSET"),
        ("testset r0,[r1,r2]", DRAM_BASE, "TESTSET"),
        ("unimpl", None, "unknown instruction"),
        (".short 0x6464", None, "unknown instruction"),  # LDRD to an odd register.
        ("movts memprotect,r1", 0xF0608, "not simulated"),
    ],
)
def test_a_fault_names_the_core_the_place_and_the_address(instruction, address, message):
    value = address or 0
    run = Run(assemble(f"mov r1,#{value & 0xFFFF} | movt r1,#{value >> 16} | here: nop | {instruction}"), [6])
    with pytest.raises(epysim.CoreFault, match=rf"core 6 at 0x\w+ <here\+0x2>: .*{message}") as caught:
        run.finish()
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.core, fault.pc, fault.address) == (6, run["here"] + 2, address or fault.pc)
    assert (run.chip.state(6), run.chip.run(100)) == ("halted", False)


@pytest.mark.parametrize("target", [0x101, 0x8000, 0xF0000])
def test_a_jump_to_nowhere_is_a_fault(target):
    with pytest.raises(epysim.CoreFault, match=f"jump to {target:#x}"):
        Run(assemble(f"mov r1,#{target & 0xFFFF} | movt r1,#{target >> 16} | jr r1")).finish()


def test_faults_in_one_cycle_are_all_raised_and_other_cores_go_on():
    chip = started(elf({0: code(0x000F, 0x000F)}), [1, 2])
    chip.load(COUNT_FOR_EVER, [3])
    chip.start(3)
    for core in (1, 2):
        with pytest.raises(epysim.CoreFault, match=f"core {core} "):
            chip.run(1000)
    assert chip.run(1000)
    assert chip.registers(3)["r0"] == 201


def test_lowest_sp_is_that_of_the_deepest_store():
    run = Run(assemble("sub sp,sp,#400 | str r0,[sp] | add sp,sp,#400 | str r0,[sp]")).finish()
    assert run.chip.counters(0)["lowest_sp"] == 0x7FF0 - 400


@pytest.mark.parametrize("timed", [False, True])
def test_the_hosts_transfers_take_a_boards_time(timed):
    chip = started(COUNT_FOR_EVER, timed_host=timed)
    before = chip.host_cycles, chip.cycle
    chip.write(core_address(1), bytes(0x8000))
    cycles = 0x8000 / (14.62 * 2**20) * epysim.CLOCK_HZ
    assert chip.host_cycles - before[0] == pytest.approx(cycles, abs=1)
    assert chip.cycle - before[1] == pytest.approx(cycles if timed else 0, abs=1)


def test_ctrl_c_ends_an_endless_run_and_leaves_the_chip_sound():
    chip = started(COUNT_FOR_EVER)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        chip.run(10**15)
    assert 0 < chip.cycle < 10**15
    assert chip.registers(0)["r0"] == chip.cycle // 5 % 2**32
