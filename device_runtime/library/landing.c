/* Where the items of a message go: into a new block, or into the array that the kernel gives as `out`. */
#include "mesh.h"

struct Incoming incoming __attribute__((aligned(8)));

void expect(Value announced)
{
    uint32_t length = announced.bits;
    *form_of(&incoming.block) = announced.tag << 24 | unmerged(announced.tag << 13) >> 21;
    if (announced.tag >> 16 == 1) incoming.shape[0] = incoming.shape[1] = length >> 16, length &= low_half;
    incoming.block.length = length;
}

bool has_incoming_shape(const Block *block)
{
    uint32_t extra = block->extra_dimensions, differences = block->length ^ incoming.block.length;
    if (extra != incoming.block.extra_dimensions) return false;
    for (; extra; extra--) differences |= shape_of(block)[extra] ^ incoming.shape[extra];
    return !differences;
}

/* Both are uint32 to a kernel. */
ALWAYS_INLINE uint32_t dtype_of(const Block *array) { return array->item == ITEM_UNSIGNED ? TAG_UINT : array->item; }
bool has_incoming_dtype(const Block *array) { return dtype_of(array) == dtype_of(&incoming.block); }

Block *check_out(const Value *out)
{
    if (out->tag == TAG_NONE) return 0;
    Block *array = block_of(out);
    if (incoming.block.tag != TAG_ARRAY) fault(FAULT_OUT_NEEDS_ARRAY, incoming.block.tag, 0);
    if (!has_incoming_dtype(array)) fault(FAULT_OUT_DTYPE, array->item, incoming.block.item);
    if (!has_incoming_shape(array)) fault(FAULT_OUT_SHAPE, (uint32_t)array, (uint32_t)&incoming);
    return array->far ? 0 : array;
}

Block *allocate_incoming(Value *replaced)
{
    Block *block = allocate_near(*form_of(&incoming.block), item_count(&incoming.block), replaced);
    block->length = incoming.block.length;
    uint32_t extra = incoming.block.extra_dimensions;
    if (extra)
        do shape_of(block)[extra] = incoming.shape[extra];
        while (extra--);
    return block;
}

/* A push is the quicker, but the link to DRAM wants stores in ascending order. */
void copy_all_items(uint32_t to, const Block *from)
{
    uint32_t bytes = items_bytes(from);
    settle_far_writes();
    if (to >= CORE_BYTES || to - from->data < bytes || from->data - to < bytes) move_bytes(to, from->data, bytes);
    else push(to, from->data, bytes);
}

void copy_to_out(const Value *out, const Block *landed, bool is_allocated)
{
    const Block *array = block_of(out);
    copy_all_items(array->data, landed);
    far_writes_pending |= array->far;
    settle_far_writes();
    if (is_allocated) heap.top = (uint32_t)landed;
}
