"""Finds and reads the items of sequences, however they are stored."""

from typing import NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.native.analysis.far_items import may_lie_in_dram
from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.aliasing import may_overlap
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.compiler.native.translate import characters, dram, heap, integers, memory, numbers
from epy.compiler.native.translate.slots import TAG_OFFSET, Slots, Tagged, typed
from epy.compiler.types import (
    FLOAT_BITS,
    INT,
    RANGE,
    STR,
    Site,
    Type,
    arrays_of,
    element_type,
    indexed,
    item_type,
    tags_of,
    union,
)
from epy.machine.dtypes import DTYPES, UINT8
from epy.machine.protocol import CORE_BYTES
from epy.machine.values import ARRAYS, BLOCK, INT_MAX, SEQUENCES, ZERO_MARK, Item, Tag, item_bytes

_MEANT_TO_WRAP = -64  # an index that starts this little below 0 counts from the end on purpose


class Indexable(NamedTuple):
    """A sequence whose way of storing its items has been checked, or loaded."""

    block: Linear
    type: Type
    level: int  # from which `block` is a block, stored as `storage` says
    dimensions: int
    storage: Linear  # its item kind, with the number of further dimensions and `far` above that
    may_be_far: bool = False  # its items may lie in DRAM, and `storage` leaves out where they do

    @property
    def width(self) -> int:
        return 4 if self.storage.terms else item_bytes(self.storage.constant)


def _is_strided(type_: Type) -> bool:
    tags = tags_of(type_)
    if Tag.VIEW in tags and len(tags) > 1:
        raise Unsupported("something that may be a strided view, or not")
    return Tag.VIEW in tags


def _of_view(slots: Slots, view: Linear, level: int, word: int) -> Linear:
    """After the header come a word that is always 1, the first item, and each axis's length and stride."""
    return memory.load_fixed(slots.builder, view.offset(BLOCK.size + 4 * word), level)


def _of_axis(slots: Slots, view: Linear, level: int, axis: int) -> Linear:
    return slots.builder.always_within(_of_view(slots, view, level, 2 + 2 * axis), 0, INT_MAX)


def length_of(slots: Slots, tagged: Tagged, level: int = 0) -> Linear:
    tagged = slots.narrowed(tagged, SEQUENCES)
    if _is_strided(tagged.type):
        return _of_axis(slots, tagged.bits, max(level, slots.builder.level_of(tagged.bits)), 0)
    address, level = (
        tagged.bits.offset(BLOCK.offsets["length"]),
        max(level, slots.builder.level_of(tagged.bits)),
    )
    if any(may_overlap(tagged.type, other, frozenset()) for other in slots.resized):
        length = memory.load(slots, address, tagged.type, level)
    else:
        length = heap.header(slots, tagged.bits, level, "length")
    is_view = heap.fields_of(tagged.bits)  # with its array's width, whatever that is
    is_short = not is_view and all(
        atom.near if isinstance(atom, Site) else isinstance(atom, Array) and atom.near and atom.ndim == 1
        for atom in tagged.type
    )
    return slots.builder.always_within(length, 0, CORE_BYTES if is_short else INT_MAX)


def extent_of(slots: Slots, sequence: Indexable, axis: int) -> Linear:
    if _is_strided(sequence.type):
        return _of_axis(slots, sequence.block, sequence.level, axis)
    if not axis:
        return length_of(slots, Tagged(sequence.block, ZERO, sequence.type), sequence.level)
    extent = memory.load_fixed(slots.builder, sequence.block.offset(BLOCK.size + 4 * axis), sequence.level)
    return slots.builder.always_within(extent, 0, INT_MAX)


def as_indexable(slots: Slots, tagged: Tagged, anywhere: bool = False) -> Indexable:
    """With `anywhere`, the caller heeds `may_be_far`."""
    anywhere &= slots.reaches_dram
    tagged = slots.narrowed(tagged, SEQUENCES)
    level = slots.builder.level_of(tagged.bits)
    kinds: set[tuple[int | None, int | None]] = set()
    is_near = True
    for atom in tagged.type:
        if isinstance(atom, Site) and Tag.FUNCTION not in atom.items:
            tags = tags_of(atom.items)
            kinds |= {(min(tags) if len(tags) == 1 else None, 1)} if tags else set()
        elif isinstance(atom, Array) and atom.shared and not anywhere:
            raise Unsupported("an item of a shared array")
        elif isinstance(atom, Array) and atom.dtype:
            kinds.add((atom.dtype.item, atom.ndim))
        elif atom is Tag.BYTES:
            kinds.add((UINT8.item, 1))
        else:
            raise Unsupported("an item of something whose type is not known")
        is_near &= getattr(atom, "near", True)
    items, dimensions = {kind for kind, _ in kinds}, {count for _, count in kinds}
    count, item = dimensions.pop() if len(dimensions) == 1 else None, items.pop() if len(items) == 1 else None
    if count is None or (item is None and not all(isinstance(atom, Site) for atom in tagged.type)):
        raise Unsupported("an item of something that may be stored in several ways")
    may_be_far = anywhere and any(map(may_lie_in_dram, tagged.type))
    if item is None:
        may_be_far &= item_type(tagged.type) <= FLOAT_BITS
        storage = heap.storage_of(slots, tagged.bits, level, with_space=not may_be_far)
        return Indexable(tagged.bits, tagged.type, level, 1, storage, may_be_far)
    if not is_near and not (may_be_far and tags_of(tagged.type) <= ARRAYS):
        expected = number(item | (2 * count + 1 if _is_strided(tagged.type) else count - 1) << 8)
        storage = heap.storage_of(slots, tagged.bits, level, with_space=not may_be_far)
        level = max(level, slots.builder.deoptimise_if(Test(Condition.NE, storage, expected)))
    return Indexable(tagged.bits, tagged.type, level, count, number(item), may_be_far)


def _checked(slots: Slots, index: Linear, length: Linear, is_short: bool) -> tuple[Linear, int]:
    """The index as counted from the start, and the level from which it is known to be in range.

    With `is_short`, each index has an item of its own in core memory.
    """
    builder = slots.builder
    low, high = builder.bounds(index)
    varies = builder.can_hoist(index) and builder.level_of(index) == builder.depth
    if varies and is_short and (stride := builder.levels[-1].stride_of(index)):
        builder.levels[-1].is_bounded |= builder.outcome(Test(Condition.EQ, stride, ZERO)) is False
    if high < 0:
        return index.plus(length), max(
            builder.require(index.plus(length)), builder.require(ZERO, index, True)
        )
    if low >= 0 or (varies and low < _MEANT_TO_WRAP):
        return index, max(
            builder.require(index), builder.require(length, index, True, roughly=bool(index.value))
        )
    index = builder.word(index)
    wrapped = builder.select(Test(Condition.LT, index, ZERO), builder.word(index.plus(length)), index)
    level = builder.deoptimise_if(Test(Condition.GTEU, wrapped, length))
    builder.facts.assume(length.minus(index).offset(-1), builder.block)
    builder.facts.assume(length.plus(index), builder.block)
    return wrapped, level


def offset_of(
    slots: Slots, indexes: list[Tagged], extents: list[Linear], level: int, is_short: bool = True
) -> tuple[Linear, int]:
    offset, builder = ZERO, slots.builder
    for tagged, extent in zip(indexes, extents, strict=True):
        index, own = _checked(slots, numbers.as_index(slots, tagged), extent, is_short)
        offset, level = integers.product(builder, offset, extent).plus(index), max(level, own)
    return offset, level


def _without_bools(slots: Slots, sequence: Indexable, indexes: list[Tagged]) -> list[Tagged]:
    """To an array a bool is no index."""
    if ARRAYS.isdisjoint(tags_of(sequence.type)):
        return indexes
    return [slots.narrowed(index, numbers.INTEGERS - {Tag.BOOL}) for index in indexes]


def locate(slots: Slots, sequence: Indexable, indexes: list[Tagged]) -> tuple[Linear, int]:
    if len(indexes) != sequence.dimensions:
        raise Unsupported("a part of an array that has several dimensions, or a store into a whole row")
    extents = [extent_of(slots, sequence, axis) for axis in range(sequence.dimensions)]
    indexes, level = _without_bools(slots, sequence, indexes), sequence.level
    if not _is_strided(sequence.type):
        return offset_of(slots, indexes, extents, level)
    offset = _of_view(slots, sequence.block, sequence.level, 1)
    for axis, (tagged, extent) in enumerate(zip(indexes, extents, strict=True)):
        index, own = _checked(slots, numbers.as_index(slots, tagged), extent, True)
        stride = _of_view(slots, sequence.block, sequence.level, 3 + 2 * axis)
        offset, level = offset.plus(integers.product(slots.builder, index, stride)), max(level, own)
    return offset, level


def address_of(slots: Slots, sequence: Indexable, offset: Linear) -> Linear:
    return heap.header(slots, sequence.block, sequence.level, "data").plus(offset, sequence.width)


def address_in_mixed(slots: Slots, sequence: Indexable, offset: Linear, is_whole: Test) -> Linear:
    scaled = slots.builder.compute(ops.LSL, offset, slots.builder.select(is_whole, number(3), number(2)))
    return heap.header(slots, sequence.block, sequence.level, "data").plus(scaled)


def _load(slots: Slots, sequence: Indexable, offset: Linear, level: int) -> Linear:
    load = dram.load if sequence.may_be_far else memory.load
    return load(slots, address_of(slots, sequence, offset), sequence.type, level, sequence.width)


def item_at(slots: Slots, sequence: Indexable, offset: Linear, level: int) -> Tagged:
    builder, storage = slots.builder, sequence.storage
    position = None if offset.terms else offset.constant
    type_ = frozenset().union(
        *(
            element_type(a) if isinstance(a, Array) else item_type(frozenset([a]), position)
            for a in sequence.type
        )
    )
    if not storage.terms:
        bits = _load(slots, sequence, offset, level)
        dtype = DTYPES.get(storage.constant)
        if dtype and dtype.width < 4:
            if dtype.is_signed:  # the chip's loads fill in zeros
                unused = number(32 - 8 * dtype.width)
                bits = builder.compute(ops.ASR, builder.compute(ops.LSL, bits, unused), unused)
            builder.always_within(bits, *dtype.limits)
        elif dtype and not dtype.is_word:
            builder.require(bits)  # it has no sign, and is to be an int
        return typed(bits, type_)
    if item_type(sequence.type) <= FLOAT_BITS:
        level = max(level, builder.deoptimise_if(Test(Condition.GTU, storage, number(Item.FLOAT_OR_ZERO))))
        raw = _load(slots, sequence, offset, level)
        is_zero = Test(Condition.EQ, builder.word(raw), number(ZERO_MARK))
        tag = builder.select(Test(Condition.EQ, storage, number(Tag.INT)), storage, number(Tag.FLOAT))
        return typed(builder.select(is_zero, ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag))
    level = max(level, builder.deoptimise_if(Test(Condition.GTU, storage, number(Item.SCALARS))))
    is_whole = Test(Condition.GTEU, storage, number(Item.MIXED))
    address = address_in_mixed(slots, sequence, offset, is_whole)
    raw, own_tag = (
        memory.load(slots, address.offset(part), sequence.type, level) for part in (0, TAG_OFFSET)
    )
    has_marks = Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO))
    tag = builder.select(is_whole, own_tag, builder.select(has_marks, number(Tag.FLOAT), storage))
    if Tag.FLOAT not in item_type(sequence.type):
        return typed(raw, type_, tag)
    is_zero = Test(Condition.EQ, builder.select(has_marks, raw, ZERO), number(ZERO_MARK))
    return typed(builder.select(is_zero, ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag))


def _row(slots: Slots, sequence: Indexable, indexes: list[Tagged]) -> Tagged:
    """A new view. It is made only if something needs more than its length and items."""
    builder, axes = slots.builder, range(sequence.dimensions)
    *extents, length = [extent_of(slots, sequence, axis) for axis in axes]
    # Rows of no items take no memory, so there may be any number.
    row, _ = offset_of(
        slots, _without_bools(slots, sequence, indexes), extents, sequence.level, is_short=False
    )
    first = integers.product(builder, row, length)
    fields = {"length": length, "data": address_of(slots, sequence, first)}
    fields["owner"] = heap.header(slots, sequence.block, sequence.level, "owner", 2)
    fields["item"] = number(Tag.ARRAY << 24 | sequence.storage.constant)
    if sequence.may_be_far:
        form = heap.header(slots, sequence.block, sequence.level, "item")
        fields["item"] = builder.compute(
            ops.ORR, builder.compute(ops.AND, form, number(0xFF0000)), fields["item"]
        )
    view = heap.new_block(slots, fields)
    return typed(view, union(indexed(array, len(indexes)) for array in arrays_of(sequence.type)))


def select_from(slots: Slots, sequence: Indexable, indexes: list[Tagged]) -> Tagged:
    if len(indexes) == sequence.dimensions - 1 and not _is_strided(sequence.type):
        return _row(slots, sequence, indexes)
    return item_at(slots, sequence, *locate(slots, sequence, indexes))


def _item_of_range(slots: Slots, tagged: Tagged, index: Tagged) -> Tagged:
    builder, level = slots.builder, slots.builder.level_of(tagged.bits)
    position, _ = offset_of(slots, [index], [length_of(slots, tagged)], level, is_short=False)
    data = heap.header(slots, tagged.bits, level, "data")
    start, step = (memory.load_fixed(builder, data.offset(offset), level) for offset in (0, 4))
    return typed(builder.word(start.plus(integers.product(builder, position, step))), INT)


def _item_of_str(slots: Slots, tagged: Tagged, index: Tagged) -> Tagged:
    position, level = offset_of(slots, [index], [length_of(slots, tagged)], 0)
    return characters.from_code(slots, characters.code_at(slots, tagged, position, level))


ITEM_OF = {RANGE: _item_of_range, STR: _item_of_str}
