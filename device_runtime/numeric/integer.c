/* Integer arithmetic, with the FPU estimating what the chip has no instruction for. */
#include "parts.h"

bool int_multiply_overflows_wide(int32_t a, int32_t b)
{
    /* Wrapping moves a product by a multiple of 2**32, far more than rounding does. */
    float lost = multiply_subtract((float)a, (float)b, (float)int_multiply_amid_floats(a, b));
    return float_exponent(lost) >= FLOAT_BIAS + 31;
}

uint64_t uint_divmod(uint32_t a, uint32_t b)
{
    uint32_t quotient = 0;
    if (a >> 2 < b) {
        for (; a >= b; a -= b) quotient++;
        return double_word(quotient, a);
    }
    float divisor = (float)(int32_t)b;
    if (RARELY((b & (b - 1)) == 0)) {
        return double_word(a >> ((float_bits(divisor) >> FLOAT_FRACTION_BITS) - FLOAT_BIAS), a & (b - 1));
    }

    /* Each round finds about 22 bits of the quotient. A wrong one only leaves more for the next. */
    float inverse = reciprocal(divisor);
    float left = add_exponent((float)(int32_t)(a >> 1), 1);
    for (;;) {
        int32_t step = float_fix(left * inverse);
        a -= int_multiply_amid_floats(step, b);
        uint32_t overshot = (int32_t)a >> 31;
        quotient += step + overshot;
        a += b & overshot;
        if (!RARELY(a >= b)) return double_word(quotient, a);
        left = (float)(int32_t)a;
    }
}

float uint_to_float(uint32_t n)
{
    /* Both halves and the product are exact, so only the sum rounds. */
    return multiply_add((float)(int32_t)(n >> 16), 0x1p16f, (float)(int32_t)(n & 0xFFFF));
}
