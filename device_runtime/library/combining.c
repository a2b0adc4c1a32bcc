/* How a reduction combines runs of items. The compiler names the routine that suits the dtype and the operation.
   float_runs.S has two more. */
#include "library.h"

#define FLOAT_INFINITY_SHIFTED 0xFF000000u

void combine_int_sums(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    int32_t overflows = 0;
    const uint32_t *from = (uint32_t *)other;
    uint32_t *to = (uint32_t *)own, *end = (uint32_t *)(own + bytes);
    do {
        uint32_t a = *to, b = *from++, sum = a + b;
        *to++ = sum;
        overflows |= (sum ^ a) & (sum ^ b);
    } while (to != end);
    if (overflows < 0 && how.collective == COLLECTIVE_SUM && how.item == TAG_INT) plain_fault_by_jump(FAULT_OVERFLOW);
}

/* For floats, ints and uint32. Of two that are equal, the lower rank's stays. */
ALWAYS_INLINE void of_extremes(uint32_t own, uint32_t other, uint32_t bytes, Combination how, bool are_floats)
{
    const int32_t *lower = (int32_t *)(how.is_lower ? own : other), *upper = (int32_t *)(how.is_lower ? other : own);
    int32_t *to = (int32_t *)own, *end = (int32_t *)(own + bytes);
    int32_t flip = how.collective % COLLECTIVE_WRAPPING == COLLECTIVE_MAX ? ~0 : 0;
    if (how.item == TAG_UINT) flip ^= INT32_MIN;
    do {
        int32_t a = *lower++, b = *upper++;
        /* Floats order as ints do, but backwards if both are negative. That leaves two zeros, and NaN. */
        int32_t change = are_floats ? (a & b) >> 31 ^ flip : flip;
        int32_t chosen = (b ^ change) < (a ^ change) ? b : a;
        uint32_t widest = larger((uint32_t)a << 1, (uint32_t)b << 1);
        if (are_floats && UNLIKELY(widest - 1 >= FLOAT_INFINITY_SHIFTED)) chosen = (uint32_t)a << 1 == widest ? a : b;
        *to++ = chosen;
    } while (to != end);
}

void combine_float_extremes(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    of_extremes(own, other, bytes, how, true);
}

void combine_int_extremes(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    of_extremes(own, other, bytes, how, false);
}

ALWAYS_INLINE Value item_at(uint32_t address, uint32_t item)
{
    if (item == ITEM_SCALARS) return *(Value *)address;
    if (!is_narrow(item)) return value(*(uint32_t *)address, item == TAG_UINT ? item : TAG_INT);
    return value(sign_extended(item < ITEM_HALF ? *(uint8_t *)address : *(uint16_t *)address, item), TAG_INT);
}

/* For anything but an array of floats or complex numbers. */
void combine_one_by_one(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    uint32_t item = how.item, width = 1 << item_shift(item);
    for (uint32_t end = own + bytes; own != end; own += width, other += width) {
        Value a = item_at(how.is_lower ? own : other, item), b = item_at(how.is_lower ? other : own, item);
        if (item == ITEM_UNSIGNED && (int32_t)(a.bits | b.bits) < 0) plain_fault(FAULT_OVERFLOW);
        Value combined = combine_any(a, b, how.collective);
        if (item == ITEM_SCALARS) *(Value *)own = combined;
        else if (!is_narrow(item)) *(uint32_t *)own = item == TAG_BOOL ? combined.bits != 0 : combined.bits;
        else if (item < ITEM_HALF) *(uint8_t *)own = combined.bits;
        else *(uint16_t *)own = combined.bits;
        if (is_narrow(item) && item_at(own, item).bits != combined.bits) plain_fault(FAULT_ITEM_RANGE);
    }
}

static NEVER_INLINE void combine_complex_products(float *own, const float *other, uint32_t bytes)
{
    for (; bytes; bytes -= 8, own += 2, other += 2) {
        float real = own[0] * other[0] - own[1] * other[1], imaginary = own[0] * other[1] + own[1] * other[0];
        own[0] = real, own[1] = imaginary;
    }
}

/* For items whose kind the compiler does not know. */
void combine_items(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    uint32_t operation = how.collective % COLLECTIVE_WRAPPING, item = how.item;
    bool are_floats = item == TAG_FLOAT || item == ITEM_COMPLEX;
    if (!are_floats && ((item != TAG_INT && item != TAG_UINT) || operation == COLLECTIVE_PROD))
        combine_one_by_one(own, other, bytes, how);
    else if (operation == COLLECTIVE_SUM && are_floats) combine_float_sums(own, other, bytes, how);
    else if (operation == COLLECTIVE_SUM) combine_int_sums(own, other, bytes, how);
    else if (item == ITEM_COMPLEX) combine_complex_products((float *)own, (float *)other, bytes);
    else if (operation == COLLECTIVE_PROD) combine_float_products(own, other, bytes, how);
    else if (are_floats) combine_float_extremes(own, other, bytes, how);
    else combine_int_extremes(own, other, bytes, how);
}
