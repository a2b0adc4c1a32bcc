/* Reading and writing one item. */
#include "quick.h"

/* A block's form without its tag. It is a Tag only for one dimension of words in core memory. */
ALWAYS_INLINE uint32_t storage_of(const Block *block) { return low_bits(*form_of(block), 24); }

/* Counts a negative index from the end. The result is out of range if the index was. */
ALWAYS_INLINE uint32_t from_start(uint32_t index, uint32_t length)
{
    return (int32_t)index < 0 ? index + length : index;
}

#define CHECK_INDEX(index, given, length) \
    uint32_t index = (given); \
    if (UNLIKELY(index >= (length))) { \
        index += (length); \
        if ((int32_t)(given) >= 0 || index >= (length)) return fault_by_jump(FAULT_INDEX, (given), (length)); \
    }

NEVER_INLINE uint32_t checked_index(const Block *block, const Value *index)
{
    if (index->tag == TAG_BOOL && block->tag == TAG_ARRAY) plain_fault(FAULT_BOOL_INDEX);
    uint32_t given = as_index(*index), position = from_start(given, block->length);
    if (position >= block->length) fault(FAULT_INDEX, given, block->length);
    return position;
}

NEVER_INLINE Value get_element(const Value *sequence, uint32_t index)
{
    const Block *block = block_of(sequence);
    if (block->extra_dimensions) return subarray(sequence, 1, int_multiply(index, shape_of(block)[0]));
    Value item = load_item(block, index);
    return sequence->tag == TAG_STR ? make_character(item.bits) : item;
}

HANDLER(length)
{
    if (UNLIKELY(!is_sequence(B->tag))) return fault_by_jump(FAULT_NOT_A_SEQUENCE, B->tag, 0);
    give(low, value(block_of(B)->length, TAG_INT));
}

HANDLER(check_length)
{
    uint32_t length = as_sequence(A)->length;
    if (length != FIELD_B) fault(FAULT_UNPACK, length, FIELD_B);
    next_instruction();
}

HANDLER(get_word)
{
    const Block *block = block_of(B);
    uint32_t *words = words_of(block), tag = word_tag(block);
    CHECK_INDEX(index, C->bits, block->length)
    give(low, value(words[index], tag));
}

HANDLER(get_byte)
{
    const Block *block = block_of(B);
    CHECK_INDEX(index, C->bits, block->length)
    give(low, value(((uint8_t *)block->data)[index], TAG_INT));
}

HANDLER(set_word)
{
    const Block *block = block_of(B);
    uint32_t *words = words_of(block), item = A->bits;
    CHECK_INDEX(index, C->bits, block->length)
    words[index] = item;
    next_instruction();
}

ALWAYS_INLINE uint32_t bound_within(int32_t bound, uint32_t length)
{
    int32_t index = unmerged(bound + (length & bound >> 31));
    return smaller(unmerged(index < 0 ? 0 : index), length);
}

static NEVER_INLINE void slice_at_top(uint32_t low, uint32_t high)
{
    Block *view = (Block *)heap.top;
    const Block *whole = block_of(B);
    uint32_t start = bound_within(C->bits, whole->length), stop = bound_within(last_operand()->bits, whole->length);
    heap.top = (uint32_t)(view + 1);
    *(uint32_t *)view = sizeof(Block); /* and no link */
    *form_of(view) = *form_of(whole);
    view->length = larger(stop, start) - start;
    view->data = whole->data + (start << item_shift(low_bits(*form_of(whole), 8)));
    *(uint32_t *)&view->owner = *(uint32_t *)&whole->owner;
    view->variable = 0;
    give(low, value((uint32_t)view, TAG_ARRAY));
}

static NEVER_INLINE void slice_after_collecting(uint32_t low, uint32_t high)
{
    reserve(sizeof(Block), 0, 0);
    slice_at_top(low, high);
}

HANDLER(slice_vector)
{
    bool is_full = heap.top + sizeof(Block) > heap_end() || reaches_machine_code(sizeof(Block));
    UNLIKELY(is_full) ? slice_after_collecting(low, high) : slice_at_top(low, high);
}

static NEVER_INLINE void get_item_slowly(uint32_t low, uint32_t high)
{
    const Block *block = as_sequence(B);
    give(low, load_item(block, checked_index(block, C)));
}

static NEVER_INLINE void get_any_slowly(uint32_t low, uint32_t high)
{
    give(low, get_element(B, checked_index(as_sequence(B), C)));
}

ALWAYS_INLINE void get_quickly_or(Handler *slowly, uint32_t low, uint32_t high)
{
    const Block *block = block_of(B);
    uint32_t index = C->bits;
    if (UNLIKELY(!is_sequence(B->tag) || C->tag != TAG_INT || index >= block->length)) return slowly(low, high);
    uint32_t storage = storage_of(block);
    if (LIKELY(storage < ITEM_FLOAT_OR_ZERO)) return give(low, value(words_of(block)[index], storage));
    if (storage == ITEM_MIXED) return give(low, ((Value *)block->data)[index]);
    if (storage != ITEM_FLOAT_OR_ZERO || words_of(block)[index] == ZERO_MARK) return slowly(low, high);
    give(low, value(words_of(block)[index], TAG_FLOAT));
}

HANDLER(get_item) { get_quickly_or(get_item_slowly, low, high); }
HANDLER(get_any) { get_quickly_or(get_any_slowly, low, high); }

static NEVER_INLINE void set_with(const Value *sequence, const Value *index, const Value *item, Setter *in_list,
                                  Setter *in_array)
{
    if (sequence->tag < TAG_LIST) fault(FAULT_IMMUTABLE, sequence->tag, 0);
    (sequence->tag == TAG_LIST ? in_list : in_array)(sequence, checked_index(block_of(sequence), index), item);
}

static NEVER_INLINE void set_slowly(uint32_t low, uint32_t high, const uint16_t *setters)
{
    set_with(B, C, A, routine(setters, 0), routine(setters, 1));
    next_instruction();
}

HANDLER(set_any)
{
    const uint16_t *setters = more_operands();
    const Block *block = block_of(B);
    uint32_t index = C->bits;
    if (UNLIKELY(B->tag < TAG_LIST || C->tag != TAG_INT || index >= block->length))
        return set_slowly(low, high, setters);
    uint32_t storage = storage_of(block);
    if (storage == A->tag || (storage == ITEM_FLOAT_OR_ZERO && A->tag == TAG_FLOAT)) words_of(block)[index] = A->bits;
    else if (storage == ITEM_MIXED) ((Value *)block->data)[index] = *A;
    else if (storage == ITEM_BYTE && A->tag == TAG_INT && A->bits <= UINT8_MAX) ((uint8_t *)block->data)[index] = A->bits;
    else return set_slowly(low, high, setters);
    next_instruction();
}

ALWAYS_INLINE void access_2d(uint32_t low, uint32_t high, bool store)
{
    const Value *second = last_operand();
    const Block *block = block_of(B);
    CHECK_INDEX(row, C->bits, block->length)
    CHECK_INDEX(column, second->bits, shape_of(block)[1])
    uint32_t *word = words_of(block) + int_multiply(row, shape_of(block)[1]) + column;
    if (!store) return give(low, value(*word, word_tag_2d(block)));
    *word = A->bits;
    next_instruction();
}

HANDLER(get_2d) { access_2d(low, high, false); }
HANDLER(set_2d) { access_2d(low, high, true); }

static NEVER_INLINE uint32_t *far_word(const Block *array, uint32_t count)
{
    const uint16_t *indexes = listed_operands(2, count);
    uint32_t offset = 0;
    for (uint32_t axis = 0; axis < count; axis++) {
        uint32_t length = axis ? shape_of(array)[axis] : array->length, given = operand(indexes, axis)->bits;
        if (from_start(given, length) >= length) fault(FAULT_INDEX, given, length);
        offset = (axis ? int_multiply(offset, length) : 0) + from_start(given, length);
    }
    return words_of(array) + offset;
}

HANDLER(get_far)
{
    const Block *array = block_of(B);
    if (array->far) settle_far_writes();
    give(low, value(*far_word(array, FIELD_C), array->item));
}

HANDLER(set_far)
{
    *far_word(block_of(B), FIELD_C) = A->bits;
    if (block_of(B)->far) far_writes_pending = true;
    next_instruction();
}

NEVER_INLINE uint32_t item_offset(const Block *array, const uint16_t *indexes, uint32_t count)
{
    uint32_t offset = 0;
    for (uint32_t axis = 0; axis <= array->extra_dimensions; axis++) {
        uint32_t length = axis ? shape_of(array)[axis] : array->length;
        if (axis) offset = int_multiply(offset, length);
        if (axis >= count) continue;
        const Value *index = operand(indexes, axis);
        if (index->tag == TAG_BOOL && array->tag == TAG_ARRAY) plain_fault(FAULT_BOOL_INDEX);
        uint32_t given = index->tag == TAG_INT ? (int32_t)index->bits : as_index(*index);
        if (from_start(given, length) >= length) fault(FAULT_INDEX, given, length);
        offset += from_start(given, length);
    }
    return offset;
}

/* Steps into `heap_scratch` until one index is left, or an array that takes all that are. Returns how many. */
static NEVER_INLINE uint32_t descend(const uint16_t *indexes, uint32_t count, bool nested)
{
    for (;; indexes++, count--) {
        const Block *block = as_sequence(&heap_scratch);
        bool is_array = heap_scratch.tag == TAG_ARRAY;
        if (count <= block->extra_dimensions + 1u) return count;
        if (!nested && is_array) fault(FAULT_TOO_MANY_INDEXES, block->extra_dimensions + 1, count);
        if (!nested) fault(FAULT_NOT_AN_ARRAY, heap_scratch.tag, 0);
        heap_scratch = get_element(&heap_scratch, checked_index(block, operand(indexes, 0)));
    }
}

HANDLER(get_at)
{
    uint32_t count = *pc;
    const uint16_t *end = listed_operands(3, count) + count;
    heap_scratch = *B;
    count = descend(end - count, count, FIELD_C);
    const Block *block = block_of(&heap_scratch);
    uint32_t offset = item_offset(block, end - count, count);
    Value item = !block->extra_dimensions            ? get_element(&heap_scratch, offset)
                 : count > block->extra_dimensions ? load_item(block, offset)
                                                     : subarray(&heap_scratch, count, offset);
    heap_scratch.tag = TAG_UNBOUND;
    give(low, item);
}

HANDLER(set_at)
{
    const uint16_t *setters = pc;
    uint32_t count = setters[2];
    const uint16_t *end = listed_operands(5, count) + count;
    heap_scratch = *B;
    count = descend(end - count, count, FIELD_C);
    Block *block = block_of(&heap_scratch);
    if (!block->extra_dimensions) {
        set_with(&heap_scratch, operand(end - 1, 0), A, routine(setters, 0), routine(setters, 1));
    } else if (count > block->extra_dimensions) {
        store_element(block, item_offset(block, end - count, count), *A);
    } else {
        heap_scratch = subarray(&heap_scratch, count, item_offset(block, end - count, count));
        assign_array(&heap_scratch, A);
    }
    heap_scratch.tag = TAG_UNBOUND;
    next_instruction();
}

ALWAYS_INLINE void next_with(uint32_t low, uint32_t high, Value get(const Value *, uint32_t), bool is_checked)
{
    Value *position = last_operand();
    if (UNLIKELY(!is_checked && !is_sequence(C->tag))) return fault_by_jump(FAULT_NOT_A_SEQUENCE, C->tag, 0);
    uint32_t index = position->bits;
    if (UNLIKELY(index >= block_of(C)->length)) return next_instruction();
    position->bits = index + 1;
    *B = get(C, index);
    jump_if(low, true);
}

ALWAYS_INLINE Value get_word(const Value *sequence, uint32_t index)
{
    return value(words_of(block_of(sequence))[index], word_tag(block_of(sequence)));
}

ALWAYS_INLINE Value get_item(const Value *sequence, uint32_t index)
{
    const Block *block = block_of(sequence);
    return LIKELY(storage_of(block) < ITEM_FLOAT_OR_ZERO) ? get_word(sequence, index) : load_item(block, index);
}

ALWAYS_INLINE Value get_any(const Value *sequence, uint32_t index)
{
    return LIKELY(storage_of(block_of(sequence)) < ITEM_FLOAT_OR_ZERO) ? get_word(sequence, index)
                                                                       : get_element(sequence, index);
}

HANDLER(next_word) { next_with(low, high, get_word, true); }
HANDLER(next_item) { next_with(low, high, get_item, false); }
HANDLER(next_any) { next_with(low, high, get_any, false); }
