/* What messages and collectives share.

   A core only ever writes to its peers and reads its own memory. Writes from one core to another arrive in
   order, so a flag written after its data cannot overtake it. */
#pragma once

#include "waiting.h"

#define OFFERS ((volatile Value *)mesh.offers)
#define TAKEN 1 /* the answer to the offer of a scalar */

ALWAYS_INLINE uint32_t in_peer(uint32_t rank, volatile void *here) { return launch.members[rank] + (uint32_t)here; }

/* One double word, which arrives whole. */
ALWAYS_INLINE void post_value(uint32_t address, Value posted)
{
    *(volatile uint64_t *)address = double_word(posted.bits, posted.tag);
}

ALWAYS_INLINE void answer(uint32_t rank, uint32_t address)
{
    *(volatile uint32_t *)in_peer(rank, &mesh.answer) = address;
}

/* An outline announces a run of items that hold no references. It has their block's length, and a tag with the block's
   item and extra dimensions above it. A matrix has its width above its length, unless the shape is to follow. */
#define SHAPE_FOLLOWS (1 << 19)

ALWAYS_INLINE Value outline_of(const Block *block)
{
    uint32_t form = *form_of(block), tag = unmerged(form << 16) >> 8 | form >> 24, length = block->length;
    if (LIKELY(!(tag >> 16))) return value(length, tag);
    uint32_t width = shape_of(block)[0];
    return (length | width) >> 16 | tag >> 17 ? value(length, tag | SHAPE_FOLLOWS) : value(width << 16 | length, tag);
}

ALWAYS_INLINE bool is_outline(Value announced) { return announced.tag >> 8; }

/* push.S: from and to any address, but the two ranges are apart. */
void push(uint32_t to, uint32_t from, uint32_t bytes);

/* landing.c */
/* The header of the list or array that is on its way. */
extern struct Incoming {
    Block block;
    uint32_t shape[MAX_DIMENSIONS];
} incoming;
/* Fills that in, but for a shape that follows. Anything but an outline gives it only a tag. */
void expect(Value announced);
bool has_incoming_shape(const Block *block);
bool has_incoming_dtype(const Block *array);
/* Faults unless `out` can take what is incoming. Returns its block if peers can write straight to that. */
typedef Block *OutCheck(const Value *out);
OutCheck check_out;
Block *allocate_incoming(Value *replaced);
void copy_all_items(uint32_t to, const Block *from);
/* Moves the items on to `out`, unless they lie there, and frees the block if it was allocated for them. */
void copy_to_out(const Value *out, const Block *landed, bool is_allocated);

/* mesh.c */
uint32_t as_rank(const Value *given);
void send(const Value *sent, uint32_t rank);
/* Gives the answer to an offer. The first has a slot whose old value need not fit beside it, and the second an out. */
typedef uint32_t Receiver(Value announced, Value *slot);
Receiver receive_anew, receive_into;
Value receive(uint32_t rank, Receiver *make_room, Value *slot);
