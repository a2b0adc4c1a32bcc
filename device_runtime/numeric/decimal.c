/* round(x, digits). */
#include "parts.h"

/* significand * 2**exponent */
typedef struct {
    uint32_t significand;
    int32_t exponent;
} Scaled;

/* x * 10**digits for a positive ordinary x, rounded half to even: to 24 bits, or to fewer if the last
   would fall below 2**lowest_exponent. Exact up to 16 digits; beyond, powers of ten keep 62 bits. */
__attribute__((noinline)) static Scaled shift_decimal(float x, int32_t digits, int32_t lowest_exponent)
{
    /* The value is numerator / denominator * 2**exponent. Both start in [2**61, 2**62) and stay there. */
    uint64_t numerator = (uint64_t)(significand_of(x) << 6) << 32, denominator = (uint64_t)1 << 61;
    uint64_t growing = digits < 0 ? denominator : numerator;
    int32_t doublings = 0;
    for (int32_t left = digits < 0 ? -digits : digits; left != 0; left--) {
        growing += growing >> 2;
        doublings += 3;
        if (growing >> 62) {
            growing >>= 1;
            doublings++;
        }
    }
    if (digits < 0) {
        denominator = growing;
        doublings = -doublings;
    } else {
        numerator = growing;
    }
    int32_t exponent = float_exponent(x) - FLOAT_BIAS + doublings;

    /* Long division, to one bit past the last. The bit being found is worth 2**exponent. */
    uint32_t quotient = 0;
    for (; exponent >= lowest_exponent - 1 && quotient >> (FLOAT_FRACTION_BITS + 1) == 0; exponent--) {
        int64_t difference = numerator - denominator;
        quotient += quotient;
        if (difference >= 0) {
            numerator = difference;
            quotient++;
        }
        numerator += numerator;
    }
    bool ties_down = numerator == 0 && (quotient & 2) == 0;
    return (Scaled){(quotient + !ties_down) >> 1, exponent + 2};
}

float float_round_digits(float x, int32_t digits)
{
    if (float_is_zero(x)) return bits_float(sign_of(x));

    /* Floats lie between 1e-38 and 1e39 and have 9 digits, so further digits change nothing. */
    if (!float_is_finite(x) || digits > 50) return x;
    Scaled whole = shift_decimal(absolute(x), digits < -50 ? -50 : digits, 0);
    if (whole.significand == 0) return bits_float(sign_of(x));
    if (whole.exponent > 0) return x; /* it moved by less than half its own last bit */
    Scaled result = shift_decimal((float)(int32_t)whole.significand, -digits, INT16_MIN);
    return flip_sign(scale_by_two((float)(int32_t)result.significand, result.exponent), sign_of(x));
}
