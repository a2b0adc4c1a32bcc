/* Messages between the cores of a launch.

   A core only ever writes to its peers and reads its own memory. Writes from one core to another arrive in
   order, so a flag written after its data cannot overtake it. A send is a rendezvous: the sender offers a
   value, the receiver answers, and for a list or array the sender then writes it where the answer says. */
#include "waiting.h"

#define OFFERS ((volatile Value *)mesh.offers)
#define ROUNDS ((volatile Value *)mesh.rounds)
#define TAG_BITS 4
#define TAKEN 1 /* the answer for a value that needs no delivery */

typedef uint32_t ImageWriter(const Value *value, uint32_t to);

ALWAYS_INLINE uint64_t pair_at(const uint32_t *words, uint32_t i, bool is_aligned)
{
    return is_aligned ? ((const uint64_t *)words)[i] : double_word(words[2 * i], words[2 * i + 1]);
}

ALWAYS_INLINE void push_eight(volatile uint64_t *target, const uint32_t *source, bool is_aligned)
{
    uint64_t pairs[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) pairs[i] = pair_at(source, i, is_aligned);
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) target[i] = pairs[i];
}

/* `to` and `bytes` are multiples of 8, but a view's items may start anywhere. */
static NEVER_INLINE void push_items(uint32_t to, uint32_t from, uint32_t bytes)
{
    volatile uint64_t *target = (uint64_t *)to, *end = (uint64_t *)(to + bytes);
    const uint32_t *source = (uint32_t *)(from >> 2 << 2);
    uint32_t shift = low_bits(from, 2) << 3;
    if (shift)
        for (uint32_t rest = 32 - shift; target < end; source += 2)
            *target++ = double_word(source[0] >> shift | source[1] << rest, source[1] >> shift | source[2] << rest);
    for (; target + 8 <= end; source += 16, target = (uint64_t *)unmerged((uint32_t)(target + 8)))
        low_bits(from, 3) ? push_eight(target, source, false) : push_eight(target, source, true);
    for (; target < end; source += 2) *target++ = pair_at(source, 0, false);
}

/* As export_image. A plain run of numbers needs no tracing, which would cost more than a short row's items. */
uint32_t write_image(const Value *sent, uint32_t to)
{
    const Block *block = block_of(sent);
    if (holds_references(block->item) || block->far || block->extra_dimensions) {
        uint16_t slot = (uint32_t)sent;
        return export_image(&slot, 1, to, true);
    }
    uint32_t first = sizeof(Block) + sizeof(Value), items = round_up(items_bytes(block));
    if (to) {
        write_header((Block *)to, first, make_form(TAG_TUPLE, ITEM_MIXED), 1, sizeof(Block));
        *(Value *)(to + sizeof(Block)) = value(first, sent->tag);
        write_header((Block *)(to + first), sizeof(Block) + items, *form_of(block), block->length,
                     first + sizeof(Block));
        push_items(to + first + sizeof(Block), block->data, items);
    }
    return first + sizeof(Block) + items;
}

ALWAYS_INLINE uint32_t in_peer(uint32_t rank, volatile void *here) { return launch.members[rank] + (uint32_t)here; }

/* One double word, which arrives whole. */
ALWAYS_INLINE void post_value(uint32_t rank, volatile Value *here, Value posted)
{
    *(volatile uint64_t *)in_peer(rank, here) = (uint64_t)posted.tag << 32 | posted.bits;
}

static NEVER_INLINE uint32_t as_rank(const Value *given)
{
    uint32_t rank = given->tag == TAG_INT ? (int32_t)given->bits : as_index(*given);
    if (rank >= launch.count) fault(FAULT_NO_SUCH_CORE, rank, launch.count);
    mesh_used = true;
    return rank;
}

static NEVER_INLINE void await_either(volatile uint32_t *first, volatile uint32_t *second, uint32_t peers)
{
    begin_wait(peers);
    while (!(*first | *second)) allow_stop();
    end_wait();
}

ALWAYS_INLINE uint32_t take_word(volatile uint32_t *word, uint32_t rank)
{
    if (!*word) await_either(word, word, 1 << rank);
    uint32_t taken = *word;
    *word = 0;
    return taken;
}

ALWAYS_INLINE void offer(const Value *sent, uint32_t rank, ImageWriter *write)
{
    Value offered = *sent;
    if (is_reference(offered.tag)) offered.bits = write(sent, 0);
    post_value(rank, &OFFERS[launch.rank], offered);
}

static NEVER_INLINE void deliver(const Value *sent, uint32_t rank, ImageWriter *write)
{
    uint32_t address = take_word(&mesh.answer, rank);
    if (address == TAKEN) return;
    write(sent, launch.members[rank] + address);
    *(volatile uint32_t *)in_peer(rank, &mesh.delivered) = 1;
}

static NEVER_INLINE Value accept(uint32_t rank, Value *replaced)
{
    uint32_t tag = take_word(&OFFERS[rank].tag, rank), bits = OFFERS[rank].bits;
    if (is_reference(tag)) reserve(bits, 0, replaced);
    *(volatile uint32_t *)in_peer(rank, &mesh.answer) = is_reference(tag) ? heap.top : TAKEN;
    return value(bits, tag);
}

ALWAYS_INLINE Value take_delivery(Value accepted, uint32_t rank)
{
    if (!is_reference(accepted.tag)) return accepted;
    take_word(&mesh.delivered, rank);
    __asm__ volatile("" ::: "memory");
    return *(Value *)import_image(accepted.bits, 0)->data;
}

static NEVER_INLINE void send(const Value *sent, uint32_t rank, ImageWriter *write)
{
    offer(sent, rank, write);
    deliver(sent, rank, write);
}

static NEVER_INLINE Value receive(uint32_t rank, Value *replaced)
{
    return take_delivery(accept(rank, replaced), rank);
}

HANDLER(send)
{
    send(A, as_rank(B), (ImageWriter *)FIELD_C);
    next_instruction();
}

HANDLER(receive) { give(low, receive(as_rank(B), FIELD_C ? A : 0)); }
HANDLER(probe) { give(low, value(OFFERS[as_rank(B)].tag != 0, TAG_BOOL)); }

/* Either half may have to come first: the peer may be using send and recv, in either order. */
HANDLER(exchange)
{
    const uint16_t *more = more_operands();
    uint32_t target = as_rank(C), source = operand(more, 0) == C ? target : as_rank(operand(more, 0));
    ImageWriter *write = routine(more, 1);
    offer(B, target, write);
    await_either(&mesh.answer, &OFFERS[source].tag, 1 << target | 1 << source);
    bool answered = mesh.answer;
    if (answered) deliver(B, target, write);
    Value accepted = accept(source, 0);
    if (!answered) deliver(B, target, write);
    give(low, take_delivery(accepted, source));
}

/* Cores that disagree on the collective wait for ever, and the host says where each one is. */
ALWAYS_INLINE Value take_partial(volatile Value *round, uint32_t rank, uint32_t collective)
{
    if (round->tag >> TAG_BITS != collective) {
        begin_wait(1 << rank);
        while (round->tag >> TAG_BITS != collective) allow_stop();
        end_wait();
    }
    Value partial = value(round->bits, low_bits(round->tag, TAG_BITS));
    round->tag = 0;
    return partial;
}

/* Recursive doubling. Both partners combine in rank order, so every core gets the same bits. Ranks past the
   largest power of two go through a partner below it. */
static NEVER_INLINE Value combine_all(Value own, uint32_t collective, Combiner *combine)
{
    uint32_t rank = launch.rank, count = launch.count, label = collective << TAG_BITS, paired = CORES;
    volatile Value *round = collectives_done++ & 1 ? ROUNDS + COLLECTIVE_ROUNDS : ROUNDS, *outer = round++;
    mesh_used = true;
    while (paired > count) paired >>= 1;
    uint32_t outsider = rank ^ paired;
    if (rank >= paired) {
        post_value(outsider, outer, value(own.bits, own.tag | label));
        return take_partial(outer, outsider, collective);
    }
    if (outsider < count) own = combine(own, take_partial(outer, outsider, collective), collective);
    for (uint32_t distance = 1; distance < paired; distance <<= 1, round++) {
        uint32_t partner = rank ^ distance;
        post_value(partner, round, value(own.bits, own.tag | label));
        Value other = take_partial(round, partner, collective);
        if (collective != COLLECTIVE_SYNC)
            own = partner < rank ? combine(other, own, collective) : combine(own, other, collective);
    }
    if (outsider < count) post_value(outsider, outer, value(own.bits, own.tag | label));
    return own;
}

HANDLER(sync)
{
    combine_all(value(0, TAG_UNBOUND), A->bits, combine_nothing);
    next_instruction();
}

HANDLER(reduce)
{
    const uint16_t *more = more_operands();
    Value own = *B;
    if (!is_number(own.tag)) fault(FAULT_NOT_A_NUMBER, own.tag, 0);
    if (C->bits == COLLECTIVE_SUM || C->bits == COLLECTIVE_PROD) own.tag = larger(own.tag, TAG_INT);
    give(low, combine_all(own, C->bits + more[1], routine(more, 0)));
}

/* A scalar rides on the barrier. Anything else follows it, down a tree. */
HANDLER(broadcast)
{
    ImageWriter *write = routine(more_operands(), 0);
    uint32_t root = as_rank(C), count = launch.count;
    uint32_t place = launch.rank >= root ? launch.rank - root : launch.rank + count - root;
    Value shared = place || is_reference(B->tag) ? value(0, TAG_UNBOUND) : *B;
    shared = combine_all(shared, COLLECTIVE_BCAST + root, combine_nothing);
    if (shared.tag != TAG_UNBOUND) return give(low, shared);
    if (!place) heap_scratch = *B;
    for (uint32_t distance = 1; distance < count; distance <<= 1) {
        uint32_t partner = place ^ distance, peer = partner + root < count ? partner + root : partner + root - count;
        if (place < distance && partner < count) send(&heap_scratch, peer, write);
        else if (partner < distance) heap_scratch = receive(peer, 0);
    }
    shared = heap_scratch;
    heap_scratch.tag = TAG_UNBOUND;
    give(low, shared);
}
