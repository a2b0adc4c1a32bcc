/* The parts of complex numbers. Their arithmetic is in the kernel language. */
#include "library.h"

static NEVER_INLINE Value new_complex(uint32_t real, uint32_t imaginary)
{
    Block *number = allocate_near(make_form(TAG_OBJECT, ITEM_COMPLEX), 1, 0);
    ((uint32_t *)number->data)[0] = real;
    ((uint32_t *)number->data)[1] = imaginary;
    return reference(number);
}

HANDLER(make_complex)
{
    const Value *imaginary = last_operand();
    give(low, B->tag == TAG_FUNCTION ? new_complex(C->bits, imaginary->bits) : *B);
}

HANDLER(mark_complex) { give(low, B->tag == TAG_OBJECT ? value(ITEM_COMPLEX, TAG_FUNCTION) : *B); }
HANDLER(part) { give(low, value(B->tag == TAG_OBJECT ? ((uint32_t *)block_of(B)->data)[FIELD_C] : 0, TAG_FLOAT)); }

static Block floats; /* the items of the array in hand, in whichever memory they lie */

/* Gives the part's index among those. */
static NEVER_INLINE uint32_t find_part(uint32_t high)
{
    Finder *find = routine(pc, 0);
    uint32_t count = pc[1];
    floats.item = TAG_FLOAT;
    floats.far = block_of(B)->far;
    floats.data = block_of(B)->data;
    return 2 * find(block_of(B), listed_operands(4, count), count) + FIELD_C;
}

HANDLER(get_part) { give(low, load_item(&floats, find_part(high))); }

HANDLER(set_part)
{
    store_item(&floats, find_part(high), *A);
    next_instruction();
}
