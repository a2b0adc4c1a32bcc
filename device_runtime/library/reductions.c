/* How a collective combines the values of two cores. */
#include "library.h"

ALWAYS_INLINE uint32_t operation(uint32_t collective) { return collective % COLLECTIVE_WRAPPING; }

ALWAYS_INLINE Value of_floats(float x, float y, uint32_t collective)
{
    return float_value(operation(collective) == COLLECTIVE_SUM ? x + y : x * y);
}

static NEVER_INLINE Value of_mixed_floats(Value a, Value b, uint32_t collective)
{
    return of_floats(as_float(a), as_float(b), collective);
}

static NEVER_INLINE Value checked_product(int32_t x, int32_t y)
{
    if (int_multiply_overflows_wide(x, y)) plain_fault(FAULT_OVERFLOW);
    return value(int_multiply_amid_floats(x, y), TAG_INT);
}

Value combine_arithmetic(Value a, Value b, uint32_t collective)
{
    uint32_t tag = larger(a.tag, b.tag);
    if (tag == TAG_FLOAT) {
        if (a.tag != b.tag) return of_mixed_floats(a, b, collective);
        return of_floats(bits_float(a.bits), bits_float(b.bits), collective);
    }
    int32_t x = a.bits, y = b.bits, sum = a.bits + b.bits;
    if (tag == TAG_UINT) {
        int32_t other = a.tag == TAG_INT ? x : b.tag == TAG_INT ? y : 0;
        if (other < 0) fault(FAULT_NEGATIVE_UINT, other, 0);
    } else if (collective == COLLECTIVE_PROD) {
        return checked_product(x, y);
    } else if (collective == COLLECTIVE_SUM && ((sum ^ x) & (sum ^ y)) < 0) {
        plain_fault(FAULT_OVERFLOW);
    }
    return value(operation(collective) == COLLECTIVE_SUM ? sum : int_multiply(x, y), tag);
}

static NEVER_INLINE Value extreme_of_mixed(Value a, Value b, uint32_t collective)
{
    uint32_t order = order_scalars(a, b, true);
    if (order == ORDER_UNORDERED) return a.tag == TAG_FLOAT ? a : b;
    return order == (operation(collective) == COLLECTIVE_MIN ? ORDER_GREATER : ORDER_LESS) ? b : a;
}

/* NaN spreads, as in NumPy. */
Value combine_extreme(Value a, Value b, uint32_t collective)
{
    if (UNLIKELY(a.tag != b.tag)) return extreme_of_mixed(a, b, collective);
    int32_t x = a.bits, y = b.bits;
    if (a.tag == TAG_FLOAT) {
        if (float_is_nan(bits_float(a.bits))) return a;
        if (float_is_nan(bits_float(b.bits))) return b;
        x = float_order(bits_float(a.bits)), y = float_order(bits_float(b.bits));
    } else if (a.tag == TAG_UINT) {
        x ^= INT32_MIN, y ^= INT32_MIN;
    }
    return value((operation(collective) == COLLECTIVE_MIN ? y < x : y > x) ? b.bits : a.bits, a.tag);
}

Value combine_any(Value a, Value b, uint32_t collective)
{
    return is_extreme(operation(collective)) ? combine_extreme(a, b, collective) : combine_arithmetic(a, b, collective);
}
