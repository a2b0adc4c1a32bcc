/* Arithmetic on pairs of doubles, after Dekker. It keeps the roundings inside a function out of its result. */
#include "parts.h"

void pair_settle(Pair *pair)
{
    double sum = pair->high + pair->low;
    pair->low -= sum - pair->high;
    pair->high = sum;
}

void pair_add(Pair *sum, double term)
{
    double larger = sum->high;
    if (exponent_of(larger) < exponent_of(term)) larger = term, term = sum->high;
    sum->high = larger + term;
    sum->low += term - (sum->high - larger);
    pair_settle(sum);
}

void pair_add_pair(Pair *sum, const Pair *term)
{
    pair_add(sum, term->high);
    pair_add(sum, term->low);
}

/* Its leading 26 bits, so that a product of two is exact. */
ALWAYS_INLINE double head_of(double x) { return make_double(unmerged(low_of(x) >> 27) << 27, high_of(x)); }

/* a * b - c, where c is nearly that product. */
SHARED double product_less(double a, double b, double c)
{
    double a_tail = a - head_of(a), b_tail = b - head_of(b);
    return head_of(a) * head_of(b) - c + head_of(a) * b_tail + a_tail * head_of(b) + a_tail * b_tail;
}

void pair_multiply(Pair *product, const Pair *factor)
{
    double a = product->high, b = factor->high, crossed = a * factor->low + product->low * b;
    product->high = a * b;
    product->low = product_less(a, b, product->high) + crossed;
    pair_settle(product);
}

void pair_divide(Pair *quotient, const Pair *divisor)
{
    double estimate = quotient->high / divisor->high;
    double rest = quotient->low - product_less(estimate, divisor->high, quotient->high) - estimate * divisor->low;
    *quotient = (Pair){estimate, rest / divisor->high};
    pair_settle(quotient);
}

void pair_sqrt(Pair *square)
{
    double root = double_sqrt(square->high);
    if (is_zero(root)) return;
    *square = (Pair){root, (square->low - product_less(root, root, square->high)) / scaled_double(root, 1)};
    pair_settle(square);
}

double double_polynomial(double x, const double *coefficients, uint32_t count)
{
    double total = *coefficients;
    while (--count) total = total * x + *++coefficients;
    return total;
}
