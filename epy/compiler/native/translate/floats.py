"""Arithmetic on floats, with the same bits as bytecode gives."""

import struct
from collections.abc import Callable

from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ops import MachineOp
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, number
from epy.machine.values import INT_MIN, ZERO_MARK, as_int32, float_bits

_INFINITY = float_bits(float("inf"))


def _constant(word: Linear) -> float | None:
    return None if word.terms else struct.unpack("<f", struct.pack("<i", as_int32(word.constant)))[0]


def _doubled(builder: MirBuilder, word: Linear) -> Linear:
    """A float's bits without its sign. As unsigned numbers these are in order of magnitude, with NaN last."""
    return builder.compute(ops.LSL, word, number(1))


def _with_zero_mark(word: Linear) -> Linear:
    """An item as it was loaded. The FPU reads ZERO_MARK as 0.0, so the mark need not be taken off."""
    value = word.value
    if value and value.op is ops.SELECT and value.detail is Condition.EQ:
        item, mark, zero, otherwise = value.args
        if (mark, zero) == (ZERO_MARK, 0) and item is otherwise and not isinstance(item, int):
            return item.linear
    return word


def arithmetic(op: MachineOp, builder: MirBuilder, a: Linear, b: Linear) -> Linear:
    return builder.compute(op, _with_zero_mark(a), _with_zero_mark(b))


def from_int(builder: MirBuilder, word: Linear) -> Linear:
    return (
        builder.compute(ops.FLOAT, word) if word.terms else number(as_int32(float_bits(float(word.constant))))
    )


def finite(builder: MirBuilder, word: Linear) -> Linear:
    """Deoptimises for an infinity or NaN, since bytecode knows which of them are errors."""
    builder.deoptimise_if(Test(Condition.GTEU, _doubled(builder, word), number(as_int32(_INFINITY << 1))))
    return word


def is_quick_divisor(word: Linear) -> bool:
    return 2.0**-20 < (_constant(word) or 0) < 2.0**20


def quotient(builder: MirBuilder, a: Linear, b: Linear) -> Linear:
    """By a literal, it corrects the product with the reciprocal by the exact remainder, which rounds right (Markstein).

    Bytecode takes a dividend so large or small that a step might leave the range of floats.
    """
    if not (is_quick_divisor(b) and (divisor := _constant(b))):
        return builder.call("float_divide", a, b)
    size, inverse = _doubled(builder, a), number(float_bits(1 / divisor))
    builder.deoptimise_if(Test(Condition.GTEU, size, number(as_int32(float_bits(2.0**100) << 1))))
    builder.deoptimise_if(
        Test(Condition.LTU, builder.word(size.offset(-1)), number(float_bits(2.0**-78) << 1))
    )
    estimate = builder.compute(ops.FMUL, a, inverse)
    excess = builder.compute(
        ops.FMADD, negated(builder, a), estimate, b
    )  # this way round, -0.0 keeps its sign
    return builder.compute(ops.FMSUB, estimate, excess, inverse)


def _dividing(routine: str) -> Callable[[MirBuilder, Linear, Linear], Linear]:
    def divide(builder: MirBuilder, a: Linear, b: Linear) -> Linear:
        builder.deoptimise_if(is_nonzero(builder, b).negated)
        return quotient(builder, a, b) if routine == "float_divide" else builder.call(routine, a, b)

    return divide


def is_nonzero(builder: MirBuilder, word: Linear) -> Test:
    return Test(Condition.NE, _doubled(builder, word), ZERO)


def negated(builder: MirBuilder, word: Linear) -> Linear:
    return builder.compute(ops.EOR, word, number(INT_MIN))


def magnitude(builder: MirBuilder, word: Linear) -> Linear:
    return builder.compute(ops.AND, word, number(~INT_MIN))


def _rank(builder: MirBuilder, word: Linear) -> Linear:
    """A float's order, from 0 for minus infinity to twice the bits of infinity. Both zeros are one; NaNs lie beyond."""
    above, below = word.offset(_INFINITY), number(INT_MIN + _INFINITY).minus(word)
    return builder.select(Test(Condition.LT, word, ZERO), builder.word(below), builder.word(above))


def compare(builder: MirBuilder, relation: str, a: Linear, b: Linear) -> Test:
    """Compares bits, since a difference may be NaN or too small for a float. `relation` is lt, le or eq."""
    least = _constant(a)
    if relation != "eq" and least is not None and (least > 0 or (least == 0 and relation == "lt")):
        first = (a.constant & ~INT_MIN & 0xFFFFFFFF) + (relation == "lt")
        return Test(Condition.LTU, builder.word(b.offset(-first)), number(_INFINITY + 1 - first))
    if relation == "eq" and builder.level_of(b) > builder.level_of(a):
        a, b = b, a
    if relation == "eq" and _constant(b) == 0:
        return is_nonzero(builder, a).negated
    left, right = _rank(builder, a), _rank(builder, b)
    is_nan = Test(Condition.GTU, right, number(as_int32(2 * _INFINITY)))
    if relation == "eq":
        no_rank = number(as_int32(INT_MIN + _INFINITY))
        return Test(Condition.EQ, left, builder.select(is_nan, no_rank, right))
    bound = builder.word(right.offset(relation == "le"))
    return Test(Condition.LTU, left, builder.select(is_nan, ZERO, bound))


def to_int(builder: MirBuilder, word: Linear, routine: str | None) -> Linear:
    """Rounds as the firmware's routine does, or else towards zero."""
    builder.deoptimise_if(
        Test(Condition.GTEU, _doubled(builder, word), number(as_int32(float_bits(2.0**31) << 1)))
    )
    if routine not in (None, "float_floor", "float_ceil"):
        return builder.compute(ops.FIX, builder.call(str(routine), word))
    rounded = magnitude(builder, word) if routine is None else word
    nearest = builder.compute(ops.FIX, rounded)
    rest = builder.compute(ops.FSUB, rounded, builder.compute(ops.FLOAT, nearest))
    if routine == "float_ceil":
        return builder.select(Test(Condition.GT, rest, ZERO), builder.word(nearest.offset(1)), nearest)
    floor = builder.select(
        Test(Condition.GTU, rest, number(INT_MIN)), builder.word(nearest.offset(-1)), nearest
    )
    return (
        floor
        if routine
        else builder.select(Test(Condition.LT, word, ZERO), builder.word(floor.times(-1)), floor)
    )


OPERATIONS: dict[str, Callable[[MirBuilder, Linear, Linear], Linear]] = {
    "add_float": lambda builder, a, b: arithmetic(ops.FADD, builder, a, b),
    "sub_float": lambda builder, a, b: arithmetic(ops.FSUB, builder, a, b),
    "mul_float": lambda builder, a, b: arithmetic(ops.FMUL, builder, a, b),
    "square_float": lambda builder, a, _: finite(builder, arithmetic(ops.FMUL, builder, a, a)),
    "pow_float": lambda builder, a, b: finite(builder, builder.call("float_power", a, b)),
    "round_digits": lambda builder, a, b: finite(builder, builder.call("float_round_digits", a, b)),
    "div_float": _dividing("float_divide"),
    "floordiv_float": _dividing("float_floor_divide"),
    "mod_float": _dividing("float_modulo"),
}
