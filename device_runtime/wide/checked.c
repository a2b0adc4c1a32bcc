/* The twins that fail where Python raises. None faults by itself, since machine code must first hand back to bytecode. */
#include "machine.h"
#include "parts.h"

uint32_t wide_fault;

SHARED uint64_t wide_failure(uint32_t fault)
{
    wide_fault = fault;
    return double_word(0, FAILED_HIGH_WORD);
}

/* Only instructions name these. */
#define CHECKED(name, ...) \
    uint64_t checked_##name(__VA_ARGS__); \
    uint64_t checked_##name(__VA_ARGS__)

#define FAIL_IF(condition, fault) \
    if (RARELY(condition)) return wide_failure(fault)

ALWAYS_INLINE bool fits_a_word(int64_t n) { return (int32_t)low_word(n) >> 31 == (int32_t)high_word(n); }

CHECKED(long_add, int64_t a, int64_t b)
{
    uint64_t sum = plus(a, b);
    FAIL_IF(is_below_zero((sum ^ a) & (sum ^ b)), FAULT_LONG_OVERFLOW);
    return sum;
}

CHECKED(long_subtract, int64_t a, int64_t b)
{
    uint64_t difference = minus(a, b);
    FAIL_IF(is_below_zero((a ^ b) & (a ^ difference)), FAULT_LONG_OVERFLOW);
    return difference;
}

CHECKED(long_absolute, int64_t n)
{
    FAIL_IF(n == INT64_MIN, FAULT_LONG_OVERFLOW);
    return size_of_long(n);
}

/* A product well short of 2**64 can only wrap into the other sign. */
SHARED bool product_overflows(int64_t a, int64_t b)
{
    if (float_bits(estimate_of(size_of_long(a)) * estimate_of(size_of_long(b))) > float_bits(0x1.8p63f)) return true;
    uint64_t product = long_multiply(a, b);
    return product && is_below_zero(product ^ a ^ b);
}

CHECKED(long_multiply, int64_t a, int64_t b)
{
    FAIL_IF(!(fits_a_word(a) && fits_a_word(b)) && product_overflows(a, b), FAULT_LONG_OVERFLOW);
    return long_multiply(a, b);
}

/* The exponent is not negative. */
CHECKED(long_power, int64_t base, uint64_t exponent)
{
    for (int64_t power = 1;; base = long_multiply(base, base)) {
        if (exponent & 1) {
            FAIL_IF(product_overflows(power, base), FAULT_LONG_OVERFLOW);
            power = long_multiply(power, base);
        }
        if (!(exponent = shifted_down(exponent, 1))) return power;
        FAIL_IF(product_overflows(base, base), FAULT_LONG_OVERFLOW);
    }
}

CHECKED(long_shift_left_wrapping, int64_t n, int64_t count)
{
    FAIL_IF(is_below_zero(count), FAULT_NEGATIVE_SHIFT);
    return long_shift_left(n, count);
}

CHECKED(long_shift_left, int64_t n, int64_t count)
{
    FAIL_IF(is_below_zero(count), FAULT_NEGATIVE_SHIFT);
    int64_t shifted = long_shift_left(n, count);
    FAIL_IF(long_shift_right(shifted, count) != n, FAULT_LONG_OVERFLOW);
    return shifted;
}

CHECKED(long_shift_right, int64_t n, int64_t count)
{
    FAIL_IF(is_below_zero(count), FAULT_NEGATIVE_SHIFT);
    return long_shift_right(n, count);
}

#define DIVIDING_INTEGERS(name, routine) \
    CHECKED(name, uint64_t a, uint64_t b) \
    { \
        FAIL_IF(!b, FAULT_ZERO_DIVISION); \
        return routine(a, b); \
    }

ALWAYS_INLINE uint64_t quotients_bits(int64_t a, int64_t b) { return double_bits(long_divide(a, b)); }

DIVIDING_INTEGERS(long_floor_divide_wrapping, long_floor_divide)
DIVIDING_INTEGERS(long_modulo, long_modulo)
DIVIDING_INTEGERS(long_divide, quotients_bits)
DIVIDING_INTEGERS(ulong_floor_divide, ulong_floor_divide)
DIVIDING_INTEGERS(ulong_modulo, ulong_modulo)

CHECKED(long_floor_divide, int64_t a, int64_t b)
{
    FAIL_IF(a == INT64_MIN && b == -1, FAULT_LONG_OVERFLOW);
    return checked_long_floor_divide_wrapping(a, b);
}

CHECKED(ulong_to_long, uint64_t n)
{
    FAIL_IF(is_below_zero(n), FAULT_LONG_OVERFLOW);
    return n;
}

CHECKED(long_to_ulong, int64_t n)
{
    FAIL_IF(is_below_zero(n), FAULT_NEGATIVE_ULONG);
    return n;
}

CHECKED(double_to_long_wrapping, double x)
{
    FAIL_IF(!is_finite(x), is_nan(x) ? FAULT_NAN_TO_INT : FAULT_INFINITY_TO_INT);
    return double_to_long(x);
}

CHECKED(double_to_long, double x)
{
    FAIL_IF(is_finite(x) && !is_under(x, 0x1p63) && double_bits(x) != double_bits(-0x1p63), FAULT_LONG_OVERFLOW);
    return checked_double_to_long_wrapping(x);
}

CHECKED(double_to_ulong, double x)
{
    FAIL_IF(is_finite(x) && !is_under(x, has_minus(x) ? 1.0 : 0x1p64), FAULT_ITEM_RANGE);
    return checked_double_to_long_wrapping(x);
}

#define DIVIDING_DOUBLES(name) \
    CHECKED(name, double a, double b) \
    { \
        FAIL_IF(is_zero(b), FAULT_ZERO_DIVISION); \
        return double_bits(name(a, b)); \
    }

DIVIDING_DOUBLES(double_divide)
DIVIDING_DOUBLES(double_floor_divide)
DIVIDING_DOUBLES(double_modulo)

/* C answers with NaN or infinity where Python raises. */
SHARED uint64_t unless_raised(double result, double x, double y, uint32_t infinity_fault)
{
    FAIL_IF(is_nan(result) && !is_nan(x) && !is_nan(y), FAULT_MATH_DOMAIN);
    FAIL_IF(!is_finite(result) && is_finite(x) && is_finite(y), infinity_fault);
    return double_bits(result);
}

#define OF_DOUBLES(name, result, y, infinity_fault, ...) \
    CHECKED(name, __VA_ARGS__) \
    { \
        double z = result; \
        return RARELY(!is_finite(z)) ? unless_raised(z, x, y, infinity_fault) : double_bits(z); \
    }

#define OVERFLOWING(name) OF_DOUBLES(double_##name, double_##name(x), 0.0, FAULT_DOUBLE_RANGE, double x)
#define BOUNDED_OR_WITH_POLES(name) OF_DOUBLES(double_##name, double_##name(x), 0.0, FAULT_MATH_DOMAIN, double x)
#define OF_TWO(name, routine, at_zero) \
    OF_DOUBLES(double_##name, routine(x, y), y, is_zero(x) ? at_zero : FAULT_DOUBLE_RANGE, double x, double y)

OVERFLOWING(exp) OVERFLOWING(expm1) OVERFLOWING(sinh) OVERFLOWING(cosh)
BOUNDED_OR_WITH_POLES(sqrt) BOUNDED_OR_WITH_POLES(log) BOUNDED_OR_WITH_POLES(log2) BOUNDED_OR_WITH_POLES(log10)
BOUNDED_OR_WITH_POLES(log1p) BOUNDED_OR_WITH_POLES(sin) BOUNDED_OR_WITH_POLES(cos) BOUNDED_OR_WITH_POLES(tan)
BOUNDED_OR_WITH_POLES(asin) BOUNDED_OR_WITH_POLES(acos) BOUNDED_OR_WITH_POLES(acosh) BOUNDED_OR_WITH_POLES(atanh)
OF_TWO(fmod, double_fmod, FAULT_MATH_DOMAIN)
OF_TWO(power, double_power, FAULT_MATH_DOMAIN)
OF_TWO(power_operator, double_power, FAULT_ZERO_POWER)
OF_DOUBLES(double_square, x * x, 0.0, FAULT_DOUBLE_RANGE, double x)
/* x ** 0.5 differs from the root only for -0.0 and minus infinity. */
OF_DOUBLES(double_half_power, double_sqrt(is_zero(x) || !is_finite(x) ? size_of(x) : x), 0.0, 0, double x)
