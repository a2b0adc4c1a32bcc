/* Collectives of scalars, on which the others build. */
#include "collectives.h"

struct Rounds rounds;

Value plan_rounds(Value kept)
{
    uint32_t rank = launch.rank, places = CORES, slot = (uint32_t)mesh.rounds;
    while (places > launch.count) places >>= 1;
    uint32_t twins = launch.count - places, place = rank - twins, partner = rank ^ 1, distance = 1;
    Round *round = rounds.all;
    rounds_planned = mesh_used = true;
    rounds.twin = 0;
    if (rank < 2 * twins) {
        rounds.twin = round;
        place = rank >> 1;
        if (!stands_for_twin()) places = 0;
    }
    for (bool takes_part = rounds.twin;; takes_part = true, distance <<= 1, slot += 2 * sizeof(Value)) {
        if (takes_part) *round++ = (Round){slot, slot + sizeof(Value), launch.members[partner], 1 << 16 << partner};
        if (distance >= places) break;
        partner = (place ^ distance) + smaller(place ^ distance, twins);
    }
    rounds.end = round;
    return kept;
}

HANDLER(sync)
{
    combine_all(value(0, TAG_UNBOUND), A->bits, 0);
    next_instruction();
}

#define LETTERS(a, b, c, d) ((uint32_t)(a) | (b) << 8 | (c) << 16 | (d) << 24)

HANDLER(reduction_code)
{
    const Block *name = block_of(B);
    uint32_t code = 0;
    if (LIKELY(B->tag == TAG_STR) && LIKELY(low_bits(*form_of(name), 8) == ITEM_BYTE)) {
        uint32_t letters = *(uint32_t *)name->data, length = name->length;
        uint32_t three = letters << 8 | length, four = letters ^ LETTERS('p', 'r', 'o', 'd');
        code = three == LETTERS(3, 's', 'u', 'm') ? COLLECTIVE_SUM : code;
        code = three == LETTERS(3, 'm', 'i', 'n') ? COLLECTIVE_MIN : code;
        code = three == LETTERS(3, 'm', 'a', 'x') ? COLLECTIVE_MAX : code;
        code = four | (length ^ 4) ? code : COLLECTIVE_PROD;
        code = length >> 8 ? 0 : code;
    }
    give(low, value(code, TAG_INT));
}

Value announce(const Value *own, uint32_t root, uint32_t collective)
{
    bool is_root = launch.rank == root;
    Value announced = !is_root ? value(0, TAG_UNBOUND) : own->tag == TAG_ARRAY ? outline_of(block_of(own)) : *own;
    announced = combine_all(announced, collective, 0);
    expect(announced);
    if (announced.tag < SHAPE_FOLLOWS) return announced;
    for (uint32_t axis = 1, row_items = 1; axis <= incoming.block.extra_dimensions; axis++) {
        Value length = is_root ? value(shape_of(block_of(own))[axis], TAG_NONE) : value(0, TAG_UNBOUND);
        incoming.shape[axis] = combine_all(length, collective, 0).bits;
        incoming.shape[0] = row_items = int_multiply(row_items, incoming.shape[axis]);
    }
    return announced;
}

/* A scalar rides on the barrier. */
HANDLER(broadcast_scalar)
{
    uint32_t root = as_rank(C);
    give(low, combine_all(launch.rank == root ? *B : value(0, TAG_UNBOUND), COLLECTIVE_BCAST + root, 0));
}

/* Anything else follows it, down a tree. After the barrier, none of the kernel's own messages can be in the way. */
HANDLER(broadcast)
{
    const uint16_t *more = more_operands();
    Value *out = operand(more, 0);
    OutCheck *check = routine(more, 1);
    uint32_t root = as_rank(C), count = launch.count;
    uint32_t place = launch.rank >= root ? launch.rank - root : launch.rank + count - root;
    Value shared = announce(B, root, COLLECTIVE_BCAST + root);
    if (check) check(out);
    if (!is_reference(low_bits(shared.tag, 8))) return give(low, shared);
    if (!place) heap_scratch = *B;
    for (uint32_t distance = 1; distance < count; distance <<= 1) {
        uint32_t partner = place ^ distance, peer = partner + root < count ? partner + root : partner + root - count;
        if (place < distance && partner < count) send(&heap_scratch, peer);
        else if (partner < distance) heap_scratch = receive(peer, routine(more, 2), out);
    }
    shared = heap_scratch;
    heap_scratch.tag = TAG_UNBOUND;
    if (!place && out->tag != TAG_NONE) copy_to_out(out, block_of(B), false);
    give(low, shared);
}
