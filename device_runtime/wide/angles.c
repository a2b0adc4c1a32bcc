/* Trigonometry of doubles. The series are Taylor's. */
#include "parts.h"

static const Pair half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54};

/* The bits of 2 / pi, from 64 places before the point. */
static const uint32_t two_over_pi[] = {
    0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
    0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C, 0xB129A73E,
    0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4, 0x9C845F8B, 0xBDF9283B,
    0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF, 0x27CB09B7, 0x4F463F66, 0x9E5FEA2D,
    0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA, 0x6BFB5FB1, 0x1F8D5D08, 0x56033046, 0xFC7B6BAB,
};

#define WINDOW 6 /* words of those that matter to one angle: earlier ones only add whole turns */

ALWAYS_INLINE Pair negated(const Pair *x) { return (Pair){flipped(x->high, SIGN), flipped(x->low, SIGN)}; }

/* Takes the nearest multiple of pi / 2 from a finite x >= 0, and gives that multiple's lowest two bits. */
SHARED uint32_t reduce_angle(Pair *rest, double x)
{
    *rest = (Pair){x, 0.0};
    if (is_under(x, 0.78125)) return 0;
    uint32_t first = exponent_of(x) - BIAS - 52 - 2 + 64, turns[WINDOW];
    const uint32_t *words = two_over_pi + first / 32;
    uint64_t bits = significand_bits(x), carry = 0;
    for (int32_t i = WINDOW - 1; i >= 0; i--) {
        uint32_t word = high_word(long_shift_left(double_word(words[i + 1], words[i]), first % 32));
        uint64_t low = plus(long_multiply(word, low_word(bits)), low_word(carry));
        turns[i] = low_word(low);
        carry = plus(plus(long_multiply(word, high_word(bits)), high_word(low)), high_word(carry));
    }
    *rest = (Pair){scaled_double(double_from_long((int32_t)(turns[0] << 2)), -32), 0.0};
    for (int32_t i = 1; i < 4; i++) pair_add(rest, scaled_double(double_from_ulong(turns[i]), -30 - 32 * i));
    pair_multiply(rest, &half_pi);
    return (turns[0] + (1 << 29)) >> 30;
}

/* Leaves the sine of that many quarter turns, and the small angle x. */
SHARED void sine_in_place(Pair *x, uint32_t quarters)
{
    static const double sines[] = {
        1 / 355687428096000.0, -1 / 1307674368000.0, 1 / 6227020800.0, -1 / 39916800.0,
        1 / 362880.0,          -1 / 5040.0,          1 / 120.0,        -1 / 6.0,
    };
    static const double cosines[] = {
        -1 / 6402373705728000.0, 1 / 20922789888000.0, -1 / 87178291200.0, 1 / 479001600.0,
        -1 / 3628800.0,          1 / 40320.0,          -1 / 720.0,         1 / 24.0,
    };
    double square = x->high * x->high, half = scaled_double(square, -1);
    if (quarters & 1) {
        double higher_terms = square * square * POLYNOMIAL(square, cosines) - x->high * x->low;
        *x = (Pair){1.0, flipped(half, SIGN)};
        pair_settle(x);
        x->low += higher_terms;
    } else {
        x->low += x->high * square * POLYNOMIAL(square, sines) - x->low * half;
    }
    pair_settle(x);
    if (quarters & 2) *x = negated(x);
}

SHARED double sine_from(double x, uint32_t quarters)
{
    if (!is_finite(x)) return NAN;
    Pair rest;
    quarters += reduce_angle(&rest, size_of(x));
    sine_in_place(&rest, quarters);
    return rest.high;
}

double double_sin(double x) { return signed_like(sine_from(x, 0), x); }
double double_cos(double x) { return sine_from(x, 1); }

double double_tan(double x)
{
    if (!is_finite(x)) return NAN;
    Pair sine;
    uint32_t quarters = reduce_angle(&sine, size_of(x));
    Pair cosine = sine;
    sine_in_place(&sine, quarters);
    sine_in_place(&cosine, quarters + 1);
    pair_divide(&sine, &cosine);
    return signed_like(sine.high, x);
}

/* The angle of the point (x, y), or with `is_behind`, of (-x, y). Neither is negative or huge, and one is not tiny. */
SHARED double angle_of(Pair *y, Pair *x, bool is_behind)
{
    static const Pair of_quarters[] = {
        {0.0, 0.0},
        {0x1.f5b75f92c80ddp-3, 0x1.8ab6e3cf7afbdp-57},
        {0x1.dac670561bb4fp-2, 0x1.a2b7f222f65e2p-56},
        {0x1.4978fa3269ee1p-1, 0x1.2419a87f2a458p-56},
        {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55},
    };
    static const double series[] = {
        -1 / 19.0, 1 / 17.0, -1 / 15.0, 1 / 13.0, -1 / 11.0, 1 / 9.0, -1 / 7.0, 1 / 5.0, -1 / 3.0,
    };
    bool is_steep = double_less(x->high, y->high);
    Pair *angle = is_steep ? x : y, *divisor = is_steep ? y : x;
    pair_divide(angle, divisor);

    /* atan(t) = atan(c) + atan((t - c) / (1 + t * c)), for the nearest quarter c. */
    int32_t quarters = float_fix(bits_float(double_to_float(angle->high)) * 4.0f);
    if (quarters) {
        double nearest = scaled_double(double_from_long(quarters), -2);
        *divisor = (Pair){nearest, 0.0};
        pair_multiply(divisor, angle);
        pair_add(divisor, 1.0);
        pair_add(angle, flipped(nearest, SIGN));
        pair_divide(angle, divisor);
    }
    double square = angle->high * angle->high;
    angle->low += angle->high * square * POLYNOMIAL(square, series);
    pair_add_pair(angle, &of_quarters[quarters]);
    if (is_steep != is_behind) *angle = negated(angle);
    for (int turns = is_steep ? 1 : 2 * is_behind; turns; turns--) pair_add_pair(angle, &half_pi);
    return angle->high;
}

/* What scales the larger of two finite numbers to about 1. */
ALWAYS_INLINE int32_t common_scale(double x, double y)
{
    return BIAS - (exponent_of(x) > exponent_of(y) ? exponent_of(x) : exponent_of(y));
}

double double_atan2(double y, double x)
{
    if (is_nan(x) || is_nan(y)) return NAN;
    double up = size_of(y), along = size_of(x);
    if (!is_finite(x) || !is_finite(y)) up = is_finite(y) ? 0.0 : 1.0, along = is_finite(x) ? 0.0 : 1.0;
    if (is_zero(up)) along = 1.0;
    if (!has_minus(x) && exponent_of(along) - exponent_of(up) > 64) return signed_like(up / along, y);
    int32_t power = common_scale(up, along);
    Pair sides[] = {{scaled_double(up, power), 0.0}, {scaled_double(along, power), 0.0}};
    return signed_like(angle_of(&sides[0], &sides[1], has_minus(x)), y);
}

double double_atan(double x) { return double_atan2(x, 1.0); }

/* The right triangle's sides are x, and sqrt(1 - x**2). */
SHARED double angle_beside(double x, bool is_adjacent)
{
    if (!double_less_equal(size_of(x), 1.0)) return NAN;
    Pair side = {size_of(x), 0.0}, other = negated(&side);
    pair_multiply(&other, &side);
    pair_add(&other, 1.0);
    pair_sqrt(&other);
    return is_adjacent ? angle_of(&other, &side, has_minus(x)) : signed_like(angle_of(&side, &other, false), x);
}

double double_asin(double x) { return angle_beside(x, false); }
double double_acos(double x) { return angle_beside(x, true); }

double double_hypot(double x, double y)
{
    if (!is_finite(x) || !is_finite(y))
        return (is_nan(x) || is_finite(x)) && (is_nan(y) || is_finite(y)) ? NAN : INFINITY;
    int32_t power = common_scale(x, y);
    Pair total = {scaled_double(x, power), 0.0}, other = {scaled_double(y, power), 0.0};
    pair_multiply(&total, &total);
    pair_multiply(&other, &other);
    pair_add_pair(&total, &other);
    pair_sqrt(&total);
    return scaled_double(total.high, -power);
}
