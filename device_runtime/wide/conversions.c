/* Between doubles and other numbers, and the operations whose results are whole or exact. */
#include "parts.h"

double double_from_ulong(uint64_t n) { return rounded_double(n, BIAS + 62, 0); }

double double_from_long(int64_t n)
{
    uint32_t sign = sign_in(high_word(n));
    uint64_t size = size_of_long(n);
    if (RARELY(high_word(size) | low_word(size) >> 24)) return rounded_double(size, BIAS + 62, sign);
    return double_from_float(float_bits((float)(int32_t)low_word(n)));
}

#define FLOAT_TO_DOUBLE_BIAS (BIAS - FLOAT_BIAS)

double double_from_float(uint32_t bits)
{
    uint32_t exponent = float_exponent(bits_float(bits)), sign = sign_in(bits);
    if (!exponent) return make_double(0, sign);
    uint32_t high = (unmerged(bits << 1) >> 4) + (FLOAT_TO_DOUBLE_BIAS << 20);
    return make_double(bits << 29, RARELY(exponent == 255) ? high | sign | INFINITE : high | sign);
}

/* What is too small for the FPU becomes zero. */
uint32_t double_to_float(double x)
{
    uint32_t sign = sign_in(high_of(x));
    if (is_nan(x)) return FLOAT_NAN;
    if (!is_under(x, 0x1p128)) return sign | FLOAT_INFINITY;
    if (is_under(x, 0x1p-127)) return sign;
    uint32_t bits = (high_of(x) - (FLOAT_TO_DOUBLE_BIAS << 20)) << 3 | low_of(x) >> 29;
    bits += (low_of(x) << 3 | (bits & 1)) > SIGN;
    return bits < FLOAT_SMALLEST ? sign : sign | bits;
}

uint64_t double_to_long(double x)
{
    int32_t power = exponent_of(x) - BIAS - 52;
    uint64_t bits = significand_bits(x);
    bits = power < 0 ? ulong_shift_right(bits, (uint32_t)-power) : long_shift_left(bits, (uint32_t)power);
    return has_minus(x) ? minus(0, bits) : bits;
}

double long_minus_double(int64_t n, double x)
{
    double difference = double_from_long(n) - x;
    if (!is_zero(difference)) return difference;
    /* They may be equal only as doubles. Even 2**63 then gives the right difference, once that has wrapped. */
    return double_from_long(minus(n, double_to_long(x)));
}

double double_round_even(double x)
{
    return is_under(x, 0x1p52) ? signed_like(size_of(x) + 0x1p52 - 0x1p52, x) : x;
}

double double_floor(double x)
{
    double nearest = double_round_even(x);
    return double_less(x, nearest) ? nearest - 1.0 : nearest;
}

double double_ceil(double x) { return flipped(double_floor(flipped(x, SIGN)), SIGN); }

double double_fmod(double a, double b)
{
    if (!is_finite(a) || is_nan(b) || is_zero(b)) return NAN;
    if (is_less(double_bits(size_of(a)), double_bits(size_of(b)))) return a;
    int32_t exponent = exponent_of(a), least = exponent_of(b);
    uint64_t remainder = exponent ? significand_bits(a) : double_bits(size_of(a));
    uint64_t divisor = least ? significand_bits(b) : double_bits(size_of(b));
    exponent += !exponent, least += !least;
    for (;;) {
        remainder = ulong_modulo(remainder, divisor);
        if (exponent == least) return rounded_double(remainder, least + 10, sign_in(high_of(a)));
        int32_t step = exponent - least < 11 ? exponent - least : 11;
        remainder = shifted_up(remainder, step);
        exponent -= step;
    }
}

double double_modulo(double a, double b)
{
    double remainder = double_fmod(a, b);
    if (is_zero(remainder)) return signed_like(0.0, b);
    return has_minus(remainder) == has_minus(b) ? remainder : remainder + b;
}

double double_floor_divide(double a, double b)
{
    double remainder = double_fmod(a, b), quotient = (a - remainder) / b;
    if (!is_zero(remainder) && has_minus(remainder) != has_minus(b)) quotient -= 1.0;
    if (is_zero(quotient)) return make_double(0, sign_in(high_of(a) ^ high_of(b)));
    double floor = double_floor(quotient);
    return double_less(0.5, quotient - floor) ? floor + 1.0 : floor;
}
