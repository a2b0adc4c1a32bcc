"""A core's memory, held as dwords, and the decoded copy of whatever in it has been executed."""

from epysim.engine.state import SRAM_DWORDS, WORD, Core
from epysim.isa import Op

# By width in bytes.
WIDTH_MASKS = (0, 0xFF, 0xFFFF, 0, WORD, 0, 0, 0, -1)


def extract(dword: int, address: int, width: int) -> int:
    return dword >> 8 * (address & 7) & WIDTH_MASKS[width]


def insert(dword: int, address: int, width: int, value: int) -> int:
    shift = 8 * (address & 7)
    return dword ^ ((dword ^ value << shift) & WIDTH_MASKS[width] << shift)


def instruction_word(core: Core, pc: int) -> int:
    """The 32 bits at an even address. Those past the end of memory read as zero."""
    word = extract(core.sram[pc >> 3], pc, 2)
    if (pc + 2) >> 3 < SRAM_DWORDS:
        word |= extract(core.sram[(pc + 2) >> 3], pc + 2, 2) << 16
    return word


def set_dword(core: Core, dword: int, value: int) -> None:
    core.sram[dword] = value
    if core.marks[dword].decoded:
        forget_code(core, dword)


def forget_code(core: Core, dword: int) -> None:
    """Drop every decoded instruction that overlaps a dword, which may start in the one before."""
    core.marks[dword].decoded = 0
    for slot in range(max(4 * dword - 1, 0), 4 * dword + 4):
        core.decoded[slot].instruction.op = Op.UNDECODED
