/* Comparing values whose types the compiler does not know. */
#include "library.h"

ALWAYS_INLINE uint32_t order_ints(int32_t a, int32_t b)
{
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : ORDER_EQUAL;
}

static NEVER_INLINE uint32_t order_integers(Value a, Value b)
{
    bool a_is_huge = a.tag == TAG_UINT && (int32_t)a.bits < 0, b_is_huge = b.tag == TAG_UINT && (int32_t)b.bits < 0;
    return a_is_huge == b_is_huge ? order_ints(a.bits, b.bits) : order_ints(a_is_huge, b_is_huge);
}

/* An integer may have rounded to the float that it is compared with. */
static NEVER_INLINE uint32_t order_rounded(Value a, Value b)
{
    Value *whole = a.tag == TAG_FLOAT ? &a : &b;
    if (whole->bits == float_bits(0x1p32f)) return whole == &a ? ORDER_GREATER : ORDER_LESS;
    *whole = value(as_int(*whole, true), (int32_t)whole->bits < 0 ? TAG_INT : TAG_UINT);
    return order_integers(a, b);
}

static _Noreturn void refuse(uint32_t first_tag, uint32_t second_tag) { fault(FAULT_UNORDERED, first_tag, second_tag); }

uint32_t order_scalars(Value a, Value b, bool ordering)
{
    if (a.tag == TAG_INT && b.tag == TAG_INT) return order_ints(a.bits, b.bits);
    if (!is_number(a.tag) || !is_number(b.tag)) {
        if (ordering || a.tag >= TAG_ARRAY || b.tag >= TAG_ARRAY) refuse(a.tag, b.tag);
        return a.tag == b.tag && a.bits == b.bits ? ORDER_EQUAL : ORDER_UNORDERED;
    }
    if (a.tag != TAG_FLOAT && b.tag != TAG_FLOAT) return order_integers(a, b);
    float x = a.tag == TAG_FLOAT ? bits_float(a.bits) : as_float(a);
    float y = b.tag == TAG_FLOAT ? bits_float(b.bits) : as_float(b);
    if (float_is_nan(x) || float_is_nan(y)) return ORDER_UNORDERED;
    uint32_t order = order_ints(float_order(x), float_order(y));
    return order == ORDER_EQUAL && a.tag != b.tag ? order_rounded(a, b) : order;
}

uint32_t order_sequences(const Value *first, const Value *second, bool ordering)
{
    static struct Level {
        uint16_t a, b;
        uint32_t index;
    } levels[MAX_COMPARED_DEPTH];
    struct Level *level = levels;
    Value a = *first, b = *second;
    for (;;) {
        bool identical = a.tag == b.tag && a.bits == b.bits;
        if (identical && level > levels) {
            /* As in Python, an item equals itself. */
        } else if (a.tag == b.tag && is_sequence(a.tag) && a.tag < TAG_ARRAY) {
            if (ordering && a.tag == TAG_RANGE) refuse(a.tag, b.tag);
            if (level == levels + MAX_COMPARED_DEPTH) plain_fault(FAULT_TOO_DEEP);
            /* Lists that share their parts can make this one instruction take hours. */
            if (doorbell.stop == launch.number) plain_fault(FAULT_STOPPED);
            *level++ = (struct Level){a.bits, b.bits, 0};
        } else {
            uint32_t order = order_scalars(a, b, ordering);
            if (order != ORDER_EQUAL) return order;
        }
        for (;; level--) {
            if (level == levels) return ORDER_EQUAL;
            const Block *left = (Block *)(uint32_t)level[-1].a, *right = (Block *)(uint32_t)level[-1].b;
            uint32_t index = level[-1].index++;
            bool is_settled = index == 2 && left->tag == TAG_RANGE; /* by its start, its step and its length */
            if (index < left->length && index < right->length && !is_settled) {
                a = load_item(left, index);
                b = load_item(right, index);
                break;
            }
            if (left->length != right->length) return order_ints(left->length, right->length);
        }
    }
}

HANDLER(jump_order)
{
    const uint16_t *more = more_operands();
    uint32_t accepted = more[0];
    bool ordering = !(accepted & ORDER_LESS) != !(accepted & ORDER_GREATER);
    uint32_t (*order_references)(const Value *, const Value *, bool) = routine(more, 1);
    bool both_sequences = is_sequence(smaller(B->tag, C->tag));
    jump_if(low, accepted & (both_sequences ? order_references(B, C, ordering) : order_scalars(*B, *C, ordering)));
}
