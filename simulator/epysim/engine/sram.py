"""A core's memory. Whatever changes it must go through `set_word`, so that stale code is noticed."""

from epysim.engine.hints import rarely
from epysim.engine.state import WORD, CoreState, Shortcut
from epysim.memory_map import SRAM_SIZE, SRAM_WORDS

# By width in bytes.
WIDTH_MASKS = (0, 0xFF, 0xFFFF, 0, WORD, 0, 0, 0, -1)


def is_outside(address: int, width: int) -> bool:
    """Whether an access is anything but aligned and in SRAM."""
    return address & ~(SRAM_SIZE - width) != 0


def extract(whole: int, position: int, width: int) -> int:
    """The `width` bytes that start at byte `position` of an integer."""
    return whole >> 8 * position & WIDTH_MASKS[width]


def insert(whole: int, position: int, width: int, value: int) -> int:
    return whole ^ ((whole ^ value << 8 * position) & WIDTH_MASKS[width] << 8 * position)


def peek(core: CoreState, address: int, width: int) -> int:
    if width == 8:
        return core.sram[address >> 2] | core.sram[(address >> 2) + 1] << 32
    return extract(core.sram[address >> 2], address & 3, width)


def poke(core: CoreState, address: int, width: int, value: int) -> None:
    set_word(core, address >> 2, insert(core.sram[address >> 2], address & 3, width, value))
    if width == 8:
        set_word(core, (address >> 2) + 1, value >> 32)


def instruction_word(core: CoreState, pc: int) -> int:
    """The 32 bits at an even address. Those past the end of memory read as zero."""
    return peek(core, pc, 2) | (peek(core, pc + 2, 2) << 16 if (pc + 2) >> 2 < SRAM_WORDS else 0)


def set_word(core: CoreState, word: int, value: int) -> None:
    core.sram[word] = value
    if rarely(core.marks[word >> 1].decoded != 0):
        forget_code(core, word >> 1)


def forget_code(core: CoreState, dword: int) -> None:
    """Drop the decoding of every instruction that overlaps a dword, which may start in the one before.

    Other cores that use the common code keep their marks, as they may have run ahead through it.
    """
    core.marks[dword].decoded = 0
    for slot in range(max(4 * dword - 1, 0), 4 * dword + 4):
        index = core.code.first_step[slot]
        while index:
            step = core.code.steps[index]
            step.op, step.cost = Shortcut.UNDECODED, 0
            index = step.sibling
