/* The basic operations on doubles, rounded to the nearest, with ties to even. */
#include "parts.h"

/* As rounded_double, where bit 62 is the leading one and the exponent is normal. */
ALWAYS_INLINE double packed(uint32_t low, uint32_t high, int32_t exponent, uint32_t sign)
{
    uint32_t raised = low + 511 + (unmerged(low << 21) >> 31);
    high += raised < low;
    return make_double(raised >> 10 | high << 22, (high >> 10) + ((uint32_t)(exponent - 1) << 20) + sign);
}

/* What is shifted out sets the lowest bit. */
SHARED uint64_t shifted_down_sticking(uint64_t bits, uint32_t count)
{
    uint32_t low = low_word(bits), high = high_word(bits);
    for (; count >= 32; count = count > 95 ? 32 : count - 32) {
        low = high | (low != 0);
        high = 0;
    }
    if (!count) return double_word(low, high);
    return double_word(low >> count | high << (32 - count) | (low << (32 - count) != 0), high >> count);
}

double rounded_double(uint64_t bits, int32_t exponent, uint32_t sign)
{
    if (!bits) return make_double(0, sign);
    int32_t up = leading_zeros(bits) - 1;
    if (exponent - up >= TOP_EXPONENT) return make_double(0, sign | INFINITE);
    if (exponent - up < 1) up = exponent - 1;
    bits = up < 0 ? shifted_down_sticking(bits, -up) : long_shift_left(bits, (uint32_t)up);
    return packed(low_word(bits), high_word(bits), exponent - up, sign);
}

double scaled_double(double x, int32_t power)
{
    int32_t exponent = exponent_of(x);
    if (exponent && is_normal(exponent + power)) return make_double(low_of(x), high_of(x) + ((uint32_t)power << 20));
    uint64_t bits = exponent ? significand_bits(x) : double_bits(size_of(x));
    return rounded_double(bits, exponent + !exponent + power + 10, sign_in(high_of(x)));
}

double double_add(double a, double b)
{
    uint32_t a_low = low_of(a), a_high = high_of(a), b_low = low_of(b), b_high = high_of(b);
    if (is_less(double_word(a_low, a_high << 1), double_word(b_low, b_high << 1))) {
        a_low = low_of(b), a_high = high_of(b), b_low = low_of(a), b_high = high_of(a);
    }
    int32_t exponent = unmerged(a_high << 1) >> 21, lesser = unmerged(b_high << 1) >> 21;
    uint32_t sign = sign_in(a_high), hidden = 1u << 30;
    bool subtracts = (int32_t)(a_high ^ b_high) < 0;
    if (RARELY(!is_normal(exponent))) {
        uint64_t larger = double_word(a_low, a_high), size = double_word(b_low, b_high << 1 >> 1);
        if (exponent) return subtracts && lesser == exponent ? NAN : make_double(a_low, a_high);
        /* Subnormals add as their bits do. */
        larger = subtracts ? minus(larger, size) : plus(larger, size);
        return subtracts && larger == double_word(0, SIGN) ? 0.0 : make_double(low_word(larger), high_word(larger));
    }

    /* Ten spare bits lie below the significands. */
    uint32_t high = unmerged(a_high << 12) >> 2 | hidden | a_low >> 22, low = a_low << 10;
    if (RARELY(!lesser)) lesser = 1, hidden = 0;
    b_high = unmerged(b_high << 12) >> 2 | hidden | b_low >> 22, b_low <<= 10;
    uint32_t gap = exponent - lesser;
    if (RARELY(gap >= 32)) {
        if (gap > 62) return make_double(a_low, a_high);
        b_low = b_high | (b_low != 0), b_high = 0, gap -= 32;
    }
    uint32_t lost = b_low << 1 << (31 - gap);
    b_low = b_low >> gap | b_high << 1 << (31 - gap) | (lost != 0), b_high >>= gap;

    if (subtracts) {
        high -= b_high + (low < b_low), low -= b_low;
        if (RARELY(high >> 24 == 0) || RARELY(exponent < 8))
            return rounded_double(double_word(low, high), exponent, high | low ? sign : 0);
        for (; !(high >> 30); exponent--) high = high << 1 | low >> 31, low <<= 1;
        return packed(low, high, exponent, sign);
    }
    low += b_low, high += b_high + (low < b_low);
    if ((int32_t)high < 0) {
        low = low >> 1 | unmerged(low << 31) >> 31 | high << 31, high >>= 1;
        if (RARELY(++exponent == TOP_EXPONENT)) return make_double(0, sign | INFINITE);
    }
    return packed(low, high, exponent, sign);
}

double double_subtract(double a, double b) { return double_add(a, flipped(b, SIGN)); }

/* The product of two significands, less its lowest 42 bits, which stick.
   With digits of 14 bits, no column's sum overflows a word, so the FPU adds them up as it multiplies. */
ALWAYS_INLINE uint64_t product_of_significands(uint64_t a, uint64_t b)
{
    const uint32_t digit = (1 << 14) - 1;
    uint32_t a0 = low_word(a) & digit, a1 = low_word(a) >> 14 & digit, a2 = low_word(shifted_down(a, 28)) & digit;
    uint32_t b0 = low_word(b) & digit, b1 = low_word(b) >> 14 & digit, b2 = low_word(shifted_down(b, 28)) & digit;
    uint32_t a3 = high_word(a) >> 10, b3 = high_word(b) >> 10, c0, c1, c2, c3, c4, c5, c6;
#ifdef __epiphany__
    /* In an order that leaves five cycles between two terms of a column. */
    __asm__("movts config, r33\n\tnop\n\t"
            "imul %3, %7, %14\n\timul %2, %7, %13\n\timul %4, %8, %14\n\timul %1, %7, %12\n\timul %5, %9, %14\n\t"
            "imadd %3, %8, %13\n\timadd %2, %8, %12\n\timadd %4, %9, %13\n\timadd %1, %8, %11\n\timadd %5, %10, %13\n\t"
            "imadd %3, %9, %12\n\timadd %2, %9, %11\n\timadd %4, %10, %12\n\timul %0, %7, %11\n\timul %6, %10, %14\n\t"
            "imadd %3, %10, %11\n\t" FOUR_NOPS "movts config, r32"
            : "=&r"(c0), "=&r"(c1), "=&r"(c2), "=&r"(c3), "=&r"(c4), "=&r"(c5), "=&r"(c6)
            : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1), "r"(b2), "r"(b3));
#else
    c0 = a0 * b0, c1 = a0 * b1 + a1 * b0, c2 = a0 * b2 + a1 * b1 + a2 * b0, c3 = a0 * b3 + a1 * b2 + a2 * b1 + a3 * b0;
    c4 = a1 * b3 + a2 * b2 + a3 * b1, c5 = a2 * b3 + a3 * b2, c6 = a3 * b3;
#endif
    c1 += c0 >> 14, c2 += c1 >> 14, c3 += c2 >> 14, c4 += c3 >> 14, c5 += c4 >> 14;
    uint32_t low = (c3 & digit) | (c4 & digit) << 14 | c5 << 28;
    return double_word(low | ((c0 | c1 | c2) << 18 != 0), (c5 >> 4) + (c6 << 10));
}

/* A subnormal times 2**64, which is normal. */
#define RAISED(x) scaled_double(x, 64)

double double_multiply(double a, double b)
{
    uint32_t sign = sign_in(high_of(a) ^ high_of(b));
    int32_t exponent = -BIAS;
    if (RARELY(!is_normal(exponent_of(a))) || RARELY(!is_normal(exponent_of(b)))) {
        bool has_zero = is_zero(a) || is_zero(b);
        if (!is_finite(a) || !is_finite(b)) return has_zero || is_nan(a) || is_nan(b) ? NAN : flipped(INFINITY, sign);
        if (has_zero) return make_double(0, sign);
        if (!exponent_of(a)) a = RAISED(a), exponent -= 64;
        if (!exponent_of(b)) b = RAISED(b), exponent -= 64;
    }
    exponent += exponent_of(a) + exponent_of(b);
    uint64_t product = product_of_significands(significand_bits(a), significand_bits(b));
    if (RARELY((uint32_t)(exponent - 1) >= TOP_EXPONENT - 2)) return rounded_double(product, exponent, sign);
    uint32_t low = low_word(product), high = high_word(product), carry = high >> 31;
    return packed(low >> carry | (low & carry) | (high & carry) << 31, high >> carry, exponent + carry, sign);
}

/* A remainder of up to 57 bits and a sign, over 2**26. */
ALWAYS_INLINE float top_of(uint64_t remainder) { return (float)(int32_t)low_word(shifted_down(remainder, 26)); }
ALWAYS_INLINE uint64_t sign_extended_word(int32_t n) { return double_word(n, n >> 31); }

/* The FPU estimates 18 bits of the quotient at a time. The remainder is small, so its low 64 bits are all of it,
   and an estimate that is one out only leaves more for the next. */
double double_divide(double a, double b)
{
    uint32_t sign = sign_in(high_of(a) ^ high_of(b));
    int32_t exponent = BIAS;
    if (RARELY(!is_normal(exponent_of(a))) || RARELY(!is_normal(exponent_of(b)))) {
        bool is_huge = !is_finite(a) || is_zero(b), is_tiny = is_zero(a) || !is_finite(b);
        if (is_nan(a) || is_nan(b) || (is_huge && is_tiny)) return NAN;
        if (is_huge || is_tiny) return make_double(0, is_huge ? sign | INFINITE : sign);
        if (!exponent_of(a)) a = RAISED(a), exponent -= 64;
        if (!exponent_of(b)) b = RAISED(b), exponent += 64;
    }
    exponent += exponent_of(a) - exponent_of(b);
    uint64_t remainder = significand_bits(a), divisor = significand_bits(b), quotient = 0;
    if (is_less(remainder, divisor)) remainder = shifted_up(remainder, 1), exponent--;
    float inverse = float_divide(0x1p18f, top_of(divisor));
    for (int step = 0; step < 3; step++) {
        uint64_t digit = sign_extended_word(float_fix(top_of(remainder) * inverse));
        quotient = plus(shifted_up(quotient, 18), digit);
        remainder = minus(shifted_up(remainder, 18), long_multiply(digit, divisor));
    }
    /* The lowest bit will stick, if anything is left. */
    for (; is_below_zero(remainder); remainder = plus(remainder, divisor)) quotient = minus(quotient, 1);
    for (; !is_less(remainder, divisor); remainder = minus(remainder, divisor)) quotient = plus(quotient, 1);
    quotient = shifted_up(quotient, 8) | (remainder != 0);
    if (RARELY(!is_normal(exponent))) return rounded_double(quotient, exponent, sign);
    return packed(low_word(quotient), high_word(quotient), exponent, sign);
}

/* Likewise, from a float's root. */
double double_sqrt(double x)
{
    int32_t exponent = BIAS;
    if (RARELY(!is_normal(high_of(x) >> 20))) {
        if (is_zero(x) || (!has_minus(x) && !is_finite(x))) return x;
        if (has_minus(x)) return NAN;
        x = RAISED(x), exponent -= 64;
    }
    exponent += exponent_of(x);
    uint64_t square = exponent & 1 ? shifted_up(significand_bits(x), 1) : significand_bits(x); /* of [1, 4), times 2**52 */
    float estimate = float_sqrt(top_of(square)), inverse = float_divide(0x1p3f, estimate);

    /* The root has 21 bits after the point, then 37, then 53. */
    uint64_t root = (uint32_t)float_fix(estimate * 0x1p8f);
    uint64_t remainder = minus(square, shifted_up(long_multiply(root, root), 10));
    root = plus(shifted_up(root, 16), sign_extended_word(float_fix(top_of(shifted_up(remainder, 20)) * inverse)));
    remainder = minus(shifted_up(square, 22), long_multiply(root, root));
    root = plus(shifted_up(root, 16), sign_extended_word(float_fix(top_of(shifted_up(remainder, 14)) * inverse)));
    remainder = minus(double_word(0, low_word(square) << 22), long_multiply(root, root));
    while (is_below_zero(remainder)) {
        root = minus(root, 1);
        remainder = plus(remainder, shifted_up(root, 1) | 1);
    }
    while (is_less(shifted_up(root, 1), remainder)) {
        remainder = minus(remainder, shifted_up(root, 1) | 1);
        root = plus(root, 1);
    }
    root = shifted_up(root, 9) | (remainder != 0);
    return packed(low_word(root), high_word(root), exponent >> 1, 0);
}

uint32_t double_less(double a, double b)
{
    if (RARELY(!is_finite(a) || !is_finite(b)) && (is_nan(a) || is_nan(b))) return false;
    if (has_minus(a) != has_minus(b)) return has_minus(a) && !(is_zero(a) && is_zero(b));
    return has_minus(a) ? is_less(double_bits(b), double_bits(a)) : is_less(double_bits(a), double_bits(b));
}

uint32_t double_less_equal(double a, double b) { return !is_nan(a) && !is_nan(b) && !double_less(b, a); }

uint32_t double_equal(double a, double b)
{
    return double_bits(a) == double_bits(b) ? !is_nan(a) : is_zero(a) && is_zero(b);
}

double double_copysign(double x, double y) { return signed_like(size_of(x), y); }

#ifdef __epiphany__
/* What GCC calls for C's own operators, in the rest of this folder. */
double __adddf3(double a, double b) __attribute__((alias("double_add")));
double __subdf3(double a, double b) __attribute__((alias("double_subtract")));
double __muldf3(double a, double b) __attribute__((alias("double_multiply")));
double __divdf3(double a, double b) __attribute__((alias("double_divide")));
#endif
