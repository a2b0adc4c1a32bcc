/* Messages from one core to another.

   A send is a rendezvous. The sender offers a scalar, an outline or the size of an image, and the receiver answers.
   For all but a scalar the answer is an address, to which the sender writes before it sets `delivered`.
   An outline whose shape follows takes two such turns: one for the shape, and then one for the items. */
#include "mesh.h"

#define ANYWHERE 0xFFFFFFFF

/* The send and the receive in hand. */
static struct {
    uint32_t start, end; /* of the sent items, until blocks move. A scalar has none, and an image may have any */
    const Value *sent;
    uint32_t target;  /* its global address */
    uint32_t awaited; /* a bit for its rank, until it has everything */
    uint32_t is_over;
    Value *out; /* unless 0, `received` is to be copied there */
    uint32_t image_bytes;
    Value received; /* unless that is an image */
} __attribute__((aligned(8))) talk;

uint32_t as_rank(const Value *given)
{
    uint32_t rank = LIKELY(given->tag == TAG_INT) ? (int32_t)given->bits : as_index(*given);
    if (rank >= launch.count) fault(FAULT_NO_SUCH_CORE, rank, launch.count);
    mesh_used = true;
    return rank;
}

static NEVER_INLINE uint32_t write_image(uint32_t to)
{
    uint16_t slot = (uint32_t)talk.sent;
    return export_image(&slot, 1, to, true);
}

/* As items_bytes, which takes two calls. */
ALWAYS_INLINE uint32_t bytes_of(const Block *block, Value outline)
{
    uint32_t bytes = block->length << item_shift(unmerged(outline.tag << 16) >> 24);
    return LIKELY(!(outline.tag >> 16)) ? bytes : (uint32_t)int_multiply(bytes, shape_of(block)[0]);
}

ALWAYS_INLINE bool is_far(const Block *block) { return unmerged(*form_of(block) << 8) >> 24; }

static NEVER_INLINE void offer_without_outline(const Value *sent, uint32_t to)
{
    Value announced = *sent;
    talk.start = talk.end = 0;
    if (is_reference(announced.tag)) talk.end = ANYWHERE, announced.bits = write_image(0);
    post_value(to, announced);
}

static NEVER_INLINE void offer(const Value *sent, uint32_t rank)
{
    const Block *block = block_of(sent);
    talk.sent = sent;
    talk.target = launch.members[rank];
    talk.awaited = 1 << rank;
    talk.is_over = false;
    uint32_t to = talk.target + (uint32_t)&OFFERS[launch.rank];
    if (UNLIKELY(sent->tag != TAG_ARRAY) && (sent->tag < TAG_BYTES || !block->item || holds_references(block->item)))
        return offer_without_outline(sent, to);
    Value outline = outline_of(block);
    post_value(to, outline);
    talk.start = block->data;
    talk.end = block->data + bytes_of(block, outline);
    if (UNLIKELY(is_far(block))) settle_far_writes();
}

ALWAYS_INLINE void serve_answer(void)
{
    uint32_t address = mesh.answer, to = talk.target + address, bytes = talk.end - talk.start, note = DELIVERY_OTHER;
    const Block *block = block_of(talk.sent);
    mesh.answer = 0;
    if (UNLIKELY(address == (uint32_t)incoming.shape)) {
        push(to, (uint32_t)shape_of(block), shape_bytes(block->extra_dimensions));
    } else {
        talk.awaited = 0;
        talk.is_over = true;
        if (UNLIKELY(address == TAKEN)) return;
        if (UNLIKELY(bytes == ANYWHERE)) write_image(to), note = DELIVERY_IMAGE;
        else note += bytes << DELIVERY_BYTES_SHIFT, push(to, block->data, bytes);
    }
    *(volatile uint32_t *)(talk.target + (uint32_t)&mesh.delivered) = note;
}

/* Serves this core's own offer meanwhile, since the peer may be waiting for that, at once or round a ring.

   `writer` is the global address of a core that is to write to this heap, or 0. The end of a launch may move the
   blocks, so a stop must wait for that core's end too. It clears `mesh_used` once all its writes have landed. */
static NEVER_INLINE void await_word(volatile uint32_t *word, uint32_t peers, uint32_t writer)
{
    do {
        begin_wait(peers | talk.awaited);
        while (!(*word | mesh.answer))
            if (is_stopped() && (!writer || !*(volatile bool *)(writer + (uint32_t)&mesh_used)))
                plain_fault(FAULT_STOPPED);
        end_wait();
        if (mesh.answer) serve_answer();
    } while (!*word);
}

ALWAYS_INLINE void finish_sending(void)
{
    if (UNLIKELY(talk.awaited)) await_word(&talk.is_over, 0, 0);
}

uint32_t receive_anew(Value announced, Value *slot)
{
    Value *replaced = slot && is_reference(slot->tag) ? slot : 0;
    talk.received = announced;
    if (is_outline(announced)) {
        expect(announced);
        talk.received.tag = low_bits(announced.tag, 8);
        talk.received.bits = (uint32_t)allocate_incoming(replaced);
        return block_of(&talk.received)->data;
    }
    if (!is_reference(announced.tag)) return TAKEN;
    reserve(talk.image_bytes = announced.bits, 0, replaced);
    return heap.top;
}

ALWAYS_INLINE bool is_being_sent(uint32_t start, uint32_t bytes)
{
    return start < talk.end && talk.start < start + bytes;
}

static NEVER_INLINE uint32_t receive_into_any(Value announced, Value *out)
{
    expect(announced);
    const Block *array = check_out(out);
    if (array && !is_being_sent(array->data, items_bytes(array))) return array->data;
    if (out->tag != TAG_NONE) talk.out = out;
    return receive_anew(announced, 0);
}

uint32_t receive_into(Value announced, Value *out)
{
    const Block *array = block_of(out);
    talk.received = *out;
    if (LIKELY(out->tag == TAG_ARRAY)) {
        Value own = outline_of(array);
        uint32_t hindrances = (own.bits ^ announced.bits) | (own.tag ^ announced.tag) | own.tag / SHAPE_FOLLOWS;
        if (LIKELY(!hindrances) && LIKELY(!is_far(array)) && LIKELY(!is_being_sent(array->data, bytes_of(array, own))))
            return array->data;
    }
    return receive_into_any(announced, out);
}

ALWAYS_INLINE void have_delivered(uint32_t rank, uint32_t address)
{
    uint32_t source = launch.members[rank];
    *(volatile uint32_t *)(source + (uint32_t)&mesh.answer) = address;
    if (UNLIKELY(address == TAKEN)) return;
    await_word(&mesh.delivered, 1 << rank, source);
    mesh.delivered = 0;
}

static NEVER_INLINE void take_shape(uint32_t rank) { have_delivered(rank, (uint32_t)incoming.shape); }

/* When this returns, the offer is over too. */
static NEVER_INLINE Value receive_beside_offer(uint32_t rank, Receiver *make_room, Value *slot)
{
    volatile Value *theirs = &OFFERS[rank];
    talk.out = 0;
    talk.image_bytes = 0;
    if (UNLIKELY(!theirs->tag)) await_word(&theirs->tag, 1 << rank, 0);
    if (UNLIKELY(theirs->tag >= SHAPE_FOLLOWS)) take_shape(rank);
    Value announced = value(theirs->bits, theirs->tag);
    theirs->tag = 0;
    have_delivered(rank, make_room(announced, slot));
    finish_sending();
    __asm__ volatile("" ::: "memory");
    if (UNLIKELY(talk.image_bytes)) return *(Value *)import_image(talk.image_bytes, 0)->data;
    if (LIKELY(!talk.out)) return talk.received;
    copy_to_out(talk.out, block_of(&talk.received), true);
    return *talk.out;
}

void send(const Value *sent, uint32_t rank)
{
    offer(sent, rank);
    await_word(&talk.is_over, 0, 0);
}

Value receive(uint32_t rank, Receiver *make_room, Value *slot)
{
    talk.awaited = talk.end = 0; /* a launch that failed may have left an offer */
    return receive_beside_offer(rank, make_room, slot);
}

HANDLER(send)
{
    send(A, as_rank(B));
    next_instruction();
}

HANDLER(receive)
{
    const uint16_t *more = more_operands();
    give(low, receive(as_rank(B), routine(more, 0), more[1] ? A : C));
}

ALWAYS_INLINE uint32_t quick_rank(const Value *given)
{
    return LIKELY(given->tag == TAG_INT) && LIKELY(given->bits < launch.count) ? given->bits : as_rank(given);
}

/* Its operands from D on are read as words, since a load of a half word would stall. */
HANDLER(exchange)
{
    const uint32_t *more = (const uint32_t *)more_operands();
    uint32_t target = quick_rank(C), source = quick_rank((Value *)(more[0] & low_half));
    mesh_used = true;
    offer(B, target);
    give(low, receive_beside_offer(source, (Receiver *)more[1], (Value *)(more[0] >> 16)));
}

HANDLER(probe) { give(low, value(OFFERS[as_rank(B)].tag != 0, TAG_BOOL)); }

/* The search starts after the rank that it found last, so that no sender is passed over for ever. */
HANDLER(await_any)
{
    static uint32_t rank, found_in; /* the number of a launch */
    uint32_t all = (1 << launch.count) - 1, offers;
    begin_wait(launch.count == 1 ? all : all ^ 1 << launch.rank);
    do {
        allow_stop();
        offers = 0;
#pragma GCC unroll 16
        for (uint32_t peer = 0; peer < CORES; peer++) offers |= OFFERS[peer].tag;
    } while (!offers);
    end_wait();
    if (found_in != launch.number) found_in = launch.number, rank = CORES - 1;
    do rank = (rank + 1) % CORES;
    while (!OFFERS[rank].tag);
    give(low, value(rank, TAG_INT));
}
