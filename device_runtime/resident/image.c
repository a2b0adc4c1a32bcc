/* Values on their way to or from the host or another core. */
#include "heap.h"

/* A view takes its items along, not its owner. */
static uint32_t exported_bytes(const Block *block, bool copy_far_items)
{
    uint32_t items = block->far && !copy_far_items ? 0 : items_bytes(block);
    return sizeof(Block) + shape_bytes(block->extra_dimensions) + round_up(items);
}

static Value exported(Value item)
{
    if (is_reference(item.tag)) item.bits = block_of(&item)->forward;
    return item;
}

void write_header(Block *to, uint32_t size, uint32_t form, uint32_t length, uint32_t data)
{
    *(uint32_t *)to = size; /* and no link */
    *form_of(to) = form;
    to->length = length;
    to->data = data;
    to->owner = 0;
}

static void write_block(uint32_t image, const Block *block, bool copy_far_items)
{
    Block *to = (Block *)(image + block->forward);
    uint32_t size = exported_bytes(block, copy_far_items), shape = shape_bytes(block->extra_dimensions);
    if (shape) move_bytes((uint32_t)shape_of(to), (uint32_t)shape_of(block), shape);
    if (block->far && !copy_far_items) {
        write_header(to, size, *form_of(block), block->length, block->data);
        return;
    }
    uint32_t data = block->forward + sizeof(Block) + shape;
    write_header(to, size, make_form(block->tag, *form_of(block) & low_half), block->length, data);
    if (block->item == ITEM_MIXED)
        for (uint32_t i = 0; i < block->length; i++) ((Value *)(image + data))[i] = exported(((Value *)block->data)[i]);
    else if (holds_references(block->item))
        for (uint32_t i = 0; i < block->length; i++)
            ((uint32_t *)(image + data))[i] = ((Block **)block->data)[i]->forward;
    else
        move_bytes(image + data, block->data, items_bytes(block));
}

uint32_t export_image(const uint16_t *slots, uint32_t count, uint32_t to, bool copy_far_items)
{
    begin_trace();
    for (uint32_t i = 0; i < count; i++) {
        Value *root = (Value *)(uint32_t)slots[i];
        if (is_reference(root->tag)) reach(&root->bits);
    }
    uint32_t first_size = sizeof(Block) + (count << 3), bytes = first_size;
    FOR_EACH_TRACED(block) {
        visit_items(block, reach);
        block->forward = bytes;
        bytes += exported_bytes(block, copy_far_items);
    }
    if (to) {
        settle_far_writes();
        write_header((Block *)to, first_size, make_form(TAG_TUPLE, ITEM_MIXED), count, sizeof(Block));
        for (uint32_t i = 0; i < count; i++)
            ((Value *)(to + sizeof(Block)))[i] = exported(*(Value *)(uint32_t)slots[i]);
        FOR_EACH_TRACED(block) write_block(to, block, copy_far_items);
    }
    end_trace();
    return bytes;
}

static void relocate(uint32_t *address) { *address += heap.top; }

Block *import_image(uint32_t bytes, uint32_t far_bytes)
{
    Block *first = (Block *)heap.top;
    for (Block *block = first; (uint32_t)block < heap.top + bytes; block = next_block(block)) {
        block->owner += (uint32_t)block; /* in an image it is the distance to the owner, modulo 2**16 */
        if (block->far != SPACE_SHARED) block->data += block->far ? heap.far_top : heap.top;
        visit_items(block, relocate);
    }
    heap.top += bytes;
    heap.far_top += far_bytes;
    return first;
}
