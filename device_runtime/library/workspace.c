/* Room in DRAM for the arrays that a program under @epy.jit makes. The host links `allocate_spread` for `allocate`. */
#include "team.h"

#define LEFT_IN_CORE 1536

CallPlan call_plan;
typeof(allocate) allocate_spread;

NEVER_INLINE void read_call_plan(void) { read_dram((uint32_t)&call_plan, CALL_PLAN_AT, sizeof(call_plan)); }

HANDLER(begin_alone)
{
    read_call_plan();
    next_instruction();
}

ALWAYS_INLINE bool is_in_workspace(const Block *block)
{
    return block->far == SPACE_SHARED && owner_of(block) == block && lies_in_workspace(block->data);
}

/* The first gap that is large enough. Nothing but the live arrays says what is taken. */
static NEVER_INLINE uint32_t find_room(uint32_t bytes)
{
    collect();
    forget_dead_arrays();
    uint32_t at = call_plan.workspace, taken = 0;
    for (bool has_moved = true; has_moved;) {
        has_moved = false, taken = 0;
        FOR_EACH_BLOCK(block) {
            if (!is_in_workspace(block)) continue;
            uint32_t size = in_lines(items_bytes(block));
            taken += size;
            if (block->data < at + smaller(bytes, SHARED_ARRAYS_BYTES) && block->data + size > at) at = block->data + size, has_moved = true;
        }
    }
    if (bytes > call_plan.workspace_end - at)
        fault(FAULT_FAR_MEMORY, bytes, call_plan.workspace_end - call_plan.workspace - taken);
    return at;
}

Block *allocate_spread(uint32_t form, uint32_t count, Value *replaced)
{
    if (form >> 24 != TAG_ARRAY) return allocate_near(form, count, replaced);
    if (team.forked_at) return allocate(form, count, replaced); /* it is one core's own, and may spill */
    int32_t bytes = saturating_product(count, 1 << item_shift(form << 24 >> 24));
    bool stays = bytes <= (int32_t)call_plan.largest_local &&
                 (bytes <= NEVER_FAR_BYTES || room_now().near > bytes + LEFT_IN_CORE ||
                  room_without(0, value(0, TAG_UNBOUND)).near > bytes + LEFT_IN_CORE);
    if (stays) return allocate_near(form, count, replaced);
    uint32_t data = find_room(bytes);
    Block *block = allocate_near(form | SPACE_SHARED << 16, 0, 0);
    block->length = count;
    block->data = data;
    return block;
}

NEVER_INLINE void move_to_dram(const Value *array)
{
    if (array->tag < TAG_ARRAY || block_of(array)->far) return;
    uint32_t data = find_room(items_bytes(owner_of(block_of(array))));
    const Block *owner = owner_of(block_of(array));
    uint32_t distance = data - owner->data;
    move_bytes(data, owner->data, items_bytes(owner));
    far_writes_pending = true;
    FOR_EACH_BLOCK(block)
        if (owner_of(block) == owner) block->far = SPACE_SHARED, block->data += distance;
}

HANDLER(move_to_dram)
{
    if (!team.forked_at && launch.count > 1) move_to_dram(A);
    next_instruction();
}

HANDLER(overlap)
{
    const Block *a = block_of(B), *b = block_of(C);
    bool are_arrays = B->tag >= TAG_ARRAY && C->tag >= TAG_ARRAY;
    give(low, value(are_arrays && a->data < b->data + items_bytes(b) && b->data < a->data + items_bytes(a), TAG_BOOL));
}
