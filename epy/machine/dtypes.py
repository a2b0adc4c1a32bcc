"""The one table of dtypes: those that an array on a core can have."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epy.machine.values import Item, Tag, item_bytes


@dataclass(frozen=True, eq=False)
class DType:
    name: str  # NumPy's
    item: int  # the Tag or Item in the header of such an array
    element: Tag  # of what reading an element gives
    stands_for: str = ""  # the dtype that the host's array had, where that computes in another way

    @property
    def width(self) -> int:
        """In bytes, on a core."""
        return item_bytes(self.item)

    @property
    def is_word(self) -> bool:
        """Whether its elements lie in memory just as their bits do in a slot."""
        return self.item == self.element

    @property
    def is_wide(self) -> bool:
        """Whether only a kernel with `bits=64` computes with it."""
        return Item.LONG <= self.item <= Item.DOUBLE or self.item == Item.WIDE_COMPLEX

    @property
    def is_complex(self) -> bool:
        return self.element is Tag.OBJECT

    @property
    def is_signed(self) -> bool:
        return np.dtype(self.name).kind == "i"

    @property
    def limits(self) -> tuple[int, int]:
        """The smallest and the largest element, for a dtype of integers."""
        return int(np.iinfo(self.name).min), int(np.iinfo(self.name).max)

    @property
    def stored(self) -> "np.dtype[Any]":
        """Its elements as they lie in a core, where a bool takes a word."""
        kind = np.dtype(self.name).kind
        return np.dtype(f"<{'i' if kind == 'b' else kind}{self.width}")


BOOL_ = DType("bool", Tag.BOOL, Tag.BOOL)
INT32 = DType("int32", Tag.INT, Tag.INT)
UINT32 = DType("uint32", Tag.UINT, Tag.UINT)
FLOAT32 = DType("float32", Tag.FLOAT, Tag.FLOAT)
COMPLEX64 = DType("complex64", Item.COMPLEX, Tag.OBJECT)
# The items of bytes, and of a str up to U+00FF, lie like these too.
UINT8 = DType("uint8", Item.BYTE, Tag.INT)
INT8 = DType("int8", Item.SIGNED_BYTE, Tag.INT)
INT16 = DType("int16", Item.SIGNED_HALF, Tag.INT)
UINT16 = DType("uint16", Item.HALF, Tag.INT)

# These do not wrap at 32 bits, so they must not compute as a uint32 does.
FROM_UINT16 = DType("uint32", Item.UNSIGNED, Tag.INT, "uint16")
FROM_UINT64 = DType("uint32", Item.UNSIGNED, Tag.INT, "uint64")

_ALL = (BOOL_, INT32, UINT32, FLOAT32, COMPLEX64, UINT8, INT8, INT16, UINT16, FROM_UINT16, FROM_UINT64)
INT64 = DType("int64", Item.LONG, Tag.INT)
UINT64 = DType("uint64", Item.ULONG, Tag.UINT)
FLOAT64 = DType("float64", Item.DOUBLE, Tag.FLOAT)
COMPLEX128 = DType("complex128", Item.WIDE_COMPLEX, Tag.OBJECT)
PART_DTYPES = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
_WIDE = {dtype.name: dtype for dtype in (INT64, UINT64, FLOAT64, COMPLEX128)}
DTYPES = {dtype.item: dtype for dtype in (*_ALL, *_WIDE.values())}
_WIDENED = {"int8": INT32, "int16": INT32, "uint16": FROM_UINT16}
_BY_NAME = {dtype.stands_for or dtype.name: dtype for dtype in _ALL if dtype is not FROM_UINT16}
_WIDEST = {"b": BOOL_, "i": INT32, "f": FLOAT32, "c": COMPLEX64}


def device_dtype(dtype: "np.dtype[Any]", keep_dtypes: bool = False, bits: int = 32) -> DType:
    """What an array of numbers becomes on a core."""
    if bits == 64 and dtype.itemsize >= 8:
        return COMPLEX128 if dtype.kind == "c" else _WIDE.get(dtype.name, FLOAT64)
    if dtype.name in _WIDENED and not keep_dtypes and bits == 32:
        return _WIDENED[dtype.name]
    return _BY_NAME.get(dtype.name) or _WIDEST[dtype.kind]
