/* Float remainders and floor division. */
#include "parts.h"

/* Few enough quotient bits at a time that their estimate is off by less than a half. */
#define BITS_PER_STEP 19

float float_fmod(float a, float b)
{
    if (RARELY(!float_is_finite(a) || float_is_zero(b) || float_is_nan(b))) return NOT_A_NUMBER;
    if (float_magnitude(a) < float_magnitude(b)) return float_is_zero(a) ? bits_float(sign_of(a)) : a;

    /* Long division of the significands, keeping |remainder| < divisor after each step. */
    int32_t divisor = significand_of(b);
    int32_t remainder = significand_of(a);
    float inverse = reciprocal((float)divisor);
    int32_t bits_left = float_exponent(a) - float_exponent(b);
    do {
        int32_t bits = bits_left < BITS_PER_STEP ? bits_left : BITS_PER_STEP;
        int32_t quotient = float_fix((float)remainder * add_exponent(inverse, bits));
        remainder = ((uint32_t)remainder << bits) - int_multiply_amid_floats(quotient, divisor);
        bits_left -= bits;
    } while (RARELY(bits_left > 0));
    if (remainder < 0) remainder += divisor;

    float power_of_two = bits_float(float_bits(b) & FLOAT_INFINITY);
    return flip_sign((float)remainder * 0x1p-23f * power_of_two, sign_of(a));
}

/* Whether C's remainder is on the other side of zero from Python's. */
ALWAYS_INLINE bool opposes(float remainder, float b)
{
    return (int32_t)(float_bits(remainder) ^ float_bits(b)) < 0 && !float_is_zero(remainder);
}

float float_modulo(float a, float b)
{
    float remainder = float_fmod(a, b);
    if (opposes(remainder, b)) remainder += b;
    return flip_sign(absolute(remainder), sign_of(b));
}

float float_floor_divide(float a, float b)
{
    float remainder = float_fmod(a, b);
    float quotient = float_divide(a - remainder, b);
    if (opposes(remainder, b)) quotient -= 1.0f;
    if (float_is_zero(quotient)) return bits_float(sign_of(a) ^ sign_of(b));

    /* Rounding may have left the quotient just off a whole number. Python sends a half downward. */
    float whole = float_floor(quotient);
    return float_order(quotient - whole) > float_order(0.5f) ? whole + 1.0f : whole;
}
