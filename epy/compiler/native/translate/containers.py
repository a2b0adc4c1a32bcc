"""Translates the instructions on lists, tuples, bytes and arrays."""

import functools
from collections.abc import Callable
from typing import Any

from epy.compiler import types
from epy.compiler.bytecode.program import Literal
from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.compiler.native.translate import dram, floats, heap, memory, numbers
from epy.compiler.native.translate.items import (
    ITEM_OF,
    Indexable,
    address_in_mixed,
    address_of,
    as_indexable,
    extent_of,
    item_at,
    length_of,
    locate,
    offset_of,
    select_from,
)
from epy.compiler.native.translate.slots import TAG_OFFSET, Slots, Tagged, typed
from epy.compiler.types import (
    FLOAT_BITS,
    INT,
    NOTHING,
    Site,
    arrays_of,
    item_type,
    may_be_reference,
    sites_of,
    tags_of,
)
from epy.machine.dtypes import DTYPES, DType
from epy.machine.values import ARRAYS, BLOCK, INT_MAX, WORTH_GIVING_BACK, ZERO_MARK, Item, Tag


def _descend(
    slots: Slots, container: Any, operands: list[Any], is_nested: bool
) -> tuple[Indexable, list[Tagged]]:
    """Indexes nested sequences up to the last index, or to an array that takes all that are left."""
    sequence, indexes = (
        as_indexable(slots, slots.read(container), anywhere=True),
        [slots.read(operand) for operand in operands],
    )
    while len(indexes) > sequence.dimensions == 1 and is_nested:
        inner = item_at(slots, sequence, *locate(slots, sequence, [indexes.pop(0)]))
        sequence = as_indexable(slots, inner, anywhere=True)
    return sequence, indexes


def _operands(slots: Slots) -> tuple[Indexable, list[Tagged]]:
    fields, name = slots.step.fields, slots.step.name
    if name.endswith(("_strided", "_far")):
        return _descend(slots, fields[1], fields[3:], False)
    if name.endswith("_at"):
        return _descend(slots, fields[1], fields[4 if name == "get_at" else 6 :], bool(fields[2]))
    return _descend(slots, fields[1], fields[2 : 4 if name.endswith("_2d") else 3], False)


def _build(slots: Slots) -> None:
    dest, tag, _, *items = slots.step.fields
    if tag != Tag.TUPLE or slots.keeps_tuples:
        raise Unsupported("making a tuple that is kept or passed on" if tag == Tag.TUPLE else "making a list")
    slots.write(dest, Tagged(ZERO, number(Tag.TUPLE), NOTHING, tuple(map(slots.peek, items))))


def _get(slots: Slots) -> None:
    dest, container, index = slots.step.fields[:3]
    items = slots.peek(container).items
    if items and isinstance(index, Literal) and index.tag is Tag.INT and index.bits < len(items):
        return slots.write(dest, items[index.bits])
    if (item_of := ITEM_OF.get(slots.peek(container).type)) and slots.step.name != "get_at":
        return slots.write(dest, item_of(slots, slots.read(container), slots.read(index)))
    slots.write(dest, select_from(slots, *_operands(slots)))


def _as_element(slots: Slots, tagged: Tagged, dtype: DType) -> Linear:
    builder, tagged = slots.builder, slots.narrowed(tagged, numbers.NUMBERS)
    # As in NumPy, a uint32 that goes into narrower unsigned elements keeps its low bits.
    if tags_of(tagged.type) == {dtype.element if dtype.is_word else Tag.UINT} and (
        dtype.is_word or not dtype.is_signed
    ):
        return tagged.bits
    if dtype.element is Tag.FLOAT:
        return numbers.as_float(slots, tagged)
    if dtype.element is Tag.BOOL:
        return builder.select(floats.is_nonzero(builder, numbers.as_float(slots, tagged)), number(1), ZERO)
    bits = (numbers.as_uint if dtype.limits[1] > INT_MAX else numbers.as_int)(slots, tagged)
    if dtype.width < 4:
        builder.require_between(bits, *dtype.limits)
    return bits


def _as_list_item(slots: Slots, tagged: Tagged, storage: Linear) -> Linear:
    """Bytecode is left to change the way that a list stores its items."""
    builder, bits = slots.builder, tagged.bits
    if storage.terms and tagged.type <= FLOAT_BITS:
        has_marks = Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO))
        if types.ZERO in tagged.type and slots.step.name != "set_cell":
            mark = builder.select(has_marks, number(ZERO_MARK), ZERO)
            bits = builder.select(Test(Condition.EQ, tagged.tag, number(Tag.INT)), mark, bits)
            storage = builder.select(has_marks, tagged.tag, storage)
        else:
            storage = builder.select(has_marks, number(Tag.FLOAT), storage)
    slots.expects_to_deoptimise |= storage != tagged.tag
    builder.deoptimise_if(Test(Condition.NE, storage, tagged.tag))
    return bits


def _may_be_mixed(sequence: Indexable) -> bool:
    return bool(sequence.storage.terms) and not item_type(sequence.type) <= FLOAT_BITS


def _set_in_mixed(slots: Slots, sequence: Indexable, offset: Linear, tagged: Tagged) -> None:
    """The list holds whole values, or else words of just this tag. There the bits overwrite the tag."""
    builder, storage = slots.builder, sequence.storage
    widest = Item.MIXED if may_be_reference(tagged.type) else Item.SCALARS
    is_whole = Test(Condition.LTEU, builder.word(storage.offset(-Item.MIXED)), number(widest - Item.MIXED))
    words = builder.select(
        Test(Condition.EQ, storage, number(Item.FLOAT_OR_ZERO)), number(Tag.FLOAT), storage
    )
    builder.deoptimise_if(Test(Condition.NE, builder.select(is_whole, tagged.tag, words), tagged.tag))
    slots.expects_to_deoptimise = True
    address = address_in_mixed(slots, sequence, offset, is_whole)
    to_tag = builder.select(is_whole, number(TAG_OFFSET), ZERO)
    memory.store(slots, address.plus(to_tag), sequence.type, tagged.tag)
    memory.store(slots, address, sequence.type, tagged.bits)


def _set(slots: Slots) -> None:
    (sequence, indexes), tagged = _operands(slots), slots.read(slots.step.fields[0])
    tags = tags_of(sequence.type)
    if tags != {Tag.LIST} and (not tags <= ARRAYS or slots.step.name == "set_cell"):
        raise Unsupported("storing into what may be a list, or an array, or neither")
    offset, _ = locate(slots, sequence, indexes)
    if _may_be_mixed(sequence):
        return _set_in_mixed(slots, sequence, offset, tagged)
    address = address_of(slots, sequence, offset)
    if tags <= ARRAYS:
        bits = _as_element(slots, tagged, DTYPES[sequence.storage.constant])
    else:
        bits = _as_list_item(slots, tagged, sequence.storage)
    (dram if sequence.may_be_far else memory).store(slots, address, sequence.type, bits, sequence.width)


def _storage_end(slots: Slots, sequence: Indexable) -> Linear:
    owner = heap.header(slots, sequence.block, sequence.level, "owner", 2)
    return owner.plus(heap.header(slots, owner, sequence.level, "size", 2))


def _append(slots: Slots) -> None:
    builder, (container, tagged) = slots.builder, map(slots.read, slots.step.fields)
    sequence = as_indexable(slots, slots.narrowed(container, frozenset([Tag.LIST])))
    if _may_be_mixed(sequence):
        raise Unsupported("appending to a list that has items of several types")
    bits = _as_list_item(slots, tagged, heap.storage_of(slots, sequence.block, sequence.level))
    length = extent_of(slots, sequence, 0)
    end, limit = address_of(slots, sequence, length), _storage_end(slots, sequence)
    builder.deoptimise_if(Test(Condition.GTEU, builder.word(end), builder.word(limit)))
    memory.store(slots, builder.word(end), sequence.type, bits)
    memory.store(
        slots, sequence.block.offset(BLOCK.offsets["length"]), sequence.type, builder.word(length.offset(1))
    )


def _truncate(slots: Slots) -> None:
    builder, (container, kept) = slots.builder, map(slots.read, slots.step.fields)
    sequence = as_indexable(slots, container)
    builder.deoptimise_if(Test(Condition.GTU, sequence.storage, number(Item.FLOAT_OR_ZERO)))
    builder.deoptimise_if(Test(Condition.GTU, kept.bits, extent_of(slots, sequence, 0)))
    # Bytecode gives storage back once the items take less than half of it.
    spare = _storage_end(slots, sequence).minus(address_of(slots, sequence, kept.bits.times(2)))
    builder.deoptimise_if(Test(Condition.GTE, builder.word(spare), number(WORTH_GIVING_BACK)))
    slots.expects_to_deoptimise = True
    memory.store(slots, sequence.block.offset(BLOCK.offsets["length"]), sequence.type, kept.bits)


def has_next(slots: Slots) -> Test:
    sequence, position = map(slots.read, slots.step.fields[2:])
    slots.builder.within(position.bits, 0, INT_MAX)
    return Test(Condition.LT, position.bits, length_of(slots, sequence))


def _fetch(slots: Slots) -> None:
    _, dest, sequence, position = slots.step.fields
    tagged, index = slots.read(sequence), slots.builder.within(slots.bits(position), 0, INT_MAX)
    if tagged.type in ITEM_OF:
        item = ITEM_OF[tagged.type](slots, tagged, typed(index, INT))
    else:
        item = select_from(slots, as_indexable(slots, tagged, anywhere=True), [typed(index, INT)])
    slots.write(position, typed(index.offset(1), INT))
    slots.write(dest, item)


def _length(slots: Slots) -> None:
    slots.write(slots.step.fields[0], typed(length_of(slots, slots.read(slots.step.fields[1])), INT))


def _check_length(slots: Slots) -> None:
    operand, count = slots.step.fields
    if len(slots.peek(operand).items or ()) == count > 0:
        return
    tagged = slots.read(operand)
    if not all(isinstance(atom, Site) and len(atom.fields or ()) == count > 0 for atom in tagged.type):
        length = length_of(slots, tagged)
        slots.builder.deoptimise_if(Test(Condition.NE, length, number(count)))
        slots.builder.within(length, count, count)


def _shape(slots: Slots) -> list[Linear]:
    tagged = slots.read(slots.step.fields[1])
    counts = {atom.ndim or 0 for atom in arrays_of(tagged.type)}
    if len(counts) != 1 or not min(counts):
        raise Unsupported("an array whose number of dimensions is not known")
    tagged = slots.narrowed(tagged, ARRAYS)
    sequence = Indexable(tagged.bits, tagged.type, slots.builder.level_of(tagged.bits), min(counts), ZERO)
    return [extent_of(slots, sequence, axis) for axis in range(sequence.dimensions)]


def _dimension(slots: Slots) -> None:
    dest, _, axis = slots.step.fields
    shape, wanted = _shape(slots), slots.bits(axis)
    if wanted.terms or not -len(shape) <= wanted.constant < len(shape):
        raise Unsupported("a dimension that is not known beforehand")
    slots.write(dest, typed(shape[wanted.constant], INT))


def _size(slots: Slots) -> None:
    size = functools.reduce(functools.partial(slots.builder.compute, ops.MUL), _shape(slots))
    slots.write(slots.step.fields[0], typed(size, INT))


def _cell_offset(slots: Slots) -> None:
    dest, shape, count, *indexes = slots.step.fields
    builder, tagged = slots.builder, slots.read(shape)
    sequence = as_indexable(slots, tagged)
    if sequence.storage != number(Tag.INT) or not any(sites_of(sequence.type)):
        raise Unsupported("a cell of something that may be no array")
    level = max(
        sequence.level,
        builder.deoptimise_if(Test(Condition.NE, extent_of(slots, sequence, 0), number(count))),
    )
    extents = [item_at(slots, sequence, number(axis), level).bits for axis in range(count)]
    extents = [builder.always_within(extent, 0, INT_MAX) for extent in extents]
    offset, _ = offset_of(slots, [slots.read(index) for index in indexes], extents, level)
    slots.write(dest, typed(builder.within(builder.word(offset), 0, INT_MAX), INT))


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    **dict.fromkeys("get_word get_byte get_item get_any get_2d get_at get_far get_strided".split(), _get),
    **dict.fromkeys("set_word set_any set_cell set_2d set_at set_far set_strided".split(), _set),
    "extended": lambda slots: None,
    "append": _append,
    "truncate": _truncate,
    "build": _build,
    "fetch": _fetch,
    "length": _length,
    "check_length": _check_length,
    **dict.fromkeys(["dimension", "strided_dimension"], _dimension),
    "array_size": _size,
    "array_ndim": lambda slots: slots.write(slots.step.fields[0], typed(number(len(_shape(slots))), INT)),
    "cell_offset": _cell_offset,
}
