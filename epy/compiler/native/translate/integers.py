"""Arithmetic on ints and uint32. A check that the bounds prove needless is left out."""

from collections.abc import Callable

from epy.compiler.native.analysis.graph import Unsupported
from epy.compiler.native.mir import ops
from epy.compiler.native.mir.emitter import Recurrence, Test
from epy.compiler.native.mir.guards import MirBuilder
from epy.compiler.native.mir.ops import MachineOp
from epy.compiler.native.mir.ssa import ZERO, Condition, Linear, Value, number
from epy.machine.values import INT_MAX, INT_MIN

_MOST_TERMS = 4  # of a sum that is kept apart
_LARGEST_FACTOR = 1 << 16  # likewise
_LARGEST_ROOT = 46340  # of an int
_INDEX_FACTOR = 1 << 15
_ONE = number(1)


def _with_few_terms(builder: MirBuilder, total: Linear) -> Linear:
    if len(total.terms) <= _MOST_TERMS and all(abs(factor) <= _LARGEST_FACTOR for _, factor in total.terms):
        return total
    return builder.within(builder.word(total), *builder.bounds(total))


def add(builder: MirBuilder, a: Linear, b: Linear, sign: int, wraps: bool, is_index: bool = False) -> Linear:
    total = a.plus(b, sign)
    if builder.fits(total):
        return _with_few_terms(builder, total)
    if total.terms and not (a.terms and b.terms) and (is_index or not wraps) and (a.terms or sign > 0):
        word, amount = (a, sign * b.constant) if a.terms else (b, a.constant)
        builder.require_between(word, INT_MIN - min(amount, 0), INT_MAX - max(amount, 0))
        return total
    if is_index and builder.can_hoist(total):
        builder.make_fit(total, builder.level_to_hoist_to(total))
        if builder.fits(total):
            return _with_few_terms(builder, total)
    result = builder.word(total)
    if not wraps:
        builder.check_sum(a, b, sign, builder.level_for(a, b))
        builder.within(result, *builder.bounds(total))
    return result


def product(builder: MirBuilder, a: Linear, b: Linear) -> Linear:
    """The product's low 32 bits, as a sum that need not fit an int."""
    if not a.terms or not b.terms:
        return b.times(a.constant) if b.terms else a.times(b.constant)
    a, b = (b, a) if builder.level_of(b) > builder.level_of(a) else (a, b)
    if builder.has_spare_registers and builder.level_of(b) < builder.level_of(a) == builder.depth - 1:
        with builder.outside_innermost_loop():  # where it may be an induction variable of the next loop out
            if _is_recurrence(builder, a, b):
                return _as_induction_variable(builder, a, b)
    return (
        _as_induction_variable(builder, a, b)
        if _is_recurrence(builder, a, b)
        else builder.compute(ops.MUL, a, b)
    )


def _as_induction_variable(builder: MirBuilder, a: Linear, b: Linear) -> Linear:
    level = builder.levels[-1]
    stride = level.stride_of(a)
    assert stride
    stride, first_copy = product(builder, stride, b), a.plus(stride, -level.copy)
    induction_variable = builder.induction_variable(
        (first_copy, b), lambda: product(builder, builder.at_start(a), b), stride
    )
    if induction_variable not in level.recurrences:
        recurrence = Recurrence(level.induction_variables[first_copy, b][1], stride)
        level.recurrences[induction_variable] = recurrence
        if level.strip:
            here, builder.block = builder.block, level.strip.header
            recurrence.strip_start = product(builder, builder.at_start(a, of_strip=True), b)
            builder.block = here
    return induction_variable.linear.plus(stride, level.copy)


def _is_recurrence(builder: MirBuilder, a: Linear, b: Linear) -> bool:
    if builder.level_of(b) == builder.depth or builder.level_of(a) < builder.depth:
        return False
    level = builder.levels[-1]
    return level.stride_of(a) is not None and any(value in level.recurrences for value, _ in a.terms)


def multiply(builder: MirBuilder, a: Linear, b: Linear, wraps: bool, is_index: bool = False) -> Linear:
    a, b = (b, a) if not a.terms or (b.terms and builder.level_of(b) > builder.level_of(a)) else (a, b)
    if not b.terms:
        total, factor = a.times(b.constant), b.constant
        if not builder.fits(total) and ((wraps and not is_index) or not a.terms):
            if not wraps:
                builder.deoptimise_if(Test(Condition.EQ, ZERO, ZERO))
            return builder.word(builder.word(a).times(factor))
        if not builder.fits(total):
            low, high = (INT_MIN, INT_MAX) if factor > 0 else (-INT_MAX, -INT_MIN)
            builder.require_between(a, -(-low // abs(factor)), min(high // abs(factor), INT_MAX))
        return _with_few_terms(builder, total)
    if is_index and builder.can_hoist(a) and builder.level_of(b) < builder.depth:
        builder.require_between(a, -_INDEX_FACTOR, _INDEX_FACTOR)
        builder.require_between(b, 0, _INDEX_FACTOR)
        if (
            _is_recurrence(builder, a, b)
            and _is_small_throughout(builder, a, b)
            and (recurring := _recurring_product(builder, a, b))
        ):
            return recurring
    if a == b and not wraps:
        builder.require_between(a, -_LARGEST_ROOT, _LARGEST_ROOT)
    return _bounded_product(builder, a, b, wraps)


def _bounded_product(builder: MirBuilder, a: Linear, b: Linear, wraps: bool) -> Linear:
    corners = [x * y for x in builder.bounds(a) for y in builder.bounds(b)]
    low, high = 0 if a == b else min(corners), max(corners)
    result = builder.word(product(builder, a, b))
    if low < INT_MIN or high > INT_MAX:
        if wraps:
            return result
        builder.guard(
            ops.GUARD_PRODUCT, [builder.operand(a), builder.operand(b)], None, builder.level_to_hoist_to(a, b)
        )
    return builder.within(result, low, high)


def _is_small_throughout(builder: MirBuilder, a: Linear, b: Linear) -> bool:
    ends = [builder.extreme(a, sign, roughly=True) for sign in (-1, 1)]
    room = [ends[0] and ends[0].offset(_INDEX_FACTOR), ends[1] and number(_INDEX_FACTOR).minus(ends[1])]
    facts = [*room, b, number(_INDEX_FACTOR).minus(b)]
    return all(fact and builder.facts.lowest(fact, builder.levels[-1].preheader) >= 0 for fact in facts)


def _recurring_product(builder: MirBuilder, a: Linear, b: Linear) -> Linear | None:
    """A product that is an induction variable itself, as `row * width` is. The factors are small, and b >= 0."""
    level = builder.levels[-1]
    lowest, highest = (builder.extreme(a, sign, roughly=True) for sign in (-1, 1))
    stride, result = level.stride_of(a), product(builder, a, b)
    induction_variable = stride and result.plus(product(builder, stride, b), -level.copy).value
    if not (lowest and highest and induction_variable in level.recurrences):
        return None
    assert isinstance(induction_variable, Value)
    recurrence = level.recurrences[induction_variable]
    if not any(recurrence.ends):
        ends = [builder.word(product(builder, end, b)) for end in (lowest, highest)]
        recurrence.ends = ends[0], ends[1]
        recurrence.unreached_end = next((end for end in (0, 1) if not builder.extreme(a, 2 * end - 1)), None)
        low, high = (
            builder.facts.lowest(lowest, level.preheader),
            builder.facts.highest(highest, level.preheader),
        )
        builder.facts.assume(ends[0].offset(-min(low, 0) * _INDEX_FACTOR), level.preheader)
        builder.facts.assume(number(max(high, 0) * _INDEX_FACTOR).minus(ends[1]), level.preheader)
    for end, sign in zip(recurrence.ends, (1, -1), strict=True):
        assert end
        builder.facts.assume(result.minus(end).times(sign), builder.block)
    return result


def power(builder: MirBuilder, a: Linear, b: Linear, wraps: bool) -> Linear:
    if b.terms and a == number(-1):
        builder.require(b)
        return _ONE.plus(bitwise(ops.AND, builder, b, _ONE), -2)
    if b.terms and a == number(2):
        return shift_left(builder, _ONE, b, wraps)
    if b.terms or not 0 <= b.constant <= 8:
        raise Unsupported(
            "`**` of ints, other than a power of 2 or -1, or an exponent that is a literal up to 8"
        )
    result = _ONE
    for _ in range(b.constant):
        result = multiply(builder, result, a, wraps)
    return result


# Bits


def bitwise(op: MachineOp, builder: MirBuilder, a: Linear, b: Linear) -> Linear:
    result, highs = builder.compute(op, a, b), [high for low, high in map(builder.bounds, (a, b)) if low >= 0]
    if op is ops.AND and highs:
        is_mask = any(not side.terms and side.constant == min(highs) for side in (a, b))
        return (builder.always_within if is_mask else builder.within)(result, 0, min(highs))
    return builder.within(result, 0, (1 << max(highs).bit_length()) - 1) if len(highs) == 2 else result


def _count(builder: MirBuilder, count: Linear) -> Linear:
    builder.require_between(count, 0, 31)
    return count if count.terms else number(count.constant & 31)


def shift_left(builder: MirBuilder, a: Linear, count: Linear, wraps: bool) -> Linear:
    if not count.terms and 0 <= count.constant < 31:
        return multiply(builder, a, number(1 << count.constant), wraps)
    result, (low, high) = builder.compute(ops.LSL, a, _count(builder, count)), builder.bounds(a)
    if wraps:
        return result
    builder.deoptimise_if(Test(Condition.NE, builder.compute(ops.ASR, result, _count(builder, count)), a))
    return builder.within(result, low if low >= 0 else INT_MIN, high if high <= 0 else INT_MAX)


def shift_right(builder: MirBuilder, a: Linear, count: Linear, signed: bool) -> Linear:
    count = _count(builder, count)
    (low, high), (fewest, most) = builder.bounds(a), (max(n, 0) for n in builder.bounds(count))
    result = builder.compute(ops.ASR if signed else ops.LSR, a, count)
    if signed or low >= 0:
        if low >= 0 and result.terms:
            builder.facts.assume(a.minus(result), builder.block)
        return builder.within(
            result, low >> (most if low >= 0 else fewest), high >> (fewest if high >= 0 else most)
        )
    return builder.within(result, 0, 0xFFFFFFFF >> fewest) if fewest else result


# Division


def _unsigned_divmod(builder: MirBuilder, a: Linear, b: Linear, wants_remainder: bool) -> Linear:
    divisor = b.constant
    if b.terms or not 0 < divisor < 1 << 29:
        return builder.call("uint_divmod", a, b, result=int(wants_remainder))
    if divisor.bit_count() == 1:
        op, operand = (ops.AND, divisor - 1) if wants_remainder else (ops.LSR, divisor.bit_length() - 1)
        return builder.compute(op, a, number(operand))

    def shifted(word: Linear, count: int = 16) -> Linear:
        return builder.compute(ops.LSR, word, number(count))

    def times(word: Linear, factor: int) -> Linear:
        return builder.word(builder.word(word).times(factor))

    low, high = builder.bounds(a)
    shift = (high * divisor).bit_length()
    factor = (1 << shift) // divisor + 1
    if low >= 0 and high * factor < 1 << 32 and shift < 32:
        quotient = shifted(times(a, factor), shift)
        return builder.word(a.minus(times(quotient, divisor))) if wants_remainder else quotient
    # The chip has no high word of a product. That of a * (2**32 // divisor), by halves, is at most 3 short.
    upper, lower = divmod((1 << 32) // divisor, 1 << 16)
    top, bottom = shifted(a), builder.compute(ops.AND, a, number(0xFFFF))
    parts = [times(top, upper), times(top, lower), times(bottom, upper)]
    quotient = builder.word(parts[0].plus(shifted(parts[1])).plus(shifted(parts[2])))
    remainder = builder.word(a.minus(times(quotient, divisor)))
    for more in (2, 1):
        is_short = Test(Condition.GTEU, remainder, number(more * divisor))
        if not wants_remainder:
            quotient = builder.select(is_short, builder.word(quotient.offset(more)), quotient)
        remainder = builder.select(is_short, builder.word(remainder.offset(-more * divisor)), remainder)
    return remainder if wants_remainder else quotient


def divide_unsigned(builder: MirBuilder, a: Linear, b: Linear, wants_remainder: bool) -> Linear:
    builder.deoptimise_if(Test(Condition.EQ, b, ZERO))
    result = _unsigned_divmod(builder, a, b, wants_remainder)
    low, high = builder.bounds(b)
    return builder.within(result, 0, high - 1) if wants_remainder and low >= 0 else result


def divide(builder: MirBuilder, a: Linear, b: Linear, wants_remainder: bool, floors: bool) -> Linear:
    """A divisor below 1 is left to bytecode. Without `floors`, the quotient is rounded towards zero, as in C."""
    if builder.bounds(b)[1] < 1:
        raise Unsupported("division by a negative int")
    builder.require(b, _ONE)
    low, high = builder.bounds(a)
    sign = ZERO if low >= 0 else builder.compute(ops.ASR, a, number(31))

    def flipped(word: Linear) -> Linear:
        """For a negative dividend, -1 - word if the quotient is floored, and else -word."""
        inverted = builder.compute(ops.EOR, word, sign)
        return inverted if floors else builder.word(inverted.minus(sign))

    result = flipped(_unsigned_divmod(builder, a if low >= 0 else flipped(a), b, wants_remainder))
    least, most = builder.bounds(b)
    if not wants_remainder:
        least = max(least, 1)
        return builder.within(result, min(low // least, 0), max(high // least, 0))
    if floors and low < 0:
        result = builder.word(result.plus(builder.compute(ops.AND, b, sign)))
    builder.facts.assume(b.minus(result).offset(-1), builder.block)
    return builder.within(result, 0 if floors or low >= 0 else 1 - most, most - 1)


# The flag says that the result goes into an index.
Operation = Callable[[MirBuilder, Linear, Linear, bool], Linear]

OPERATIONS: dict[str, Operation] = {
    "add_int": lambda builder, a, b, is_index: add(builder, a, b, 1, False, is_index),
    "sub_int": lambda builder, a, b, is_index: add(builder, a, b, -1, False, is_index),
    "mul_int": lambda builder, a, b, is_index: multiply(builder, a, b, False, is_index),
    "add_wrap_int": lambda builder, a, b, is_index: add(builder, a, b, 1, True, is_index),
    "sub_wrap_int": lambda builder, a, b, is_index: add(builder, a, b, -1, True, is_index),
    "mul_wrap_int": lambda builder, a, b, is_index: multiply(builder, a, b, True, is_index),
    "add_wrap": lambda builder, a, b, _: add(builder, a, b, 1, True),
    "sub_wrap": lambda builder, a, b, _: add(builder, a, b, -1, True),
    "mul_wrap": lambda builder, a, b, _: multiply(builder, a, b, True),
    "pow_int": lambda builder, a, b, _: power(builder, a, b, False),
    "pow_wrap": lambda builder, a, b, _: power(builder, a, b, True),
    "pow_signed": lambda builder, a, b, _: power(builder, a, b, False),
    "pow_signed_wrap": lambda builder, a, b, _: power(builder, a, b, True),
    "and_bits": lambda builder, a, b, _: bitwise(ops.AND, builder, a, b),
    "or_bits": lambda builder, a, b, _: bitwise(ops.ORR, builder, a, b),
    "xor_bits": lambda builder, a, b, _: bitwise(ops.EOR, builder, a, b),
    "lshift_int": lambda builder, a, b, _: shift_left(builder, a, b, False),
    "lshift_wrap": lambda builder, a, b, _: shift_left(builder, a, b, True),
    "rshift_int": lambda builder, a, b, _: shift_right(builder, a, b, True),
    "rshift_uint": lambda builder, a, b, _: shift_right(builder, a, b, False),
    "floordiv_int": lambda builder, a, b, _: divide(builder, a, b, False, True),
    "floordiv_wrap": lambda builder, a, b, _: divide(builder, a, b, False, True),
    "mod_int": lambda builder, a, b, _: divide(builder, a, b, True, True),
    "c_divide": lambda builder, a, b, _: divide(builder, a, b, False, False),
    "c_remainder": lambda builder, a, b, _: divide(builder, a, b, True, False),
    "floordiv_uint": lambda builder, a, b, _: divide_unsigned(builder, a, b, False),
    "mod_uint": lambda builder, a, b, _: divide_unsigned(builder, a, b, True),
}
