/* sin, cos, tan and their inverses. */
#include "parts.h"
#include "polynomials.h"

#define HALF_PI 0x1.921fb6p0f
#define HALF_PI_LOW -0x1.777a5cp-25f /* what rounding took from HALF_PI */

/* x = quadrant * pi/2 + rest, where |rest| is at most about pi/4. Only the quadrant's low two bits count. */
typedef struct {
    float rest;
    uint32_t quadrant;
} Angle;

/* The binary digits of 2/pi, with the point after the third byte. */
static const uint8_t two_over_pi[] = {
    0x00, 0x00, 0x00, 0xA2, 0xF9, 0x83, 0x6E, 0x4E, 0x44, 0x15, 0x29, 0xFC, 0x27, 0x57,
    0xD1, 0xF5, 0x34, 0xDD, 0xC0, 0xDB, 0x62, 0x95, 0x99, 0x3C, 0x43, 0x90, 0x41, 0xFE,
};

/* Long multiplication of x by 2/pi, a byte at a time. Only 12 bytes matter: earlier ones add whole turns,
   and later ones are too small. x is at least 2**7. */
ALWAYS_INLINE Angle reduce_large(float x)
{
    uint32_t first_bit = float_exponent(x) - (FLOAT_BIAS + 7);
    const uint8_t *first = two_over_pi + (first_bit >> 3);
    uint32_t digits = first[12] << 24, carry = 0;
    uint32_t high = 0, low = 0; /* the product, with 8 bits before the point and 56 after */
    for (const uint8_t *byte = first + 12; byte != first;) {
        digits = *--byte << 24 | digits >> 8;
        carry = (carry >> 8) + int_multiply(significand_of(x), digits << (first_bit & 7) >> 24);
        low = high << 24 | low >> 8;
        high = carry << 24 | high >> 8;
    }

    /* Read each part as signed, so that a small rest has small parts. */
    high += low >> 31;
    float coarse = (float)(int32_t)(high << 8) * 0x1p-32f;
    float fine = multiply_add(coarse, HALF_PI_LOW, (float)(int32_t)low * (HALF_PI * 0x1p-56f));
    return (Angle){multiply_add(coarse, HALF_PI, fine), (high + (1u << 23)) >> 24};
}

/* The angle |x|. Its rest is NaN if x is not finite. */
__attribute__((noinline)) static Angle reduce(float x)
{
    x = absolute(x);
    if (RARELY(!is_within(x, 0x1p12f))) {
        return float_is_finite(x) ? reduce_large(x) : (Angle){NOT_A_NUMBER, 0};
    }

    /* pi/2 in four parts. Three have 12 bits, as the quadrant has, so their products are exact. */
    Whole quadrant = nearest_whole(x, 1.0f / HALF_PI);
    x = multiply_subtract(quadrant.value, 0x1.922p0f, x);
    x = multiply_add(quadrant.value, 0x1.2aep-18f, x);
    x = multiply_add(quadrant.value, 0x1.deap-31f, x);
    x = multiply_subtract(quadrant.value, 0x1.184698p-44f, x);
    return (Angle){x, quadrant.integer};
}

/* sin(|x| + quadrants * pi/2) */
__attribute__((noinline)) static float turned_sine(float x, uint32_t quadrants)
{
    Angle angle = reduce(x);
    quadrants += angle.quadrant;
    float square = angle.rest * angle.rest;
    float sine = quadrants & 1 ? multiply_add(square, cos_polynomial(square), 1.0f)
                               : multiply_add(square * angle.rest, sin_polynomial(square), angle.rest);
    return flip_sign(sine, quadrants >> 1 << 31);
}

float math_sin(float x) { return turned_sine(x, float_bits(x) >> 31 << 1); }

float math_cos(float x) { return turned_sine(x, 1); }

float math_tan(float x)
{
    Angle angle = reduce(x);
    float square = angle.rest * angle.rest;
    float tangent = multiply_add(square * angle.rest, tan_polynomial(square), angle.rest);
    tangent = flip_sign(tangent, sign_of(x));
    return angle.quadrant & 1 ? float_divide(-1.0f, tangent) : tangent;
}

__attribute__((noinline)) static float asin_to_half(float x) { return odd_series(x, asin_polynomial(x * x)); }

/* acos(|x|) for |x| from 1/2 up, by the half-angle formula. */
__attribute__((noinline)) static float acos_from_half(float x)
{
    float half = asin_to_half(float_sqrt(multiply_subtract(absolute(x), 0.5f, 0.5f)));
    return half + half;
}

float math_asin(float x)
{
    if (is_within(x, 0.5f)) return asin_to_half(x);
    return flip_sign(HALF_PI - (acos_from_half(x) - HALF_PI_LOW), sign_of(x));
}

float math_acos(float x)
{
    if (is_within(x, 0.5f)) return HALF_PI - asin_to_half(x);
    float angle = acos_from_half(x);
    return float_sign_bit(x) ? 2 * HALF_PI - angle : angle;
}

__attribute__((noinline)) static float atan_to_one(float x) { return odd_series(x, atan_polynomial(x * x)); }

float math_atan(float x)
{
    if (float_magnitude(x) <= FLOAT_ONE) return atan_to_one(x);
    return flip_sign(HALF_PI, sign_of(x)) - atan_to_one(float_divide(1.0f, x));
}

float math_atan2(float y, float x)
{
    float run = absolute(x), rise = absolute(y);
    bool is_steep = float_bits(rise) > float_bits(run);
    float shorter = is_steep ? run : rise, longer = is_steep ? rise : run;
    float angle;
    if (RARELY(float_is_zero(longer))) {
        angle = 0.0f;
    } else if (RARELY(float_bits(shorter) == float_bits(longer) && !float_is_nan(longer))) {
        angle = HALF_PI / 2; /* also for two infinities, which have no ratio */
    } else {
        angle = atan_to_one(float_divide(shorter, longer));
        if (is_steep) angle = HALF_PI - angle;
    }
    return flip_sign(float_sign_bit(x) ? 2 * HALF_PI - angle : angle, sign_of(y));
}
