/* The discrete Fourier transform of any length: Cooley and Tukey's method in place, by decimation in time.
   It is not in the kernel language because 1,024 points and their transform leave no room for that much machine code. */
#include "library.h"

#define EVEN_BITS 0x55555555
#define MOST_STAGES 16 /* no array has room for a length that needs more */
#define RUN 64         /* twiddle factors in a row that are each made from the last, and so gather its error */

typedef struct {
    float real, imag;
} Complex;

ALWAYS_INLINE Complex sum(Complex a, Complex b) { return (Complex){a.real + b.real, a.imag + b.imag}; }
ALWAYS_INLINE Complex difference(Complex a, Complex b) { return (Complex){a.real - b.real, a.imag - b.imag}; }
ALWAYS_INLINE Complex product(Complex a, Complex b)
{
    return (Complex){multiply_subtract(a.imag, b.imag, a.real * b.real), multiply_add(a.imag, b.real, a.real * b.imag)};
}

/* exp(-2 pi i k / n) */
static NEVER_INLINE Complex root(int32_t k, int32_t n)
{
    float angle = float_divide(k, n) * -6.283185307179586f;
    return (Complex){math_cos(angle), math_sin(angle)};
}

static uint32_t stages;
static uint32_t radices[MOST_STAGES];
static uint32_t weights[MOST_STAGES]; /* of each stage's digit in an index of the input */

/* A radix of 2 comes first or not at all, so it needs no twiddle factors. Gives the largest odd one, or 0. */
static NEVER_INLINE uint32_t factorise(uint32_t n)
{
    uint32_t odd = 3, radix = 0;
    for (stages = 0; n > 1; stages++) {
        while (n & 1 && uint_divmod(n, odd) >> 32) odd += 2;
        radices[stages] = radix = n & 1 ? odd : n & -n & EVEN_BITS ? 4 : 2;
        weights[stages] = n = uint_divmod(n, radix);
    }
    return radix & 1 ? radix : 0;
}

/* Copies the input with the digits of its indexes reversed. The inverse is the transform of the input backwards. */
static NEVER_INLINE void reorder(const Block *result, const Block *input, uint32_t direction, float scale)
{
    const uint32_t n = result->length, length = input->length, data = input->data;
    const bool is_real = input->item == TAG_FLOAT;
    uint32_t source = 0;
    for (Complex *out = (Complex *)result->data, *end = out + n;;) {
        uint32_t at = source;
        float imag_scale = scale;
        if (UNLIKELY(direction) && at) {
            at = n - at;
            if (direction == FOURIER_TO_REAL && at > source) at = source, imag_scale = -scale;
        }
        if (UNLIKELY(at >= length)) *out = (Complex){0, 0};
        else if (UNLIKELY(is_real)) *out = (Complex){((float *)data)[at] * scale, 0};
        else *out = (Complex){((Complex *)data)[at].real * scale, ((Complex *)data)[at].imag * imag_scale};
        if (UNLIKELY(++out == end)) return;
        const uint32_t *weight = weights;
        for (uint32_t limit = n; UNLIKELY((source += *weight) >= limit); limit = *weight++) source -= limit;
    }
}

static NEVER_INLINE void join_pairs(Complex *out, const Complex *end)
{
    for (; out < end; out += 2) {
        Complex a = out[0], b = out[1];
        out[0] = sum(a, b), out[1] = difference(a, b);
    }
}

/* Makes one transform of each four of that size. */
static NEVER_INLINE void join_fours(Complex *out, const Complex *end, uint32_t size)
{
    Complex half = root(1, size << 3), once = half;
    const Complex turn = {-2 * half.imag * half.imag, 2 * half.real * half.imag}; /* a step's root, less 1 */
    for (uint32_t k = 0; k < size; k++, once = sum(once, product(once, turn))) {
        if (UNLIKELY(k % RUN == 0)) once = root(k, size << 2);
        const Complex twice = product(once, once), thrice = product(twice, once);
        Complex *first = out + k;
        do {
            Complex *second = first + size, *third = second + size, *fourth = third + size;
            Complex a = *first, b = product(*second, once), c = product(*third, twice), d = product(*fourth, thrice);
            Complex even = sum(a, c), odd = sum(b, d), lower = difference(a, c);
            Complex turned = {b.imag - d.imag, d.real - b.real};
            *first = sum(even, odd), *second = sum(lower, turned);
            *third = difference(even, odd), *fourth = difference(lower, turned);
            first = fourth + size;
        } while (first < end);
    }
}

/* Likewise for any radix, by the definition. `column` has room for twice that many. */
static NEVER_INLINE void join(Complex *out, const Complex *end, uint32_t size, uint32_t radix, Complex *column)
{
    Complex *roots = column + radix;
    const uint32_t joined = int_multiply(size, radix);
    for (uint32_t q = 0; q < radix; q++) roots[q] = root(q, radix);
    for (uint32_t k = 0; k < size; k++) {
        const Complex twiddle = root(k, joined);
        for (Complex *first = out + k; first < end; first += joined) {
            Complex power = {1, 0}, *at = first;
            for (uint32_t q = 0; q < radix; q++, at += unmerged(size), power = product(power, twiddle))
                column[q] = product(*at, power);
            at = first;
            for (uint32_t r = 0; r < radix; r++, at += unmerged(size)) {
                if (doorbell.stop == launch.number) plain_fault(FAULT_STOPPED);
                Complex total = {0, 0};
                for (uint32_t q = 0, turn = 0; q < radix; q++, turn += turn + r < radix ? r : r - radix)
                    total = sum(total, product(column[q], roots[turn]));
                *at = total;
            }
        }
    }
}

static NEVER_INLINE void transform(const Value *result, const Value *input, uint32_t direction, float scale)
{
    uint32_t room = factorise(block_of(result)->length) << 1;
    Complex *column = (Complex *)allocate_near(make_form(TAG_ARRAY, ITEM_COMPLEX), room, 0)->data;
    Complex *out = (Complex *)block_of(result)->data, *end = out + block_of(result)->length;
    settle_far_writes();
    reorder(block_of(result), block_of(input), direction, scale);
    for (uint32_t stage = 0, size = 1;; size = int_multiply(size, radices[stage++])) {
        far_writes_pending |= block_of(result)->far;
        if (stage == stages) return;
        settle_far_writes();
        if (radices[stage] == 4) join_fours(out, end, size);
        else if (radices[stage] == 2) join_pairs(out, end);
        else join(out, end, size, radices[stage], column);
    }
}

HANDLER(fourier)
{
    const uint16_t *more = more_operands();
    transform(B, C, operand(more, 0)->bits, *(float *)operand(more, 1));
    give(low, value(true, TAG_BOOL));
}
