/* Handlers for two instructions at once. epy/machine/pairs.py lists them.

   They do only the usual case. For any other, such as a fault or a negative index, they leave the instruction
   to its own handler, with the pc that it would have had. */
#include "quick.h"

/* An instruction with its operands' bits. GCC drops the loads of those that go unused. */
typedef struct {
    uint32_t low, high;
    uint32_t a, b, c, none;
    const Value *d;
    bool gives;
    uint32_t bits, tag;
} Step;

ALWAYS_INLINE uint64_t fetch_instruction(void)
{
    uint64_t word;
    __asm__("ldrd %0, [%1], #1" : "=r"(word), "+r"(pc));
    return word;
}

ALWAYS_INLINE Step decoded(uint32_t low, uint32_t high, int double_words)
{
    return (Step){low, high, A->bits, B->bits, C->bits, .d = double_words > 1 ? last_operand() : 0};
}

ALWAYS_INLINE bool gives(Step *step, uint32_t bits, uint32_t tag)
{
    step->gives = true;
    step->bits = bits;
    step->tag = tag;
    return true;
}

ALWAYS_INLINE void store_result(const Step *step)
{
    uint32_t low = step->low;
    if (!step->gives) return;
    A->bits = step->bits;
    A->tag = step->tag;
}

ALWAYS_INLINE bool jumps_if(const Step *step, bool condition)
{
    if (condition) pc = (const uint16_t *)(step->low >> 16);
    return true;
}

/* Each returns false, with nothing changed, unless the case is the usual one. */
#define USUAL(name) ALWAYS_INLINE bool usual_##name(Step *s)

USUAL(add_int) { return !sum_overflows(s->b, s->c) && gives(s, s->b + s->c, TAG_INT); }
USUAL(sub_int) { return !difference_overflows(s->b, s->c) && gives(s, s->b - s->c, TAG_INT); }
USUAL(mul_int) { return product_surely_fits(s->b, s->c) && gives(s, int_multiply(s->b, s->c), TAG_INT); }
USUAL(add_float) { return gives(s, float_bits(bits_float(s->b) + bits_float(s->c)), TAG_FLOAT); }
USUAL(sub_float) { return gives(s, float_bits(bits_float(s->b) - bits_float(s->c)), TAG_FLOAT); }
USUAL(mul_float) { return gives(s, float_bits(bits_float(s->b) * bits_float(s->c)), TAG_FLOAT); }

USUAL(and_bits)
{
    uint32_t high = s->high;
    return gives(s, s->b & s->c, larger(B->tag, C->tag));
}

USUAL(jump_lt_int) { return jumps_if(s, (int32_t)s->b < (int32_t)s->c); }
USUAL(jump_le_int) { return jumps_if(s, (int32_t)s->b <= (int32_t)s->c); }
USUAL(jump_eq_int) { return jumps_if(s, s->b == s->c); }
USUAL(jump_ne_int) { return jumps_if(s, s->b != s->c); }
USUAL(jump_lt_float) { return jumps_if(s, ascending(s->b, s->c, false)); }
USUAL(jump_not_lt_float) { return jumps_if(s, !ascending(s->b, s->c, false)); }

USUAL(loop_up)
{
    uint32_t high = s->high;
    if (UNLIKELY((int32_t)(s->b + 1) >= (int32_t)s->c)) return true;
    B->bits = s->b + 1;
    return jumps_if(s, true);
}

USUAL(move)
{
    uint32_t low = s->low, high = s->high;
    *A = *B;
    return true;
}

USUAL(call)
{
    uint32_t high = s->high;
    note_return(B);
    return jumps_if(s, true);
}

USUAL(return)
{
    uint32_t low = s->low;
    return_to(s->b, A);
    return true;
}

USUAL(get_byte)
{
    const Block *block = (Block *)s->b;
    uint8_t *bytes = (uint8_t *)block->data;
    return LIKELY(s->c < block->length) && gives(s, bytes[s->c], TAG_INT);
}

USUAL(get_word)
{
    const Block *block = (Block *)s->b;
    uint32_t *words = words_of(block), tag = word_tag(block);
    return LIKELY(s->c < block->length) && gives(s, words[s->c], tag);
}

USUAL(set_word)
{
    const Block *block = (Block *)s->b;
    uint32_t *words = words_of(block);
    if (UNLIKELY(s->c >= block->length)) return false;
    words[s->c] = s->a;
    return true;
}

ALWAYS_INLINE bool access_2d(Step *s, bool store)
{
    const Block *block = (Block *)s->b;
    uint32_t *words = words_of(block), columns = shape_of(block)[1], column = s->d->bits;
    uint32_t tag = word_tag_2d(block), offset = int_multiply(s->c, columns);
    if (UNLIKELY(s->c >= block->length)) return false;
    uint32_t *word = words + offset + column;
    if (UNLIKELY(column >= columns)) return false;
    if (!store) return gives(s, *word, tag);
    *word = s->a;
    return true;
}

USUAL(get_2d) { return access_2d(s, false); }
USUAL(set_2d) { return access_2d(s, true); }

ALWAYS_INLINE void go_back_to(Handler *own, int double_words)
{
    pc -= 4 * double_words;
    uint64_t word = fetch_instruction();
    own(word, word >> 32);
}

/* The second's A, B and C are read before the first's result is stored. The linker sees to it that only the
   operand `passed` is that result. */
#define PAIR(name, first, first_size, second, second_size, passed) \
    Handler name; \
    void name(uint32_t low, uint32_t high) \
    { \
        Step one = decoded(low, high, first_size); \
        uint64_t word = fetch_instruction(); \
        if (UNLIKELY(!usual_##first(&one))) return go_back_to(op_##first, first_size + 1); \
        Step two = decoded(word, word >> 32, second_size); \
        two.passed = one.bits; \
        store_result(&one); \
        if (UNLIKELY(!usual_##second(&two))) return go_back_to(op_##second, second_size); \
        store_result(&two); \
        next_instruction(); \
    }

FOR_EACH_PAIR(PAIR)
