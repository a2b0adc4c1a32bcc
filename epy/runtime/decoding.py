"""An image from a core, back to host values."""

import struct
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from epy.compiler.layouts import COLLECTIONS, LAYOUTS_BY_NUMBER, NOT_IMPLEMENTED_BITS, Layout
from epy.errors import CHANNEL_STAYS, FUNCTION_STAYS
from epy.machine.dtypes import DTYPES
from epy.machine.protocol import CORES, FAR_HEAP_BYTES, FAR_HEAPS, SHARED_ARRAYS, SHARED_ARRAYS_BYTES
from epy.machine.values import (
    ARRAYS,
    FIRST_CHANNEL,
    ZERO_MARK,
    Item,
    Tag,
    as_int32,
    item_bytes,
    shown_float,
)
from epy.runtime import records
from epy.runtime.blocks import Blocks, HeapBlock, damaged

UNBOUND = object()


class _Function:
    """Stands for a kernel's function, or a channel, in what it sends the host."""

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def __repr__(self) -> str:
        return "<epy.Channel>" if self.bits >= FIRST_CHANNEL else "<function>"

    def __call__(self) -> None:
        raise TypeError(FUNCTION_STAYS)


class _Stranger(_Function):
    """Likewise, for a closure or an iterator."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def __repr__(self) -> str:
        return f"<{self._layout} object>"


class _Decoder:
    def __init__(
        self, image: bytes, read_far: Callable[[int, int], bytes], to_show: bool, keeps_functions: bool
    ) -> None:
        self._blocks = Blocks(image)
        self._read_far = read_far
        self._to_show = to_show
        self._keeps_functions = keeps_functions or to_show
        self._made: dict[int, Any] = {}
        self._unfilled: list[HeapBlock] = []
        self._collections: list[HeapBlock] = []  # are filled last, when their keys are complete

    def _scalar(self, bits: int, tag: int) -> Any:
        if tag == Tag.INT:
            return as_int32(bits)
        if tag == Tag.FLOAT:
            (value,) = struct.unpack("<f", bits.to_bytes(4, "little"))
            return shown_float(value) if self._to_show else value
        if tag == Tag.FUNCTION and bits in DTYPES:
            return np.dtype(DTYPES[bits].name)
        if tag == Tag.FUNCTION and bits in LAYOUTS_BY_NUMBER:
            return LAYOUTS_BY_NUMBER[bits].host
        if tag == Tag.FUNCTION and bits == NOT_IMPLEMENTED_BITS:
            return NotImplemented
        if tag == Tag.FUNCTION and not self._keeps_functions:
            raise TypeError(CHANNEL_STAYS if bits >= FIRST_CHANNEL else FUNCTION_STAYS)
        makers: dict[int, Callable[[int], Any]] = {
            Tag.UNBOUND: lambda _: UNBOUND,
            Tag.NONE: lambda _: None,
            Tag.FUNCTION: _Function,
            Tag.BOOL: bool,
            Tag.UINT: np.uint32,
        }
        if tag not in makers:
            raise damaged(f"a value has the tag {tag}")
        return makers[tag](bits)

    def _items(self, block: HeapBlock) -> bytes:
        if not block.far:
            return self._blocks.read(block.data, block.items_size)
        start, size = (
            (SHARED_ARRAYS, SHARED_ARRAYS_BYTES) if block.shared else (FAR_HEAPS, CORES * FAR_HEAP_BYTES)
        )
        if not start <= block.data <= start + size - block.items_size:
            raise damaged(f"items at {block.data:#x}")
        if not block.items_size:
            return b""
        skipped = block.data % 8
        whole = self._read_far(block.data - skipped, (skipped + block.items_size + 7) & ~7)
        return whole[skipped : skipped + block.items_size]

    def _flat(self, block: HeapBlock) -> Any:
        data, kind = self._items(block), (block.tag, block.item)
        if block.tag in ARRAYS and block.item in DTYPES:
            dtype = DTYPES[block.item]
            elements = np.frombuffer(data, dtype.stored)
            if block.tag == Tag.VIEW:
                first, *strides = (dtype.width * count for count in block.strides[::2])
                elements = np.ndarray(block.lengths, dtype.stored, data, first, strides)
            return elements.astype(dtype.name, order="C").reshape(block.lengths)
        if kind == (Tag.OBJECT, Item.COMPLEX) and len(data) == 8:
            return complex(*(self._scalar(bits, Tag.FLOAT) for bits in struct.unpack("<II", data)))
        if block.tag == Tag.OBJECT and block.item in DTYPES and len(data) == DTYPES[block.item].width:
            (number,) = np.frombuffer(data, DTYPES[block.item].stored)
            return number if block.item == Item.ULONG else number.item()
        if kind == (Tag.RANGE, Item.STEPS):
            start, step, stop = struct.unpack("<3i", data)
            return range(start, stop, step)
        if kind == (Tag.BYTES, Item.BYTE):
            return data
        if kind in ((Tag.STR, Item.BYTE), (Tag.STR, Item.CODE_POINT)):
            return (
                data.decode("latin-1")
                if block.item == Item.BYTE
                else data.decode("utf-32-le", "surrogatepass")
            )
        if kind in ((Tag.LIST, Item.SCALARS), (Tag.TUPLE, Item.SCALARS)):
            scalars = [self._scalar(bits, tag) for bits, tag in struct.iter_unpack("<II", data)]
            return scalars if block.tag == Tag.LIST else tuple(scalars)
        if block.tag not in (Tag.LIST, Tag.TUPLE) or item_bytes(block.item) != 4 or block.item == Item.STEPS:
            raise damaged(f"a block has the tag {block.tag} and items of kind {block.item}")
        if block.item == Tag.INT or (block.item == Tag.FLOAT and not self._to_show):
            items = np.frombuffer(data, "<i4" if block.item == Tag.INT else "<f4").tolist()
        elif block.item == Item.FLOAT_OR_ZERO:
            items = [
                0 if bits == ZERO_MARK else self._scalar(bits, Tag.FLOAT)
                for (bits,) in struct.iter_unpack("<I", data)
            ]
        else:
            items = [self._scalar(bits, block.item) for (bits,) in struct.iter_unpack("<I", data)]
        return items if block.tag == Tag.LIST else tuple(items)

    def _value(self, bits: int, tag: int) -> Any:
        return self._scalar(bits, tag) if tag < Tag.OBJECT else self._made[bits]

    def _make(self, first: int) -> None:
        """Lists are filled in later, since they may hold themselves. A tuple waits for its items."""
        pending, entered = [first], set()
        while pending:
            address = pending.pop()
            if address in self._made:
                continue
            block = self._blocks.at(address)
            if not block.holds_values:
                self._made[address] = self._flat(block)
            elif block.tag == Tag.OBJECT:
                self._make_record(block)
            elif block.tag == Tag.LIST:
                self._made[address] = []
                self._unfilled.append(block)
            else:
                values = self._blocks.values(block)
                missing = [bits for bits, tag in values if tag >= Tag.OBJECT and bits not in self._made]
                if block.tag != Tag.TUPLE or (missing and address in entered):
                    raise damaged("a tuple holds itself, or a block of numbers holds references")
                entered.add(address)
                if missing:
                    pending += [address, *missing]
                else:
                    self._made[address] = tuple(self._value(*value) for value in values)

    def _layout(self, block: HeapBlock) -> Layout:
        values = self._blocks.values(block)
        if not values or values[0][0] not in LAYOUTS_BY_NUMBER:
            raise damaged("a record has no layout")
        return LAYOUTS_BY_NUMBER[values[0][0]]

    def _fields(self, block: HeapBlock, *names: str) -> dict[str, Any]:
        """Those that are set, of the `names` or of all. The lists among them may not be filled yet."""
        values, offsets, fields = self._blocks.values(block), self._layout(block).offsets, {}
        for name in names or list(offsets):
            bits, tag = values[offsets[name]] if offsets[name] < len(values) else (0, Tag.UNBOUND)
            if name == "default_factory" and (tag != Tag.FUNCTION or bits not in LAYOUTS_BY_NUMBER):
                bits, tag = 0, Tag.NONE  # a function stays on its core
            if tag >= Tag.OBJECT:
                self._make(bits)
            if tag != Tag.UNBOUND:
                fields[name] = self._value(bits, tag)
        return fields

    def _make_record(self, block: HeapBlock) -> None:
        layout = self._layout(block)
        kind, address = layout.host, block.address
        if records.waits_for_its_fields(kind):
            fields = self._fields(block, *["maxlen"] * (kind is deque))
            if kind is frozenset:
                self._fill()
            self._made.setdefault(address, records.made_from(kind, fields))
            self._collections += [block] * (kind is deque)
        elif layout.is_library and kind not in COLLECTIONS:
            if not self._keeps_functions:
                raise TypeError(FUNCTION_STAYS)
            self._made[address] = _Stranger(layout)
        else:
            self._made[address] = records.blank(kind)
            (self._collections if layout.is_library else self._unfilled).append(block)

    def _fill(self) -> None:
        while self._unfilled:
            block = self._unfilled.pop()
            if block.tag == Tag.OBJECT:
                records.fill_from(self._made[block.address], self._fields(block))
                continue
            for bits, tag in self._blocks.values(block):
                if tag >= Tag.OBJECT:
                    self._make(bits)
                self._made[block.address].append(self._value(bits, tag))

    def complete(self, bits: int, tag: int) -> Any:
        if tag >= Tag.OBJECT:
            self._make(bits)
        self._fill()
        for block in self._collections:  # grows meanwhile
            fields = self._fields(block)
            self._fill()
            records.fill_from(self._made[block.address], fields)
        return self._value(bits, tag)

    def roots(self) -> tuple[Any, ...]:
        self.complete(0, Tag.TUPLE)
        if not isinstance(self._made[0], tuple):
            raise damaged("an image does not start with its values")
        return tuple(self._made[0])


def decode(
    image: bytes, read_far: Callable[[int, int], bytes], to_show: bool = False, keeps_functions: bool = False
) -> tuple[Any, ...]:
    """With `to_show`, floats are the doubles that print as they should."""
    try:
        with np.errstate(invalid="ignore"):
            return _Decoder(image, read_far, to_show, keeps_functions).roots()
    except (
        ValueError,
        OverflowError,
    ) as error:  # a range without a step, text that is not Unicode, a wild shape
        raise damaged(str(error)) from None


def value_in(memory: bytes, read_far: Callable[[int, int], bytes], bits: int, tag: int) -> Any:
    """To show, from a copy of a core's memory."""
    return _Decoder(memory, read_far, to_show=True, keeps_functions=True).complete(bits, tag)
