/* Taking floats apart and putting them together: shared by the routines of this folder only. */
#ifndef EPY_NUMERIC_PARTS_H
#define EPY_NUMERIC_PARTS_H

#include "numeric.h"

/* A taken branch costs four cycles and an untaken one costs one, so the usual path should run straight. */
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#define NOT_A_NUMBER bits_float(FLOAT_NAN)

ALWAYS_INLINE uint32_t sign_of(float x) { return unmerged(float_bits(x) >> 31) << 31; }
ALWAYS_INLINE float absolute(float x) { return bits_float(float_magnitude(x)); }
ALWAYS_INLINE float flip_sign(float x, uint32_t sign) { return bits_float(float_bits(x) ^ sign); }

/* |x| < limit, for a limit that is a power of two. False for NaN. */
ALWAYS_INLINE bool is_within(float x, float limit) { return float_exponent(x) < float_exponent(limit); }

/* Whether a biased exponent is that of a finite float other than zero. */
ALWAYS_INLINE bool is_ordinary(int32_t exponent) { return (uint32_t)(exponent - 1) < 254; }

ALWAYS_INLINE uint32_t fraction_of(uint32_t bits) { return unmerged(bits << 9) >> 9; }

/* The 24 significant bits of x, as an integer. */
ALWAYS_INLINE int32_t significand_of(float x) { return fraction_of(float_bits(x)) | FLOAT_SMALLEST; }

/* x * 2**power, where both x and the result are ordinary. */
ALWAYS_INLINE float add_exponent(float x, int32_t power)
{
    return bits_float(float_bits(x) + ((uint32_t)power << FLOAT_FRACTION_BITS));
}

/* x * 2**power for a positive ordinary x, overflowing to infinity and underflowing to zero. */
ALWAYS_INLINE float scale_by_two(float x, int32_t power)
{
    int32_t exponent = (float_bits(x) >> FLOAT_FRACTION_BITS) + power;
    if (RARELY(!is_ordinary(exponent))) return bits_float(exponent > 0 ? FLOAT_INFINITY : 0);
    return add_exponent(x, power);
}

typedef struct {
    float value;
    int32_t integer;
} Whole;

/* The whole number nearest to a * b, which is below 2**22. Quicker than FIX and then FLOAT. */
ALWAYS_INLINE Whole nearest_whole(float a, float b)
{
    const float no_fraction = 0x1.8p23f;
    float sum = multiply_add(a, b, no_fraction);
    return (Whole){sum - no_fraction, float_bits(sum) - float_bits(no_fraction)};
}

/* x + x**3 * factor */
ALWAYS_INLINE float odd_series(float x, float factor)
{
    /* Adding zero turns a product of -0.0 into 0.0, so that x = -0.0 keeps its sign. */
    return multiply_add(x, multiply_add(x * x, factor, 0.0f), x);
}

/* 1/x within 5.1%. A float's bits are roughly its logarithm; the constant balances the error. */
ALWAYS_INLINE float guess_reciprocal(float x) { return bits_float(0x7EF31000u - float_bits(x)); }

/* 1/x within 3 ULP. If a guess is short by the fraction e, the truth is guess * (1+e)(1+e^2)(1+e^4)... */
ALWAYS_INLINE float reciprocal(float x)
{
    float inverse = guess_reciprocal(x);
    float error = multiply_subtract(x, inverse, 1.0f);
    float error_2 = error * error;
    inverse = multiply_add(inverse, error, inverse);
    float error_4 = error_2 * error_2;
    inverse = multiply_add(inverse, error_2, inverse);
    return multiply_add(inverse, error_4, inverse);
}

#endif
