"""Translates the instructions on numbers, whose tags may be known only as the code runs."""

from collections.abc import Callable
from typing import Any

from epy.compiler import types
from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, RoutineCall, number
from epy.compiler.native.translate import characters, floats, integers
from epy.compiler.native.translate.slots import Slots, Tagged, typed
from epy.compiler.types import BOOL, FLOAT, FLOAT_BITS, INT, INT_ATOMS, STR, UINT, only, tags_of
from epy.machine.values import Order, Tag, float_bits

NUMBERS = frozenset([Tag.BOOL, Tag.INT, Tag.UINT, Tag.FLOAT])
INTEGERS = NUMBERS - {Tag.FLOAT}
_EXACT_AS_FLOAT = 1 << 24
_NO_FLOAT = number(2)  # a denormal
_RELATIONS = {
    Order.LESS: ("lt", False),
    Order.LESS | Order.EQUAL: ("le", False),
    Order.GREATER: ("lt", True),
    Order.GREATER | Order.EQUAL: ("le", True),
    Order.EQUAL: ("eq", False),
}
_SIGNED = {"lt": Condition.LT, "le": Condition.LTE, "eq": Condition.EQ, "ne": Condition.NE}
_UNSIGNED = {"lt": Condition.LTU, "le": Condition.LTEU, "eq": Condition.EQ}


def _is(tagged: Tagged, tag: Tag) -> Test:
    return Test(Condition.EQ, tagged.tag, number(tag))


def _number(slots: Slots, operand: Any) -> Tagged:
    return slots.narrowed(slots.read(operand), NUMBERS)


def _widest(builder: MirBuilder, a: Tagged, b: Tagged, least: Tag) -> tuple[frozenset[Tag], Linear]:
    tags = frozenset(max(x, y, least) for x in tags_of(a.type) for y in tags_of(b.type))
    if len(tags) == 1:
        return tags, number(min(tags))
    tag = builder.select(Test(Condition.GT, a.tag, b.tag), a.tag, b.tag)
    if min(tags_of(a.type)) < least > min(tags_of(b.type)):
        tag = builder.select(Test(Condition.LT, tag, number(least)), number(least), tag)
    return tags, tag


def as_float(slots: Slots, tagged: Tagged) -> Linear:
    builder = slots.builder
    if tagged.type <= FLOAT_BITS:
        return tagged.bits
    converted = floats.from_int(builder, tagged.bits)
    if Tag.UINT in tagged.type and not builder.proves(tagged.bits):
        converted = builder.select(
            _is(tagged, Tag.UINT), builder.call("uint_to_float", tagged.bits), converted
        )
    return (
        builder.select(_is(tagged, Tag.FLOAT), tagged.bits, converted)
        if Tag.FLOAT in tagged.type
        else converted
    )


def _refuse_negative(builder: MirBuilder, tagged: Tagged, tag: Tag) -> None:
    """Deoptimises if the value has that tag and its top bit is set."""
    if tag in tagged.type:
        builder.require(builder.select(_is(tagged, tag), tagged.bits, ZERO))


def as_index(slots: Slots, tagged: Tagged) -> Linear:
    tagged = slots.narrowed(tagged, INTEGERS)
    _refuse_negative(slots.builder, tagged, Tag.UINT)
    return tagged.bits


def as_int(slots: Slots, tagged: Tagged, wraps: bool = False, rounding: str | None = None) -> Linear:
    builder = slots.builder
    if not wraps:
        _refuse_negative(builder, tagged, Tag.UINT)
    if Tag.FLOAT not in tagged.type:
        return tagged.bits
    whole = floats.to_int(builder, builder.select(_is(tagged, Tag.FLOAT), tagged.bits, ZERO), rounding)
    return builder.select(_is(tagged, Tag.FLOAT), whole, tagged.bits)


def as_uint(slots: Slots, tagged: Tagged, wraps: bool = False) -> Linear:
    bits = as_int(slots, tagged, True)
    if not wraps and tagged.type != UINT:
        slots.builder.require(slots.builder.select(_is(tagged, Tag.UINT), ZERO, bits))
    return bits


def _of_integers(slots: Slots, name: str, a: Tagged, b: Tagged) -> Tagged:
    bits = integers.OPERATIONS[name](slots.builder, a.bits, b.bits, slots.step.makes_index)
    if name.endswith("_uint"):
        return typed(bits, UINT)
    if name.endswith(("_wrap", "_bits")):
        return typed(bits, *_widest(slots.builder, a, b, Tag.BOOL if name.endswith("_bits") else Tag.INT))
    return typed(bits, only(types.ZERO) if bits == ZERO else INT)


def _typed_integers(slots: Slots) -> None:
    dest, a, b = slots.step.fields
    slots.write(dest, _of_integers(slots, slots.step.name, slots.read(a), slots.read(b)))


def _typed_floats(slots: Slots) -> None:
    dest, *operands = slots.step.fields
    bits = floats.OPERATIONS[slots.step.name](
        slots.builder, slots.bits(operands[0]), slots.bits(operands[-1])
    )
    slots.write(dest, typed(bits, FLOAT))


def _multiply_add(slots: Slots) -> None:
    dest, *operands = slots.step.fields
    slots.write(dest, typed(slots.builder.compute(ops.FMADD, *map(slots.bits, operands)), FLOAT))


def _arithmetic(slots: Slots) -> None:
    dest, left, right, *routines = slots.step.fields
    for_ints, for_uints, for_floats = (str(routine).removeprefix("op_") for routine in routines[:3])
    builder, a, b = slots.builder, _number(slots, left), _number(slots, right)
    both, (tags, tag) = a.type | b.type, _widest(builder, a, b, Tag.INT)
    if Tag.FLOAT in tags and for_floats not in floats.OPERATIONS:
        a, b = (slots.narrowed(tagged, INTEGERS) for tagged in (a, b))
        tags, tag = _widest(builder, a, b, Tag.INT)
    if tags == INT:
        return slots.write(dest, _of_integers(slots, for_ints, a, b))
    if Tag.FLOAT not in tags:
        _expect(slots, Test(Condition.EQ, tag, number(Tag.UINT)))
        for tagged in (a, b):
            _refuse_negative(builder, tagged, Tag.INT)
        return slots.write(dest, typed(_of_integers(slots, for_uints, a, b).bits, UINT))
    is_float = Test(Condition.EQ, tag, number(Tag.FLOAT))
    is_plain = for_floats in ("add_float", "sub_float", "mul_float") and Tag.UINT not in both
    if not is_plain:
        _expect(slots, is_float)
    bits = floats.OPERATIONS[for_floats](builder, as_float(slots, a), as_float(slots, b))
    if tags == FLOAT or not is_plain:
        return slots.write(dest, typed(bits, FLOAT))
    if both <= FLOAT_BITS:
        return slots.write(dest, typed(bits, FLOAT_BITS, tag))
    whole = _of_integers(
        slots, for_ints, *(typed(builder.select(is_float, ZERO, x.bits), INT) for x in (a, b))
    )
    slots.write(dest, typed(builder.select(is_float, bits, whole.bits), INT | FLOAT, tag))


def _expect(slots: Slots, test: Test) -> None:
    """A guard that may fail at first, for a variable that starts as an int and widens in the first iteration."""
    if not slots.builder.outcome(test):
        slots.expects_to_deoptimise = True
        slots.builder.deoptimise_if(test.negated)


def _unary(slots: Slots) -> None:
    (dest, operand, *wraps), name, builder = slots.step.fields, slots.step.name, slots.builder
    tagged = slots.narrowed(slots.read(operand), INTEGERS if name == "invert" else NUMBERS)
    tags, tag = _widest(builder, tagged, tagged, Tag.INT)
    if Tag.UINT in tags and len(tags) > 1:
        raise Unsupported("a sign on what may be a uint32 or another number")
    whole = builder.select(_is(tagged, Tag.FLOAT), ZERO, tagged.bits) if Tag.FLOAT in tags else tagged.bits
    real = tagged.bits
    if name == "invert":
        whole = number(-1).minus(whole)
    elif name != "positive" and (name == "negate" or tags != UINT):
        is_wrapping = bool(wraps[0]) or tags == UINT
        opposite = integers.multiply(builder, whole, number(-1), is_wrapping)
        if name == "absolute":
            size = builder.select(Test(Condition.LT, whole, ZERO), opposite, whole)
            opposite = size if is_wrapping else builder.within(size, 0, max(map(abs, builder.bounds(whole))))
        whole, real = opposite, (floats.negated if name == "negate" else floats.magnitude)(builder, real)
    bits = builder.select(_is(tagged, Tag.FLOAT), real, whole) if Tag.FLOAT in tags else whole
    slots.write(
        dest, typed(bits, tagged.type if tagged.type <= FLOAT_BITS and name != "invert" else tags, tag)
    )


def _conversion(convert: Callable[..., Linear], gives: frozenset[Tag]) -> Callable[[Slots], None]:
    def translate(slots: Slots) -> None:
        dest, operand, *more = slots.step.fields
        slots.write(dest, typed(convert(slots, _number(slots, operand), *more), gives))

    return translate


def _ordinal(slots: Slots) -> None:
    dest, text = slots.step.fields
    slots.write(dest, typed(characters.code_of(slots, slots.read(text)), INT))


def _character(slots: Slots) -> None:
    dest, operand = slots.step.fields
    code = as_index(slots, slots.read(operand))
    slots.builder.require_between(code, 0, 255)
    slots.write(dest, characters.from_code(slots, code))


def _routine(slots: Slots) -> None:
    dest, *operands = slots.step.fields
    count = int(slots.step.name[-1])
    routine, inputs = operands[count], list(map(slots.bits, operands[:count]))
    bits = (
        floats.quotient(slots.builder, *inputs)
        if routine == "float_divide"
        else slots.builder.call(routine, *inputs)
    )
    is_checked = slots.step.name.startswith("math")
    slots.write(dest, typed(floats.finite(slots.builder, bits) if is_checked else bits, FLOAT))


def _random(slots: Slots) -> None:
    builder = slots.builder
    bits = builder.append(ops.CALL, [], RoutineCall("random_bits", 0, has_effect=True)).linear
    slots.note_effect()
    if slots.step.name == "random_bits":
        return slots.write(slots.step.fields[0], typed(bits, UINT))
    whole = floats.from_int(builder, builder.compute(ops.LSR, bits, number(8)))
    slots.write(
        slots.step.fields[0], typed(builder.compute(ops.FMUL, whole, number(float_bits(2.0**-24))), FLOAT)
    )


def _comparable_floats(slots: Slots, a: Tagged, b: Tagged) -> list[Linear]:
    """Rounding a large int keeps the order, unless it makes the two equal. That is left to bytecode."""
    builder, both = slots.builder, (a, b)
    for tagged in both:
        _refuse_negative(builder, tagged, Tag.UINT)
    rounded = [as_float(slots, tagged) for tagged in both]
    for tagged, own, other in zip(both, rounded, rounded[::-1], strict=True):
        low, high = builder.bounds(tagged.bits)
        if not tagged.type <= FLOAT_BITS | BOOL and max(-low, high) > _EXACT_AS_FLOAT:
            shifted = builder.word(tagged.bits.offset(_EXACT_AS_FLOAT))
            doubted = builder.select(
                Test(Condition.LTEU, shifted, number(2 * _EXACT_AS_FLOAT)), _NO_FLOAT, own
            )
            if Tag.FLOAT in tagged.type:
                doubted = builder.select(_is(tagged, Tag.FLOAT), _NO_FLOAT, doubted)
            builder.deoptimise_if(Test(Condition.EQ, doubted, other))
    return rounded


def _related(slots: Slots, relation: str, a: Tagged, b: Tagged) -> Test:
    either = (a.type | b.type) - {Tag.UNBOUND}
    slots.expects_to_deoptimise |= not (either <= NUMBERS | {types.ZERO} or either == STR)
    if characters.own_code(a) or characters.own_code(b):
        return Test(
            _SIGNED[relation], *(characters.code_of(slots, tagged, relation == "eq") for tagged in (a, b))
        )
    a, b = (slots.narrowed(tagged, NUMBERS) for tagged in (a, b))
    if Tag.FLOAT in a.type | b.type:
        return floats.compare(slots.builder, relation, *_comparable_floats(slots, a, b))
    if a.type | b.type <= INT_ATOMS:
        return Test(_SIGNED[relation], a.bits, b.bits)
    for tagged in (a, b):
        _refuse_negative(slots.builder, tagged, Tag.INT)
    return Test(_UNSIGNED[relation], a.bits, b.bits)


def _order(slots: Slots) -> Test:
    _, left, right, accepted, _ = slots.step.fields
    is_negated = bool(accepted & Order.UNORDERED)
    relation, swaps = _RELATIONS[accepted ^ sum(Order) if is_negated else accepted]
    test = _related(slots, relation, *map(slots.read, (right, left) if swaps else (left, right)))
    return test.negated if is_negated else test


def _compare_ints(slots: Slots) -> Test:
    return Test(_SIGNED[slots.step.name.split("_")[1]], *map(slots.bits, slots.step.fields[1:]))


def _compare_floats(slots: Slots) -> Test:
    name = slots.step.name
    test = floats.compare(slots.builder, name.split("_")[-2], *map(slots.bits, slots.step.fields[1:]))
    return test.negated if "_not_" in name else test


OPERATIONS: dict[str, Callable[[Slots], None]] = {
    **dict.fromkeys(integers.OPERATIONS, _typed_integers),
    **dict.fromkeys(floats.OPERATIONS, _typed_floats),
    **dict.fromkeys(["arithmetic", "arithmetic_or_sequences"], _arithmetic),
    **dict.fromkeys(["negate", "positive", "absolute", "invert"], _unary),
    **dict.fromkeys(["math1", "math2", "apply1", "apply2"], _routine),
    **dict.fromkeys(["random_bits", "random_float"], _random),
    **dict.fromkeys(["int_to_float", "to_float"], _conversion(as_float, frozenset([Tag.FLOAT]))),
    "multiply_add": _multiply_add,
    "ordinal": _ordinal,
    "character": _character,
    "to_index": _conversion(as_index, frozenset([Tag.INT])),
    "to_int": _conversion(as_int, frozenset([Tag.INT])),
    "to_uint": _conversion(as_uint, frozenset([Tag.UINT])),
    "to_whole": _conversion(
        lambda slots, tagged, routine: as_int(slots, tagged, False, routine), frozenset([Tag.INT])
    ),
}
TESTS: dict[str, Callable[[Slots], Test]] = {
    **{f"jump_{relation}_int": _compare_ints for relation in _SIGNED},
    **{f"jump_{sense}{relation}_float": _compare_floats for sense in ("", "not_") for relation in _UNSIGNED},
    "jump_order": _order,
}
