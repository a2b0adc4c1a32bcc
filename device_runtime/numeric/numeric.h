/* Arithmetic that the chip lacks, `math` and `random`. docs/math.md gives errors, cycles and sizes.

   Every routine is pure. Denormals count as zero, going in and coming out. As in C99, a domain error
   gives NaN, and overflow or a pole gives infinity. */
#ifndef EPY_NUMERIC_H
#define EPY_NUMERIC_H

#include "primitives.h"

bool int_multiply_overflows_wide(int32_t a, int32_t b);

ALWAYS_INLINE bool int_multiply_overflows(int32_t a, int32_t b)
{
    bool both_short = (((uint32_t)a + 0x8000) | ((uint32_t)b + 0x8000)) >> 16 == 0;
    return !both_short && int_multiply_overflows_wide(a, b);
}

/* The quotient in the low word and the remainder in the high word. b is not zero. */
uint64_t uint_divmod(uint32_t a, uint32_t b);

/* Exact or correctly rounded. */
float uint_to_float(uint32_t n);
int32_t float_truncate(float x); /* toward zero; the result must fit */
float float_divide(float a, float b);
float float_sqrt(float x);
float float_floor(float x);
float float_ceil(float x);
float float_round_even(float x);
float float_fmod(float a, float b);

/* Python's %, // and round(x, digits). b is not zero. */
float float_modulo(float a, float b);
float float_floor_divide(float a, float b);
float float_round_digits(float x, int32_t digits);

/* Within 4 ULP for every argument. */
float float_power(float x, float y);
float math_exp(float x);
float math_expm1(float x);
float math_log(float x);
float math_log2(float x);
float math_log10(float x);
float math_log1p(float x);
float math_sin(float x);
float math_cos(float x);
float math_tan(float x);
float math_asin(float x);
float math_acos(float x);
float math_atan(float x);
float math_atan2(float y, float x);
float math_sinh(float x);
float math_cosh(float x);
float math_tanh(float x);
float math_asinh(float x);
float math_acosh(float x);
float math_atanh(float x);
float math_erf(float x);
float math_hypot(float x, float y);

typedef struct {
    uint32_t word[4];
} RandomState;

/* Each pair of seed and stream starts at its own unrelated point of a period of 2**128 - 1. */
void random_seed(RandomState *state, uint32_t seed, uint32_t stream);
uint32_t random_next(RandomState *state);

#endif
