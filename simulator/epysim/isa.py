"""The Epiphany-III's instruction encodings. The engine and the disassembler both decode with `decode`."""

from enum import IntEnum, auto

from epysim.memory_map import Status
from epysim.records import I8, I32, U8, Record, record

SP = 13
LR = 14
ZERO = 64  # Stands for an operand that an instruction lacks. It reads as 0 and is never waited for.


class Mnemonic(IntEnum):
    # Integer pipeline
    ADD = auto()
    SUB = auto()
    AND = auto()
    ORR = auto()
    EOR = auto()
    LSL = auto()
    LSR = auto()
    ASR = auto()
    BITR = auto()
    MOV = auto()
    MOVT = auto()
    MOV_IF = auto()
    LDR = auto()
    STR = auto()
    TESTSET = auto()
    # FPU
    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FMADD = auto()
    FMSUB = auto()
    FLOAT = auto()
    FIX = auto()
    FABS = auto()
    # Control
    B = auto()
    BL = auto()
    JR = auto()
    JALR = auto()
    MOVTS = auto()
    MOVFS = auto()
    NOP = auto()
    GIE = auto()
    GID = auto()
    RTI = auto()
    IDLE = auto()
    WAND = auto()
    SYNC = auto()
    BKPT = auto()
    MBKPT = auto()
    SWI = auto()
    TRAP = auto()
    UNKNOWN = auto()


class OperandForm(IntEnum):
    """Which operands an encoding has."""

    BARE = auto()
    NUMBER = auto()
    BRANCH = auto()
    JUMP = auto()
    TWO_REGISTERS = auto()
    THREE_REGISTERS = auto()
    CONDITIONAL = auto()
    CONSTANT = auto()
    ADD_CONSTANT = auto()
    SHIFT = auto()
    SPECIAL = auto()
    INDEXED = auto()
    INDEXED_POST = auto()
    DISPLACED = auto()


@record
class DecodedInstruction(Record):
    constant: I32  # In bytes, for a displacement. For MOVTS and MOVFS, the special register.
    op: U8
    form: U8
    size: U8
    rd: U8
    rn: U8
    rm: U8
    condition: U8
    width: U8  # The bytes that a load or store moves.
    sign: I8  # Whether its offset is added or subtracted.
    post_modify: bool


CONDITION_NAMES = ("eq", "ne", "gtu", "gteu", "lteu", "ltu", "gt", "gte", "lt", "lte")
FIRST_FPU_CONDITION = len(CONDITION_NAMES)
CONDITION_NAMES += ("beq", "bne", "blt", "blte", "")  # type: ignore[assignment]
ALWAYS = CONDITION_NAMES.index("")


def _conditions(status: int) -> list[bool]:
    flags = (Status.AZ, Status.AN, Status.AC, Status.AV, Status.BZ, Status.BN)
    z, n, c, v, bz, bn = (bool(status & flag) for flag in flags)
    unsigned = [c and not z, c, z or not c, not c]
    signed = [n == v and not z, n == v, n != v, z or n != v]
    return [z, not z, *unsigned, *signed, bz, not bz, bn and not bz, bn or bz, True]


# For each value of STATUS bits 9:4, a mask of the conditions that hold.
TRUE_CONDITIONS = tuple(
    sum(holds << number for number, holds in enumerate(_conditions(flags << 4))) for flags in range(64)
)


def condition_holds(condition: int, status: int) -> bool:
    return TRUE_CONDITIONS[status >> 4 & 63] >> condition & 1 != 0


def _row(op: Mnemonic, form: OperandForm, bits: str) -> tuple[int, ...]:
    """Turn a picture of an encoding, with dots for operand bits, into (mask, match, op, form, size)."""
    bits = bits.replace(" ", "")
    mask = int(bits.replace("0", "1").replace(".", "0"), 2)
    return mask, int(bits.replace(".", "0"), 2), op, form, len(bits) // 8


def _both(op: Mnemonic, form: OperandForm, low: str, nibble: str, high: str) -> list[tuple[int, ...]]:
    """A short encoding ends in `nibble`. Its long twin moves that to bits 19:16 and ends in 1111."""
    return [_row(op, form, low + nibble), _row(op, form, high + nibble + low + "1111")]


_ALU = (
    Mnemonic.EOR,
    Mnemonic.ADD,
    Mnemonic.LSL,
    Mnemonic.SUB,
    Mnemonic.LSR,
    Mnemonic.AND,
    Mnemonic.ASR,
    Mnemonic.ORR,
)
_FPU = (
    Mnemonic.FADD,
    Mnemonic.FSUB,
    Mnemonic.FMUL,
    Mnemonic.FMADD,
    Mnemonic.FMSUB,
    Mnemonic.FLOAT,
    Mnemonic.FIX,
    Mnemonic.FABS,
)
_BARE = {
    0x182: Mnemonic.WAND,
    0x192: Mnemonic.GIE,
    0x392: Mnemonic.GID,
    0x1A2: Mnemonic.NOP,
    0x1B2: Mnemonic.IDLE,
    0x1C2: Mnemonic.BKPT,
    0x3C2: Mnemonic.MBKPT,
    0x1D2: Mnemonic.RTI,
    0x1F2: Mnemonic.SYNC,
}


def _encodings() -> list[tuple[int, ...]]:
    """The first row that matches wins."""
    rows = [
        _row(Mnemonic.BL, OperandForm.BRANCH, "........ 1111 0000"),
        _row(Mnemonic.B, OperandForm.BRANCH, "........ .... 0000"),
        _row(Mnemonic.BL, OperandForm.BRANCH, "................ ........ 1111 1000"),
        _row(Mnemonic.B, OperandForm.BRANCH, "................ ........ .... 1000"),
        _row(Mnemonic.MOV, OperandForm.CONSTANT, "... ........ 0 0011"),
        _row(Mnemonic.MOV, OperandForm.CONSTANT, "... 0 ........ 0010 ... ........ 0 1011"),
        _row(Mnemonic.MOVT, OperandForm.CONSTANT, "... 1 ........ 0010 ... ........ 0 1011"),
        _row(Mnemonic.TESTSET, OperandForm.INDEXED, "... ... ... 01. 0000 ... ... ... 0. 0 1001"),
        _row(Mnemonic.TESTSET, OperandForm.INDEXED, "... ... ... 01. 0000 ... ... ... 10 0 1001"),
        _row(Mnemonic.SWI, OperandForm.NUMBER, "...... 01 1110 0010"),
        _row(Mnemonic.TRAP, OperandForm.NUMBER, "...... 11 1110 0010"),
        *(_row(op, OperandForm.BARE, f"{bits:016b}") for bits, op in _BARE.items()),
        *_both(Mnemonic.UNKNOWN, OperandForm.BARE, "... ... 00 1111", "0010", "... ... 000000"),
        *_both(Mnemonic.MOV, OperandForm.CONDITIONAL, "... ... 00 1110", "0010", "... ... 000000"),
        *_both(Mnemonic.MOV_IF, OperandForm.CONDITIONAL, "... ... 00 ....", "0010", "... ... 000000"),
        *_both(Mnemonic.MOVTS, OperandForm.SPECIAL, "... ... 01 0000", "0010", "... ... 0000 .."),
        *_both(Mnemonic.MOVFS, OperandForm.SPECIAL, "... ... 01 0001", "0010", "... ... 0000 .."),
        *_both(Mnemonic.JR, OperandForm.JUMP, "000 ... 01 0100", "0010", "000 ... 000000"),
        *_both(Mnemonic.JALR, OperandForm.JUMP, "000 ... 01 0101", "0010", "000 ... 000000"),
        *_both(Mnemonic.LSR, OperandForm.SHIFT, "... ... ..... 0", "0110", "... ... 000000"),
        *_both(Mnemonic.LSL, OperandForm.SHIFT, "... ... ..... 1", "0110", "... ... 000000"),
        *_both(Mnemonic.ASR, OperandForm.SHIFT, "... ... ..... 0", "1110", "... ... 000000"),
        *_both(Mnemonic.BITR, OperandForm.TWO_REGISTERS, "... ... 00000 1", "1110", "... ... 000000"),
    ]
    for op, code in ((Mnemonic.ADD, "001"), (Mnemonic.SUB, "011")):
        rows.append(_row(op, OperandForm.ADD_CONSTANT, f"... ... ... {code} 0011"))
        rows.append(_row(op, OperandForm.ADD_CONSTANT, f"... ... 00 ........ ... ... ... {code} 1011"))
    for store, op in enumerate((Mnemonic.LDR, Mnemonic.STR)):
        low = f"... ... ... .. {store}"
        for form, nibble in ((OperandForm.INDEXED, "001"), (OperandForm.INDEXED_POST, "101")):
            rows.append(_row(op, form, f"{low} 0{nibble}"))
            rows.append(_row(op, form, f"... ... ... 00. 0000 {low} 1{nibble}"))
        rows.append(_row(op, OperandForm.DISPLACED, f"{low} 0100"))
        rows.append(_row(op, OperandForm.DISPLACED, f"... ... . . ........ {low} 1100"))
    for ops, nibble in ((_ALU, "1010"), (_FPU, "0111")):
        for number, op in enumerate(ops):
            form = OperandForm.TWO_REGISTERS if op >= Mnemonic.FLOAT else OperandForm.THREE_REGISTERS
            rows += _both(op, form, f"... ... ... {number:03b}", nibble, "... ... ... 000")
    return rows


ENCODINGS = tuple(_encodings())
ENCODING_COUNT = len(ENCODINGS)
# Bit n is set if an instruction whose low four bits are n has 32 bits.
LONG_NIBBLES = sum({1 << (match & 15) for _, match, _, _, size in ENCODINGS if size == 4})


def instruction_size(word: int) -> int:
    return 4 if LONG_NIBBLES >> (word & 15) & 1 else 2


def sign_extend(value: int, bits: int) -> int:
    top = 1 << (bits - 1)
    return ((value & (2 * top - 1)) ^ top) - top


def decode(word: int, out: DecodedInstruction) -> None:
    """Decode the instruction that starts in the low half of `word`."""
    out.size = instruction_size(word)
    if out.size == 2:
        word &= 0xFFFF
    out.op = Mnemonic.UNKNOWN
    out.form = OperandForm.BARE
    for row in range(ENCODING_COUNT):
        if word & ENCODINGS[row][0] == ENCODINGS[row][1]:
            out.op = ENCODINGS[row][2]
            out.form = ENCODINGS[row][3]
            break
    _decode_operands(word, out)


def _decode_operands(word: int, out: DecodedInstruction) -> None:
    form = out.form
    rd = (word >> 13 & 7) | (word >> 26 & 0x38)
    rn = (word >> 10 & 7) | (word >> 23 & 0x38)
    rm = (word >> 7 & 7) | (word >> 20 & 0x38)
    small_constant = (word >> 7 & 7) | (word >> 13 & 0x7F8)
    out.rd = out.rn = out.rm = ZERO
    out.constant = 0
    out.condition = ALWAYS
    out.width = 1 << (word >> 5 & 3)
    out.sign = 1
    out.post_modify = False
    if form == OperandForm.NUMBER:
        out.constant = word >> 10
    elif form == OperandForm.BRANCH:
        out.constant = 2 * sign_extend(word >> 8, 8 * out.size - 8)
        out.condition = min(word >> 4 & 15, ALWAYS)
    elif form == OperandForm.JUMP:
        out.rn = rn
    elif form == OperandForm.CONSTANT:
        out.rd = rd
        out.constant = (word >> 5 & 0xFF) | (word >> 12 & 0xFF00)
    elif form == OperandForm.SPECIAL:
        out.rd = rd
        out.constant = (word >> 20 & 3) * 64 + rn
    elif form != OperandForm.BARE:
        out.rd = rd
        out.rn = rn
        if form == OperandForm.THREE_REGISTERS:
            out.rm = rm
        elif form == OperandForm.CONDITIONAL:
            out.condition = word >> 4 & 15
        elif form == OperandForm.ADD_CONSTANT:
            out.constant = sign_extend(small_constant, 3 if out.size == 2 else 11)
        elif form == OperandForm.SHIFT:
            out.constant = word >> 5 & 31
        elif form == OperandForm.DISPLACED:
            out.constant = small_constant * out.width
            out.sign = -1 if word >> 24 & 1 else 1
            out.post_modify = word >> 25 & 1 != 0
        elif form != OperandForm.TWO_REGISTERS:
            out.rm = rm
            out.sign = -1 if word >> 20 & 1 else 1
            out.post_modify = form == OperandForm.INDEXED_POST
