/* Exponentials, logarithms, powers and the hyperbolic functions of doubles. The series are Taylor's. */
#include "parts.h"

#define LN2_HIGH 0x1.62e42fefa2p-1 /* short, so that its product with an exponent is exact */
#define LN2_LOW 0x1.9ef35793c7673p-41
#define ONE_OVER_LN2 0x1.71547652b82fep+0
#define NEGLIGIBLE 0x1p-27 /* below this, a square is lost beside 1 */

ALWAYS_INLINE double whole(int32_t n) { return double_from_long(n); }

/* Leaves e**x over a power of two, which it gives. |x| < 1024. */
SHARED int32_t exp_reduced(Pair *x)
{
    static const double series[] = {
        1 / 6227020800.0, 1 / 479001600.0, 1 / 39916800.0, 1 / 3628800.0, 1 / 362880.0, 1 / 40320.0,
        1 / 5040.0,       1 / 720.0,       1 / 120.0,      1 / 24.0,      1 / 6.0,      1 / 2.0,
    };
    int32_t power = float_fix(bits_float(double_to_float(x->high)) * (float)ONE_OVER_LN2);
    double count = whole(power);
    *x = (Pair){x->high - count * LN2_HIGH, x->low - count * LN2_LOW};
    pair_settle(x);
    double rest = x->high, higher_terms = rest * rest * POLYNOMIAL(rest, series) + (x->low + x->low * rest);
    *x = (Pair){1.0, rest};
    pair_settle(x);
    x->low += higher_terms;
    return power;
}

/* e**x * 2**power */
SHARED double exp_scaled(Pair *x, int32_t power)
{
    if (!is_under(x->high, 1024.0)) return is_nan(x->high) ? NAN : has_minus(x->high) ? 0.0 : INFINITY;
    power += exp_reduced(x);
    return scaled_double(x->high + x->low, power);
}

double double_exp(double x) { return exp_scaled(&(Pair){x, 0.0}, 0); }

/* |x| < 128 */
SHARED void expm1_in_place(Pair *x)
{
    int32_t power = exp_reduced(x);
    double low = scaled_double(x->low, power);
    *x = (Pair){scaled_double(x->high, power), 0.0};
    pair_add(x, -1.0);
    pair_add(x, low);
}

double double_expm1(double x)
{
    if (!is_under(x, 64.0)) return double_exp(x) - 1.0;
    if (is_zero(x)) return x;
    Pair result = {x, 0.0};
    expm1_in_place(&result);
    return result.high;
}

double double_sinh(double x)
{
    Pair grown = {size_of(x), 0.0};
    if (is_under(x, NEGLIGIBLE)) return x;
    if (!is_under(x, 32.0)) return signed_like(exp_scaled(&grown, -1), x);
    expm1_in_place(&grown);
    Pair total = grown, exponential = grown;
    pair_add(&exponential, 1.0);
    pair_divide(&total, &exponential);
    pair_add_pair(&total, &grown);
    return signed_like(scaled_double(total.high, -1), x);
}

double double_cosh(double x)
{
    double half = exp_scaled(&(Pair){size_of(x), 0.0}, -1);
    return half + 0.25 / half;
}

double double_tanh(double x)
{
    if (is_under(x, NEGLIGIBLE) || is_nan(x)) return x;
    if (!is_under(x, 32.0)) return signed_like(1.0, x);
    Pair grown = {scaled_double(size_of(x), 1), 0.0};
    expm1_in_place(&grown);
    Pair divisor = grown;
    pair_add(&divisor, 2.0);
    pair_divide(&grown, &divisor);
    return signed_like(grown.high, x);
}

/* For a positive, finite x: the power of two that leaves the rest between the square roots of 1/2 and 2. */
SHARED int32_t nearest_power(double x)
{
    int32_t raised = exponent_of(x) ? 0 : 64;
    return ((int32_t)(high_of(scaled_double(x, raised)) - high_of(0.70710678)) >> 20) - raised;
}

/* log((1 + s) / (1 - s)) is 2s + 2s**3 / 3 + s**5 times this, in s**2. */
static const double logarithm_series[] = {
    2 / 25.0, 2 / 23.0, 2 / 21.0, 2 / 19.0, 2 / 17.0, 2 / 15.0, 2 / 13.0, 2 / 11.0, 2 / 9.0, 2 / 7.0, 2 / 5.0,
};

ALWAYS_INLINE bool has_plain_logarithm(double x) { return high_of(x) < INFINITE && !is_zero(x); }
SHARED double special_logarithm(double x) { return is_zero(x) ? -INFINITY : has_minus(x) ? NAN : x; }

/* log(x) + a small `correction` */
SHARED double log_plus(double x, double correction)
{
    if (!has_plain_logarithm(x)) return special_logarithm(x);
    int32_t power = nearest_power(x);
    double f = scaled_double(x, -power) - 1.0, s = f / (2.0 + f), square = s * s, count = whole(power);
    double rest = square * (2 / 3.0 + square * POLYNOMIAL(square, logarithm_series));
    return count * LN2_HIGH + (f - (s * (f - rest) - (count * LN2_LOW + correction)));
}

double double_log(double x) { return log_plus(x, 0.0); }
SHARED double log_of_pair(const Pair *x) { return log_plus(x->high, x->low / x->high); }

double double_log1p(double x)
{
    if (is_zero(x) || !is_finite(x)) return is_zero(x) ? x : special_logarithm(x);
    Pair sum = {x, 0.0};
    pair_add(&sum, 1.0);
    return log_of_pair(&sum);
}

/* log(x) * factor, to 64 bits or so, which a power of 700 needs. */
SHARED void multiply_by_log(Pair *factor, double x)
{
    int32_t power = nearest_power(x);
    double rest = scaled_double(x, -power), count = whole(power);
    Pair s = {rest - 1.0, 0.0}, total = {rest, 0.0};
    pair_add(&total, 1.0);
    pair_divide(&s, &total);
    Pair square = s;
    pair_multiply(&square, &s);
    total = (Pair){2 / 3.0, 0x1.5555555555555p-55};
    pair_add(&total, square.high * POLYNOMIAL(square.high, logarithm_series));
    pair_multiply(&total, &square);
    pair_add(&total, 2.0);
    pair_multiply(&total, &s);
    pair_add(&total, count * LN2_HIGH);
    pair_add(&total, count * LN2_LOW);
    pair_multiply(factor, &total);
}

SHARED double log_times(double x, Pair *factor)
{
    if (!has_plain_logarithm(x)) return special_logarithm(x);
    multiply_by_log(factor, x);
    return factor->high;
}

double double_log2(double x) { return log_times(x, &(Pair){ONE_OVER_LN2, 0x1.777d0ffda0d24p-56}); }
double double_log10(double x) { return log_times(x, &(Pair){0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57}); }

double double_power(double x, double y)
{
    if (is_zero(y) || double_bits(x) == double_bits(1.0)) return 1.0;
    if (is_nan(x) || is_nan(y)) return NAN;
    uint32_t sign = 0;
    if (has_minus(x)) {
        bool is_whole = double_bits(double_round_even(y)) == double_bits(y);
        if (!is_whole && is_finite(x) && !is_zero(x)) return NAN;
        if (is_whole && is_finite(y)) sign = low_word(double_to_long(y)) << 31;
        x = size_of(x);
    }
    if (double_bits(x) == double_bits(1.0)) return flipped(1.0, sign);
    if (!has_plain_logarithm(x) || !is_under(y, 0x1p64))
        return flipped(is_under(x, 1.0) == has_minus(y) ? INFINITY : 0.0, sign);
    Pair exponent = {y, 0.0};
    multiply_by_log(&exponent, x);
    return flipped(exp_scaled(&exponent, 0), sign);
}

/* log(x + sqrt(x**2 + addend)) */
SHARED double inverse_hyperbolic(double x, double addend)
{
    if (!is_under(x, 1 / NEGLIGIBLE)) return double_log(x) + (LN2_HIGH + LN2_LOW);
    Pair total = {x, 0.0};
    pair_multiply(&total, &total);
    pair_add(&total, addend);
    pair_sqrt(&total);
    pair_add(&total, x);
    return log_of_pair(&total);
}

double double_asinh(double x)
{
    return is_under(x, NEGLIGIBLE) ? x : signed_like(inverse_hyperbolic(size_of(x), 1.0), x);
}

double double_acosh(double x) { return has_minus(x) || is_under(x, 1.0) ? NAN : inverse_hyperbolic(x, -1.0); }

double double_atanh(double x)
{
    if (is_under(x, NEGLIGIBLE)) return x;
    if (!is_under(x, 1.0)) return double_bits(size_of(x)) == double_bits(1.0) ? signed_like(INFINITY, x) : NAN;
    Pair ratio = {1.0, size_of(x)}, below = {1.0, flipped(size_of(x), SIGN)};
    pair_settle(&ratio);
    pair_settle(&below);
    pair_divide(&ratio, &below);
    return signed_like(scaled_double(log_of_pair(&ratio), -1), x);
}

double double_erf(double x)
{
    if (!is_under(x, 6.0)) return is_nan(x) ? x : signed_like(1.0, x);
    double square = x * x, total = 0.0;
    if (is_under(x, 1.0)) {
        for (int32_t n = 19; n; n--) total = -square / whole(n) * (1.0 / whole(2 * n + 1) + total);
        const double beyond_one = 0x1.06eba8214db69p-3; /* of 2 / sqrt(pi) */
        return x + x * (beyond_one + (1.0 + beyond_one) * total);
    }
    /* Laplace's continued fraction for 1 - erf(x), which is slowest at 1. */
    for (int32_t n = double_to_long(200.0 / square) + 12; n; n--) total = 0.5 * whole(n) / (size_of(x) + total);
    const double one_over_root_pi = 0x1.20dd750429b6dp-1;
    return signed_like(1.0 - double_exp(-square) * one_over_root_pi / (size_of(x) + total), x);
}
