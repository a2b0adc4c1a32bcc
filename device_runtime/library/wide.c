/* The instructions of `bits=64`. A wide number lies in two slots, as its words, or else in a box on the heap. */
#include "library.h"
#include "wide/wide.h"

typedef uint64_t WideRoutine(uint64_t a, uint64_t b);

ALWAYS_INLINE uint64_t joined(const Value *low, const Value *high) { return double_word(low->bits, high->bits); }

ALWAYS_INLINE void give_words(uint32_t low, uint32_t high, uint64_t words)
{
    *B = value(words >> 32, TAG_INT);
    give(low, value(words, TAG_INT));
}

ALWAYS_INLINE uint64_t wide_result(uint32_t high)
{
    const uint16_t *more = more_operands();
    WideRoutine *compute = routine(more, 3);
    return compute(joined(C, operand(more, 0)), joined(operand(more, 1), operand(more, 2)));
}

HANDLER(wide) { give_words(low, high, wide_result(high)); }

HANDLER(wide_checked)
{
    wide_fault = 0;
    uint64_t words = wide_result(high);
    if (UNLIKELY(wide_fault)) plain_fault(wide_fault);
    give_words(low, high, words);
}

HANDLER(modular_power)
{
    const uint16_t *words = listed_operands(2, FIELD_C);
    uint64_t base = joined(operand(words, 0), operand(words, 1)), exponent = joined(operand(words, 2), operand(words, 3));
    give_words(low, high, ulong_modular_power(base, exponent, joined(operand(words, 4), operand(words, 5))));
}

HANDLER(retag) { give(low, value(B->bits, FIELD_C)); }

HANDLER(narrow)
{
    const uint16_t *more = more_operands();
    uint32_t tag = more[0], extension = tag == TAG_INT ? INT_B >> 31 : 0;
    if (UNLIKELY(C->bits != extension)) return plain_fault_by_jump(more[1]);
    give(low, value(B->bits, tag));
}

static NEVER_INLINE Value new_box(uint32_t item, uint32_t low, uint32_t high)
{
    Block *box = allocate_near(make_form(TAG_OBJECT, item), 1, 0);
    ((uint32_t *)box->data)[0] = low;
    ((uint32_t *)box->data)[1] = high;
    return reference(box);
}

HANDLER(box)
{
    const uint16_t *more = more_operands();
    uint32_t upper = operand(more, 0)->bits, tags = more[1];
    if (!IN_SET(B->tag, tags) || (B->tag == TAG_FLOAT && B->bits != DOUBLE_MARK)) return give(low, *B);
    if (B->tag == TAG_INT && (uint32_t)(INT_C >> 31) == upper) return give(low, value(C->bits, TAG_INT));
    give(low, new_box(B->tag - TAG_INT + ITEM_LONG, C->bits, upper));
}

HANDLER(unbox)
{
    Value whole = *last_operand();
    uint32_t lower = whole.bits, upper = whole.tag == TAG_INT ? (int32_t)lower >> 31 : 0;
    const Block *box = (Block *)lower;
    if (whole.tag == TAG_OBJECT && box->item >= ITEM_LONG && box->item <= ITEM_DOUBLE) {
        whole = value(DOUBLE_MARK, box->item - ITEM_LONG + TAG_INT);
        lower = ((uint32_t *)box->data)[0], upper = ((uint32_t *)box->data)[1];
    }
    *B = value(lower, TAG_INT);
    *C = value(upper, TAG_INT);
    give(low, whole);
}

HANDLER(box_complex)
{
    const uint16_t *words = listed_operands(1, 4);
    Block *box = allocate_near(make_form(TAG_OBJECT, ITEM_WIDE_COMPLEX), 1, 0);
    for (uint32_t i = 0; i < 4; i++) ((uint32_t *)box->data)[i] = operand(words, i)->bits;
    give(low, reference(box));
}

extern uint32_t first_buffered;
static Block wide_words; /* the items of the array in hand, in whichever memory they lie */

/* Gives the place of the element's lower word among those. */
static NEVER_INLINE uint32_t find_words(uint32_t high)
{
    Finder *find = routine(pc, 0);
    uint32_t part = pc[1], count = pc[2], shift = item_shift(block_of(C)->item) - 2;
    wide_words.item = TAG_INT;
    wide_words.far = block_of(C)->far;
    wide_words.data = block_of(C)->data;
    return (find(block_of(C), listed_operands(5, count), count) << shift) + 2 * part;
}

HANDLER(get_wide)
{
    uint32_t place = find_words(high);
    if (wide_words.far && wide_words.data < first_buffered) { /* a load from DRAM takes as long for both words as for one */
        settle_far_writes();
        return give_words(low, high, ((volatile uint64_t *)wide_words.data)[place / 2]);
    }
    *B = load_item(&wide_words, place + 1);
    give(low, load_item(&wide_words, place));
}

HANDLER(set_wide)
{
    uint32_t place = find_words(high);
    store_item(&wide_words, place, *A);
    store_item(&wide_words, place + 1, *B);
    next_instruction();
}

/* Reductions. Sums and products do not depend on which of the two comes first. */
ALWAYS_INLINE void combine_wide(uint32_t own, uint32_t other, uint32_t bytes, WideRoutine *combine)
{
    wide_fault = 0;
    for (uint64_t *to = (uint64_t *)own, *from = (uint64_t *)other; bytes; bytes -= 8, to++) *to = combine(*to, *from++);
    if (wide_fault) plain_fault(wide_fault);
}

WideRoutine checked_long_add, checked_long_multiply;
WideRoutine add_doubles __asm__("_double_add"), multiply_doubles __asm__("_double_multiply");
ItemCombiner combine_double_sums, combine_double_products, combine_long_sums, combine_long_products, combine_wide_extremes;

void combine_double_sums(uint32_t own, uint32_t other, uint32_t bytes, __attribute__((unused)) Combination how)
{
    combine_wide(own, other, bytes, add_doubles);
}

void combine_double_products(uint32_t own, uint32_t other, uint32_t bytes, __attribute__((unused)) Combination how)
{
    combine_wide(own, other, bytes, multiply_doubles);
}

ALWAYS_INLINE bool may_wrap(Combination how) { return how.collective >= COLLECTIVE_WRAPPING || how.item == ITEM_ULONG; }

void combine_long_sums(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    may_wrap(how) ? combine_wide(own, other, bytes, long_add) : combine_wide(own, other, bytes, checked_long_add);
}

void combine_long_products(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    if (may_wrap(how)) combine_wide(own, other, bytes, long_multiply);
    else combine_wide(own, other, bytes, checked_long_multiply);
}

/* Of two that are equal, the lower rank's stays. A NaN wins. */
void combine_wide_extremes(uint32_t own, uint32_t other, uint32_t bytes, Combination how)
{
    typedef union {
        uint64_t bits;
        double real;
    } Number;
    bool is_max = how.collective % COLLECTIVE_WRAPPING == COLLECTIVE_MAX;
    for (uint32_t end = own + bytes; own != end; own += 8, other += 8) {
        const Number *lower = (Number *)(how.is_lower ? own : other), *upper = (Number *)(how.is_lower ? other : own);
        const Number *a = is_max ? lower : upper, *b = is_max ? upper : lower;
        bool is_better = how.item == ITEM_LONG    ? long_less(a->bits, b->bits)
                         : how.item == ITEM_ULONG ? ulong_less(a->bits, b->bits)
                                                  : double_less(a->real, b->real) || !double_equal(upper->real, upper->real);
        *(Number *)own = is_better ? *upper : *lower;
    }
}
