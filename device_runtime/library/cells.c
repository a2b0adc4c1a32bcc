/* ePython's lists, which grow when they are written past their end, and its arrays, which do not. */
#include "library.h"

static NEVER_INLINE void set_cell_slowly(uint32_t low, uint32_t high)
{
    if (B->tag != TAG_LIST) fault(FAULT_IMMUTABLE, B->tag, 0);
    Block *list = block_of(B);
    int32_t given = as_index(*C);
    uint32_t index = given < 0 || list->variable ? checked_index(list, C) : (uint32_t)given;
    /* In ePython, the zeros beside a float read as floats. */
    if (A->tag == TAG_FLOAT && list->item == TAG_INT && is_all_zeros(list)) list->item = TAG_FLOAT;
    heap_scratch = is_reference(A->tag) || A->tag == TAG_UINT ? *A : value(0, A->tag);
    while (block_of(B)->length < index) set_in_list(B, block_of(B)->length, &heap_scratch);
    heap_scratch.tag = TAG_UNBOUND;
    set_in_list(B, index, A);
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
