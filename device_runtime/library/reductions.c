/* How a collective combines the values of two cores. */
#include "library.h"

/* Keeps whichever is a value at all. */
Value combine_nothing(Value a, Value b, __attribute__((unused)) uint32_t collective)
{
    return a.tag != TAG_UNBOUND ? a : b;
}

Value combine_arithmetic(Value a, Value b, uint32_t collective)
{
    bool is_sum = collective % COLLECTIVE_WRAPPING == COLLECTIVE_SUM;
    uint32_t tag = larger(a.tag, b.tag);
    if (tag == TAG_FLOAT) {
        float x = as_float(a), y = as_float(b);
        return float_value(is_sum ? x + y : x * y);
    }
    int32_t x = a.bits, y = b.bits, result = is_sum ? (int32_t)(a.bits + b.bits) : int_multiply(x, y);
    if (tag == TAG_UINT) {
        int32_t other = a.tag == TAG_INT ? x : b.tag == TAG_INT ? y : 0;
        if (other < 0) fault(FAULT_NEGATIVE_UINT, other, 0);
    } else if (collective == COLLECTIVE_SUM ? ((result ^ x) & (result ^ y)) < 0
                                            : collective == COLLECTIVE_PROD && int_multiply_overflows_wide(x, y)) {
        plain_fault(FAULT_OVERFLOW);
    }
    return value(result, tag);
}

Value combine_extreme(Value a, Value b, uint32_t collective)
{
    uint32_t order;
    if (a.tag == TAG_FLOAT && b.tag == TAG_FLOAT) {
        float x = bits_float(a.bits), y = bits_float(b.bits);
        if (float_is_nan(x)) return a;
        if (float_is_nan(y)) return b;
        order = float_order(x) < float_order(y) ? ORDER_LESS : ORDER_GREATER;
    } else {
        order = order_scalars(a, b, true);
    }
    if (order == ORDER_UNORDERED) return a.tag == TAG_FLOAT ? a : b; /* NaN spreads, as in NumPy */
    return order == (collective % COLLECTIVE_WRAPPING == COLLECTIVE_MIN ? ORDER_GREATER : ORDER_LESS) ? b : a;
}

Value combine_any(Value a, Value b, uint32_t collective)
{
    bool is_extreme = collective % COLLECTIVE_WRAPPING - COLLECTIVE_MIN <= COLLECTIVE_MAX - COLLECTIVE_MIN;
    return is_extreme ? combine_extreme(a, b, collective) : combine_arithmetic(a, b, collective);
}
