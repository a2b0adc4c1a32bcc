/* What exponentials, logarithms and powers share. */
#ifndef EPY_NUMERIC_EXPONENTIAL_H
#define EPY_NUMERIC_EXPONENTIAL_H

#include "parts.h"

#define LN_2 0.693147181f
#define LOG2_E 1.44269504f

/* ln 2 in two parts. The first has 15 bits, so its product with any exponent is exact. */
#define LN_2_HIGH 0x1.62e4p-1f
#define LN_2_LOW 0x1.7f7d1cp-20f

/* exp(high + low), with no rounding of the sum. |low| is below 1. */
float exp_of_sum(float high, float low);

/* x itself, for |x| below 2**-25, but by way of the FPU, which turns a denormal into zero. */
ALWAYS_INLINE float flush_tiny(float x) { return multiply_subtract(x, x, x); }

/* The k that brings a positive x / 2**k between sqrt(1/2) and sqrt(2). */
ALWAYS_INLINE int32_t nearest_octave(float x)
{
    return (int32_t)(float_bits(x) - float_bits(0.707106781f)) >> FLOAT_FRACTION_BITS;
}

#endif
