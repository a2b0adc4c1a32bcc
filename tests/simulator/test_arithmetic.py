"""Single instructions against exact arithmetic."""

import random
import struct
from fractions import Fraction

import epysim
import numpy as np
import pytest
from epysim.memory_map import Config, Status
from simulator.baremetal import Run, assemble

CASES = 0x4000
WORD = 0xFFFFFFFF
SIGN, INFINITY, LARGEST, SMALLEST, NAN = 0x80000000, 0x7F800000, 0x7F7FFFFF, 0x00800000, 0x7FC00000
INTEGERS = [0, 1, 2, 31, 32, 0x7FFFFFFF, 0x80000000, 0x80000001, WORD, 0x12345678, 0xDEADBEEF]
PAIRS = [(0, n, m) for n in INTEGERS for m in INTEGERS]


def execute(instruction, cases, config=0):
    """Give r0, r1 and r2 each case's values in turn, and return r0 and STATUS after `instruction`."""
    run = Run(
        assemble(
            f"""mov r4,#{CASES} | ldrd r6,[r4],#1 | movts config,r7 | mov r5,#0
            1: ldrd r0,[r4] | ldr r2,[r4,#2] | movts status,r5 | {instruction} | movfs r1,status
            strd r0,[r4],#2 | sub r6,r6,#1 | bne 1b"""
        )
    )
    table = struct.pack("<2I", len(cases), config) + b"".join(struct.pack("<3I4x", *case) for case in cases)
    run.chip.write(epysim.core_address(0, CASES), table)
    run.finish()
    return list(
        struct.iter_unpack("<2I8x", run.chip.read(epysim.core_address(0, CASES + 8), 16 * len(cases)))
    )


def signed(value):
    return value - (value >> 31 << 32)


def flags(status, *names):
    return tuple(bool(status & Status[name]) for name in names)


@pytest.mark.parametrize("name, sign", [("add", 1), ("sub", -1)])
def test_sums_set_all_the_flags(name, sign):
    for (_, n, m), (result, status) in zip(PAIRS, execute(f"{name} r0,r1,r2", PAIRS), strict=True):
        carry = n + m > WORD if sign > 0 else n >= m
        overflow = signed(n) + sign * signed(m) != signed(result)
        assert result == (n + sign * m) & WORD
        assert flags(status, "AZ", "AN", "AC", "AV", "AVS") == (
            not result,
            result >= SIGN,
            carry,
            overflow,
            overflow,
        )


LOGIC = {
    "and r0,r1,r2": lambda n, m: n & m,
    "orr r0,r1,r2": lambda n, m: n | m,
    "eor r0,r1,r2": lambda n, m: n ^ m,
    "lsl r0,r1,r2": lambda n, m: n << m % 32,
    "lsr r0,r1,r2": lambda n, m: n >> m % 32,
    "asr r0,r1,r2": lambda n, m: signed(n) >> m % 32,
    "bitr r0,r1": lambda n, m: int(f"{n:032b}"[::-1], 2),
}


@pytest.mark.parametrize("instruction", LOGIC)
def test_logic_clears_carry_and_overflow(instruction):
    for (_, n, m), (result, status) in zip(
        PAIRS, execute(f"sub r0,r1,r2 | {instruction}", PAIRS), strict=True
    ):
        assert result == LOGIC[instruction](n, m) & WORD
        assert flags(status, "AZ", "AN", "AC", "AV") == (not result, result >= SIGN, False, False)


def test_conditions_after_a_subtraction_compare_its_operands():
    names = ["eq", "ne", "gtu", "gteu", "lteu", "ltu", "gt", "gte", "lt", "lte"]
    tests = [
        f"mov r3,#{1 << n} | orr r3,r3,r0 | sub r8,r1,r2 | mov{name} r0,r3" for n, name in enumerate(names)
    ]
    for (_, n, m), (result, _) in zip(PAIRS, execute(" | ".join(tests), PAIRS), strict=True):
        a, b = signed(n), signed(m)
        expected = [n == m, n != m, n > m, n >= m, n <= m, n < m, a > b, a >= b, a < b, a <= b]
        assert [bool(result >> bit & 1) for bit in range(10)] == expected


OPERATIONS = {
    "add": lambda d, n, m: n + m,
    "sub": lambda d, n, m: n - m,
    "mul": lambda d, n, m: n * m,
    "madd": lambda d, n, m: d + n * m,
    "msub": lambda d, n, m: d - n * m,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_fpu_in_integer_mode_keeps_32_bits_and_its_zero_flag_ignores_the_top_one(name):
    cases = [(7 * n & WORD, n, m) for _, n, m in PAIRS]
    for case, (result, status) in zip(
        cases, execute(f"i{name} r0,r1,r2", cases, Config.INTEGER_MODE), strict=True
    ):
        assert result == OPERATIONS[name](*case) & WORD
        assert flags(status, "BZ", "BN") == (result & ~SIGN == 0, result >= SIGN)


def bits(value):
    return int(np.float32(value).view(np.uint32))


def exact(word):
    return Fraction(float(np.uint32(word).view(np.float32)))


def rounded(value, truncate):
    """The float for a fraction that lies well inside the range of floats."""
    scale = Fraction(2) ** (abs(value).numerator.bit_length() - value.denominator.bit_length() - 24)
    while abs(value / scale) >= 1 << 24:
        scale *= 2
    return float((int if truncate else round)(value / scale) * scale)


@pytest.mark.parametrize("truncate", [0, Config.TRUNCATE])
@pytest.mark.parametrize("name", OPERATIONS)
def test_float_results_are_rounded_once(name, truncate):
    choose = random.Random(name)
    cases = [
        [bits(choose.uniform(-2, 2) * 2.0 ** choose.choice([0, 0, 1, -24, 30, -40])) for _ in range(3)]
        for _ in range(800)
    ]
    # The product lies midway between two floats, and the addend is too small to show in a double.
    cases += [(bits(sign * 2.0**-80), bits(1 + 2**-12), bits(1 + 2**-12)) for sign in (1, -1)]
    for case, (result, _) in zip(cases, execute(f"f{name} r0,r1,r2", cases, truncate), strict=True):
        assert result == bits(rounded(OPERATIONS[name](*map(exact, case)), truncate))


@pytest.mark.parametrize(
    "instruction, n, m, config, expected, raised",
    [
        ("fadd r0,r1,r2", 1, 0x007FFFFF, 0, 0, "BZ"),  # Denormal operands count as zero.
        ("fmul r0,r1,r2", SIGN | 1, bits(2.0**100), 0, SIGN, "BZ BN"),
        ("fmul r0,r1,r2", SMALLEST, bits(-0.5), 0, SIGN, "BZ BN BUS"),  # Even an exact denormal is lost.
        ("fmul r0,r1,r2", SMALLEST, bits(1), 0, SMALLEST, ""),
        ("fadd r0,r1,r2", LARGEST, LARGEST, 0, INFINITY, "BV BVS"),
        ("fadd r0,r1,r2", LARGEST, LARGEST, Config.TRUNCATE, LARGEST, "BV BVS"),
        ("fadd r0,r1,r2", INFINITY, bits(1), 0, INFINITY, ""),
        ("fsub r0,r1,r2", bits(3), bits(3), 0, 0, "BZ"),
        ("fsub r0,r1,r2", INFINITY, INFINITY, 0, NAN, "BIS"),
        ("fadd r0,r1,r2", NAN, bits(-1), 0, SIGN | NAN, "BN BIS"),  # A NaN has the XOR of the signs.
        ("fabs r0,r1", bits(-2.5), 0, 0, bits(2.5), ""),
        ("fabs r0,r1", SIGN | 1, 0, 0, 0, "BZ"),
        ("float r0,r1", 2**24 + 3, 0, 0, bits(2**24 + 4), ""),
        ("float r0,r1", 2**24 + 3, 0, Config.TRUNCATE, bits(2**24 + 2), ""),
        ("float r0,r1", SIGN, 0, 0, bits(-(2**31)), "BN"),
        ("fix r0,r1", bits(2.5), 0, 0, 2, ""),
        ("fix r0,r1", bits(3.5), 0, 0, 4, ""),
        ("fix r0,r1", bits(-3.9), 0, Config.TRUNCATE, -3 & WORD, "BN"),
        ("fix r0,r1", bits(2**31), 0, 0, 0x7FFFFFFF, ""),
        ("fix r0,r1", bits(-1e20), 0, 0, SIGN, "BN"),  # Not zero, though its low 31 bits are.
        ("fix r0,r1", NAN, 0, 0, WORD, "BN BIS"),
    ],
)
def test_float_edge_cases(instruction, n, m, config, expected, raised):
    # The old value of rd is a NaN, which must not matter.
    ((result, status),) = execute(instruction, [(NAN, n, m)], config)
    assert result == expected
    assert {flag.name for flag in Status if flag.name.startswith("B") and status & flag} == set(
        raised.split()
    )


@pytest.mark.parametrize(
    "instruction, expected",
    [
        ("ldrb r0,[r3,#7]", 0xF8),
        ("ldrh r0,[r3,#3]", 0xF8F7),
        ("mov r8,#4 | add r3,r3,#8 | ldr r0,[r3,-r8]", 0xF8F7F6F5),
        ("ldrd r8,[r3],#-2 | sub r0,r3,r4", -16 & WORD),
        ("mov r8,#6 | ldrh r9,[r3],-r8 | sub r0,r3,r4", -6 & WORD),
        ("strb r5,[r3,#1] | strh r5,[r3,#1] | ldr r0,[r3]", 0xF1),
        ("str r1,[r3],#1 | str r5,[r3,#-1] | ldr r0,[r4]", 0),
    ],
)
def test_addressing(instruction, expected):
    assert execute(f"mov r3,r4 | {instruction}", [(0xF4F3F2F1, 0xF8F7F6F5, 0)])[0][0] == expected
