/* Rounding to whole numbers. */
#include "parts.h"

int32_t float_truncate(float x)
{
    int32_t shift = FLOAT_BIAS + 31 - float_exponent(x);
    if (RARELY(shift > 31)) return 0;
    uint32_t whole = (float_bits(x) << 8 | FLOAT_SIGN) >> shift;
    uint32_t negative = (int32_t)float_bits(x) >> 31;
    return (whole ^ negative) - negative;
}

ALWAYS_INLINE float round_magnitude(float x, bool upward)
{
    uint32_t whole_bits = float_exponent(x) - FLOAT_BIAS;
    if (RARELY(whole_bits >= FLOAT_FRACTION_BITS)) {
        if ((int32_t)whole_bits > 0) return x;
        return bits_float(sign_of(x) | (upward && !float_is_zero(x) ? FLOAT_ONE : 0));
    }
    uint32_t below_point = (FLOAT_SMALLEST - 1) >> whole_bits;
    uint32_t bits = float_bits(x) + (below_point & -(uint32_t)upward);
    return bits_float(bits - unmerged(bits & below_point));
}

float float_floor(float x) { return round_magnitude(x, float_sign_bit(x)); }

float float_ceil(float x) { return round_magnitude(x, !float_sign_bit(x)); }

float float_round_even(float x)
{
    if (RARELY(!is_within(x, 0x1p23f))) return x;
    /* The sum has no room for a fraction, so the FPU rounds it away. */
    return flip_sign(absolute(x) + 0x1p23f - 0x1p23f, sign_of(x));
}
