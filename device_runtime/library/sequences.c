/* Making lists, tuples, strings and ranges, new or out of others. */
#include "library.h"

#define CODE_POINTS 0x110000

Value make_character(uint32_t code)
{
    Block *text = allocate_near(make_form(TAG_STR, code >> 8 ? ITEM_CODE_POINT : ITEM_BYTE), 1, 0);
    *(uint32_t *)text->data = code;
    return reference(text);
}

HANDLER(character)
{
    uint32_t code = as_index(*B);
    if (code >= CODE_POINTS) plain_fault(FAULT_CHARACTER);
    give(low, make_character(code));
}

HANDLER(ordinal)
{
    if ((B->tag != TAG_STR && B->tag != TAG_BYTES) || block_of(B)->length != 1) plain_fault(FAULT_NOT_A_CHARACTER);
    give(low, load_item(block_of(B), 0));
}

HANDLER(build)
{
    uint32_t count = FIELD_C;
    const uint16_t *items = listed_operands(2, count);
    uint32_t kind = count ? operand(items, 0)->tag : TAG_INT;
    for (uint32_t i = 1; i < count; i++)
        if (operand(items, i)->tag != kind) kind = ITEM_MIXED;
    Block *block = allocate_near(make_form(FIELD_B, kind), count, 0);
    for (uint32_t i = 0; i < count; i++) {
        if (kind == ITEM_MIXED) ((Value *)block->data)[i] = *operand(items, i);
        else ((uint32_t *)block->data)[i] = operand(items, i)->bits;
    }
    give(low, reference(block));
}

static uint32_t repeat_count(const Value *times)
{
    int32_t count = as_index(*times);
    return count < 0 ? 0 : count;
}

HANDLER(fill)
{
    Block *list = allocate(make_form(TAG_LIST, B->tag), repeat_count(C), A == B ? 0 : A);
    uint32_t bits = B->bits;
    for (uint32_t *word = (uint32_t *)list->data, *end = word + list->length; word < end; word++) *word = bits;
    far_writes_pending |= list->far;
    give(low, reference(list));
}

NEVER_INLINE void copy_items(Block *to, uint32_t at, const Block *from, uint32_t start, uint32_t count)
{
    if (to->item != from->item) {
        while (count--) store_item(to, at++, load_item(from, start++));
        return;
    }
    uint32_t shift = item_shift(to->item);
    if (from->far) settle_far_writes();
    move_bytes(to->data + (at << shift), from->data + (start << shift), count << shift);
    far_writes_pending |= to->far;
}

static bool can_repeat(uint32_t tag) { return tag - TAG_BYTES <= TAG_LIST - TAG_BYTES; }
static bool holds_floats(uint32_t kind) { return kind == TAG_FLOAT || kind == ITEM_FLOAT_OR_ZERO; }

static uint32_t kind_for_both(const Block *a, const Block *b)
{
    if (a->item == b->item || !b->length) return a->item;
    if (!a->length) return b->item;
    if (a->tag == TAG_STR) return ITEM_CODE_POINT;
    return holds_floats(a->item) && holds_floats(b->item) ? ITEM_FLOAT_OR_ZERO : ITEM_MIXED;
}

HANDLER(concatenate)
{
    if (B->tag != C->tag || !can_repeat(B->tag)) fault(FAULT_OPERANDS, B->tag, C->tag);
    uint32_t first = block_of(B)->length, second = block_of(C)->length;
    Block *both = allocate(make_form(B->tag, kind_for_both(block_of(B), block_of(C))), first + second, 0);
    copy_items(both, 0, block_of(B), 0, first);
    copy_items(both, first, block_of(C), 0, second);
    give(low, reference(both));
}

HANDLER(repeat)
{
    const Value *part = is_sequence(B->tag) ? B : C, *times = part == B ? C : B;
    if (!can_repeat(part->tag) || !is_integer(times->tag)) fault(FAULT_OPERANDS, B->tag, C->tag);
    uint32_t length = block_of(part)->length, count = saturating_product(length, repeat_count(times));
    Block *whole = allocate(make_form(part->tag, block_of(part)->item), count, A == part ? 0 : A);
    for (uint32_t at = 0; at < whole->length; at += length) copy_items(whole, at, block_of(part), 0, length);
    give(low, reference(whole));
}

HANDLER(convert)
{
    uint32_t count = item_count(block_of(B)), extra = block_of(B)->extra_dimensions;
    Block *copy = allocate(make_form(FIELD_C ? FIELD_C : B->tag, *form_of(block_of(B)) & low_half), count, 0);
    copy->length = block_of(B)->length;
    move_bytes((uint32_t)shape_of(copy), (uint32_t)shape_of(block_of(B)), shape_bytes(extra));
    copy_items(copy, 0, block_of(B), 0, count);
    give(low, reference(copy));
}

NEVER_INLINE uint32_t range_length(int32_t start, int32_t stop, int32_t step)
{
    if (!step) plain_fault(FAULT_ZERO_STEP);
    if (step > 0 ? start >= stop : start <= stop) return 0;
    uint32_t distance = step > 0 ? (uint32_t)stop - start : (uint32_t)start - stop;
    uint32_t length = step == 1 ? distance : (uint32_t)uint_divmod(distance - 1, magnitude(step)) + 1;
    if ((int32_t)length < 0) plain_fault(FAULT_OVERFLOW);
    return length;
}

static NEVER_INLINE Value new_range(int32_t start, int32_t stop, int32_t step)
{
    uint32_t length = range_length(start, stop, step);
    Block *range = allocate_near(make_form(TAG_RANGE, ITEM_STEPS), 3, 0);
    int32_t *words = (int32_t *)range->data;
    words[0] = start, words[1] = step, words[2] = stop;
    range->length = length;
    return reference(range);
}

HANDLER(make_range) { give(low, new_range(INT_B, INT_C, operand(more_operands(), 0)->bits)); }

Cut cut;

NEVER_INLINE int32_t clipped(const Value *bound, int32_t length, bool is_start)
{
    int32_t lowest = cut.step < 0 ? -1 : 0, highest = length + lowest;
    if (bound->tag == TAG_NONE) return is_start == (cut.step < 0) ? highest : lowest;
    int32_t index = as_index(*bound);
    if (index < 0) index += length;
    return index < lowest ? lowest : index > highest ? highest : index;
}

static NEVER_INLINE void find_cut(uint32_t high)
{
    const uint16_t *more = more_operands();
    int32_t length = as_sequence(B)->length;
    cut.step = operand(more, 1)->tag == TAG_NONE ? 1 : as_index(*operand(more, 1));
    cut.start = clipped(C, length, true);
    cut.stop = clipped(operand(more, 0), length, false);
}

HANDLER(slice_range)
{
    find_cut(high);
    give(low, new_range(cut.start, cut.stop, cut.step));
}

static NEVER_INLINE Value slice_of_range(const Block *range)
{
    const int32_t *words = (int32_t *)range->data;
    if (int_multiply_overflows(words[1], cut.step)) plain_fault(FAULT_OVERFLOW);
    int32_t step = int_multiply(words[1], cut.step);
    uint32_t length = range_length(cut.start, cut.stop, cut.step);
    int32_t start = load_item(range, cut.start).bits, stop = load_item(range, cut.stop).bits;
    if (range_length(start, stop, step) != length) plain_fault(FAULT_OVERFLOW);
    return new_range(start, stop, step);
}

HANDLER(slice)
{
    find_cut(high);
    uint32_t count = range_length(cut.start, cut.stop, cut.step);
    if (B->tag == TAG_RANGE) return give(low, slice_of_range(block_of(B)));
    if (B->tag == TAG_ARRAY && cut.step != 1) plain_fault(FAULT_ARRAY_STEP);
    if (B->tag == TAG_ARRAY) return give(low, slice_rows(B, cut.start, count));
    Block *part = allocate(make_form(B->tag, block_of(B)->item), count, 0);
    if (cut.step == 1) copy_items(part, 0, block_of(B), cut.start, count);
    else
        for (uint32_t i = 0, from = cut.start; i < count; i++, from += cut.step)
            store_item(part, i, load_item(block_of(B), from));
    give(low, reference(part));
}
