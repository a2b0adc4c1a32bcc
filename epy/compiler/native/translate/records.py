"""Translates the instructions on records."""

from collections.abc import Callable

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.compiler.native.translate import memory
from epy.compiler.native.translate.slots import TAG_OFFSET, Slots, Tagged, typed
from epy.compiler.types import INT, Type, records_of, tags_of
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
    record, level = _record(slots)

    def load(part: int) -> Linear:
        return memory.load(slots, record.offset(offset + part), instruction.container, level)

    tag = load(TAG_OFFSET) if len(tags_of(instruction.result)) > 1 else None
    slots.write(dest, typed(load(0), instruction.result, tag))


def _set_field(slots: Slots) -> None:
    (value, _, offset), instruction = slots.step.fields, slots.step.instruction
    tagged, (record, _) = slots.read(value), _record(slots)
    # Even where the field has one type, it may not have been set yet.
    memory.store(slots, record.offset(offset + TAG_OFFSET), instruction.changes, tagged.tag)
    memory.store(slots, record.offset(offset), instruction.changes, tagged.bits)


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
