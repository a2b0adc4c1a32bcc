/* exp, and the functions built on it. */
#include "exponential.h"
#include "polynomials.h"

/* exp(x) - 1 for |x| up to ln(2)/2. */
ALWAYS_INLINE float expm1_near_zero(float x) { return multiply_add(x * x, exp_polynomial(x), x); }

float exp_of_sum(float high, float low)
{
    float x = high + low;
    if (RARELY(!is_within(x, 128.0f))) {
        if (float_is_nan(high)) return high;
        return bits_float(float_sign_bit(high) ? 0 : FLOAT_INFINITY);
    }
    Whole octave = nearest_whole(x, LOG2_E);
    float rest = multiply_subtract(octave.value, LN_2_HIGH, high);
    rest += multiply_subtract(octave.value, LN_2_LOW, low);
    return scale_by_two(1.0f + expm1_near_zero(rest), octave.integer);
}

float math_exp(float x) { return exp_of_sum(x, 0.0f); }

float math_expm1(float x)
{
    if (RARELY(is_within(x, 0x1p-25f))) return flush_tiny(x);
    if (RARELY(!is_within(x, 32.0f))) {
        if (float_sign_bit(x) && !float_is_nan(x)) return -1.0f;
        if (float_bits(x) > float_bits(89.0f)) return x * 0x1p127f; /* infinity or NaN */
    }
    Whole octave = nearest_whole(x, LOG2_E);
    float rest = multiply_subtract(octave.value, LN_2_LOW, multiply_subtract(octave.value, LN_2_HIGH, x));
    float half_scale = add_exponent(0.5f, octave.integer); /* the whole scale may be 2**128 */
    float half = multiply_add(half_scale, expm1_near_zero(rest), half_scale - 0.5f);
    return half + half;
}

/* exp(|x|)/2 + weight/(exp(|x|)/2). Halving first keeps the largest results finite. */
__attribute__((noinline)) static float blend_exponentials(float x, float weight)
{
    float half = exp_of_sum(absolute(x), -LN_2);
    return half + float_divide(weight, half);
}

float math_sinh(float x)
{
    if (is_within(x, 1.0f)) return odd_series(x, sinh_polynomial(x * x));
    return flip_sign(blend_exponentials(x, -0.25f), sign_of(x));
}

float math_cosh(float x) { return blend_exponentials(x, 0.25f); }

float math_tanh(float x)
{
    float drop = math_expm1(-2.0f * absolute(x));
    return flip_sign(float_divide(-drop, drop + 2.0f), sign_of(x));
}

float math_erf(float x)
{
    if (is_within(x, 1.0f)) return x * erf_polynomial(x * x);
    if (float_is_nan(x)) return x;
    float complement = is_within(x, 4.0f) ? math_exp(erfc_polynomial(absolute(x) - 1.0f)) : 0.0f;
    return flip_sign(1.0f - complement, sign_of(x));
}
