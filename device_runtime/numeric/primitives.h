/* The chip's arithmetic instructions, and floats as bits.

   C's `*` on ints and its float-to-int casts make GCC switch CONFIG, and `/` and float comparisons
   call libgcc, so firmware uses these instead. Each has a portable twin, for tests on the host. */
#ifndef EPY_NUMERIC_PRIMITIVES_H
#define EPY_NUMERIC_PRIMITIVES_H

#include <stdbool.h>
#include <stdint.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define FLOAT_FRACTION_BITS 23
#define FLOAT_BIAS 127
#define FLOAT_SIGN 0x80000000u
#define FLOAT_INFINITY 0x7F800000u
#define FLOAT_NAN 0x7FC00000u
#define FLOAT_ONE 0x3F800000u
#define FLOAT_SMALLEST 0x00800000u /* anything below counts as zero */

typedef union {
    float value;
    uint32_t bits;
} FloatWord;

ALWAYS_INLINE uint32_t float_bits(float x) { return (FloatWord){.value = x}.bits; }
ALWAYS_INLINE float bits_float(uint32_t bits) { return (FloatWord){.bits = bits}.value; }

/* Two shifts take fewer bytes and cycles than a mask. This keeps GCC from merging them into one. */
ALWAYS_INLINE uint32_t unmerged(uint32_t word)
{
    if (!__builtin_constant_p(word)) __asm__("" : "+r"(word));
    return word;
}

ALWAYS_INLINE uint64_t double_word(uint32_t low, uint32_t high)
{
    union {
        uint32_t word[2];
        uint64_t both;
    } joined = {{low, high}};
    return joined.both;
}

/* The bits of |x|. They order as the magnitudes do, with NaN above infinity. */
ALWAYS_INLINE uint32_t float_magnitude(float x) { return unmerged(float_bits(x) << 1) >> 1; }

/* An int that orders as x does, with -0.0 equal to 0.0. Not for NaN. */
ALWAYS_INLINE int32_t float_order(float x)
{
    int32_t magnitude = float_magnitude(x);
    return (int32_t)float_bits(x) < 0 ? -magnitude : magnitude;
}

/* The biased exponent: 0 for zero, 255 for infinity and NaN. */
ALWAYS_INLINE int32_t float_exponent(float x) { return float_bits(x) << 1 >> 24; }

ALWAYS_INLINE bool float_sign_bit(float x) { return (int32_t)float_bits(x) < 0; }
ALWAYS_INLINE bool float_is_zero(float x) { return float_exponent(x) == 0; }
ALWAYS_INLINE bool float_is_finite(float x) { return float_exponent(x) != 255; }
ALWAYS_INLINE bool float_is_nan(float x) { return float_bits(x) << 1 > FLOAT_INFINITY << 1; }

/* The operations that follow:
     int_multiply        the low 32 bits of the product
     int_multiply_amid_floats
                         likewise, where the FPU may be used just before or after
     float_fix           the nearest int, saturating; no board has confirmed which way ties go
     multiply_add, multiply_subtract
                         c + a*b and c - a*b; no board has confirmed that they round only once */
#ifdef __epiphany__

/* Start-up code keeps CONFIG's value for float mode in r32, and for integer mode in r33.

   The manual does not say in which stage the FPU reads its mode. So an instruction lies between a change and the FPU's
   next one, and four between that and the next change. The tests check what GCC puts around these. */
#define FOUR_NOPS "nop\n\tnop\n\tnop\n\tnop\n\t"
#define MULTIPLY "movts config, r33\n\tnop\n\timul %0, %1, %2\n\t" FOUR_NOPS "movts config, r32"

ALWAYS_INLINE int32_t int_multiply(int32_t a, int32_t b)
{
    int32_t product;
    __asm__(MULTIPLY : "=r"(product) : "r"(a), "r"(b));
    return product;
}

ALWAYS_INLINE int32_t int_multiply_amid_floats(int32_t a, int32_t b)
{
    int32_t product;
    __asm__(FOUR_NOPS MULTIPLY "\n\tnop" : "=r"(product) : "r"(a), "r"(b));
    return product;
}

ALWAYS_INLINE int32_t float_fix(float x)
{
    int32_t nearest;
    __asm__("fix %0, %1" : "=r"(nearest) : "r"(x));
    return nearest;
}

#else

ALWAYS_INLINE int32_t int_multiply(int32_t a, int32_t b) { return (uint32_t)a * (uint32_t)b; }
ALWAYS_INLINE int32_t int_multiply_amid_floats(int32_t a, int32_t b) { return int_multiply(a, b); }

ALWAYS_INLINE int32_t float_fix(float x)
{
    if (float_magnitude(x) >= float_bits(0x1p31f)) return float_sign_bit(x) ? INT32_MIN : INT32_MAX;
    return (int32_t)__builtin_rintf(x);
}

#endif

ALWAYS_INLINE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
ALWAYS_INLINE float multiply_subtract(float a, float b, float c) { return __builtin_fmaf(-a, b, c); }

#endif
