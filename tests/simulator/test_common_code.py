"""Cores use one copy of their decoded code while it is the same, and each must still run what its own memory holds."""

import struct

import epysim
import pytest
from simulator.baremetal import CYCLE_LIMIT, Run, assemble

ALL = range(16)
# Adds a constant to r0 as many times as r1 says, once the flag is set.
ADDER = """
    mov r0,#0 | mov r2,#0x4000
    1: ldr r1,[r2] | sub r1,r1,#0 | beq 1b
    .global patch | patch: add r0,r0,#{} | sub r1,r1,#1 | bne patch
"""


def add_to_r0(constant):
    return struct.pack("<H", 0x13 | constant << 7)


def release(chip, laps, cores=ALL):
    for core in cores:
        chip.write(epysim.core_address(core, 0x4000), struct.pack("<I", laps))
    assert not chip.run(CYCLE_LIMIT)
    return [chip.registers(core)["r0"] for core in cores]


@pytest.mark.parametrize(
    "laps", [10, 1_000_000]
)  # The longer run has them try the common code again, many times.
def test_different_programs_at_the_same_addresses(laps):
    chip = epysim.Chip()
    for core in ALL:
        chip.load(assemble(ADDER.format(1 + core % 3)), [core])
        chip.start(core)
    assert release(chip, laps) == [laps * (1 + core % 3) for core in ALL]


@pytest.mark.parametrize("patched", [0, 7])
def test_a_patch_to_running_code_reaches_only_its_own_core(patched):
    run = Run(assemble(ADDER.format(0)), ALL)
    for core in ALL:
        run.chip.write(epysim.core_address(core, 0x4000), struct.pack("<I", 5000))
    run.start().chip.run(10_000)
    while run.register("pc", patched) != run["patch"]:
        run.chip.run(1)
    laps_left = run.register("r1", patched)
    assert 0 < laps_left < 5000
    run.chip.write(epysim.core_address(patched, run["patch"]), add_to_r0(2))
    assert release(run.chip, 0) == [2 * laps_left if core == patched else 0 for core in ALL]


def test_a_core_notices_a_patch_to_code_that_only_another_has_run():
    run = Run(assemble(ADDER.format(1)), [0, 1])
    run.chip.start(0)
    assert release(run.chip, 10, [0]) == [10]
    run.chip.write(epysim.core_address(1, run["patch"]), add_to_r0(3))
    run.chip.start(1)
    assert release(run.chip, 10, [1]) == [30]


def test_spinning_cores_are_each_freed_by_a_patch_from_a_third():
    # Core 0 turns the others' `b spin` into a NOP, one after the other.
    source = """
        movfs r0,coreid | mov r1,#0x808 | sub r0,r0,r1 | beq 1f
        spin: b spin | b 3f
        1: mov r2,#spin | mov r3,#0x1a2
        movt r2,#0x8090 | mov r1,#2000 | 2: sub r1,r1,#1 | bne 2b | strh r3,[r2]
        movt r2,#0x80a0 | mov r1,#2000 | 2: sub r1,r1,#1 | bne 2b | strh r3,[r2]
        3:
    """
    fast, slow = Run(assemble(source), range(3)).finish(), Run(assemble(source), range(3)).start()
    list(slow.chip.trace(CYCLE_LIMIT, cores=[]))
    counters = [fast.chip.counters(core) for core in range(3)]
    assert counters == [slow.chip.counters(core) for core in range(3)]
    assert 2000 < counters[1]["instructions"] < counters[2]["instructions"] - 2000
