"""Reads heap blocks, in an image or in a copy of a core's memory. Trusts none of the bytes."""

import math
import struct
from dataclasses import dataclass

from epy.errors import ChipFailure
from epy.machine.values import BLOCK, MAX_DIMENSIONS, VALUE, Item, Space, Tag, item_bytes, shape_bytes


def damaged(what: str) -> ChipFailure:
    return ChipFailure(f"a core sent damaged data ({what}); please report this bug in epy")


@dataclass(frozen=True)
class HeapBlock:
    address: int
    size: int
    tag: int
    item: int
    far: bool
    shared: bool
    shape: tuple[int, ...]
    data: int
    owner: int
    variable: int
    strides: tuple[int, ...] = ()  # of a view: its first item, then each axis's length and stride

    @property
    def lengths(self) -> tuple[int, ...]:
        """Its shape as a kernel sees it. A view's own `shape` is that of the stretch of items under it."""
        return self.strides[1::2] or self.shape

    @property
    def items_size(self) -> int:
        return 12 if self.item == Item.STEPS else math.prod(self.shape) * item_bytes(self.item)

    @property
    def holds_values(self) -> bool:
        """Whether its items may be references."""
        return self.item == Item.MIXED or Tag.OBJECT <= self.item <= Tag.INTERNAL


class Blocks:
    def __init__(self, data: bytes, base: int = 0) -> None:
        self._data = data
        self._base = base

    def read(self, address: int, size: int) -> bytes:
        start = address - self._base
        if not 0 <= start <= start + size <= len(self._data):
            raise damaged(f"{size} bytes at {address:#x} are out of bounds")
        return self._data[start : start + size]

    def at(self, address: int) -> HeapBlock:
        size, _, item, extra, far, tag, length, data, owner, _, variable = BLOCK.unpack_from(
            self.read(address, BLOCK.size)
        )
        dimensions = extra // 2 if tag == Tag.VIEW else extra + 1
        if not 0 < dimensions <= MAX_DIMENSIONS:
            raise damaged(f"a block has {dimensions} dimensions")
        words = self.read(address + BLOCK.size, shape_bytes(extra))[4:]
        rest = struct.unpack_from(f"<{extra}{'i' if tag == Tag.VIEW else 'I'}", words)
        shape, strides = ((length,), rest) if tag == Tag.VIEW else ((length, *rest), ())
        return HeapBlock(
            address, size, tag, item, bool(far), far == Space.SHARED, shape, data, owner, variable, strides
        )

    def values(self, block: HeapBlock) -> list[tuple[int, int]]:
        """The bits and tag of each item of a block that `holds_values`."""
        data = self.read(block.data, block.items_size)
        if block.item == Item.MIXED:
            return [VALUE.unpack_from(data, at) for at in range(0, len(data), VALUE.size)]
        return [(bits, block.item) for (bits,) in struct.iter_unpack("<I", data)]
