"""Every form of instruction that machine code uses, as binutils assembles its text."""

import itertools
import random
import struct
import subprocess

from toolchain import tool

from epy.compiler.native.codegen.assembly import SPECIAL, AsmLabel, Line, Register, encode, text
from epy.compiler.native.mir.ssa import Condition

CONDITIONS = [condition.name.lower() for condition in Condition]


def sample_lines(generator):
    def high():
        return Register(generator.randrange(8, 64, 2))  # with one of these, there is no short form

    def any_():
        return Register(generator.randrange(64))

    for op in "add sub and orr eor lsl lsr asr fadd fsub fmul fmadd fmsub imul".split():
        yield from ((op, operands) for operands in itertools.permutations([high(), any_(), any_()]))
    yield from ((op, (any_(), high(), generator.randrange(-1024, 1024))) for op in ("add", "sub"))
    yield from ((op, (high(), any_(), generator.randrange(32))) for op in ("lsl", "lsr", "asr"))
    yield from ((f"mov{condition}", (any_(), high())) for condition in [*CONDITIONS, ""])
    yield from ((op, (high(), generator.randrange(1 << 16))) for op in ("mov", "movt"))
    yield from ((op, (any_(), high())) for op in ("float", "fix"))
    yield from (("movts", (name, high())) for name in SPECIAL)
    yield "jr", (high(),)
    for op, (suffix, width), moves in itertools.product(
        ("ldr", "str"), (("b", 1), ("h", 2), ("", 4), ("d", 8)), (False, True)
    ):
        for offset in (width * generator.randrange(-2047, 2048), any_()):
            item = high()
            yield op + suffix, (item, Register((item + generator.randrange(2, 64)) % 64), offset, moves)


def assembled(source, tmp_path):
    (tmp_path / "a.s").write_text(source)
    for command in (["as", "a.s", "-o", "a.o"], ["objcopy", "-O", "binary", "a.o", "a.bin"]):
        subprocess.run([tool(command[0]), *command[1:]], cwd=tmp_path, check=True)
    return [word for (word,) in struct.iter_unpack("<I", (tmp_path / "a.bin").read_bytes())]


def test_instructions(tmp_path):
    generator = random.Random(0)
    lines = [Line(op, operands, 0) for _ in range(30) for op, operands in sample_lines(generator)]
    theirs = assembled("".join(f"{text(line, None)}\n" for line in lines), tmp_path)
    for line, word in zip(lines, theirs, strict=True):
        # For an operation on one register, binutils repeats it in the field that the chip ignores.
        ignored = 0x03800380 if line.op in ("float", "fix") else 0
        assert encode(line, 0, None) == word & ~ignored, text(line, None)


def test_branches_both_ways(tmp_path):
    ops, gap = [f"b{condition}" for condition in [*CONDITIONS, ""]], 4000
    before, after = AsmLabel(), AsmLabel()
    lines = [Line(op, (label,), 0) for op in [*ops, "bl"] for label in (before, after)]
    body = "".join(f"{line.op}.l {'before' if line.operands[0] is before else 'after'}\n" for line in lines)
    theirs = assembled(f"before: .space {gap}\n{body}.space {gap}\nafter:\n", tmp_path)
    places = {before: 0, after: 2 * gap + 4 * len(lines)}
    ours = [encode(line, gap + 4 * number, places.get) for number, line in enumerate(lines)]
    assert ours == theirs[gap // 4 :][: len(lines)]


def test_short_instructions_are_padded_with_a_nop(tmp_path):
    assert [encode(Line(op, (), 0), 0, None) for op in ("gid", "gie")] == assembled(
        "gid\nnop\ngie\nnop\n", tmp_path
    )
