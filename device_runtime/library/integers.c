/* Arithmetic on ints and uint32. */
#include "quick.h"

ALWAYS_INLINE void give_int(uint32_t low, int32_t n) { give(low, value(n, TAG_INT)); }

ALWAYS_INLINE void give_unless_overflow(uint32_t low, int32_t n, bool overflow)
{
    if (UNLIKELY(overflow)) return plain_fault_by_jump(FAULT_OVERFLOW);
    give_int(low, n);
}

ALWAYS_INLINE void give_wrapped(uint32_t low, uint32_t high, uint32_t bits)
{
    give(low, value(bits, larger(larger(B->tag, C->tag), TAG_INT)));
}

HANDLER(jump_lt_int) { jump_if(low, INT_B < INT_C); }
HANDLER(jump_le_int) { jump_if(low, INT_B <= INT_C); }
HANDLER(jump_eq_int) { jump_if(low, INT_B == INT_C); }
HANDLER(jump_ne_int) { jump_if(low, INT_B != INT_C); }

HANDLER(add_int) { give_unless_overflow(low, B->bits + C->bits, sum_overflows(INT_B, INT_C)); }
HANDLER(sub_int) { give_unless_overflow(low, B->bits - C->bits, difference_overflows(INT_B, INT_C)); }

static NEVER_INLINE void multiply_wide(uint32_t low, uint32_t high)
{
    bool overflow = int_multiply_overflows_wide(INT_B, INT_C);
    give_unless_overflow(low, int_multiply_amid_floats(INT_B, INT_C), overflow);
}

HANDLER(mul_int)
{
    if (UNLIKELY(!product_surely_fits(B->bits, C->bits))) return multiply_wide(low, high);
    give_int(low, int_multiply(INT_B, INT_C));
}

HANDLER(add_wrap_int) { give_int(low, B->bits + C->bits); }
HANDLER(sub_wrap_int) { give_int(low, B->bits - C->bits); }
HANDLER(mul_wrap_int) { give_int(low, int_multiply(INT_B, INT_C)); }
HANDLER(add_wrap) { give_wrapped(low, high, B->bits + C->bits); }
HANDLER(sub_wrap) { give_wrapped(low, high, B->bits - C->bits); }
HANDLER(mul_wrap) { give_wrapped(low, high, int_multiply(INT_B, INT_C)); }
HANDLER(and_bits) { give(low, value(B->bits & C->bits, larger(B->tag, C->tag))); }
HANDLER(or_bits) { give(low, value(B->bits | C->bits, larger(B->tag, C->tag))); }
HANDLER(xor_bits) { give(low, value(B->bits ^ C->bits, larger(B->tag, C->tag))); }

static NEVER_INLINE uint64_t checked_divmod(uint32_t a, uint32_t b)
{
    if (!b) plain_fault(FAULT_ZERO_DIVISION);
    return uint_divmod(a, b);
}

/* Python rounds the quotient down, so the remainder has the divisor's sign. */
static NEVER_INLINE uint64_t floor_divmod(int32_t a, int32_t b)
{
    uint64_t both = checked_divmod(magnitude(a), magnitude(b));
    uint32_t quotient = both, remainder = both >> 32;
    if ((a ^ b) < 0) {
        quotient = remainder ? ~quotient : -quotient;
        remainder = remainder ? magnitude(b) - remainder : 0;
    }
    return (uint64_t)(b < 0 ? -remainder : remainder) << 32 | quotient;
}

HANDLER(floordiv_int)
{
    int32_t quotient = floor_divmod(INT_B, INT_C);
    give_unless_overflow(low, quotient, (quotient & INT_B & INT_C) < 0); /* only INT_MIN // -1 */
}

HANDLER(floordiv_wrap) { give_int(low, floor_divmod(INT_B, INT_C)); }
HANDLER(mod_int) { give_int(low, floor_divmod(INT_B, INT_C) >> 32); }

/* C rounds the quotient towards zero, so the remainder has the dividend's sign. */
HANDLER(c_divide)
{
    uint32_t quotient = checked_divmod(magnitude(INT_B), magnitude(INT_C));
    give_int(low, (INT_B ^ INT_C) < 0 ? -quotient : quotient);
}

HANDLER(c_remainder)
{
    uint32_t remainder = checked_divmod(magnitude(INT_B), magnitude(INT_C)) >> 32;
    give_int(low, INT_B < 0 ? -remainder : remainder);
}

HANDLER(floordiv_uint) { give(low, value(checked_divmod(B->bits, C->bits), TAG_UINT)); }
HANDLER(mod_uint) { give(low, value(checked_divmod(B->bits, C->bits) >> 32, TAG_UINT)); }

static NEVER_INLINE int32_t checked_product(int32_t a, int32_t b, bool wrap)
{
    if (!wrap && int_multiply_overflows(a, b)) plain_fault(FAULT_OVERFLOW);
    return int_multiply_amid_floats(a, b);
}

static NEVER_INLINE int32_t power(int32_t base, uint32_t exponent, bool wrap)
{
    int32_t result = 1;
    for (;;) {
        if (exponent & 1) result = checked_product(result, base, wrap);
        if (!(exponent >>= 1)) return result;
        base = checked_product(base, base, wrap);
    }
}

HANDLER(pow_int) { give_int(low, power(INT_B, C->bits, false)); }
HANDLER(pow_wrap) { give_wrapped(low, high, power(INT_B, C->bits, true)); }

static NEVER_INLINE void negative_power(uint32_t low, uint32_t high)
{
    if (!INT_B) plain_fault(FAULT_ZERO_POWER);
    /* The sign apart, since a large exponent loses its last bit as a float. */
    float size = float_power(__builtin_fabsf((float)INT_B), INT_C);
    give(low, value(float_bits(size) | (B->bits & C->bits << 31), TAG_FLOAT));
}

HANDLER(pow_signed) { INT_C < 0 ? negative_power(low, high) : op_pow_int(low, high); }
HANDLER(pow_signed_wrap) { INT_C < 0 ? negative_power(low, high) : op_pow_wrap(low, high); }

/* The chip's shifts use only five bits of the count. */

HANDLER(lshift_int)
{
    if (UNLIKELY(INT_C < 0)) return plain_fault_by_jump(FAULT_NEGATIVE_SHIFT);
    uint32_t count = smaller(C->bits, 31);
    int32_t shifted = B->bits << count;
    give_unless_overflow(low, shifted, shifted >> count != INT_B || (INT_C > 31 && INT_B));
}

HANDLER(lshift_wrap)
{
    if (UNLIKELY(INT_C < 0 && C->tag != TAG_UINT)) return plain_fault_by_jump(FAULT_NEGATIVE_SHIFT);
    give_wrapped(low, high, C->bits < 32 ? B->bits << C->bits : 0);
}

HANDLER(rshift_int)
{
    if (UNLIKELY(INT_C < 0)) return plain_fault_by_jump(FAULT_NEGATIVE_SHIFT);
    give_int(low, INT_B >> smaller(C->bits, 31));
}

HANDLER(rshift_uint) { give(low, value(C->bits < 32 ? B->bits >> C->bits : 0, TAG_UINT)); }
