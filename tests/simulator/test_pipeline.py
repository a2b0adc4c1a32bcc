"""Issue times against the tables in the architecture manual."""

import pytest
from simulator.baremetal import Run, assemble

# r6 points into a bank of its own, and r7 into the code's.
PREPARE = "mov r6,#0x4000 | mov r7,#0x1000 | mov r5,#{config} | movts config,r5 | b first | .balign 8"


def issue_times(code, config=0):
    """The cycle in which each instruction issues, counted from the first."""
    run = Run(assemble(f"{PREPARE.format(config=config)} | first: {code}")).start()
    cycles = [issued.cycle for issued in run.chip.trace(10_000) if issued.pc >= run["first"]]
    return [cycle - cycles[0] for cycle in cycles[:-1]]


ADD, LOAD, FADD = "add r0,r1,r1", "ldr r0,[r6]", "fadd r0,r1,r1"


@pytest.mark.parametrize(
    "producer, consumer, distance, truncating",
    [
        (ADD, "add r2,r0,r0", 1, 1),
        (ADD, "str r0,[r6]", 1, 1),
        (ADD, "fadd r2,r0,r1", 2, 2),
        (ADD, "fmadd r0,r1,r1", 2, 2),
        (LOAD, "add r2,r1,r0", 2, 2),
        (LOAD, "ldr r2,[r6,r0]", 2, 2),
        (LOAD, "str r0,[r6]", 2, 2),
        (LOAD, "fadd r2,r0,r1", 3, 3),
        ("ldrd r0,[r6]", "add r2,r1,r1", 2, 2),
        ("ldr r0,[r6],#1", "ldr r1,[r6]", 1, 1),
        (FADD, "fadd r2,r0,r1", 5, 4),
        (FADD, "add r2,r0,r1", 5, 4),
        (FADD, "mov r0,#1", 5, 4),
        (FADD, "movts iret,r0", 5, 4),
        (FADD, "movbeq r2,r3", 5, 4),
        (FADD, "bblt first", 5, 4),
        (FADD, "ldr r2,[r6,r0]", 5, 4),
        (FADD, "str r0,[r6]", 4, 3),
        ("fadd r1,r2,r2", "strd r0,[r6]", 4, 3),
        (FADD, "fadd r2,r1,r1", 1, 1),
    ],
)
def test_distance_from_producer_to_consumer(producer, consumer, distance, truncating):
    assert issue_times(f"{producer} | {consumer}") == [0, distance]
    assert issue_times(f"{producer} | {consumer}", config=1) == [0, truncating]


@pytest.mark.parametrize(
    "code, times",
    [
        ("fadd r0,r1,r1 | add r2,r3,r3 | add r4,r3,r3", [0, 0, 1]),
        ("ldr r2,[r6] | fadd r0,r1,r1 | str r3,[r6] | fadd r4,r1,r1", [0, 0, 1, 1]),
        ("fadd r0,r1,r1 | add r1,r3,r3", [0, 0]),  # Overwriting an operand is no dependency.
        ("fadd r0,r1,r1 | nop | fadd r2,r1,r1 | movfs r3,iret", [0, 1, 2, 3]),
        ("fadd r0,r1,r1 | nop | nop | add r2,r0,r0", [0, 1, 2, 5]),
        ("ldrb r0,[r6] | add r2,r3,r3", [0, 3]),
        ("ldrh r0,[r6] | add r2,r0,r0", [0, 3]),
        ("sub r0,r0,r0 | bne first | nop", [0, 1, 2]),
        ("sub r0,r0,r0 | beq 1f | nop | 1: nop", [0, 1, 5]),
        ("bl 1f | 1: nop", [0, 4]),
        ("b.s 1f | nop | 1: add r20,r20,r20", [0, 4]),
        ("b.s 1f | nop | nop | 1: add r20,r20,r20", [0, 5]),  # It crosses an 8-byte boundary.
        ("b.s 1f | nop | nop | 1: add r0,r0,r0", [0, 4]),
    ],
)
def test_sequences(code, times):
    assert issue_times(code) == times


def test_data_in_the_codes_bank_competes_with_instruction_fetch():
    assert issue_times("str r20,[r6] | " * 101)[-1] == 100
    # The bank has to serve 100 stores and 50 fetches, less what was fetched ahead.
    assert 144 <= issue_times("str r20,[r7] | " * 101)[-1] <= 150
    assert issue_times("str r20,[r7] | nop | nop | " * 10 + "nop")[-1] == 30


def hardware_loop(body, laps):
    setup = f"mov r0,%low(2f) | movts ls,r0 | mov r0,%low(3f-4) | movts le,r0 | mov r0,#{laps} | movts lc,r0"
    run = Run(assemble(f"{setup} | .balignw 8,0x01a2 | 2: {body} | 3:")).finish()
    return run.chip.cycle, run.register("r20"), run.register("lc")


def test_a_hardware_loop_costs_only_its_body():
    body = "add r20,r20,#1 | " * 8
    (short, _, _), (long, total, left) = hardware_loop(body, 10), hardware_loop(body, 110)
    assert (long - short, total, left) == (800, 880, 0)


def test_dependencies_reach_round_a_hardware_loop():
    body = "fadd r21,r22,r22 | " + "add r20,r20,#1 | " * 6 + "fadd r22,r23,r23"
    # The last addition goes with the sixth add, five cycles before the first can use its result.
    assert hardware_loop(body, 110)[0] - hardware_loop(body, 10)[0] == 100 * (5 + 5)


@pytest.mark.parametrize(
    "event, code, count",
    [
        (1, "nop | nop | nop", 4),  # The clock, which also runs during the last MOVTS.
        (4, "add r1,r1,r1 | ldr r2,[sp] | fadd r3,r4,r4 | nop", 2),
        (5, "add r1,r1,r1 | fadd r3,r4,r4 | fmul r2,r4,r4", 2),
        (6, "add r1,r1,r1 | fadd r3,r4,r4 | fmul r2,r4,r4", 1),
        (7, "ldrb r1,[sp] | ldrh r2,[sp]", 4),
        (8, "fadd r1,r4,r4 | fadd r2,r1,r1", 4),
    ],
)
@pytest.mark.parametrize("timer", [0, 1])
def test_timers_count_events(timer, event, code, count):
    start = f"mov r0,#1000 | movts ctimer{timer},r0 | mov r0,#{event << 4 + 4 * timer} | movts config,r0"
    run = Run(assemble(f"{start} | {code} | movts config,r5 | nop")).finish()
    assert 1000 - run.register(f"ctimer{timer}") == count
