/* Sums of products of floats in core memory, with a multiply-add in nearly every cycle.
   They use r44 to r63, which C leaves alone, and in which machine code keeps nothing between its regions. */
#include "views.h"

#define FMADD(sum, x, y) "fmadd r" #sum ", r" #x ", r" #y "\n\t"
#define LOAD(to, pointer, step) "ldr r" #to ", [%[" #pointer "]], +%[" #step "]\n\t"

/* Matrices. r48 to r63 are 4 by 4 of the result, r44 to r47 a column of `a`, and r20 to r23 a row of `b`. */

/* Each operand is loaded beside a multiply-add, as soon as its register is free. So a step ends with half of
   the next one's operands, unless it is the last. */
#define STEP(next_b0, next_b1, next_a0, next_a1) \
    FMADD(48, 44, 20) LOAD(46, a, a_down) FMADD(52, 45, 20) LOAD(22, b, b_across) \
    FMADD(49, 44, 21) LOAD(47, a, a_on) FMADD(53, 45, 21) LOAD(23, b, b_on) \
    FMADD(56, 46, 20) FMADD(57, 46, 21) FMADD(60, 47, 20) FMADD(61, 47, 21) \
    FMADD(50, 44, 22) next_b0 FMADD(51, 44, 23) next_b1 FMADD(54, 45, 22) next_a0 FMADD(55, 45, 23) \
    FMADD(58, 46, 22) next_a1 FMADD(59, 46, 23) FMADD(62, 47, 22)
#define NEXT_B0 LOAD(20, b, b_across)
#define NEXT_B1 LOAD(21, b, b_across)
#define NEXT_A0 LOAD(44, a, a_down)
#define NEXT_A1 LOAD(45, a, a_down)
#define STEP_AND_COUNT STEP(NEXT_B0, NEXT_B1, NEXT_A0, NEXT_A1) "sub %[left], %[left], #1\n\t" FMADD(63, 47, 23)

#define ZERO_ROW(w, x, y, z) "mov r" #w ", #0\n\tmov r" #x ", #0\n\tmov r" #y ", #0\n\tmov r" #z ", #0\n\t"
#define STORE_ROW(w, x, y, z) \
    "str r" #x ", [%[out], #1]\n\tstr r" #y ", [%[out], #2]\n\tstr r" #z ", [%[out], #3]\n\t" \
    "str r" #w ", [%[out]], +%[out_down]\n\t"
#define LOAD_ROW(w, x, y, z) "ldrd r" #y ", [%[out], #1]\n\tldrd r" #w ", [%[out]], +%[out_down]\n\t"
#define EACH_ROW(of) of(48, 49, 50, 51) of(52, 53, 54, 55) of(56, 57, 58, 59) of(60, 61, 62, 63)

/* `given` and `made` are the layouts of `a` and `b`, with their strides in bytes. */
ALWAYS_INLINE void four_rows(uint32_t out_row, uint32_t a_row, uint32_t b_first, bool adds)
{
    int32_t a_down = given.axes[0].stride, a_on = given.axes[1].stride - a_down - a_down - a_down;
    int32_t b_across = made.axes[1].stride, b_on = made.axes[0].stride - b_across - b_across - b_across;
    int32_t out_down = made.axes[1].length << 2, depth = made.axes[0].length;
    for (int32_t columns = made.axes[1].length; columns > 0; columns -= 4, out_row += 16, b_first += b_across << 2) {
        /* The last block moves back, and does some again. */
        if (UNLIKELY(columns < 4)) out_row -= (4 - columns) << 2, b_first -= int_multiply(4 - columns, b_across);
        uint32_t out = out_row, a = a_row, b = b_first, left = depth;
        if (adds) __asm__ volatile(EACH_ROW(LOAD_ROW) : [out] "+&r"(out) : [out_down] "r"(out_down) : "memory");
        else __asm__ volatile(EACH_ROW(ZERO_ROW));
        out = out_row;
        __asm__ volatile(NEXT_B0 NEXT_A0 NEXT_B1 NEXT_A1
                         "sub %[left], %[left], #1\n\tbeq 2f\n"
                         "1:\t" STEP_AND_COUNT "beq 2f\n\t" STEP_AND_COUNT "beq 2f\n\t"
                         STEP_AND_COUNT "beq 2f\n\t" STEP_AND_COUNT "bne 1b\n"
                         "2:\t" STEP(, , , ) FMADD(63, 47, 23) EACH_ROW(STORE_ROW)
                         : [out] "+&r"(out), [a] "+&r"(a), [b] "+&r"(b), [left] "+&r"(left)
                         : [a_down] "r"(a_down), [a_on] "r"(a_on), [b_across] "r"(b_across), [b_on] "r"(b_on),
                           [out_down] "r"(out_down)
                         : "r20", "r21", "r22", "r23", "cc", "memory");
    }
}

static NEVER_INLINE void multiply_four_rows(uint32_t out_row, uint32_t a_row, uint32_t b_first)
{
    four_rows(out_row, a_row, b_first, false);
}

void add_four_rows(uint32_t out_row, uint32_t a_row, uint32_t b_first) { four_rows(out_row, a_row, b_first, true); }

NEVER_INLINE uint32_t read_in_bytes(Layout *layout, const Value *array)
{
    read_layout(layout, array);
    layout->axes[0].stride <<= 2, layout->axes[1].stride <<= 2;
    return block_of(array)->data + (layout->first << 2);
}

static NEVER_INLINE bool multiply(const Block *product, const Value *left, const Value *right)
{
    uint32_t out = product->data, a = read_in_bytes(&given, left), b = read_in_bytes(&made, right);
    int32_t rows = given.axes[0].length, a_down = given.axes[0].stride, out_down = made.axes[1].length << 2;
    if (product->far | block_of(left)->far | block_of(right)->far) return false;
    if (rows < 4 || made.axes[1].length < 4 || !made.axes[0].length) return false;
    for (; rows > 0; rows -= 4, out += out_down << 2, a += a_down << 2) {
        if (rows < 4) out -= int_multiply(4 - rows, out_down), a -= int_multiply(4 - rows, a_down);
        multiply_four_rows(out, a, b);
    }
    return true;
}

HANDLER(multiply_matrices) { give(low, value(multiply(block_of(B), C, last_operand()), TAG_BOOL)); }

/* Convolution. r48 to r55 are eight outputs, and r44 and r45 take turns to hold a tap. r56 to r63 are the samples under
   it, of which each new one takes the place of the oldest. */

#define TAP(tap, x0, x1, x2, x3, x4, x5, x6, x7, first, second, third, fourth) \
    FMADD(48, tap, x0) LOAD(x7, x, x_step) FMADD(49, tap, x1) first FMADD(50, tap, x2) second FMADD(51, tap, x3) third \
    FMADD(52, tap, x4) fourth FMADD(53, tap, x5) FMADD(54, tap, x6) FMADD(55, tap, x7)
#define FETCH_TAP(next) "ldr r" #next ", [%[taps]]\n\t"
#define INNER_TAP(tap, next, ...) TAP(tap, __VA_ARGS__, "add %[taps], %[taps], %[tap_step]\n\t", FETCH_TAP(next), , )
/* If no tap is left, it loads the last one again. */
#define COUNTING_TAP(count, tap, next, ...) \
    TAP(tap, __VA_ARGS__, "add r46, %[taps], %[tap_step]\n\t", "sub %[left], %[left], #" #count "\n\t", \
        "movne %[taps], r46\n\t", FETCH_TAP(next))
#define SHIFT "mov r44, r45\n\tmov r56, r57\n\tmov r57, r58\n\tmov r58, r59\n\tmov r59, r60\n\tmov r60, r61\n\t" \
    "mov r61, r62\n\tmov r62, r63\n\t"
#define BEYOND_EIGHTS "lsl r46, %[left], #29\n\t"

static NEVER_INLINE void convolve_by_eights(uint32_t out, uint32_t samples, uint32_t last_tap, int32_t count)
{
    int32_t x_step = given.axes[0].stride, tap_step = -made.axes[0].stride, depth = made.axes[0].length;
    for (int32_t out_down = 16; count > 0; count -= 8, samples += x_step << 3) {
        if (UNLIKELY(count < 8)) out -= (8 - count) << 2, samples -= int_multiply(8 - count, x_step);
        uint32_t x = samples, taps = last_tap, left = depth;
        __asm__ volatile("ldr r44, [%[taps]]\n\t" LOAD(56, x, x_step) LOAD(57, x, x_step) LOAD(58, x, x_step)
                         LOAD(59, x, x_step) LOAD(60, x, x_step) LOAD(61, x, x_step) LOAD(62, x, x_step)
                         ZERO_ROW(48, 49, 50, 51) ZERO_ROW(52, 53, 54, 55)
                         BEYOND_EIGHTS "beq 1f\n"
                         "0:\t" COUNTING_TAP(1, 44, 45, 56, 57, 58, 59, 60, 61, 62, 63) "beq 2f\n\t"
                         SHIFT BEYOND_EIGHTS "bne 0b\n"
                         "1:\t" INNER_TAP(44, 45, 56, 57, 58, 59, 60, 61, 62, 63)
                         INNER_TAP(45, 44, 57, 58, 59, 60, 61, 62, 63, 56)
                         INNER_TAP(44, 45, 58, 59, 60, 61, 62, 63, 56, 57)
                         INNER_TAP(45, 44, 59, 60, 61, 62, 63, 56, 57, 58)
                         INNER_TAP(44, 45, 60, 61, 62, 63, 56, 57, 58, 59)
                         INNER_TAP(45, 44, 61, 62, 63, 56, 57, 58, 59, 60)
                         INNER_TAP(44, 45, 62, 63, 56, 57, 58, 59, 60, 61)
                         COUNTING_TAP(8, 45, 44, 63, 56, 57, 58, 59, 60, 61, 62) "bne 1b\n"
                         "2:\t" STORE_ROW(48, 49, 50, 51) STORE_ROW(52, 53, 54, 55)
                         : [out] "+&r"(out), [x] "+&r"(x), [taps] "+&r"(taps), [left] "+&r"(left)
                         : [x_step] "r"(x_step), [tap_step] "r"(tap_step), [out_down] "r"(out_down)
                         : "cc", "memory");
    }
}

static NEVER_INLINE bool convolve(const Block *outputs, uint32_t first, const Value *samples, const Value *taps)
{
    uint32_t x = read_in_bytes(&given, samples), tap = read_in_bytes(&made, taps);
    int32_t last = made.axes[0].length - 1, count = given.axes[0].length - last;
    if (outputs->far | block_of(samples)->far | block_of(taps)->far || count < 8) return false;
    convolve_by_eights(outputs->data + (first << 2), x, tap + int_multiply(last, made.axes[0].stride), count);
    return true;
}

HANDLER(convolve)
{
    const uint16_t *more = more_operands();
    give(low, value(convolve(block_of(B), C->bits, operand(more, 0), operand(more, 1)), TAG_BOOL));
}
