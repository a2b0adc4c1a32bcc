#include "heap.h"
#include "host.h"

/* With less than this below the machine code, collecting would cost more time than that saves. */
#define ROOM_FOR_GARBAGE 256

HeapRecord heap = {.top = (uint32_t)heap_start, .stack = CORE_BYTES, .roots_end = CORE_BYTES, .end = HEAP_END};
Value heap_roots[2];
void (*last_resort)(void);
Block trace_head;
static Block *trace_tail;

uint32_t item_count(const Block *block)
{
    return block->extra_dimensions ? (uint32_t)int_multiply(block->length, shape_of(block)[0]) : block->length;
}

uint32_t items_bytes(const Block *block)
{
    return block->item == ITEM_STEPS ? 12 : item_count(block) << item_shift(block->item);
}

static uint32_t far_bytes_owned(const Block *block)
{
    return block->far == SPACE_FAR && owner_of(block) == block ? round_up(items_bytes(block)) : 0;
}

static void visit_values(Value *first, Value *end, Visitor *visit)
{
    for (; first < end; first++)
        if (is_reference(first->tag)) visit(&first->bits);
}

void visit_items(Block *block, Visitor *visit)
{
    uint32_t *words = (uint32_t *)block->data;
    if (block->item == ITEM_MIXED)
        visit_values((Value *)words, (Value *)words + block->length, visit);
    else if (holds_references(block->item))
        for (uint32_t *end = words + block->length; words < end; words++) visit(words);
}

static void visit_roots(Visitor *visit)
{
    visit_values(heap_roots, heap_roots + 2, visit);
    visit_values((Value *)heap.stack, (Value *)heap.roots_end, visit);
}

void begin_trace(void)
{
    trace_head.link = LAST_LINK;
    trace_tail = &trace_head;
}

static void reach_block(Block *block)
{
    if (block->link) return;
    block->link = LAST_LINK;
    trace_tail->link = (uint32_t)block;
    trace_tail = block;
}

void reach(uint32_t *address) { reach_block((Block *)*address); }

void end_trace(void)
{
    for (Block *block = &trace_head, *next; (uint32_t)block != LAST_LINK; block = next) {
        next = next_traced(block);
        block->link = 0;
    }
}

/* The chain is also the queue of work, so deep data needs no stack. */
static void trace_from_roots(void)
{
    begin_trace();
    visit_roots(reach);
    FOR_EACH_TRACED(block) {
        reach_block(owner_of(block));
        visit_items(block, reach);
    }
}

Room room_now(void) { return (Room){heap_end() - heap.top, heap.far_start + FAR_HEAP_BYTES - heap.far_top}; }

Room room_without(Value *cell, Value instead)
{
    Value kept = cell ? *cell : instead;
    if (cell) *cell = instead;
    trace_from_roots();
    if (cell) *cell = kept;
    Room room = {heap_end() - (uint32_t)heap_start, FAR_HEAP_BYTES};
    FOR_EACH_TRACED(block) {
        room.near -= block->size;
        room.far -= far_bytes_owned(block);
    }
    end_trace();
    return room;
}

static bool fits_now(uint32_t near, uint32_t far)
{
    Room room = room_now();
    return (int32_t)near <= room.near && (int32_t)far <= room.far;
}

void require_room(uint32_t near, uint32_t far, Value *cell, Value instead)
{
    if (fits_now(near, far)) return;
    Room room = room_without(cell, instead);
    if ((int32_t)near > room.near && last_resort) {
        call_hook(last_resort);
        room = room_without(cell, instead);
    }
    if ((int32_t)near > room.near) fault(FAULT_MEMORY, near, room.near);
    if ((int32_t)far > room.far) fault(FAULT_FAR_MEMORY, far, room.far);
}

void drop_machine_code(void)
{
    while (heap.machine_code) drop_lowest_tier();
}

void keep_clear_of_machine_code(uint32_t bytes)
{
    if (!reaches_machine_code(bytes)) return;
    collect();
    while (reaches_machine_code(bytes + ROOM_FOR_GARBAGE)) drop_lowest_tier();
}

void reserve(uint32_t near, uint32_t far, Value *replaced)
{
    if (fits_now(near, far) && !reaches_machine_code(near)) return;
    require_room(near, far, replaced, value(0, TAG_UNBOUND));
    if (replaced) replaced->tag = TAG_UNBOUND;
    collect();
    keep_clear_of_machine_code(near + ROOM_FOR_GARBAGE);
}

static void forward(uint32_t *address) { *address = ((Block *)*address)->forward; }

void follow_forwarding(void)
{
    visit_roots(forward);
    FOR_EACH_BLOCK(block) {
        if (!block->link) continue;
        visit_items(block, forward);
        Block *owner = owner_of(block);
        if (!block->far) block->data += owner->forward - (uint32_t)owner;
        block->owner = owner->forward;
    }
}

static void offset_far_views(int32_t sign)
{
    FOR_EACH_BLOCK(block)
        if (block->far && owner_of(block) != block)
            block->data += sign < 0 ? -owner_of(block)->data : owner_of(block)->data;
}

static void compact_far_items(void)
{
    offset_far_views(-1);
    heap.far_top = heap.far_start;
    settle_far_writes();
    FOR_EACH_BLOCK(block) {
        if (block->far != SPACE_FAR || owner_of(block) != block) continue;
        uint32_t bytes = far_bytes_owned(block);
        move_bytes(heap.far_top, block->data, bytes);
        block->data = heap.far_top;
        heap.far_top += bytes;
    }
    far_writes_pending = true;
    offset_far_views(1);
}

void collect(void)
{
    call_hook(before_reply);
    trace_from_roots();
    uint32_t top = (uint32_t)heap_start;
    FOR_EACH_BLOCK(block) {
        if (!block->link) continue;
        block->forward = top;
        top += block->size;
    }
    follow_forwarding();
    for (Block *block = heap_start, *next; (uint32_t)block < heap.top; block = next) {
        next = next_block(block);
        if (!block->link) continue;
        block->link = 0;
        move_bytes(block->forward, (uint32_t)block, block->size);
    }
    heap.top = top;
    if (heap.far_top != heap.far_start) compact_far_items();
}
