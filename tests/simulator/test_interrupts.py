"""Interrupts, sleep, timers, and the instructions that involve other cores."""

import struct

import epysim
import pytest
from epysim.memory_map import SpecialRegister, special_address
from simulator.baremetal import Run, assemble, compile_c

UNMASK = "mov r0,#0 | movts imask,r0"
ALL = range(16)


def handler(number, body):
    """A handler, after the end of `main`. It starts by adding its number to the digits in r20."""
    record = f"lsl r20,r20,#4 | add r20,r20,#{number}"
    return f"| trap 4 | .global _interrupt_{number} | _interrupt_{number}: {record} | {body} | rti"


def latch(*numbers):
    return f"mov r0,#{sum(1 << number for number in numbers)} | movts ilatst,r0"


def signal(chip, core, number):
    chip.write(
        epysim.core_address(core, special_address(SpecialRegister.ILATST)), struct.pack("<I", 1 << number)
    )


def test_the_lowest_number_goes_first_and_masked_ones_wait():
    code = f"mov r0,#1<<5 | movts imask,r0 | {latch(9, 5, 3)} | mov r21,r20 | {UNMASK} | nop"
    run = Run(assemble(code + handler(3, "") + handler(5, "") + handler(9, ""))).finish()
    assert (run.register("r21"), run.register("r20"), run.register("ipend")) == (0x39, 0x395, 0)


def test_only_a_more_urgent_interrupt_breaks_into_a_handler():
    nested = f"movfs r30,iret | {latch(3, 9)} | gie | mov r21,r20 | movfs r22,ipend | gid | movts iret,r30"
    run = Run(
        assemble(f"{UNMASK} | {latch(5)}" + handler(3, "") + handler(5, nested) + handler(9, ""))
    ).finish()
    assert (run.register("r21"), run.register("r22"), run.register("r20")) == (0x53, 1 << 5, 0x539)


def test_gid_holds_an_interrupt_until_gie():
    run = Run(
        assemble(f"{UNMASK} | gid | {latch(9)} | mov r21,r20 | gie | mov r22,r20" + handler(9, ""))
    ).finish()
    assert (run.register("r21"), run.register("r22")) == (0, 9)


def test_imask_keeps_bits_that_mask_nothing():
    assert Run(assemble("mov r0,#0xffff | movts imask,r0 | movfs r1,imask")).finish().register("r1") == 0xFFFF


@pytest.mark.parametrize("padding, state", [("", "halted"), ("nop | nop | nop", "idle")])
def test_gie_and_idle_cannot_miss_a_wake_up_if_they_share_a_fetch_line(padding, state):
    code = f"{UNMASK} | gid | {latch(9)} | .balignw 8,0x01a2 | {padding} | gie | idle"
    assert Run(assemble(code + handler(9, ""))).finish().chip.state(0) == state


def test_the_host_wakes_a_sleeping_core():
    run = Run(assemble(f"{UNMASK} | idle" + handler(9, ""))).finish()
    assert run.chip.state(0) == "idle"
    signal(run.chip, 0, 9)
    assert not run.chip.run(100)
    assert (run.chip.state(0), run.register("r20")) == ("halted", 9)


def sleep_for(cycles, event):
    start = f"mov r0,#{cycles & 0xFFFF} | movt r0,#{cycles >> 16} | movts ctimer0,r0 | mov r0,#{event << 4}"
    return Run(assemble(f"{UNMASK} | {start} | movts config,r0 | idle" + handler(3, "")))


@pytest.mark.parametrize("event", [1, 2])
def test_a_timer_wakes_its_core_on_time_and_stops_at_zero(event):
    short, long = sleep_for(0x10000 + 1000, event).finish(), sleep_for(900_000_000, event).finish()
    assert long.chip.cycle - short.chip.cycle == 900_000_000 - 0x10000 - 1000
    assert (long.register("r20"), long.register("ctimer0")) == (3, 0)


def test_a_counting_timer_keeps_the_chip_busy():
    run = sleep_for(10**6, 1).start()
    assert run.chip.run(1000)
    before = run.register("ctimer0")
    assert run.chip.run(5000)
    assert before - run.register("ctimer0") == 5000


@pytest.mark.parametrize(
    "code, cause",
    [("swi", 1), ("mov r0,#8 | movts config,r0 | mov r1,#0 | movt r1,#0x80 | fmul r1,r1,r1", 3)],
)
def test_exceptions_record_their_cause(code, cause):
    run = Run(assemble(f"{UNMASK} | {code} | nop" + handler(1, "movfs r21,status"))).finish()
    assert (run.register("r20"), run.register("r21") >> 16 & 15) == (1, cause)


def test_wand_interrupts_every_core_once_the_last_has_arrived():
    source = """
    volatile uint32_t passed;
    __attribute__((interrupt)) void interrupt_8(void) { passed++; }
    int main(void) {
        WRITE_SPECIAL(imask, 0);
        for (int barrier = 0; barrier < 3; barrier++) {
            for (volatile unsigned i = 0; i < 20 * this_core(); i++) {}
            __asm__ volatile("gid\\nwand\\n.balignw 8, 0x01a2\\ngie\\nidle");
            WRITE_SPECIAL(status, READ_SPECIAL(status) & ~8u);
        }
        return 0;
    }"""
    run = Run(compile_c(source), ALL)
    run.cores = ALL[:-1]
    run.finish()
    assert [run.word("passed", core) for core in ALL] == [0] * 16
    run.cores = [15]
    run.finish()
    assert [run.word("passed", core) for core in ALL] == [3] * 16


def test_sync_starts_every_core():
    run = Run(assemble("gid | movfs r1,coreid | mov r0,#0x808 | sub r0,r0,r1 | bne 1f | sync | 1:"), ALL)
    run.cores = [0]
    run.finish()
    assert [run.register("r1", core) for core in ALL] == [0x808 + 64 * (n // 4) + n % 4 for n in ALL]


def test_a_breakpoint_halts_until_the_host_resumes():
    run = Run(assemble("bkpt | mov r20,#1")).finish()
    assert (run.chip.state(0), run.register("debugstatus"), run.register("r20")) == ("halted", 1, 0)
    run.chip.write(epysim.core_address(0, special_address(SpecialRegister.DEBUGCMD)), bytes(4))
    run.chip.run(10)
    assert run.register("r20") == 1


@pytest.mark.parametrize("chaos", [None, 1, 2])
def test_testset_makes_a_lock(chaos):
    source = """
    volatile uint32_t lock, total;
    int main(void) {
        for (int i = 0; i < 10; i++) {
            uint32_t held;
            do {
                held = 1;
                __asm__ volatile("testset %0, [%1, %2]" : "+r"(held) : "r"(ON_CORE(0, &lock)), "r"(0));
            } while (held);
            *ON_CORE(0, &total) += 1;
            *ON_CORE(0, &lock) = 0;
        }
        return 0;
    }"""
    assert Run(compile_c(source), ALL, chaos=chaos).finish().word("total") == 160
