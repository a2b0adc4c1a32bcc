/* Numbers whose type the compiler does not know, and conversions. */
#include "library.h"

float as_float(Value number)
{
    if (number.tag == TAG_FLOAT) return bits_float(number.bits);
    if (!is_number(number.tag)) fault(FAULT_NOT_A_NUMBER, number.tag, 0);
    return number.tag == TAG_UINT ? uint_to_float(number.bits) : (float)(int32_t)number.bits;
}

static NEVER_INLINE float as_finite_float(Value number)
{
    float x = as_float(number);
    if (!float_is_finite(x)) plain_fault(float_is_nan(x) ? FAULT_NAN_TO_INT : FAULT_INFINITY_TO_INT);
    return x;
}

int32_t as_index(Value integer)
{
    if (!is_integer(integer.tag)) fault(FAULT_NOT_AN_INT, integer.tag, 0);
    if (integer.tag == TAG_UINT && (int32_t)integer.bits < 0) plain_fault(FAULT_OVERFLOW);
    return integer.bits;
}

/* The low 32 bits of a float too large to have a fraction. */
static uint32_t wrap_large_float(float x)
{
    int32_t shift = float_exponent(x) - FLOAT_BIAS - FLOAT_FRACTION_BITS;
    uint32_t bits = shift < 32 ? (low_bits(float_bits(x), FLOAT_FRACTION_BITS) | FLOAT_SMALLEST) << shift : 0;
    return float_sign_bit(x) ? -bits : bits;
}

int32_t as_int(Value number, bool wrap)
{
    if (is_integer(number.tag)) return wrap ? (int32_t)number.bits : as_index(number);
    float x = as_finite_float(number);
    if (float_magnitude(x) < float_bits(0x1p31f)) return float_truncate(x);
    if (!wrap && float_bits(x) != float_bits(-0x1p31f)) plain_fault(FAULT_OVERFLOW);
    return wrap_large_float(x);
}

uint32_t as_uint(Value number, bool wrap)
{
    bool in_upper_half = number.tag == TAG_FLOAT && number.bits >> FLOAT_FRACTION_BITS == FLOAT_BIAS + 31;
    bool is_safe = wrap || in_upper_half || number.tag == TAG_UINT;
    int32_t n = as_int(number, is_safe);
    if (n < 0 && !is_safe) fault(FAULT_NEGATIVE_UINT, n, 0);
    return n;
}

HANDLER(to_float) { give(low, float_value(as_float(*B))); }
HANDLER(to_int) { give(low, value(as_int(*B, FIELD_C), TAG_INT)); }
HANDLER(to_uint) { give(low, value(as_uint(*B, FIELD_C), TAG_UINT)); }
HANDLER(to_index) { give(low, value(as_index(*B), TAG_INT)); }

HANDLER(to_whole)
{
    Value number = *B;
    if (number.tag == TAG_FLOAT) number = float_value(((float (*)(float))FIELD_C)(FLOAT_B));
    give(low, value(as_int(number, false), TAG_INT));
}

static Value promoted[2];

/* Returns the operand fields for the typed handler. */
static NEVER_INLINE uint32_t promote_to_floats(uint32_t high)
{
    promoted[0].bits = float_bits(as_float(*B));
    promoted[1].bits = float_bits(as_float(*C));
    return (uint32_t)&promoted[1] << 16 | (uint32_t)&promoted[0];
}

static NEVER_INLINE void mixed_arithmetic(uint32_t low, uint32_t high, const uint16_t *handlers)
{
    uint32_t widest = larger(B->tag, C->tag);
    uint32_t choice = !is_number(B->tag) || !is_number(C->tag) ? 3 : widest <= TAG_INT ? 0 : widest - TAG_INT;
    Handler *handler = routine(handlers, choice);
    if (!handler) fault(FAULT_OPERANDS, B->tag, C->tag);
    if (choice == TAG_FLOAT - TAG_INT) high = promote_to_floats(high);
    const Value *other = B->tag == TAG_UINT ? C : B;
    if (widest == TAG_UINT && other->tag == TAG_INT && (int32_t)other->bits < 0)
        fault(FAULT_NEGATIVE_UINT, other->bits, 0);
    handler(low, high);
}

HANDLER(arithmetic)
{
    const uint16_t *handlers = more_operands();
    uint32_t choice = B->tag - TAG_INT;
    if (UNLIKELY(B->tag != C->tag || choice > TAG_FLOAT - TAG_INT || !handlers[choice]))
        return mixed_arithmetic(low, high, handlers);
    ((Handler *)routine(handlers, choice))(low, high);
}

HANDLER(arithmetic_or_sequences) { op_arithmetic(low, high); }

static NEVER_INLINE Value positive(Value number)
{
    if (!is_number(number.tag)) fault(FAULT_NOT_A_NUMBER, number.tag, 0);
    return value(number.bits, larger(number.tag, TAG_INT));
}

HANDLER(positive) { give(low, positive(*B)); }

HANDLER(negate)
{
    if (B->tag == TAG_FLOAT) return give(low, value(B->bits ^ FLOAT_SIGN, TAG_FLOAT));
    Value number = positive(*B);
    if (number.tag == TAG_INT && (int32_t)number.bits == INT32_MIN && !FIELD_C) plain_fault(FAULT_OVERFLOW);
    give(low, value(-number.bits, number.tag));
}

HANDLER(absolute)
{
    if (B->tag == TAG_FLOAT) return give(low, value(float_magnitude(FLOAT_B), TAG_FLOAT));
    B->tag == TAG_INT && INT_B < 0 ? op_negate(low, high) : op_positive(low, high);
}

HANDLER(invert)
{
    if (!is_integer(B->tag)) return fault_by_jump(FAULT_NOT_AN_INT, B->tag, 0);
    give(low, value(~B->bits, larger(B->tag, TAG_INT)));
}
