/* ePython's lists, which grow when they are written past their end, and its arrays, which do not. */
#include "library.h"

/* A loop leaves its latest work just before the index, or has yet to clear what comes after it. */
static bool others_are_zeros(const Block *list, uint32_t index)
{
    if (index - 1 < list->length && load_item(list, index - 1).bits) return false;
    for (uint32_t i = index + 1; i < list->length; i++)
        if (load_item(list, i).bits) return false;
    for (uint32_t i = smaller(index, list->length); i--;)
        if (load_item(list, i).bits) return false;
    return true;
}

static bool has_zero(uint32_t tag) { return tag == TAG_BOOL || tag == TAG_INT || tag == TAG_FLOAT; }

/* In ePython a list has one type, and its zeros read as that. Takes no reference, and gives what to store. */
static Value fit_types(const Value *slot, uint32_t index, Value item)
{
    Block *list = block_of(slot);
    uint32_t kind = list->item;
    bool is_zero = item.tag == TAG_INT && !item.bits;
    if (has_zero(kind) && has_zero(item.tag) && others_are_zeros(list, index))
        list->item = item.tag;
    else if ((kind == TAG_FLOAT || kind == ITEM_FLOAT_OR_ZERO) && (is_zero || item.tag == TAG_FLOAT))
        item.tag = TAG_FLOAT;
    else if (list->length && kind != ITEM_SCALARS && !holds_references(kind))
        widen_to_scalars(slot);
    return item;
}

static NEVER_INLINE void set_cell_slowly(uint32_t low, uint32_t high)
{
    if (B->tag != TAG_LIST) fault(FAULT_IMMUTABLE, B->tag, 0);
    Block *list = block_of(B);
    int32_t given = as_index(*C);
    uint32_t index = given < 0 || list->variable ? checked_index(list, C) : (uint32_t)given;
    Value item = is_reference(A->tag) || A->tag == list->item ? *A : fit_types(B, index, *A);
    heap_scratch = is_reference(item.tag) || item.tag == TAG_UINT ? item : value(0, item.tag);
    while (block_of(B)->length < index) set_in_list(B, block_of(B)->length, &heap_scratch);
    if (!is_reference(item.tag)) heap_scratch = item;
    set_in_list(B, index, &heap_scratch);
    heap_scratch.tag = TAG_UNBOUND;
    next_instruction();
}

HANDLER(set_cell)
{
    const Block *list = block_of(B);
    uint32_t index = C->bits;
    if (UNLIKELY(B->tag != TAG_LIST || C->tag != TAG_INT || index >= list->length ||
                 low_bits(*form_of(list), 24) != A->tag))
        return set_cell_slowly(low, high);
    ((uint32_t *)list->data)[index] = A->bits;
    next_instruction();
}

HANDLER(fix_length)
{
    block_of(A)->variable = 1;
    next_instruction();
}

/* With fewer indexes than dimensions, the first cell of that row. */
HANDLER(cell_offset)
{
    const Block *shape = block_of(B);
    uint32_t count = FIELD_C, offset = 0;
    const uint16_t *indexes = listed_operands(2, count);
    if (count > shape->length) fault(FAULT_TOO_MANY_INDEXES, shape->length, count);
    for (uint32_t axis = 0; axis < shape->length; axis++) {
        uint32_t length = ((uint32_t *)shape->data)[axis];
        int32_t given = axis < count ? as_index(*operand(indexes, axis)) : 0;
        uint32_t index = given < 0 ? given + length : (uint32_t)given;
        if (index >= length) fault(FAULT_INDEX, given, length);
        offset = int_multiply(offset, length) + index;
    }
    give(low, value(offset, TAG_INT));
}
