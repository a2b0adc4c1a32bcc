/* log, and the functions built on it. */
#include "exponential.h"
#include "polynomials.h"

/* The logarithm in a base where log 2 is octave_high + octave_low, and log e is `scale`. */
__attribute__((noinline)) static float log_in_base(float x, float octave_high, float octave_low, float scale)
{
    if (RARELY(!is_ordinary(float_bits(x) >> FLOAT_FRACTION_BITS))) {
        if (float_is_zero(x)) return bits_float(FLOAT_SIGN | FLOAT_INFINITY);
        return float_sign_bit(x) ? NOT_A_NUMBER : x;
    }
    int32_t octave = nearest_octave(x);
    float rest = add_exponent(x, -octave) - 1.0f;
    float natural = multiply_add(rest * rest, log_polynomial(rest), rest);
    return multiply_add((float)octave, octave_high, multiply_add(natural, scale, (float)octave * octave_low));
}

float math_log(float x) { return log_in_base(x, LN_2_HIGH, LN_2_LOW, 1.0f); }

float math_log2(float x) { return log_in_base(x, 1.0f, 0.0f, LOG2_E); }

float math_log10(float x) { return log_in_base(x, 0x1.344p-2f, 0x1.3509f8p-18f, 0.434294482f); }

float math_log1p(float x)
{
    if (RARELY(is_within(x, 0x1p-25f))) return flush_tiny(x);
    float sum = 1.0f + x;
    if (RARELY(!is_within(x, 0x1p24f))) return math_log(sum);

    /* Add back what the sum lost, times the slope 1/sum. That need only be close where the sum is near 1. */
    float slope = bits_float(2 * FLOAT_ONE - float_bits(sum));
    float correction = (x - (sum - 1.0f)) * slope;
    return math_log(sum) + correction;
}

/* From here on, x*x + 1 and x*x - 1 both round to x*x. */
#define ONE_IS_NEGLIGIBLE 0x1p13f

float math_asinh(float x)
{
    float size = absolute(x);
    float result;
    if (RARELY(!is_within(x, ONE_IS_NEGLIGIBLE))) {
        result = math_log(size) + LN_2;
    } else {
        float square = x * x;
        result = math_log1p(size + float_divide(square, 1.0f + float_sqrt(1.0f + square)));
    }
    return flip_sign(result, sign_of(x));
}

float math_acosh(float x)
{
    if (RARELY((int32_t)float_bits(x) < (int32_t)FLOAT_ONE)) return NOT_A_NUMBER;
    if (RARELY(!is_within(x, ONE_IS_NEGLIGIBLE))) return math_log(x) + LN_2;
    float excess = x - 1.0f;
    return math_log1p(excess + float_sqrt(multiply_add(excess, excess, excess + excess)));
}

float math_atanh(float x)
{
    float size = absolute(x);
    if (RARELY(float_bits(size) > FLOAT_ONE)) return NOT_A_NUMBER;
    return flip_sign(0.5f * math_log1p(float_divide(size + size, 1.0f - size)), sign_of(x));
}
