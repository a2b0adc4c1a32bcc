/* x ** y, and hypot. */
#include "exponential.h"
#include "polynomials.h"

/* The top 12 bits of x. Products of such halves are exact, with or without a fused multiply-add. */
ALWAYS_INLINE float upper_half(float x) { return bits_float(float_bits(x) & ~0xFFFu); }

/* exp(y * ln x) for a positive ordinary x. The product can reach 89, so ln x needs about 31 bits. */
ALWAYS_INLINE float power_by_logarithm(float x, float y)
{
    int32_t octave = nearest_octave(x);
    float rest = add_exponent(x, -octave) - 1.0f;

    /* ln(1 + rest) = 2 atanh(s), where s = rest / (2 + rest) = s_high + s_low. */
    float inverse = reciprocal(2.0f + rest);
    float s = rest * inverse;
    float s_high = upper_half(s);
    float rest_high = upper_half(rest);
    float remainder = multiply_subtract(s_high, rest_high, rest - (s_high + s_high));
    float s_low = multiply_subtract(s_high, rest - rest_high, remainder) * inverse;

    /* atanh(s) = atanh(s_high) + s_low / (1 - s_high * s), and what follows s_high is the tail. */
    float square = s_high * s_high;
    float bend = s_high * s;
    float tail = multiply_add(s_low, bend, s_low);
    tail = multiply_add(tail, bend * bend, tail);
    tail = multiply_add(square * s_high, atanh_polynomial(square), tail);
    tail = multiply_add((float)octave, LN_2_LOW, tail + tail);

    float octaves = (float)octave * LN_2_HIGH;
    float log_high = upper_half(octaves + (s_high + s_high) + tail);
    float log_low = octaves - log_high + (s_high + s_high) + tail;
    float y_high = upper_half(y);
    return exp_of_sum(y_high * log_high, multiply_add(y, log_low, (y - y_high) * log_high));
}

/* Whether repeated multiplication gives x ** count with at most three roundings: either there are few
   factors, or x has few bits. That covers every such power that a float can hold exactly. */
ALWAYS_INLINE bool multiplies_well(float x, uint32_t count)
{
    if (count <= 4) return true;
    uint32_t bits_needed = 0;
    for (uint32_t fraction = float_bits(x) << 9; fraction != 0; fraction <<= 1) {
        bits_needed += count;
        if (bits_needed > FLOAT_FRACTION_BITS) return false;
    }
    return true;
}

ALWAYS_INLINE float power_by_squaring(float x, uint32_t count)
{
    float product = 1.0f;
    for (; count != 0; count >>= 1) {
        if (count & 1) product *= x;
        x *= x;
    }
    return product;
}

/* x ** y for x that is not negative and y that is not zero. count is |y| if whole and small, or 0. */
__attribute__((noinline)) static float positive_power(float x, float y, uint32_t count)
{
    if (RARELY(float_bits(x) == FLOAT_ONE)) return x;
    if (RARELY(!is_ordinary(float_exponent(x)) || !is_within(y, 0x1p31f))) {
        if (float_is_nan(x) || float_is_nan(y)) return NOT_A_NUMBER;
        return bits_float((float_bits(x) > FLOAT_ONE) != float_sign_bit(y) ? FLOAT_INFINITY : 0);
    }
    if (count != 0 && multiplies_well(x, count)) {
        float product = power_by_squaring(x, count);
        if (!float_sign_bit(y)) return product;
        if (!float_is_zero(product)) return float_divide(1.0f, product);
    }
    if (float_bits(y) == float_bits(0.5f)) return float_sqrt(x);
    return power_by_logarithm(x, y);
}

float float_power(float x, float y)
{
    if (RARELY(float_is_zero(y))) return 1.0f;

    uint32_t count = float_fix(absolute(y));
    if (float_bits((float)(int32_t)count) != float_magnitude(y) || count >> 24) count = 0;
    if (!float_sign_bit(x)) return positive_power(x, y, count);

    /* From 2**24 up every float is whole and even, though it has no count. */
    bool is_whole = count != 0 || (!is_within(y, 0x1p24f) && !float_is_nan(y));
    if (!is_whole && is_ordinary(float_exponent(x))) return NOT_A_NUMBER;
    return flip_sign(positive_power(absolute(x), y, count), count << 31);
}

float math_hypot(float x, float y)
{
    uint32_t x_size = float_magnitude(x), y_size = float_magnitude(y);
    if (RARELY(x_size == FLOAT_INFINITY)) return bits_float(x_size);
    if (RARELY(y_size == FLOAT_INFINITY)) return bits_float(y_size);

    /* Bring the longer side to [2, 4), where its square can neither overflow nor underflow. */
    uint32_t unit = (x_size > y_size ? x_size : y_size) & FLOAT_INFINITY;
    if (RARELY(unit == 0)) return 0.0f;
    float scale = bits_float(FLOAT_INFINITY - unit);
    x *= scale;
    y *= scale;
    return float_sqrt(multiply_add(x, x, y * y)) * 0.5f * bits_float(unit);
}
