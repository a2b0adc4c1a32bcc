/* Correctly rounded division and square root.

   The FPU gives an estimate that is nearly always the answer. Its remainder is small, so the low 32 bits
   of an integer product give it exactly, and that settles the last bit however the FPU rounded. */
#include "parts.h"

/* a/b where either is zero, infinite or NaN: a product, once zero and infinity change places in b. */
ALWAYS_INLINE float divide_special(float a, float b)
{
    if (float_is_zero(b)) return a * bits_float(sign_of(b) | FLOAT_INFINITY);
    return a * (float_magnitude(b) == FLOAT_INFINITY ? bits_float(sign_of(b)) : b);
}

/* Whether both magnitudes are in [2**-31, 2**33), where no step of a division can leave the float range. */
ALWAYS_INLINE bool are_moderate(float a, float b)
{
    uint32_t lowest = float_bits(0x1p-31f);
    return unmerged(((float_bits(a) - lowest) | (float_bits(b) - lowest)) << 1) >> 30 == 0;
}

float float_divide(float a, float b)
{
    int32_t power = 0;
    if (RARELY(!are_moderate(a, b))) {
        if (!is_ordinary(float_exponent(a)) || !is_ordinary(float_exponent(b))) return divide_special(a, b);

        /* Scale both so that the divisor and the quotient are in [1, 2). */
        uint32_t sign = sign_of(flip_sign(a, float_bits(b)));
        int32_t gap = float_magnitude(a) - float_magnitude(b);
        power = gap >> FLOAT_FRACTION_BITS;
        if (!is_ordinary(power + FLOAT_BIAS)) return bits_float(sign | (power > 0 ? FLOAT_INFINITY : 0));
        b = bits_float(fraction_of(float_bits(b)) | FLOAT_ONE);
        a = bits_float(sign + float_bits(b) + fraction_of(gap));
    }

    float inverse = guess_reciprocal(b);
    float error = multiply_subtract(b, inverse, 1.0f);
    float quotient = a * inverse;
    quotient = multiply_add(quotient, error, quotient);
    inverse = multiply_add(inverse, error, inverse);
    inverse = multiply_add(inverse, error * error, inverse);
    quotient = multiply_add(multiply_subtract(quotient, b, a), inverse, quotient);

    /* A quotient is never a tie, so adding half a unit and rounding down gives the nearest. */
    uint32_t unit = significand_of(b);
    uint32_t alignment = (float_bits(a) >> FLOAT_FRACTION_BITS) - (float_bits(b) >> FLOAT_FRACTION_BITS) +
                         FLOAT_BIAS + FLOAT_FRACTION_BITS;
    for (;;) {
        uint32_t shift = (alignment - (float_bits(quotient) >> FLOAT_FRACTION_BITS)) & 31; /* 22 to 25 */
        uint32_t product = int_multiply(significand_of(quotient), unit);
        uint32_t remainder = (float_bits(a) << shift) + (unit >> 1) - product;
        if (!RARELY(remainder >= unit)) return add_exponent(quotient, power);
        quotient = bits_float(float_bits(quotient) + ((int32_t)remainder >> 31 | 1));
    }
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
    int32_t root = float_bits(estimate) - (FLOAT_ONE - FLOAT_SMALLEST);
    uint32_t is_over_two = float_bits(square) >> 30;
    uint32_t target = float_bits(square) << FLOAT_FRACTION_BITS << is_over_two; /* square * 2**46, wrapped */
    for (;;) {
        int32_t remainder = target - 1 - int_multiply(root, root - 1);
        if (!RARELY((uint32_t)remainder >= (uint32_t)root << 1)) break;
        root += remainder >> 31 | 1;
    }
    return bits_float(((power + FLOAT_BIAS - 1) << FLOAT_FRACTION_BITS) + root);
}
