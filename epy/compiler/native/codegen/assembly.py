"""The chip's instructions that machine code uses, as words and as text. All are of the 32-bit kind."""

from collections.abc import Callable
from typing import Any, NamedTuple

from epy.compiler.native.mir.ssa import Condition

SPECIAL = {"config": 0, "lc": 5, "ls": 6, "le": 7}
_ALU = {name: code for code, name in enumerate("eor add lsl sub lsr and asr orr".split())}
_FPU = {name: code for code, name in enumerate("fadd fsub fmul fmadd fmsub float fix".split())} | {"imul": 2}
_BY_CONSTANT = {"lsr": 0x6000F, "lsl": 0x6001F, "asr": 0xE000F}
_CONDITIONS = {condition.name.lower(): int(condition) for condition in Condition} | {"": 14}
_WIDTHS = {"b": 0, "h": 1, "": 2, "d": 3}
_BARE = {"gid": 0x392, "gie": 0x192}
_SHORT_NOP = 0x1A2  # makes a word of an instruction that has only 16 bits


class Register(int):
    def __str__(self) -> str:
        return f"r{int(self)}"


class AsmLabel:
    """A place in the code."""


class Line(NamedTuple):
    """An instruction, with operands in the assembler's order.

    A load or store has an offset in bytes, then whether it post-increments its base.
    """

    op: str
    operands: tuple[Any, ...]
    origin: int  # the position of the bytecode that it stands for


class LoopStart:
    """A hardware loop begins after this."""


class LoopEnd(NamedTuple):
    """A hardware loop ends before this. Its last instruction is to have the label `last`."""

    first: AsmLabel
    last: AsmLabel


Written = Line | AsmLabel | LoopStart | LoopEnd  # before padding
Resolve = Callable[[AsmLabel | str], int]  # gives the address of a label or a routine


def is_on_fpu(line: Line) -> bool:
    return line.op in _FPU


def _registers(d: int = 0, n: int = 0, m: int = 0) -> int:
    return (d & 7) << 13 | d >> 3 << 29 | (n & 7) << 10 | n >> 3 << 26 | (m & 7) << 7 | m >> 3 << 23


def _small(constant: int) -> int:
    return (constant & 7) << 7 | (constant >> 3 & 0xFF) << 16


def _access(op: str, d: int, base: int, offset: int, post_increments: bool) -> int:
    width = _WIDTHS[op[3:]]
    word = width << 5 | op.startswith("str") << 4
    if isinstance(offset, Register):
        return word | _registers(d, base, offset) | (0xD if post_increments else 0x9)
    return (
        word
        | _registers(d, base)
        | _small(abs(offset) >> width)
        | (offset < 0) << 24
        | post_increments << 25
        | 0xC
    )


def _move(op: str, d: int, source: Any, resolve: Resolve) -> int:
    if isinstance(source, Register):
        return 0x2000F | _CONDITIONS[op[3:]] << 4 | _registers(d, source)
    constant = source if isinstance(source, int) else resolve(source)
    return 0x2000B | (op == "movt") << 28 | _registers(d) | (constant & 0xFF) << 5 | constant >> 8 << 20


def encode(line: Line, address: int, resolve: Resolve) -> int:
    op, operands = line.op, line.operands
    if op in _ALU and not isinstance(constant := operands[2], Register):
        form = (
            _BY_CONSTANT[op] | constant << 5 if op in _BY_CONSTANT else _ALU[op] << 4 | 0xB | _small(constant)
        )
        return int(form | _registers(*operands[:2]))
    if op in _ALU:
        return 0xA000F | _ALU[op] << 4 | _registers(*operands)
    if op in _FPU:
        return 0x7000F | _FPU[op] << 4 | _registers(*operands)
    if op.startswith(("ldr", "str")):
        return _access(op, *operands)
    if op == "movts":
        return 0x2010F | _registers(operands[1], SPECIAL[operands[0]])
    if op.startswith("mov"):
        return _move(op, operands[0], operands[1], resolve)
    if op == "jr":
        return 0x2014F | _registers(0, operands[0])
    if op in _BARE:
        return _SHORT_NOP << 16 | _BARE[op]
    return (
        (resolve(operands[0]) - address) << 7 | (15 if op == "bl" else _CONDITIONS[op[1:]]) << 4 | 8
    ) & 0xFFFFFFFF


def text(line: Line, resolve: Resolve) -> str:
    """The instruction as the GNU assembler takes it."""

    def shown(operand: Any) -> str:
        if isinstance(operand, AsmLabel):
            return f"{'' if line.op.startswith('b') else '#'}{resolve(operand):#x}"
        return str(operand) if isinstance(operand, Register | str) else f"#{operand}"

    if not line.op.startswith(("ldr", "str")):
        return f"{line.op} {', '.join(map(shown, line.operands))}".strip()
    d, base, offset, post_increments = line.operands
    distance = shown(offset if isinstance(offset, Register) else offset // (1 << _WIDTHS[line.op[3:]]))
    return (
        f"{line.op} {d}, [{base}], {distance}" if post_increments else f"{line.op} {d}, [{base}, {distance}]"
    )
