/* Integers of 64 bits. */
#include "parts.h"

uint32_t leading_zeros(uint64_t n)
{
    uint32_t top = high_word(n) ? high_word(n) : low_word(n), skipped = high_word(n) ? 0 : 32;
    if ((int32_t)top < 0) return skipped;
    /* Without the bit after its leading one, it cannot round up to a power of two. */
    return skipped + FLOAT_BIAS + 31 - (float_bits((float)(int32_t)(top & ~(top >> 1))) >> FLOAT_FRACTION_BITS);
}

float estimate_of(uint64_t n)
{
    float top = (float)(int32_t)(high_word(n) >> 8), low = (float)(int32_t)(low_word(n) << 16 >> 16);
    float middle = (float)(int32_t)(low_word(shifted_down(n, 16)) << 8 >> 8);
    return multiply_add(top, 0x1p40f, multiply_add(middle, 0x1p16f, low));
}

uint64_t long_add(uint64_t a, uint64_t b) { return plus(a, b); }
uint64_t long_subtract(uint64_t a, uint64_t b) { return minus(a, b); }
uint64_t long_absolute(int64_t n) { return size_of_long(n); }

uint32_t ulong_less(uint64_t a, uint64_t b) { return is_less(a, b); }
uint32_t long_less(int64_t a, int64_t b) { return a < b; }
uint32_t long_equal(uint64_t a, uint64_t b) { return a == b; }
int64_t long_minus_ulong(int64_t a, uint64_t b) { return is_below_zero(a | b) ? -1 : (int64_t)minus(a, b); }

/* The FPU gives only the low word of a product, so the low words are multiplied by halves. */
uint64_t long_multiply(uint64_t a, uint64_t b)
{
    uint32_t a0 = unmerged(low_word(a) << 16) >> 16, a1 = low_word(a) >> 16;
    uint32_t b0 = unmerged(low_word(b) << 16) >> 16, b1 = low_word(b) >> 16, low, left, right, high, beyond;
#ifdef __epiphany__
    __asm__("movts config, r33\n\tnop\n\t"
            "imul %3, %6, %8\n\timul %0, %5, %7\n\timul %1, %6, %7\n\timul %2, %5, %8\n\timul %4, %9, %12\n\t"
            "imadd %3, %10, %11\n\t" FOUR_NOPS "movts config, r32"
            : "=&r"(low), "=&r"(left), "=&r"(right), "=&r"(high), "=&r"(beyond)
            : "r"(a0), "r"(a1), "r"(b0), "r"(b1), "r"(low_word(a)), "r"(high_word(a)), "r"(low_word(b)),
              "r"(high_word(b)));
#else
    low = a0 * b0, left = a1 * b0, right = a0 * b1;
    high = a1 * b1 + high_word(a) * low_word(b), beyond = low_word(a) * high_word(b);
#endif
    left += low >> 16;
    right += unmerged(left << 16) >> 16;
    return double_word(right << 16 | unmerged(low << 16) >> 16, high + beyond + (left >> 16) + (right >> 16));
}

uint64_t long_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent = shifted_down(exponent, 1)) {
        if (exponent & 1) power = long_multiply(power, base);
        base = long_multiply(base, base);
    }
    return power;
}

uint64_t long_shift_left(uint64_t n, uint64_t count)
{
    uint32_t places = low_word(count);
    if (RARELY(high_word(count) | places >> 6)) return 0;
    if (places >= 32) return double_word(0, low_word(n) << (places - 32));
    return double_word(low_word(n) << places, high_word(n) << places | low_word(n) >> 1 >> (31 - places));
}

uint64_t ulong_shift_right(uint64_t n, uint64_t count)
{
    uint32_t places = low_word(count);
    if (RARELY(high_word(count) | places >> 6)) return 0;
    if (places >= 32) return high_word(n) >> (places - 32);
    return double_word(low_word(n) >> places | high_word(n) << 1 << (31 - places), high_word(n) >> places);
}

int64_t long_shift_right(int64_t n, uint64_t count)
{
    return is_below_zero(n) ? ~ulong_shift_right(~n, count) : ulong_shift_right(n, count);
}

/* Each round finds about 20 bits of the quotient, from an estimate that is never too large. */
ALWAYS_INLINE uint64_t divided(uint64_t a, uint64_t b, bool gives_remainder)
{
    if (!(high_word(a) | high_word(b))) {
        uint64_t both = uint_divmod(low_word(a), low_word(b));
        return gives_remainder ? high_word(both) : low_word(both);
    }
    uint64_t quotient = 0;
    float inverse = float_divide(1.0f - 0x1p-20f, estimate_of(b));
    while (!is_less(a, b)) {
        uint32_t estimate = float_bits(estimate_of(a) * inverse);
        int32_t power = (estimate >> FLOAT_FRACTION_BITS) - FLOAT_BIAS;
        uint32_t digits = estimate << 8 | SIGN;
        uint64_t step = power < 0 ? 1 : digits >> ((31 - power) & 31);
        if (RARELY(power > 31)) step = ulong_shift_right(double_word(0, digits), (uint32_t)(63 - power));
        a = minus(a, power > 0 ? long_multiply(step, b) : b);
        quotient = plus(quotient, step);
    }
    return gives_remainder ? a : quotient;
}

uint64_t ulong_floor_divide(uint64_t a, uint64_t b) { return divided(a, b, false); }
uint64_t ulong_modulo(uint64_t a, uint64_t b) { return divided(a, b, true); }

int64_t long_floor_divide(int64_t a, int64_t b)
{
    uint64_t size = size_of_long(a), divisor = size_of_long(b);
    if (!is_below_zero(a ^ b) || !a) return ulong_floor_divide(size, divisor);
    return ~ulong_floor_divide(minus(size, 1), divisor);
}

int64_t long_modulo(int64_t a, int64_t b)
{
    if (!is_below_zero(a | b)) return ulong_modulo(a, b);
    uint64_t divisor = size_of_long(b), remainder = ulong_modulo(size_of_long(a), divisor);
    if (is_below_zero(a ^ b) && remainder) remainder = minus(divisor, remainder);
    return is_below_zero(b) ? minus(0, remainder) : remainder;
}

/* Rounded once, as in Python. Only numbers that no double holds need the long division. */
double long_divide(int64_t a, int64_t b)
{
    uint64_t remainder = size_of_long(a), divisor = size_of_long(b), quotient = 0;
    if (!(high_word(remainder | divisor) >> 21) || !a) return double_from_long(a) / double_from_long(b);
    uint32_t up = leading_zeros(remainder), down = leading_zeros(divisor);
    /* Only 2**63 has its top bit set, so shifting that out again loses nothing. */
    remainder = shifted_down(long_shift_left(remainder, up), 1), divisor = shifted_down(long_shift_left(divisor, down), 1);
    for (int bit = 0; bit < 63; bit++) {
        bool goes = !is_less(remainder, divisor);
        quotient = shifted_up(quotient, 1) | goes;
        remainder = shifted_up(goes ? minus(remainder, divisor) : remainder, 1);
    }
    return rounded_double(quotient | (remainder != 0), BIAS + down - up, sign_in(high_word(a ^ b)));
}

/* The upper half of a * b + addend. */
SHARED uint64_t upper_product(uint64_t a, uint64_t b, uint64_t addend)
{
    uint64_t low = plus(long_multiply(low_word(a), low_word(b)), low_word(addend));
    uint64_t left = plus(plus(long_multiply(high_word(a), low_word(b)), high_word(low)), high_word(addend));
    uint64_t right = plus(long_multiply(low_word(a), high_word(b)), low_word(left));
    return plus(plus(long_multiply(high_word(a), high_word(b)), high_word(left)), high_word(right));
}

/* a * b % modulus, by Moller and Granlund's division with a reciprocal. The modulus has its top bit set, and a is less. */
SHARED uint64_t modular_product(uint64_t a, uint64_t b, uint64_t modulus, uint64_t reciprocal)
{
    uint64_t low = long_multiply(a, b), high = upper_product(a, b, 0);
    uint64_t fraction = plus(long_multiply(high, reciprocal), low);
    uint64_t quotient = plus(plus(upper_product(high, reciprocal, low), high), 1);
    uint64_t remainder = minus(low, long_multiply(quotient, modulus));
    if (is_less(fraction, remainder)) remainder = plus(remainder, modulus);
    return is_less(remainder, modulus) ? remainder : minus(remainder, modulus);
}

/* The modulus and one factor of each product are shifted up until the modulus fills its 64 bits. */
uint64_t ulong_modular_power(uint64_t base, uint64_t exponent, uint64_t modulus)
{
    uint64_t power = modulus != 1, up = leading_zeros(modulus), reciprocal = 0;
    base = ulong_modulo(base, modulus);
    modulus = long_shift_left(modulus, up);
    uint64_t rest = ~modulus; /* the reciprocal is (2**128 - 1) // modulus - 2**64 */
    for (int bit = 0; bit < 64; bit++) {
        bool carries = is_below_zero(rest);
        rest = shifted_up(rest, 1) | 1;
        bool goes = carries || !is_less(rest, modulus);
        reciprocal = shifted_up(reciprocal, 1) | goes;
        if (goes) rest = minus(rest, modulus);
    }
    power = long_shift_left(power, up);
    for (;;) {
        if (exponent & 1) power = modular_product(power, base, modulus, reciprocal);
        if (!(exponent = shifted_down(exponent, 1))) return ulong_shift_right(power, up);
        base = ulong_shift_right(modular_product(long_shift_left(base, up), base, modulus, reciprocal), up);
    }
}
