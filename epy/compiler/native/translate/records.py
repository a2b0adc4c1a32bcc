"""Translates the instructions on records."""

from collections.abc import Callable

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.compiler.native.translate import memory
from epy.compiler.native.translate.slots import TAG_OFFSET, Slots, Tagged, typed
from epy.compiler.types import INT, Type, fields_at, records_of, tags_of
from epy.machine.values import BLOCK, RECORDS, Tag


def _record(slots: Slots) -> tuple[Linear, int]:
    """Its address, and the level from which it is known to have the field."""
    tagged = slots.narrowed(slots.read(slots.step.fields[1]), RECORDS)
    is_certain = len({record.layout for record in records_of(tagged.type)}) == 1
    level = slots.builder.level_of(tagged.bits) if is_certain else slots.builder.depth
    return (tagged.bits if is_certain else slots.builder.pinned(tagged.bits, level)), level


def _get_field(slots: Slots) -> None:
    (dest, _, offset), instruction = slots.step.fields, slots.step.instruction
    if not instruction.result:
        raise Unsupported("a value whose type is not known")
    (record, level), field = _record(slots), fields_at(instruction.container, offset)
    address = record.offset(offset)
    has_one_tag = len(tags_of(instruction.result)) == 1
    tag = None if has_one_tag else memory.load(slots, address.offset(TAG_OFFSET), field, level)
    tagged = typed(memory.load(slots, address, field, level), instruction.result, tag)
    slots.state.loaded[address.offset(TAG_OFFSET), 4] = tagged.tag, field
    slots.write(dest, tagged)


def _set_field(slots: Slots) -> None:
    (value, _, offset), field = slots.step.fields, slots.step.changes
    tagged, address = slots.read(value), _record(slots)[0].offset(offset)
    # Even where the field has one type, it may not have been set, unless it has just been read.
    if slots.state.loaded.get((address.offset(TAG_OFFSET), 4), (None,))[0] != tagged.tag:
        memory.store(slots, address.offset(TAG_OFFSET), field, tagged.tag)
    memory.store(slots, address, field, tagged.bits)


def _layout_of(slots: Slots) -> None:
    dest, operand = slots.step.fields
    builder, tagged = slots.builder, slots.read(operand)
    others = tagged.type - frozenset(records_of(tagged.type))
    if others == tagged.type or Tag.OBJECT in tags_of(others):
        raise Unsupported("a value whose type is not known")
    is_record = Test(Condition.EQ, tagged.tag, number(Tag.OBJECT))
    block = builder.select(is_record, tagged.bits, ZERO)
    layout = memory.load_fixed(builder, block.offset(BLOCK.size), builder.level_of(block))
    slots.write(dest, typed(builder.select(is_record, layout, ZERO), INT))


def is_record_or_none(type_: Type) -> bool:
    return any(records_of(type_)) and type_ - frozenset(records_of(type_)) <= {Tag.NONE}


def truth(tagged: Tagged) -> Test:
    """Of a record without a length, or None."""
    return Test(Condition.EQ, tagged.tag, number(Tag.OBJECT))


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    "get_field": _get_field,
    "set_field": _set_field,
    "layout_of": _layout_of,
}
