"""Strs of one character, up to U+00FF. Such a str is made only if something needs more than its code."""

from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.ssa import Condition, Linear, number
from epy.compiler.native.translate import heap, memory
from epy.compiler.native.translate.slots import Slots, Tagged, typed
from epy.compiler.types import STR
from epy.machine.values import Item, Tag

_ONE = number(1)


def from_code(slots: Slots, code: Linear) -> Tagged:
    fields = {"length": _ONE, "item": number(Tag.STR << 24 | Item.BYTE), "code": code}
    return typed(heap.new_block(slots, fields), STR)


def own_code(tagged: Tagged) -> Linear | None:
    """The character's code, if it comes straight from `from_code`."""
    return heap.fields_of(tagged.bits).get("code")


def code_at(slots: Slots, text: Tagged, position: Linear, level: int) -> Linear:
    """From `level` on, the position is known to be in range."""
    builder, own = slots.builder, slots.builder.level_of(text.bits)
    is_wide = Test(Condition.NE, heap.storage_of(slots, text.bits, own), number(Item.BYTE))
    level = max(level, own, builder.deoptimise_if(is_wide))
    address = heap.header(slots, text.bits, own, "data").plus(position)
    return builder.always_within(memory.load_fixed(builder, address, level, 1), 0, 255)


def code_of(slots: Slots, tagged: Tagged, may_be_other: bool = False) -> Linear:
    """A str of any other length is left to bytecode, or with `may_be_other` gives -1."""
    if code := own_code(tagged):
        return code
    builder, tagged = slots.builder, slots.narrowed(tagged, frozenset([Tag.STR]))
    is_one = Test(
        Condition.EQ, heap.header(slots, tagged.bits, builder.level_of(tagged.bits), "length"), _ONE
    )
    if not may_be_other:
        builder.deoptimise_if(is_one.negated)
    first = code_at(slots, tagged, number(0), 0)
    return builder.select(is_one, first, number(-1)) if may_be_other else first
