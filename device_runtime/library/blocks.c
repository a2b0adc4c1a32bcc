/* Making blocks, and reading and writing their items however they are stored. */
#include "library.h"

#define FAR_FORM (1 << 16)
#define TOO_MANY 0x7FFFFF00 /* stands for any larger size, with room left for a header */

uint32_t saturating_product(uint32_t a, uint32_t b)
{
    if (!a || !b) return 0;
    return int_multiply_overflows(a, b) ? TOO_MANY : smaller(int_multiply(a, b), TOO_MANY);
}

ALWAYS_INLINE uint32_t item_of(uint32_t form) { return form << 24 >> 24; }

static NEVER_INLINE uint32_t bytes_for(uint32_t form, uint32_t count)
{
    uint32_t shift = item_shift(item_of(form));
    return count > (uint32_t)TOO_MANY >> shift ? TOO_MANY : round_up(count << shift);
}

/* In core memory, unless the form says otherwise. */
Block *allocate_near(uint32_t form, uint32_t count, Value *replaced)
{
    uint32_t header = sizeof(Block) + shape_bytes(form << 16 >> 24), items = bytes_for(form, count);
    uint32_t far = form & FAR_FORM ? items : 0, size = header + items - far;
    if (far || heap.top + size > heap_end() || reaches_machine_code(size)) reserve(size, far, replaced);
    Block *block = (Block *)heap.top;
    *(uint32_t *)block = size; /* and no link */
    *form_of(block) = form;
    block->length = count;
    block->data = form & FAR_FORM ? heap.far_top : heap.top + header;
    block->owner = heap.top;
    block->variable = 0;
    heap.top += size;
    heap.far_top += far;
    return block;
}

Block *allocate(uint32_t form, uint32_t count, Value *replaced)
{
    if (launch.spill && form >> 24 >= TAG_TUPLE && !holds_references(item_of(form))) {
        int32_t items = bytes_for(form, count);
        if (items > NEVER_FAR_BYTES && items > room_now().near - (int32_t)launch.spill &&
            items > room_without(replaced, value(0, TAG_UNBOUND)).near - (int32_t)launch.spill)
            form |= FAR_FORM;
    }
    return allocate_near(form, count, replaced);
}

Block *allocate_view(const Value *array, uint32_t extra_dimensions)
{
    Block *view = allocate_near(make_form(TAG_ARRAY, extra_dimensions << 8), 0, 0);
    const Block *whole = block_of(array);
    view->item = whole->item;
    view->far = whole->far;
    view->data = whole->data;
    view->owner = whole->owner;
    return view;
}

Block *as_sequence(const Value *sequence)
{
    if (!is_sequence(sequence->tag)) fault(FAULT_NOT_A_SEQUENCE, sequence->tag, 0);
    return block_of(sequence);
}

Value load_item(const Block *block, uint32_t index)
{
    if (block->far) settle_far_writes();
    const uint32_t *words = (uint32_t *)block->data;
    uint32_t item = block->item;
    if (is_narrow(item)) {
        uint32_t bits = item < ITEM_HALF ? ((const uint8_t *)words)[index] : ((const uint16_t *)words)[index];
        return value(sign_extended(bits, item), TAG_INT);
    }
    if (item >= ITEM_MIXED) return ((const Value *)words)[index];
    if (item == ITEM_STEPS) return value(words[0] + int_multiply(words[1], index), TAG_INT);
    uint32_t bits = words[index];
    if (LIKELY(item < ITEM_FLOAT_OR_ZERO)) return value(bits, item);
    if (item == ITEM_FLOAT_OR_ZERO) return bits == ZERO_MARK ? value(0, TAG_INT) : value(bits, TAG_FLOAT);
    return (int32_t)bits < 0 ? fault_for_value(FAULT_OVERFLOW) : value(bits, TAG_INT);
}

void store_item(Block *block, uint32_t index, Value item)
{
    if (block->far) far_writes_pending = true;
    uint32_t kind = block->item, shift = item_shift(kind), address = block->data + (index << shift);
    if (shift == 2) *(uint32_t *)address = kind == ITEM_FLOAT_OR_ZERO && item.tag == TAG_INT ? ZERO_MARK : item.bits;
    else if (shift > 2) *(Value *)address = item;
    else if (!shift) *(uint8_t *)address = item.bits;
    else *(uint16_t *)address = item.bits;
}
