"""Translates the instructions on lists, tuples, bytes and arrays in core memory."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from epy.compiler.descriptions import Array
from epy.compiler.native import blocks, characters, floats, integers, memory, numbers
from epy.compiler.native.builder import Test
from epy.compiler.native.graph import Unsupported
from epy.compiler.native.slots import TAG_OFFSET, Held, Slots, typed
from epy.compiler.native.ssa import Condition, Linear, number
from epy.compiler.program import Literal
from epy.compiler.types import (
    FLOAT,
    INT,
    NOTHING,
    RANGE,
    STR,
    ZERO,
    Site,
    Type,
    arrays_of,
    element_type,
    indexed,
    item_type,
    may_be_reference,
    sites_of,
    tags_of,
    union,
)
from epy.machine.protocol import CORE_BYTES
from epy.machine.values import BLOCK, INT_MAX, WORTH_GIVING_BACK, ZERO_MARK, Item, Tag

SEQUENCES = frozenset(tag for tag in Tag if Tag.RANGE <= tag <= Tag.ARRAY)
_MEANT_TO_WRAP = -64  # an index that starts this little below 0 counts from the end on purpose
_FLOAT_OR_ZERO = FLOAT | {ZERO}
_ZERO = number(0)


class _Opened(NamedTuple):
    block: Linear
    type: Type
    level: int  # from which `block` is a block, stored as `storage` says
    dimensions: int
    storage: Linear  # its item kind, with the number of further dimensions and `far` above that

    @property
    def width(self) -> int:
        return 1 if self.storage == number(Item.BYTE) else 4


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


def _extent(slots: Slots, opened: _Opened, axis: int) -> Linear:
    if not axis:
        return length_of(slots, Held(opened.block, _ZERO, opened.type), opened.level)
    extent = memory.load_fixed(slots.builder, opened.block.offset(BLOCK.size + 4 * axis), opened.level)
    return slots.builder.always_within(extent, 0, INT_MAX)


def _open(slots: Slots, held: Held) -> _Opened:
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
        elif isinstance(atom, Array) and atom.item:
            kinds.add((atom.item, atom.ndim))
        elif atom is Tag.BYTES:
            kinds.add((Item.BYTE, 1))
        else:
            raise Unsupported("an item of something whose type is not known")
        is_near &= getattr(atom, "near", True)
    items, dimensions = {kind for kind, _ in kinds}, {count for _, count in kinds}
    count, item = dimensions.pop() if len(dimensions) == 1 else None, items.pop() if len(items) == 1 else None
    if count is None or (item is None and not all(isinstance(atom, Site) for atom in held.type)):
        raise Unsupported("an item of something that may be stored in several ways")
    if item is None:
        return _Opened(held.bits, held.type, level, 1, blocks.storage_of(slots, held.bits, level))
    if not is_near:
        expected = number(item | count - 1 << 8)
        level = max(
            level,
            slots.builder.leave_if(Test(Condition.NE, blocks.storage_of(slots, held.bits, level), expected)),
        )
    return _Opened(held.bits, held.type, level, count, number(item))


def _checked(slots: Slots, index: Linear, length: Linear, is_short: bool) -> tuple[Linear, int]:
    """The index as counted from the start, and the level from which it is known to be in range.

    With `is_short`, each index has an item of its own in core memory.
    """
    builder = slots.builder
    low, high = builder.bounds(index)
    walks = builder.can_hoist(index) and builder.level_of(index) == builder.depth
    if walks and is_short and (stride := builder.levels[-1].stride_of(index)):
        builder.levels[-1].is_bounded |= builder.outcome(Test(Condition.EQ, stride, _ZERO)) is False
    if high < 0:
        return index.plus(length), max(
            builder.require(index.plus(length)), builder.require(_ZERO, index, True)
        )
    if low >= 0 or (walks and low < _MEANT_TO_WRAP):
        return index, max(
            builder.require(index), builder.require(length, index, True, roughly=bool(index.value))
        )
    index = builder.word(index)
    wrapped = builder.select(Test(Condition.LT, index, _ZERO), builder.word(index.plus(length)), index)
    level = builder.leave_if(Test(Condition.GTEU, wrapped, length))
    builder.facts.assume(length.minus(index).offset(-1), builder.block)
    builder.facts.assume(length.plus(index), builder.block)
    return wrapped, level


def _offset(
    slots: Slots, indexes: list[Held], extents: list[Linear], level: int, is_short: bool = True
) -> tuple[Linear, int]:
    offset, builder = _ZERO, slots.builder
    for held, extent in zip(indexes, extents, strict=True):
        index, own = _checked(slots, numbers.as_index(slots, held), extent, is_short)
        offset, level = integers.product(builder, offset, extent).plus(index), max(level, own)
    return offset, level


def _located(slots: Slots, opened: _Opened, indexes: list[Held]) -> tuple[Linear, int]:
    if len(indexes) != opened.dimensions:
        raise Unsupported("a part of an array that has several dimensions, or a store into a whole row")
    extents = [_extent(slots, opened, axis) for axis in range(opened.dimensions)]
    return _offset(slots, indexes, extents, opened.level)


def _address(slots: Slots, opened: _Opened, offset: Linear) -> Linear:
    return blocks.header(slots, opened.block, opened.level, "data").plus(offset, opened.width)


def _address_in_mixed(slots: Slots, opened: _Opened, offset: Linear, is_whole: Test) -> Linear:
    scaled = slots.builder.compute("lsl", offset, slots.builder.select(is_whole, number(3), number(2)))
    return blocks.header(slots, opened.block, opened.level, "data").plus(scaled)


def _item(slots: Slots, opened: _Opened, offset: Linear, level: int) -> Held:
    builder, storage = slots.builder, opened.storage
    position = None if offset.terms else offset.constant
    type_ = frozenset().union(
        *(
            element_type(a) if isinstance(a, Array) else item_type(frozenset([a]), position)
            for a in opened.type
        )
    )
    if not storage.terms:
        bits = memory.load(slots, _address(slots, opened, offset), opened.type, level, opened.width)
        return typed(builder.always_within(bits, 0, 255) if opened.width == 1 else bits, type_)
    if item_type(opened.type) <= _FLOAT_OR_ZERO:
        level = max(level, builder.leave_if(Test(Condition.GTU, storage, number(Item.FLOAT_OR_ZERO))))
        raw = memory.load(slots, _address(slots, opened, offset), opened.type, level)
        is_zero = Test(Condition.EQ, builder.word(raw), number(ZERO_MARK))
        tag = builder.select(Test(Condition.EQ, storage, number(Tag.INT)), storage, number(Tag.FLOAT))
        return typed(
            builder.select(is_zero, _ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag)
        )
    level = max(level, builder.leave_if(Test(Condition.GTU, storage, number(max(Item)))))
    is_whole = Test(Condition.GTEU, storage, number(Item.MIXED))
    address = _address_in_mixed(slots, opened, offset, is_whole)
    raw, own_tag = (memory.load(slots, address.offset(part), opened.type, level) for part in (0, TAG_OFFSET))
    has_marks = Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO))
    tag = builder.select(is_whole, own_tag, builder.select(has_marks, number(Tag.FLOAT), storage))
    if Tag.FLOAT not in item_type(opened.type):
        return typed(raw, type_, tag)
    is_zero = Test(Condition.EQ, builder.select(has_marks, raw, _ZERO), number(ZERO_MARK))
    return typed(builder.select(is_zero, _ZERO, raw), type_, builder.select(is_zero, number(Tag.INT), tag))


def _row(slots: Slots, opened: _Opened, indexes: list[Held]) -> Held:
    """A new view. It is made only if something needs more than its length and items."""
    builder, axes = slots.builder, range(opened.dimensions)
    *extents, length = [_extent(slots, opened, axis) for axis in axes]
    # Rows of no items take no memory, so there may be any number.
    row, _ = _offset(slots, indexes, extents, opened.level, is_short=False)
    first = integers.product(builder, row, length)
    fields = {"length": length, "data": _address(slots, opened, first)}
    fields["owner"] = blocks.header(slots, opened.block, opened.level, "owner", 2)
    fields["item"] = number(Tag.ARRAY << 24 | opened.storage.constant)
    view = blocks.new_block(slots, fields)
    return typed(view, union(indexed(array, len(indexes)) for array in arrays_of(opened.type)))


def _selected(slots: Slots, opened: _Opened, indexes: list[Held]) -> Held:
    if len(indexes) == opened.dimensions - 1:
        return _row(slots, opened, indexes)
    return _item(slots, opened, *_located(slots, opened, indexes))


def _item_of_range(slots: Slots, held: Held, index: Held) -> Held:
    builder, level = slots.builder, slots.builder.level_of(held.bits)
    position, _ = _offset(slots, [index], [length_of(slots, held)], level, is_short=False)
    data = blocks.header(slots, held.bits, level, "data")
    start, step = (memory.load_fixed(builder, data.offset(offset), level) for offset in (0, 4))
    return typed(builder.word(start.plus(integers.product(builder, position, step))), INT)


def _item_of_str(slots: Slots, held: Held, index: Held) -> Held:
    position, level = _offset(slots, [index], [length_of(slots, held)], 0)
    return characters.from_code(slots, characters.code_at(slots, held, position, level))


_ITEM_OF = {RANGE: _item_of_range, STR: _item_of_str}


def _descend(
    slots: Slots, container: Any, operands: list[Any], is_nested: bool
) -> tuple[_Opened, list[Held]]:
    """Up to the last index, or to an array that takes all that are left."""
    opened, indexes = _open(slots, slots.read(container)), [slots.read(operand) for operand in operands]
    while len(indexes) > opened.dimensions == 1 and is_nested:
        opened = _open(slots, _item(slots, opened, *_located(slots, opened, [indexes.pop(0)])))
    return opened, indexes


def _operands(slots: Slots) -> tuple[_Opened, list[Held]]:
    fields, name = slots.step.fields, slots.step.name
    if name.endswith("_at"):
        return _descend(slots, fields[1], fields[4 if name == "get_at" else 6 :], bool(fields[2]))
    return _descend(slots, fields[1], fields[2 : 4 if name.endswith("_2d") else 3], False)


def _build(slots: Slots) -> None:
    dest, tag, _, *items = slots.step.fields
    if tag != Tag.TUPLE or slots.keeps_tuples:
        raise Unsupported("making a tuple that is kept or passed on" if tag == Tag.TUPLE else "making a list")
    slots.write(dest, Held(_ZERO, number(Tag.TUPLE), NOTHING, tuple(map(slots.peek, items))))


def _get(slots: Slots) -> None:
    dest, container, index = slots.step.fields[:3]
    items = slots.peek(container).items
    if items and isinstance(index, Literal) and index.tag is Tag.INT and index.bits < len(items):
        return slots.write(dest, items[index.bits])
    if (item_of := _ITEM_OF.get(slots.peek(container).type)) and slots.step.name != "get_at":
        return slots.write(dest, item_of(slots, slots.read(container), slots.read(index)))
    slots.write(dest, _selected(slots, *_operands(slots)))


def _as_element(slots: Slots, held: Held, item: int) -> Linear:
    builder, held = slots.builder, slots.narrowed(held, numbers.NUMBERS)
    if tags_of(held.type) == {item} or (item == Item.BYTE and held.type == {Tag.UINT}):
        return held.bits
    if item == Tag.FLOAT:
        return numbers.as_float(slots, held)
    if item == Tag.BOOL:
        return builder.select(floats.is_nonzero(builder, numbers.as_float(slots, held)), number(1), _ZERO)
    bits = (numbers.as_uint if item == Tag.UINT else numbers.as_int)(slots, held)
    if item == Item.BYTE:
        builder.require_between(bits, 0, 255)
    return bits


def _as_list_item(slots: Slots, held: Held, storage: Linear) -> Linear:
    """Bytecode is left to change the way that a list stores its items."""
    builder, bits = slots.builder, held.bits
    if storage.terms and held.type <= _FLOAT_OR_ZERO:
        has_marks = Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO))
        if ZERO in held.type and slots.step.name != "set_cell":
            mark = builder.select(has_marks, number(ZERO_MARK), _ZERO)
            bits = builder.select(Test(Condition.EQ, held.tag, number(Tag.INT)), mark, bits)
            storage = builder.select(has_marks, held.tag, storage)
        else:
            storage = builder.select(has_marks, number(Tag.FLOAT), storage)
    slots.may_come_back |= storage != held.tag
    builder.leave_if(Test(Condition.NE, storage, held.tag))
    return bits


def _may_be_mixed(opened: _Opened) -> bool:
    return bool(opened.storage.terms) and not item_type(opened.type) <= _FLOAT_OR_ZERO


def _set_in_mixed(slots: Slots, opened: _Opened, offset: Linear, held: Held) -> None:
    """The list holds whole values, or else words of just this tag. There the bits overwrite the tag."""
    builder, storage = slots.builder, opened.storage
    widest = Item.MIXED if may_be_reference(held.type) else Item.SCALARS
    is_whole = Test(Condition.LTEU, builder.word(storage.offset(-Item.MIXED)), number(widest - Item.MIXED))
    words = builder.select(
        Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO)), number(Tag.FLOAT), storage
    )
    builder.leave_if(Test(Condition.NE, builder.select(is_whole, held.tag, words), held.tag))
    slots.may_come_back = True
    address = _address_in_mixed(slots, opened, offset, is_whole)
    to_tag = builder.select(is_whole, number(TAG_OFFSET), _ZERO)
    memory.store(slots, address.plus(to_tag), opened.type, held.tag)
    memory.store(slots, address, opened.type, held.bits)


def _set(slots: Slots) -> None:
    (opened, indexes), held = _operands(slots), slots.read(slots.step.fields[0])
    tags = tags_of(opened.type)
    if tags != {Tag.LIST} and (tags != {Tag.ARRAY} or slots.step.name == "set_cell"):
        raise Unsupported("storing into what may be a list, or an array, or neither")
    offset, _ = _located(slots, opened, indexes)
    if _may_be_mixed(opened):
        return _set_in_mixed(slots, opened, offset, held)
    address = _address(slots, opened, offset)
    if tags == {Tag.ARRAY}:
        bits = _as_element(slots, held, opened.storage.constant)
    else:
        bits = _as_list_item(slots, held, opened.storage)
    memory.store(slots, address, opened.type, bits, opened.width)


def _storage_end(slots: Slots, opened: _Opened) -> Linear:
    owner = blocks.header(slots, opened.block, opened.level, "owner", 2)
    return owner.plus(blocks.header(slots, owner, opened.level, "size", 2))


def _append(slots: Slots) -> None:
    builder, (container, held) = slots.builder, map(slots.read, slots.step.fields)
    opened = _open(slots, slots.narrowed(container, frozenset([Tag.LIST])))
    if _may_be_mixed(opened):
        raise Unsupported("appending to a list that has items of several types")
    bits = _as_list_item(slots, held, blocks.storage_of(slots, opened.block, opened.level))
    length = _extent(slots, opened, 0)
    end, limit = _address(slots, opened, length), _storage_end(slots, opened)
    builder.leave_if(Test(Condition.GTEU, builder.word(end), builder.word(limit)))
    memory.store(slots, builder.word(end), opened.type, bits)
    memory.store(
        slots, opened.block.offset(BLOCK.offsets["length"]), opened.type, builder.word(length.offset(1))
    )


def _truncate(slots: Slots) -> None:
    builder, (container, kept) = slots.builder, map(slots.read, slots.step.fields)
    opened = _open(slots, container)
    builder.leave_if(Test(Condition.GTU, opened.storage, number(Item.FLOAT_OR_ZERO)))
    builder.leave_if(Test(Condition.GTU, kept.bits, _extent(slots, opened, 0)))
    # Bytecode gives storage back once the items take less than half of it.
    spare = _storage_end(slots, opened).minus(_address(slots, opened, kept.bits.times(2)))
    builder.leave_if(Test(Condition.GTE, builder.word(spare), number(WORTH_GIVING_BACK)))
    slots.may_come_back = True
    memory.store(slots, opened.block.offset(BLOCK.offsets["length"]), opened.type, kept.bits)


def has_next(slots: Slots) -> Test:
    sequence, position = map(slots.read, slots.step.fields[2:])
    slots.builder.within(position.bits, 0, INT_MAX)
    return Test(Condition.LT, position.bits, length_of(slots, sequence))


def _fetch(slots: Slots) -> None:
    _, dest, sequence, position = slots.step.fields
    held, index = slots.read(sequence), slots.builder.within(slots.bits(position), 0, INT_MAX)
    if held.type in _ITEM_OF:
        item = _ITEM_OF[held.type](slots, held, typed(index, INT))
    else:
        item = _selected(slots, _open(slots, held), [typed(index, INT)])
    slots.write(position, typed(index.offset(1), INT))
    slots.write(dest, item)


def _length(slots: Slots) -> None:
    slots.write(slots.step.fields[0], typed(length_of(slots, slots.read(slots.step.fields[1])), INT))


def _check_length(slots: Slots) -> None:
    operand, count = slots.step.fields
    if len(slots.peek(operand).items or ()) == count > 0:
        return
    held = slots.read(operand)
    if not all(isinstance(atom, Site) and len(atom.fields or ()) == count > 0 for atom in held.type):
        length = length_of(slots, held)
        slots.builder.leave_if(Test(Condition.NE, length, number(count)))
        slots.builder.within(length, count, count)


def _shape(slots: Slots) -> list[Linear]:
    held = slots.read(slots.step.fields[1])
    counts = {atom.ndim or 0 for atom in arrays_of(held.type)}
    if len(counts) != 1 or not min(counts):
        raise Unsupported("an array whose number of dimensions is not known")
    held = slots.narrowed(held, frozenset([Tag.ARRAY]))
    opened = _Opened(held.bits, held.type, slots.builder.level_of(held.bits), min(counts), _ZERO)
    return [_extent(slots, opened, axis) for axis in range(opened.dimensions)]


def _dimension(slots: Slots) -> None:
    dest, _, axis = slots.step.fields
    shape, wanted = _shape(slots), slots.bits(axis)
    if wanted.terms or not -len(shape) <= wanted.constant < len(shape):
        raise Unsupported("a dimension that is not known beforehand")
    slots.write(dest, typed(shape[wanted.constant], INT))


def _size(slots: Slots) -> None:
    size = functools.reduce(functools.partial(slots.builder.compute, "mul"), _shape(slots))
    slots.write(slots.step.fields[0], typed(size, INT))


def _cell_offset(slots: Slots) -> None:
    dest, shape, count, *indexes = slots.step.fields
    builder, held = slots.builder, slots.read(shape)
    opened = _open(slots, held)
    if opened.storage != number(Tag.INT) or not any(sites_of(opened.type)):
        raise Unsupported("a cell of something that may be no array")
    level = max(opened.level, builder.leave_if(Test(Condition.NE, _extent(slots, opened, 0), number(count))))
    extents = [_item(slots, opened, number(axis), level).bits for axis in range(count)]
    extents = [builder.always_within(extent, 0, INT_MAX) for extent in extents]
    offset, _ = _offset(slots, [slots.read(index) for index in indexes], extents, level)
    slots.write(dest, typed(builder.within(builder.word(offset), 0, INT_MAX), INT))


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    **dict.fromkeys("get_word get_byte get_item get_any get_2d get_at".split(), _get),
    **dict.fromkeys("set_word set_any set_cell set_2d set_at".split(), _set),
    "append": _append,
    "truncate": _truncate,
    "build": _build,
    "fetch": _fetch,
    "length": _length,
    "check_length": _check_length,
    "dimension": _dimension,
    "array_size": _size,
    "array_ndim": lambda slots: slots.write(slots.step.fields[0], typed(number(len(_shape(slots))), INT)),
    "cell_offset": _cell_offset,
}
