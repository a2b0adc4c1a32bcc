/* Correctly rounded division and square root.

   The FPU gives an estimate that is nearly always the answer. Its remainder is small, so the low 32 bits
   of an integer product give it exactly, and that settles the last bit however the FPU rounded. */
#include "parts.h"

/* For x near [1, 2]: x * 2**23, give or take a few units just outside that range. */
ALWAYS_INLINE int32_t to_units(float x) { return float_bits(x) - (FLOAT_ONE - FLOAT_SMALLEST); }

/* For x in [1, 4): the low 32 bits of x * 2**46. */
ALWAYS_INLINE uint32_t to_square_units(uint32_t bits) { return bits << FLOAT_FRACTION_BITS << (bits >> 30); }

/* The magnitude of a/b where either is zero, infinite or NaN. */
ALWAYS_INLINE uint32_t divide_special(float a, float b)
{
    int32_t excess = float_exponent(a) - float_exponent(b);
    if (excess == 0 || float_is_nan(a) || float_is_nan(b)) return FLOAT_NAN;
    return excess > 0 ? FLOAT_INFINITY : 0;
}

float float_divide(float a, float b)
{
    /* Scale both so that the divisor and the quotient are in [1, 2). */
    float divisor = bits_float(fraction_of(float_bits(b)) | FLOAT_ONE);
    float inverse = guess_reciprocal(divisor);
    float error = multiply_subtract(divisor, inverse, 1.0f);
    int32_t gap = float_magnitude(a) - float_magnitude(b);
    float dividend = bits_float(float_bits(divisor) + fraction_of(gap));
    inverse = multiply_add(inverse, error, inverse);
    error *= error;
    uint32_t sign = sign_of(flip_sign(a, float_bits(b)));
    float estimate = dividend * inverse;
    if (RARELY(!is_ordinary(float_exponent(a)) || !is_ordinary(float_exponent(b)))) {
        return bits_float(sign | divide_special(a, b));
    }
    estimate = multiply_add(estimate, error, estimate);
    inverse = multiply_add(inverse, error, inverse);
    estimate = multiply_add(multiply_subtract(estimate, divisor, dividend), inverse, estimate);

    int32_t exponent = (gap >> FLOAT_FRACTION_BITS) + FLOAT_BIAS;
    if (RARELY(!is_ordinary(exponent))) return bits_float(sign | (exponent > 0 ? FLOAT_INFINITY : 0));

    /* A quotient is never a tie, so adding half a unit and rounding down gives the nearest. */
    int32_t unit = to_units(divisor);
    int32_t quotient = to_units(estimate);
    int32_t remainder = to_square_units(float_bits(dividend)) + (unit >> 1) - int_multiply(quotient, unit);
    while (RARELY((uint32_t)remainder >= (uint32_t)unit)) {
        quotient += remainder < 0 ? -1 : 1;
        remainder += remainder < 0 ? unit : -unit;
    }
    return bits_float(sign + ((exponent - 1) << FLOAT_FRACTION_BITS) + quotient);
}

float float_sqrt(float x)
{
    uint32_t bits = float_bits(x);
    if (RARELY(!is_ordinary(bits >> FLOAT_FRACTION_BITS))) {
        if (float_is_zero(x)) return bits_float(sign_of(x));
        return float_sign_bit(x) ? NOT_A_NUMBER : x;
    }
    int32_t power = (int32_t)(bits - FLOAT_ONE) >> (FLOAT_FRACTION_BITS + 1);
    float square = add_exponent(x, -power - power); /* in [1, 4) */

    /* Refine the root and half its inverse together, from a guess within 3.5%. */
    float half_inverse = bits_float(0x5EB76000u - (float_bits(square) >> 1));
    float estimate = add_exponent(square, 1) * half_inverse;
#pragma GCC unroll 2
    for (int step = 0; step < 2; step++) {
        float error = multiply_subtract(estimate, half_inverse, 0.5f);
        estimate = multiply_add(estimate, error, estimate);
        half_inverse = multiply_add(half_inverse, error, half_inverse);
    }
    estimate = multiply_add(multiply_subtract(estimate, estimate, square), half_inverse, estimate);

    /* The nearest root has root * (root - 1) < square <= root * (root + 1). */
    int32_t root = to_units(estimate);
    for (;;) {
        int32_t remainder = to_square_units(float_bits(square)) - 1 - int_multiply(root, root - 1);
        if (!RARELY((uint32_t)remainder >= (uint32_t)root << 1)) break;
        root += remainder < 0 ? -1 : 1;
    }
    return bits_float(((power + FLOAT_BIAS - 1) << FLOAT_FRACTION_BITS) + root);
}
