/* Records: whole values, of which the first is the number of a layout. Their methods are in the kernel language. */
#include "library.h"

ALWAYS_INLINE Value *fields_of(const Block *record) { return (Value *)(record + 1); }

static NEVER_INLINE Value new_record(uint32_t size, uint32_t layout)
{
    Block *record = allocate_near(make_form(TAG_OBJECT, ITEM_MIXED), size, 0);
    while (--size) fields_of(record)[size] = value(0, TAG_UNBOUND);
    fields_of(record)[0] = value(layout, TAG_INT);
    return reference(record);
}

HANDLER(new_record) { give(low, new_record(FIELD_B, C->bits)); }

/* C is a field's distance from the block, in bytes. */
HANDLER(get_field) { give(low, *(Value *)(B->bits + FIELD_C)); }

HANDLER(set_field)
{
    *(Value *)(B->bits + FIELD_C) = *A;
    next_instruction();
}

HANDLER(layout_of)
{
    bool is_record = B->tag == TAG_OBJECT && block_of(B)->item == ITEM_MIXED;
    give(low, value(is_record ? fields_of(block_of(B))->bits : 0, TAG_INT));
}
