/* Arithmetic on floats. */
#include "quick.h"

ALWAYS_INLINE void give_float(uint32_t low, float x) { give(low, float_value(x)); }

ALWAYS_INLINE bool equal(float a, float b) { return float_order(a) == float_order(b) && !float_is_nan(a); }

HANDLER(jump_lt_float) { jump_if(low, ascending(INT_B, INT_C, false)); }
HANDLER(jump_le_float) { jump_if(low, ascending(INT_B, INT_C, true)); }
HANDLER(jump_eq_float) { jump_if(low, equal(FLOAT_B, FLOAT_C)); }
HANDLER(jump_not_lt_float) { jump_if(low, !ascending(INT_B, INT_C, false)); }
HANDLER(jump_not_le_float) { jump_if(low, !ascending(INT_B, INT_C, true)); }
HANDLER(jump_not_eq_float) { jump_if(low, !equal(FLOAT_B, FLOAT_C)); }

HANDLER(int_to_float) { give_float(low, INT_B); }
HANDLER(add_float) { give_float(low, FLOAT_B + FLOAT_C); }
HANDLER(sub_float) { give_float(low, FLOAT_B - FLOAT_C); }
HANDLER(mul_float) { give_float(low, FLOAT_B * FLOAT_C); }
HANDLER(multiply_add) { give_float(low, multiply_add(FLOAT_C, *(float *)last_operand(), FLOAT_B)); }

ALWAYS_INLINE void divide_with(uint32_t low, uint32_t high, float divide(float, float))
{
    if (UNLIKELY(float_is_zero(FLOAT_C))) plain_fault(FAULT_ZERO_DIVISION);
    give_float(low, divide(FLOAT_B, FLOAT_C));
}

HANDLER(div_float) { divide_with(low, high, float_divide); }
HANDLER(floordiv_float) { divide_with(low, high, float_floor_divide); }
HANDLER(mod_float) { divide_with(low, high, float_modulo); }

HANDLER(square_float)
{
    float square = FLOAT_B * FLOAT_B;
    if (UNLIKELY(!float_is_finite(square) && float_is_finite(FLOAT_B))) return plain_fault_by_jump(FAULT_MATH_RANGE);
    give_float(low, square);
}

/* C answers with NaN or infinity where Python raises. */
static NEVER_INLINE float checked(float result, float x, float y, uint32_t infinity_fault)
{
    if (float_is_finite(result)) return result;
    uint32_t widest = larger(float_magnitude(x), float_magnitude(y));
    if (float_is_nan(result) && widest <= FLOAT_INFINITY) plain_fault(FAULT_MATH_DOMAIN);
    if (widest < FLOAT_INFINITY) plain_fault(infinity_fault);
    return result;
}

HANDLER(pow_float)
{
    float result = float_power(FLOAT_B, FLOAT_C);
    give_float(low, checked(result, FLOAT_B, FLOAT_C, float_is_zero(FLOAT_B) ? FAULT_ZERO_POWER : FAULT_MATH_RANGE));
}

HANDLER(math1)
{
    uint32_t infinity_fault = more_operands()[0];
    float result = ((float (*)(float))FIELD_C)(FLOAT_B);
    give_float(low, checked(result, FLOAT_B, 0, infinity_fault));
}

HANDLER(math2)
{
    float result = ((float (*)(float, float))routine(more_operands(), 0))(FLOAT_B, FLOAT_C);
    give_float(low, checked(result, FLOAT_B, FLOAT_C, float_is_zero(FLOAT_B) ? FAULT_MATH_DOMAIN : FAULT_MATH_RANGE));
}

HANDLER(apply1) { give_float(low, ((float (*)(float))FIELD_C)(FLOAT_B)); }
HANDLER(apply2) { give_float(low, ((float (*)(float, float))routine(more_operands(), 0))(FLOAT_B, FLOAT_C)); }

HANDLER(round_digits) { give_float(low, checked(float_round_digits(FLOAT_B, INT_C), FLOAT_B, 0, FAULT_MATH_RANGE)); }

float math_copysign(float x, float y) { return bits_float(float_magnitude(x) | (float_bits(y) & FLOAT_SIGN)); }
