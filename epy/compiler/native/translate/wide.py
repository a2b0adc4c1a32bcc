"""Translates the instructions on wide numbers. Most call the firmware, and the shortest routines are inlined."""

from collections.abc import Callable

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.compiler.native.translate import dram, heap, integers, memory
from epy.compiler.native.translate.items import Indexable, address_of, as_indexable, locate
from epy.compiler.native.translate.slots import Slots, typed
from epy.compiler.types import BOX, INT, only, tags_of
from epy.machine.values import BLOCK, DOUBLE_MARK, FAILED_HIGH_WORD, Item, Tag

Words = tuple[Linear, Linear]
_ONE, _SIGN_PLACE = number(1), number(31)


def _extended(builder: MirBuilder, low: Linear) -> Words:
    return low, ZERO if builder.proves(low) else builder.compute(ops.ASR, low, _SIGN_PLACE)


def _fits(builder: MirBuilder, words: Words) -> bool:
    """Whether its upper word is known only to repeat the lower one's sign."""
    low, high = words
    if not high.terms:
        return high.constant == 0 if builder.proves(low) else not low.terms and high.constant == -1
    return bool(high.value and high.value.op is ops.ASR and high.value.args == [builder.operand(low), 31])


def _sum(builder: MirBuilder, a: Words, b: Words, sign: int, is_checked: bool) -> Words:
    both_fit = _fits(builder, a) and _fits(builder, b)
    if both_fit and builder.fits(a[0].plus(b[0], sign)):
        return _extended(builder, integers.add(builder, a[0], b[0], sign, False))
    low, high = builder.word(a[0].plus(b[0], sign)), builder.word(a[1].plus(b[1], sign))
    carries = Test(Condition.LTU, *((low, a[0]) if sign > 0 else (a[0], b[0])))
    high = builder.word(builder.select(carries, builder.word(high.offset(sign)), high))
    if is_checked and not both_fit:
        signs = (
            builder.compute(ops.EOR, high, a[1]),
            builder.compute(ops.EOR, high if sign > 0 else a[1], b[1]),
        )
        builder.deoptimise_if(Test(Condition.LT, builder.compute(ops.AND, *signs), ZERO))
    return low, high


def _flag(builder: MirBuilder, test: Test) -> Linear:
    return builder.select(test, _ONE, ZERO)


def _less(builder: MirBuilder, a: Words, b: Words, condition: Condition) -> Words:
    if condition is Condition.LT and _fits(builder, a) and _fits(builder, b):
        return _flag(builder, Test(condition, a[0], b[0])), ZERO
    by_low, by_high = (
        _flag(builder, Test(Condition.LTU, a[0], b[0])),
        _flag(builder, Test(condition, a[1], b[1])),
    )
    return builder.select(Test(Condition.EQ, a[1], b[1]), by_low, by_high), ZERO


def _equal(builder: MirBuilder, a: Words, b: Words) -> Words:
    differing = builder.compute(ops.ORR, *(builder.compute(ops.EOR, x, y) for x, y in zip(a, b, strict=True)))
    return _flag(builder, Test(Condition.EQ, differing, ZERO)), ZERO


def _shifted(builder: MirBuilder, a: Words, count: Words, op: ops.MachineOp) -> Words | None:
    places = count[0].constant
    if count[0].terms or count[1] != ZERO or not 0 < places < 64:
        return None
    source, other = a if op is ops.LSL else a[::-1]  # the bits go from the one into the other
    if places >= 32:
        emptied = builder.compute(ops.ASR, source, _SIGN_PLACE) if op is ops.ASR else ZERO
        words = emptied, builder.compute(op, source, number(places - 32))
    else:
        on, back = (ops.LSL, ops.LSR) if op is ops.LSL else (ops.LSR, ops.LSL)
        parts = builder.compute(on, other, number(places)), builder.compute(back, source, number(32 - places))
        words = builder.compute(op, source, number(places)), builder.compute(ops.ORR, *parts)
    return words if op is ops.LSL else words[::-1]


_INLINED: dict[str, Callable[[MirBuilder, Words, Words], Words | None]] = {
    "long_add": lambda builder, a, b: _sum(builder, a, b, 1, False),
    "long_subtract": lambda builder, a, b: _sum(builder, a, b, -1, False),
    "checked_long_add": lambda builder, a, b: _sum(builder, a, b, 1, True),
    "checked_long_subtract": lambda builder, a, b: _sum(builder, a, b, -1, True),
    "long_less": lambda builder, a, b: _less(builder, a, b, Condition.LT),
    "ulong_less": lambda builder, a, b: _less(builder, a, b, Condition.LTU),
    "long_equal": _equal,
    "long_shift_left": lambda builder, a, b: _shifted(builder, a, b, ops.LSL),
    "long_shift_right": lambda builder, a, b: _shifted(builder, a, b, ops.ASR),
    "ulong_shift_right": lambda builder, a, b: _shifted(builder, a, b, ops.LSR),
}


def _give_words(slots: Slots, places: list[object], words: Words) -> None:
    for place, word in zip(places, words, strict=False):
        slots.write(place, typed(word, INT))


def _wide(slots: Slots) -> None:
    builder, (*_, routine) = slots.builder, slots.step.fields
    a_low, a_high, b_low, b_high = inputs = list(map(slots.bits, slots.step.fields[2:6]))
    words = _INLINED[routine](builder, (a_low, a_high), (b_low, b_high)) if routine in _INLINED else None
    if words is None:
        words = builder.call_for_two(routine, *inputs)
        if slots.step.name == "wide_checked":
            builder.deoptimise_if(Test(Condition.EQ, words[1], number(FAILED_HIGH_WORD)))
    _give_words(slots, slots.step.fields, words)


def _retag(slots: Slots) -> None:
    dest, operand, tag = slots.step.fields
    slots.write(dest, typed(slots.bits(operand), only(Tag(tag))))


def _require_fit(builder: MirBuilder, words: Words) -> None:
    if not _fits(builder, words):
        builder.deoptimise_if(Test(Condition.NE, builder.compute(ops.ASR, words[0], _SIGN_PLACE), words[1]))


def _narrow(slots: Slots) -> None:
    dest, low, high, tag, _ = slots.step.fields
    if tag == Tag.INT:
        _require_fit(slots.builder, (slots.bits(low), slots.bits(high)))
    else:
        slots.builder.deoptimise_if(Test(Condition.NE, slots.bits(high), ZERO))
    slots.write(dest, typed(slots.bits(low), only(Tag(tag))))


def _box(slots: Slots) -> None:
    """An int that needs a box is left to bytecode."""
    dest, operand, *places, _ = slots.step.fields
    mark, (low, high) = slots.read(operand), map(slots.bits, places)
    if tags_of(mark.type) == {Tag.INT}:
        slots.expects_to_deoptimise = True
        _require_fit(slots.builder, (low, high))
        return slots.write(dest, typed(low, INT))
    if slots.step.instruction.result != {BOX} or BOX in mark.type:
        raise Unsupported("a 64-bit number that is kept in a list, and may be of several kinds")
    form = number(Tag.OBJECT << 24 | (Item.DOUBLE if Tag.FLOAT in tags_of(mark.type) else Item.ULONG))
    block = heap.new_block(slots, {"length": _ONE, "item": form, "code": low, "upper": high})
    slots.write(dest, typed(block, only(BOX)))


def _unbox(slots: Slots) -> None:
    builder, (dest, *places, operand) = slots.builder, slots.step.fields
    whole, result = slots.read(operand), slots.step.instruction.result
    if not whole.type or Tag.OBJECT in tags_of(result):
        raise Unsupported("a value whose type is not known")
    is_box, is_int = (Test(Condition.EQ, whole.tag, number(tag)) for tag in (Tag.OBJECT, Tag.INT))
    block = builder.word(builder.select(is_box, whole.bits, ZERO))  # there is no harm in reading there
    level = max(builder.level_of(block), builder.level_of(whole.tag))
    made = heap.fields_of(block)
    low, high = (
        made.get(name) or memory.load_fixed(builder, block.offset(BLOCK.size + offset), level)
        for name, offset in (("code", 0), ("upper", 4))
    )
    item = builder.compute(ops.AND, heap.header(slots, block, level, "item"), number(0xFF))
    tag = builder.select(is_box, item.offset(Tag.INT - Item.LONG), whole.tag)
    extension = builder.select(is_int, builder.compute(ops.ASR, whole.bits, _SIGN_PLACE), ZERO)
    _give_words(
        slots, places, (builder.select(is_box, low, whole.bits), builder.select(is_box, high, extension))
    )
    slots.write(dest, typed(builder.select(is_box, number(DOUBLE_MARK), whole.bits), result, tag))


def _find_element(slots: Slots) -> tuple[Indexable, Linear, int]:
    _, _, operand, _, part, _, *indexes = slots.step.fields
    array = as_indexable(slots, slots.read(operand), anywhere=True)
    offset, level = locate(slots, array, list(map(slots.read, indexes)))
    return array, address_of(slots, array, offset).offset(8 * part), level


def _get_wide(slots: Slots) -> None:
    array, address, level = _find_element(slots)
    if array.may_be_far:
        return _give_words(slots, slots.step.fields, dram.load_wide(slots, address, array.type, level))
    low, high = (memory.load(slots, address.offset(offset), array.type, level, 4) for offset in (0, 4))
    _give_words(slots, slots.step.fields, (low, high))


def _set_wide(slots: Slots) -> None:
    array, address, _ = _find_element(slots)
    for offset, word in zip((0, 4), slots.step.fields, strict=False):
        store = dram.store_by_call if array.may_be_far else memory.store
        store(slots, address.offset(offset), array.type, slots.bits(word), 4)


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    **dict.fromkeys(["wide", "wide_checked"], _wide),
    "retag": _retag,
    "narrow": _narrow,
    "box": _box,
    "unbox": _unbox,
    "get_wide": _get_wide,
    "set_wide": _set_wide,
}
