"""Where things are in the Epiphany-III's address space, as the Parallella wires it."""

from enum import IntEnum

ROWS = 4
COLUMNS = 4
CORES = ROWS * COLUMNS
FIRST_ROW = 32
FIRST_COLUMN = 8

SRAM_SIZE = 0x8000
SRAM_WORDS = SRAM_SIZE // 4
BANK_SIZE = 0x2000
DRAM_BASE = 0x8E000000
DRAM_SIZE = 0x2000000

NODE_SIZE = 1 << 20
GENERAL_REGISTERS = 0xF0000
SPECIAL_REGISTERS = 0xF0400

# What `node_of` gives for an address that belongs to no core.
DRAM_NODE = CORES
NOWHERE = -1


class SpecialRegister(IntEnum):
    """The special registers. Number n is mapped at SPECIAL_REGISTERS + 4n."""

    CONFIG = 0
    STATUS = 1
    PC = 2
    DEBUGSTATUS = 3
    IAB = 4
    LC = 5
    LS = 6
    LE = 7
    IRET = 8
    IMASK = 9
    ILAT = 10
    ILATST = 11
    ILATCL = 12
    IPEND = 13
    CTIMER0 = 14
    CTIMER1 = 15
    FSTATUS = 16
    DEBUGCMD = 18
    DMA0CONFIG = 64
    DMA0STRIDE = 65
    DMA0COUNT = 66
    DMA0SRCADDR = 67
    DMA0DSTADDR = 68
    DMA0AUTO0 = 69
    DMA0AUTO1 = 70
    DMA0STATUS = 71
    DMA1CONFIG = 72
    DMA1STRIDE = 73
    DMA1COUNT = 74
    DMA1SRCADDR = 75
    DMA1DSTADDR = 76
    DMA1AUTO0 = 77
    DMA1AUTO1 = 78
    DMA1STATUS = 79
    MEMCONFIG = 128
    MEMSTATUS = 129
    MEMPROTECT = 130
    MEMRESERVE = 131
    MESHCONFIG = 192
    COREID = 193
    MULTICAST = 194
    RESETCORE = 195
    CMESHROUTE = 196
    XMESHROUTE = 197
    RMESHROUTE = 198


SPECIAL_COUNT = 256
IS_SPECIAL = tuple(int(number in set(SpecialRegister)) for number in range(SPECIAL_COUNT))


class Config(IntEnum):
    """Bits of CONFIG."""

    TRUNCATE = 1 << 0
    TRAP_INVALID = 1 << 1
    TRAP_OVERFLOW = 1 << 2
    TRAP_UNDERFLOW = 1 << 3
    TIMER_EVENTS = 0xFF << 4
    INTEGER_MODE = 1 << 19
    CLOCK_GATING = 1 << 22


class Status(IntEnum):
    """Bits of STATUS."""

    ACTIVE = 1 << 0
    GID = 1 << 1
    WAND = 1 << 3
    AZ = 1 << 4
    AN = 1 << 5
    AC = 1 << 6
    AV = 1 << 7
    BZ = 1 << 8
    BN = 1 << 9
    BV = 1 << 10
    AVS = 1 << 12
    BIS = 1 << 13
    BVS = 1 << 14
    BUS = 1 << 15
    EXCAUSE = 0xF << 16
    FORCED_ONLY = 0b111


class Interrupt(IntEnum):
    """Slots of the vector table, and bit numbers in ILAT, IMASK and IPEND."""

    SYNC = 0
    EXCEPTION = 1
    MEMORY_FAULT = 2
    TIMER0 = 3
    TIMER1 = 4
    MESSAGE = 5
    DMA0 = 6
    DMA1 = 7
    WAND = 8
    USER = 9


ALL_INTERRUPTS = (1 << len(Interrupt)) - 1


def core_id(core: int) -> int:
    """The 12-bit mesh coordinates of core 0-15."""
    return (FIRST_ROW + core // COLUMNS) * 64 + FIRST_COLUMN + core % COLUMNS


def core_address(core: int, offset: int = 0) -> int:
    """The global address of `offset` in core 0-15."""
    if not 0 <= core < CORES:
        raise ValueError(f"there is no core {core}: cores are numbered 0-{CORES - 1}")
    if not 0 <= offset < NODE_SIZE:
        raise ValueError(f"offset {offset:#x} lies outside a core's address range")
    return core_id(core) * NODE_SIZE + offset


def special_address(number: int) -> int:
    """The offset within a core at which a special register is mapped."""
    return SPECIAL_REGISTERS + 4 * number


def node_of(address: int) -> int:
    """The core that a global address names, or DRAM_NODE, or NOWHERE."""
    if DRAM_BASE <= address < DRAM_BASE + DRAM_SIZE:
        return DRAM_NODE
    row = (address >> 26) - FIRST_ROW
    column = (address >> 20 & 63) - FIRST_COLUMN
    if 0 <= row < ROWS and 0 <= column < COLUMNS:
        return row * COLUMNS + column
    return NOWHERE


def is_register(offset: int) -> bool:
    """Whether the word at this offset within a core is a memory-mapped register."""
    if GENERAL_REGISTERS <= offset < GENERAL_REGISTERS + 4 * 64:
        return True
    number = (offset - SPECIAL_REGISTERS) >> 2
    return 0 <= number < SPECIAL_COUNT and IS_SPECIAL[number] != 0
