/* The heap: blocks laid end to end, and a collector that slides the reachable ones together.

   Any allocation may move every block. Across one, keep a block in a slot or in `heap_scratch`, never in a
   C variable. Items in DRAM ("far" ones) lie there in the order of their owners, and hold no references.
   Those of shared arrays are the host's, and never move. */
#pragma once

#include "vm.h"

extern HeapRecord heap;
extern Block heap_start[];
extern Value heap_roots[2];
#define resident_variables heap_roots[0]
#define heap_scratch heap_roots[1]

ALWAYS_INLINE uint32_t heap_end(void) { return heap.stack < heap.end ? heap.stack : heap.end; }
ALWAYS_INLINE Block *next_block(const Block *block) { return (Block *)((uint32_t)block + block->size); }
ALWAYS_INLINE Block *owner_of(const Block *block) { return (Block *)(uint32_t)block->owner; }
#define FOR_EACH_BLOCK(block) for (Block *block = heap_start; (uint32_t)block < heap.top; block = next_block(block))

/* A block's item, extra_dimensions, far and tag as one word. */
ALWAYS_INLINE uint32_t make_form(uint32_t tag, uint32_t item) { return tag << 24 | item; }
ALWAYS_INLINE uint32_t *form_of(const Block *block) { return (uint32_t *)&block->item; }

/* With several dimensions: the number of items in a row, then each dimension after the first. */
ALWAYS_INLINE uint32_t *shape_of(const Block *block) { return (uint32_t *)(block + 1); }
ALWAYS_INLINE uint32_t shape_bytes(uint32_t extra) { return extra ? round_up(4 + (extra << 2)) : 0; }
ALWAYS_INLINE bool holds_references(uint32_t item)
{
    return item == ITEM_MIXED || item - TAG_OBJECT <= TAG_INTERNAL - TAG_OBJECT;
}
ALWAYS_INLINE bool holds_whole_values(uint32_t item) { return item >> 5 == ITEM_MIXED >> 5; }
ALWAYS_INLINE bool is_narrow(uint32_t item) { return item >= ITEM_BYTE; }
ALWAYS_INLINE uint32_t item_shift(uint32_t item) { return item >> 5 ^ 2; }
/* Of an int or a narrow item. */
ALWAYS_INLINE bool has_sign(uint32_t item) { return item << 27; }
/* Of a narrow item. One without a sign stays as it is. */
ALWAYS_INLINE uint32_t sign_extended(uint32_t bits, uint32_t item) { return (int32_t)(bits << item % 32) >> item % 32; }
uint32_t item_count(const Block *block);
uint32_t items_bytes(const Block *block);

typedef struct {
    int32_t near, far;
} Room;
Room room_now(void);
/* What a collection would leave free if `*cell` held `instead`. Changes nothing. */
Room room_without(Value *cell, Value instead);
/* Set once a launch has given a list room to grow. It takes all such room back, when memory runs out
   and when the launch ends. */
extern void (*last_resort)(void);
/* Faults unless there would be that much room. */
void require_room(uint32_t near, uint32_t far, Value *cell, Value instead);
/* Makes that much room at the top, or faults with nothing changed. `replaced` may be unbound for it. */
void reserve(uint32_t near, uint32_t far, Value *replaced);
void collect(void);

/* Machine code lies in memory that counts as free, and gives way to whatever needs that. That for spilled data is a
   lower tier, which goes first. A tier starts with a function that turns its entries in the bytecode on, or off again,
   and changes `heap` to match. */
ALWAYS_INLINE bool reaches_machine_code(uint32_t bytes) { return heap.top + bytes > heap.machine_code - 1; }
ALWAYS_INLINE void drop_lowest_tier(void) { call_hook((void (*)(void))heap.machine_code); }
void drop_machine_code(void);
/* Collects, and then drops it, unless the heap can grow that much without. */
void keep_clear_of_machine_code(uint32_t bytes);

typedef void Visitor(uint32_t *address);
void visit_items(Block *block, Visitor *visit);
/* Tracing chains the blocks that it reaches through their `link`, from `trace_head` on. */
#define LAST_LINK 1
extern Block trace_head;
void begin_trace(void);
void reach(uint32_t *address);
void end_trace(void);
ALWAYS_INLINE Block *next_traced(const Block *block) { return (Block *)(uint32_t)block->link; }
#define FOR_EACH_TRACED(block) \
    for (Block *block = next_traced(&trace_head); (uint32_t)block != LAST_LINK; block = next_traced(block))
/* Points everything at the `forward` addresses of the blocks that have a `link`. */
void follow_forwarding(void);

/* memory.c */
void move_bytes(uint32_t to, uint32_t from, uint32_t bytes);
extern bool far_writes_pending;
/* A read of DRAM can overtake a write to the same address, so this comes before each one. */
void settle_far_writes(void);

/* image.c */
void write_header(Block *to, uint32_t size, uint32_t form, uint32_t length, uint32_t data);
/* Returns the size of the values' image, and writes it unless `to` is 0. */
uint32_t export_image(const uint16_t *slots, uint32_t count, uint32_t to, bool copy_far_items);
/* Takes the image that lies at the top of the heap into it, and returns its first block. */
Block *import_image(uint32_t bytes, uint32_t far_bytes);
