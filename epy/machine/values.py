"""How values lie in core memory.

A value is a word of bits and a tag. From `Tag.OBJECT` on, the bits are the address of a heap block: a header,
then the shape of an array that has several dimensions, then the items. Items that all have one tag are stored
as bits alone.
"""

import struct
from enum import IntEnum
from typing import Any

import numpy as np

from epy.machine.record import Field, Record, round_up


class Tag(IntEnum):
    """Numbers are in order of promotion, and every tag from OBJECT on is a reference."""

    UNBOUND = 0
    NONE = 1
    FUNCTION = 2
    BOOL = 3
    INT = 4
    UINT = 5
    FLOAT = 6
    OBJECT = 7  # a complex number or a record; its block's item says which
    RANGE = 8
    BYTES = 9
    STR = 10
    TUPLE = 11
    LIST = 12
    ARRAY = 13
    VIEW = 14  # an array with strides
    INTERNAL = 15  # a resident variable, a list's outgrown storage, or filler


class Item(IntEnum):
    """How a block's items are stored when they are not the bits of one `Tag`.

    The numbers spare the VM a table. Bits 5 and 6 give an item's width, as `item_bytes` reads them. From BYTE on,
    the bits below those say how far to shift an item left and back, to extend its sign.
    """

    FLOAT_OR_ZERO = 16  # floats, and ZERO_MARK for the int 0
    CODE_POINT = 17
    STEPS = 18  # no items, but a range's start, step and stop
    UNSIGNED = 19  # words without a sign, which read as ints if they fit
    MIXED = 32  # whole values
    SCALARS = 33  # whole values, none of them a reference, which may therefore lie in DRAM
    COMPLEX = 34  # a real and an imaginary float
    # The numbers of `bits=64`, in the order of their tags.
    LONG = 48
    ULONG = 49
    DOUBLE = 50
    BYTE = 64
    SIGNED_BYTE = 64 + 24
    HALF = 96
    SIGNED_HALF = 96 + 16
    WIDE_COMPLEX = 192  # two doubles, which no instruction reads as one item


class Space(IntEnum):
    """The memory that a block's items lie in. Bit 0 says that it is DRAM."""

    CORE = 0
    FAR = 1  # in the core's own part
    SHARED = 3  # in a shared array, which the host owns


class Fourier(IntEnum):
    """The direction of a transform."""

    FORWARD = 0
    INVERSE = 1
    TO_REAL = 2  # the inverse, of a real signal's spectrum of which only the first half is given


class Fork(IntEnum):
    """What the instruction of that name may do, as bits."""

    HOLDS = 1  # keep the task's arrays on the chip, as it will run again
    FILLS = 2  # do without the present elements of the first
    BANDS = 4  # apart from those below, it reaches its arrays only through bands
    COPIES = 8  # times a count: so many of its first arrays are only read, from copies on the chip


class Order(IntEnum):
    """The outcomes of a comparison, as bits: an operator is the set of those that make it true."""

    LESS = 1
    EQUAL = 2
    GREATER = 4
    UNORDERED = 8


TYPE_NAMES = {tag: tag.name.lower() for tag in Tag} | {
    Tag.NONE: "NoneType",
    Tag.UINT: "numpy.uint32",
    Tag.OBJECT: "complex",
    Tag.ARRAY: "numpy.ndarray",
    Tag.VIEW: "numpy.ndarray",
}
HOST_TYPES: dict[Tag, type] = {
    Tag.NONE: type(None), Tag.BOOL: bool, Tag.INT: int, Tag.UINT: np.uint32, Tag.FLOAT: float, Tag.OBJECT: complex,
    Tag.RANGE: range, Tag.BYTES: bytes, Tag.STR: str, Tag.TUPLE: tuple, Tag.LIST: list,
    Tag.ARRAY: np.ndarray, Tag.VIEW: np.ndarray,
}  # fmt: skip
REFERENCES = frozenset(tag for tag in Tag if tag >= Tag.OBJECT)
NUMBER_TAGS = frozenset([Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT, Tag.OBJECT])
ARRAYS = frozenset([Tag.ARRAY, Tag.VIEW])
# In the compiler's sets of tags OBJECT means a complex number, and this, which no value has, stands for a record.
RECORDS = frozenset([Tag.INTERNAL])
SEQUENCES = frozenset([Tag.RANGE, Tag.BYTES, Tag.STR, Tag.TUPLE, Tag.LIST, *ARRAYS])

INT_MIN = -(2**31)
INT_MAX = 2**31 - 1
LONG_RANGE = range(-(2**63), 2**63)
LARGEST_FLOAT = float(np.finfo(np.float32).max)
SMALLEST_FLOAT = float(np.finfo(np.float32).smallest_normal)
MAX_DIMENSIONS = 8
MAX_COMPARED_DEPTH = 16
CONTIGUOUS_SUBSCRIPT = (
    1 << 15
)  # in the instruction `subscript`, above the bits that say which parts are slices
FIRST_FUNCTION = 256  # a lower number with a function's tag is a dtype, by its item
FIRST_CHANNEL = 1 << 30  # and from this number on it is a channel
WORTH_GIVING_BACK = 64  # bytes that a list may keep beyond twice what its items take
LARGEST_LOCAL_ARRAY = 1024  # bytes. Under @epy.jit a larger one lies in DRAM, and all the cores work on it
LEFT_FOR_HEAP = 1536  # bytes of a core that the arrays which are held there leave free
NEVER_FAR_BYTES = 64  # so few items stay in core memory, whatever was asked
# A denormal, which no float on the chip can be. It lets `[0] * n` take floats without growing.
ZERO_MARK = 1
DOUBLE_MARK = 2  # another, which stands for a double whose words lie in slots of their own
FAILED_HIGH_WORD = 0x7FF4DEAD  # of a wide result that may stand for a fault

VALUE = Record("Value", Field("bits", "I", "the number, or a block's address"), Field("tag", "I", "a Tag"))

BLOCK = Record(
    "Block",
    Field("size", "H", "bytes of core memory, this header included"),
    Field("link", "H", "0, except while tracing: the next block reached"),
    Field("item", "B", "the Tag of every item, or an Item"),
    Field("extra_dimensions", "B", "an array's ndim less one"),
    Field("far", "B", "a Space: not 0 if the items are in DRAM"),
    Field("tag", "B", "a Tag"),
    Field("length", "I", "what len() gives"),
    Field("data", "I", "address of the first item"),
    Field("owner", "H", "the block that holds the items: this one, unless it is a view or has outgrown them"),
    Field("forward", "H", "while moving: the new address"),
    # In an ePython list, this is 1 if it may not grow. In a shared array, it leads to its latest line of the buffer.
    Field("variable", "I", "a resident variable's id"),
)


def as_int32(number: int) -> int:
    """Its low 32 bits, as a signed number."""
    return (number + 2**31) % 2**32 - 2**31


def as_float32(values: Any) -> "np.ndarray[Any, np.dtype[np.float32]]":
    """A new array, rounded as the chip rounds: too large is infinite, and too small is zero."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        floats = np.array(values, dtype="<f4", order="C", ndmin=1)
        floats[np.abs(floats) < SMALLEST_FLOAT] *= 0
    return floats


def as_complex64(values: Any) -> "np.ndarray[Any, np.dtype[np.complex64]]":
    """Likewise for each part."""
    return as_float32(np.stack([np.real(values), np.imag(values)], -1)).view("<c8")[..., 0]


def float_bits(value: float) -> int:
    if SMALLEST_FLOAT <= abs(value) <= LARGEST_FLOAT:
        return int.from_bytes(struct.pack("<f", value), "little")
    return int(as_float32(value).view("<u4")[0])


def shown_float(value: float) -> float:
    """The double that prints as a float32 should: 0.1 and not 0.10000000149011612, but whole numbers exactly."""
    digits = np.format_float_scientific(np.float32(value), unique=True)
    is_round = len(digits.lstrip("-").partition("e")[0]) <= len("1.23456")
    return value if value.is_integer() and abs(value) < 1e16 and not is_round else float(digits)


def item_bytes(item: int) -> int:
    return 1 << (item >> 5 ^ 2)


def shape_bytes(extra_dimensions: int) -> int:
    """Room for the number of items in a row, then each dimension after the first."""
    return round_up(4 + 4 * extra_dimensions) if extra_dimensions else 0


def tag_set(*tags: Tag) -> int:
    return sum(1 << tag for tag in set(tags))
