/* Taking wide numbers apart and putting them together: shared by the routines of this folder only. */
#ifndef EPY_WIDE_PARTS_H
#define EPY_WIDE_PARTS_H

#include "wide.h"

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define SHARED static __attribute__((noinline))

/* In a double's upper word. */
#define SIGN 0x80000000u
#define INFINITE 0x7FF00000u
#define HIDDEN_BIT 0x00100000u

#define BIAS 1023
#define TOP_EXPONENT 2047
#define INFINITY __builtin_inf()
#define NAN __builtin_nan("")

typedef union {
    double value;
    uint64_t bits;
    uint32_t word[2];
} DoubleWords;

ALWAYS_INLINE uint32_t low_word(uint64_t n) { return (DoubleWords){.bits = n}.word[0]; }
ALWAYS_INLINE uint32_t high_word(uint64_t n) { return (DoubleWords){.bits = n}.word[1]; }
ALWAYS_INLINE uint64_t double_bits(double x) { return (DoubleWords){.value = x}.bits; }
ALWAYS_INLINE uint32_t low_of(double x) { return (DoubleWords){.value = x}.word[0]; }
ALWAYS_INLINE uint32_t high_of(double x) { return (DoubleWords){.value = x}.word[1]; }
ALWAYS_INLINE double make_double(uint32_t low, uint32_t high) { return (DoubleWords){.word = {low, high}}.value; }

ALWAYS_INLINE bool is_below_zero(uint64_t n) { return (int32_t)high_word(n) < 0; }
ALWAYS_INLINE bool has_minus(double x) { return (int32_t)high_of(x) < 0; }
ALWAYS_INLINE uint32_t sign_in(uint32_t high) { return unmerged(high >> 31) << 31; }
ALWAYS_INLINE int32_t exponent_of(double x) { return unmerged(high_of(x) << 1) >> 21; }
ALWAYS_INLINE double flipped(double x, uint32_t sign) { return make_double(low_of(x), high_of(x) ^ sign); }
ALWAYS_INLINE double size_of(double x) { return make_double(low_of(x), unmerged(high_of(x) << 1) >> 1); }
ALWAYS_INLINE double signed_like(double size, double x) { return flipped(size, sign_in(high_of(x))); }
ALWAYS_INLINE double power_of_two(int32_t power) { return make_double(0, (uint32_t)(power + BIAS) << 20); }

ALWAYS_INLINE bool is_zero(double x) { return !(high_of(x) << 1 | low_of(x)); }
ALWAYS_INLINE bool is_finite(double x) { return exponent_of(x) != TOP_EXPONENT; }
ALWAYS_INLINE bool is_nan(double x) { return (high_of(x) << 1 | (low_of(x) != 0)) > INFINITE << 1; }
ALWAYS_INLINE bool is_normal(int32_t exponent) { return (uint32_t)(exponent - 1) < TOP_EXPONENT - 1; }

/* |x| < limit, for a limit whose lower word is zero. False for NaN. */
ALWAYS_INLINE bool is_under(double x, double limit) { return high_of(x) << 1 < high_of(limit) << 1; }

/* GCC's own code for these is several times longer. */
ALWAYS_INLINE uint64_t plus(uint64_t a, uint64_t b)
{
    uint32_t low = low_word(a) + low_word(b);
    return double_word(low, high_word(a) + high_word(b) + (low < low_word(b)));
}

ALWAYS_INLINE uint64_t minus(uint64_t a, uint64_t b)
{
    return double_word(low_word(a) - low_word(b), high_word(a) - high_word(b) - (low_word(a) < low_word(b)));
}

ALWAYS_INLINE bool is_less(uint64_t a, uint64_t b)
{
    return RARELY(high_word(a) == high_word(b)) ? low_word(a) < low_word(b) : high_word(a) < high_word(b);
}

/* By 1 to 31 places. */
ALWAYS_INLINE uint64_t shifted_up(uint64_t n, uint32_t count)
{
    return double_word(low_word(n) << count, high_word(n) << count | low_word(n) >> (32 - count));
}

ALWAYS_INLINE uint64_t shifted_down(uint64_t n, uint32_t count)
{
    return double_word(low_word(n) >> count | high_word(n) << (32 - count), high_word(n) >> count);
}

ALWAYS_INLINE uint64_t size_of_long(int64_t n) { return is_below_zero(n) ? minus(0, n) : (uint64_t)n; }

/* n is not zero. */
uint32_t leading_zeros(uint64_t n);
float estimate_of(uint64_t n);

/* The 53 significant bits of a normal double. */
ALWAYS_INLINE uint64_t significand_bits(double x) { return double_word(low_of(x), unmerged(high_of(x) << 12) >> 12 | HIDDEN_BIT); }

/* The double nearest to bits * 2**(exponent - BIAS - 62), where the lowest bit stands for all that lay below it. */
double rounded_double(uint64_t bits, int32_t exponent, uint32_t sign);

/* x * 2**power for a finite x, rounded once. */
double scaled_double(double x, int32_t power);

/* A number to about 106 bits. `high` is the sum of the two, rounded. */
typedef struct {
    double high, low;
} Pair;

/* Each leaves its result in its first argument. */
void pair_settle(Pair *pair); /* where |high| >= |low|, or high is zero */
void pair_add(Pair *sum, double term);
void pair_add_pair(Pair *sum, const Pair *term);
void pair_multiply(Pair *product, const Pair *factor);
void pair_divide(Pair *quotient, const Pair *divisor);
void pair_sqrt(Pair *square);

/* By Horner's rule, from the highest power's coefficient down. */
double double_polynomial(double x, const double *coefficients, uint32_t count);
#define POLYNOMIAL(x, coefficients) double_polynomial(x, coefficients, sizeof(coefficients) / sizeof(double))

#endif
