"""Finds and reads the items of sequences in core memory, however they are stored."""

from typing import NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.native import blocks, characters, integers, memory, numbers
from epy.compiler.native.emitter import Test
from epy.compiler.native.graph import Unsupported
from epy.compiler.native.slots import TAG_OFFSET, Held, Slots, typed
from epy.compiler.native.ssa import ZERO, Condition, Linear, number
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
from epy.machine.values import BLOCK, INT_MAX, SEQUENCES, ZERO_MARK, Item, Tag, item_bytes

_MEANT_TO_WRAP = -64  # an index that starts this little below 0 counts from the end on purpose


class Opened(NamedTuple):
    block: Linear
    type: Type
    level: int  # from which `block` is a block, stored as `storage` says
    dimensions: int
    storage: Linear  # its item kind, with the number of further dimensions and `far` above that

    @property
    def width(self) -> int:
        return 4 if self.storage.terms else item_bytes(self.storage.constant)


def length_of(slots: Slots, held: Held, level: int = 0) -> Linear:
    held = slots.narrowed(held, SEQUENCES)
    address, level = held.bits.offset(BLOCK.offsets["length"]), max(level, slots.builder.level_of(held.bits))
    if any(memory.may_overlap(held.type, other, frozenset()) for other in slots.resized):
        length = memory.load(slots, address, held.type, level)
    else:
        length = blocks.header(slots, held.bits, level, "length")
    is_view = blocks.fields_of(held.bits)  # with its array's width, whatever that is
    is_short = not is_view and all(
        atom.near if isinstance(atom, Site) else isinstance(atom, Array) and atom.near and atom.ndim == 1
        for atom in held.type
    )
    return slots.builder.always_within(length, 0, CORE_BYTES if is_short else INT_MAX)


def extent_of(slots: Slots, opened: Opened, axis: int) -> Linear:
    if not axis:
        return length_of(slots, Held(opened.block, ZERO, opened.type), opened.level)
    extent = memory.load_fixed(slots.builder, opened.block.offset(BLOCK.size + 4 * axis), opened.level)
    return slots.builder.always_within(extent, 0, INT_MAX)


def open_sequence(slots: Slots, held: Held) -> Opened:
    held = slots.narrowed(held, SEQUENCES)
    level = slots.builder.level_of(held.bits)
    kinds: set[tuple[int | None, int | None]] = set()
    is_near = True
    for atom in held.type:
        if isinstance(atom, Site) and Tag.FUNCTION not in atom.items:
            tags = tags_of(atom.items)
            kinds |= {(min(tags) if len(tags) == 1 else None, 1)} if tags else set()
        elif isinstance(atom, Array) and atom.shared:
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
    if count is None or (item is None and not all(isinstance(atom, Site) for atom in held.type)):
        raise Unsupported("an item of something that may be stored in several ways")
    if item is None:
        return Opened(held.bits, held.type, level, 1, blocks.storage_of(slots, held.bits, level))
    if not is_near:
        expected = number(item | count - 1 << 8)
        level = max(
            level,
            slots.builder.leave_if(Test(Condition.NE, blocks.storage_of(slots, held.bits, level), expected)),
        )
    return Opened(held.bits, held.type, level, count, number(item))


def _checked(slots: Slots, index: Linear, length: Linear, is_short: bool) -> tuple[Linear, int]:
    """The index as counted from the start, and the level from which it is known to be in range.

    With `is_short`, each index has an item of its own in core memory.
    """
    builder = slots.builder
    low, high = builder.bounds(index)
    walks = builder.can_hoist(index) and builder.level_of(index) == builder.depth
    if walks and is_short and (stride := builder.levels[-1].stride_of(index)):
        builder.levels[-1].is_bounded |= builder.outcome(Test(Condition.EQ, stride, ZERO)) is False
    if high < 0:
        return index.plus(length), max(
            builder.require(index.plus(length)), builder.require(ZERO, index, True)
        )
    if low >= 0 or (walks and low < _MEANT_TO_WRAP):
        return index, max(
            builder.require(index), builder.require(length, index, True, roughly=bool(index.value))
        )
    index = builder.word(index)
    wrapped = builder.select(Test(Condition.LT, index, ZERO), builder.word(index.plus(length)), index)
    level = builder.leave_if(Test(Condition.GTEU, wrapped, length))
    builder.facts.assume(length.minus(index).offset(-1), builder.block)
    builder.facts.assume(length.plus(index), builder.block)
    return wrapped, level


def offset_of(
    slots: Slots, indexes: list[Held], extents: list[Linear], level: int, is_short: bool = True
) -> tuple[Linear, int]:
    offset, builder = ZERO, slots.builder
    for held, extent in zip(indexes, extents, strict=True):
        index, own = _checked(slots, numbers.as_index(slots, held), extent, is_short)
        offset, level = integers.product(builder, offset, extent).plus(index), max(level, own)
    return offset, level


def locate(slots: Slots, opened: Opened, indexes: list[Held]) -> tuple[Linear, int]:
    if len(indexes) != opened.dimensions:
        raise Unsupported("a part of an array that has several dimensions, or a store into a whole row")
    extents = [extent_of(slots, opened, axis) for axis in range(opened.dimensions)]
    return offset_of(slots, indexes, extents, opened.level)


def address_of(slots: Slots, opened: Opened, offset: Linear) -> Linear:
    return blocks.header(slots, opened.block, opened.level, "data").plus(offset, opened.width)


def address_in_mixed(slots: Slots, opened: Opened, offset: Linear, is_whole: Test) -> Linear:
    scaled = slots.builder.compute("lsl", offset, slots.builder.select(is_whole, number(3), number(2)))
    return blocks.header(slots, opened.block, opened.level, "data").plus(scaled)


def item_at(slots: Slots, opened: Opened, offset: Linear, level: int) -> Held:
    builder, storage = slots.builder, opened.storage
    position = None if offset.terms else offset.constant
    type_ = frozenset().union(
        *(
            element_type(a) if isinstance(a, Array) else item_type(frozenset([a]), position)
            for a in opened.type
        )
    )
    if not storage.terms:
        bits = memory.load(slots, address_of(slots, opened, offset), opened.type, level, opened.width)
        return typed(
            bits if opened.width == 4 else builder.always_within(bits, *DTYPES[storage.constant].limits),
            type_,
        )
    if item_type(opened.type) <= FLOAT_BITS:
        level = max(level, builder.leave_if(Test(Condition.GTU, storage, number(Item.FLOAT_OR_ZERO))))
        raw = memory.load(slots, address_of(slots, opened, offset), opened.type, level)
        is_zero = Test(Condition.EQ, builder.word(raw), number(ZERO_MARK))
        tag = builder.select(Test(Condition.EQ, storage, number(Tag.INT)), storage, number(Tag.FLOAT))
        return typed(builder.select(is_zero, ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag))
    level = max(level, builder.leave_if(Test(Condition.GTU, storage, number(max(Item)))))
    is_whole = Test(Condition.GTEU, storage, number(Item.MIXED))
    address = address_in_mixed(slots, opened, offset, is_whole)
    raw, own_tag = (memory.load(slots, address.offset(part), opened.type, level) for part in (0, TAG_OFFSET))
    has_marks = Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO))
    tag = builder.select(is_whole, own_tag, builder.select(has_marks, number(Tag.FLOAT), storage))
    if Tag.FLOAT not in item_type(opened.type):
        return typed(raw, type_, tag)
    is_zero = Test(Condition.EQ, builder.select(has_marks, raw, ZERO), number(ZERO_MARK))
    return typed(builder.select(is_zero, ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag))


def _row(slots: Slots, opened: Opened, indexes: list[Held]) -> Held:
    """A new view. It is made only if something needs more than its length and items."""
    builder, axes = slots.builder, range(opened.dimensions)
    *extents, length = [extent_of(slots, opened, axis) for axis in axes]
    # Rows of no items take no memory, so there may be any number.
    row, _ = offset_of(slots, indexes, extents, opened.level, is_short=False)
    first = integers.product(builder, row, length)
    fields = {"length": length, "data": address_of(slots, opened, first)}
    fields["owner"] = blocks.header(slots, opened.block, opened.level, "owner", 2)
    fields["item"] = number(Tag.ARRAY << 24 | opened.storage.constant)
    view = blocks.new_block(slots, fields)
    return typed(view, union(indexed(array, len(indexes)) for array in arrays_of(opened.type)))


def select_from(slots: Slots, opened: Opened, indexes: list[Held]) -> Held:
    if len(indexes) == opened.dimensions - 1:
        return _row(slots, opened, indexes)
    return item_at(slots, opened, *locate(slots, opened, indexes))


def _item_of_range(slots: Slots, held: Held, index: Held) -> Held:
    builder, level = slots.builder, slots.builder.level_of(held.bits)
    position, _ = offset_of(slots, [index], [length_of(slots, held)], level, is_short=False)
    data = blocks.header(slots, held.bits, level, "data")
    start, step = (memory.load_fixed(builder, data.offset(offset), level) for offset in (0, 4))
    return typed(builder.word(start.plus(integers.product(builder, position, step))), INT)


def _item_of_str(slots: Slots, held: Held, index: Held) -> Held:
    position, level = offset_of(slots, [index], [length_of(slots, held)], 0)
    return characters.from_code(slots, characters.code_at(slots, held, position, level))


ITEM_OF = {RANGE: _item_of_range, STR: _item_of_str}
