/* Collectives of arrays and lists, in which every link carries a piece at once.

   The partners of a round halve the part that they have in common, and each goes on with one half. Then they meet
   again in the opposite order, and join their halves. So a core sends an array about twice, whatever the cores. */
#include "collectives.h"

/* With fewer bytes, the second meeting would cost more than the halving saves. */
#define HALVED_TO_SPREAD 1024
#define HALVED_TO_COMBINE 384
#define CHUNK 640 /* the bytes that wait in free memory to be combined */
#define NOT_WANTED 0

/* Of a block's items, in bytes. */
typedef struct {
    uint32_t from, to;
} Part;

/* By round: the half that this core kept, or nothing if the part was not halved. */
static Part kept[COLLECTIVE_ROUNDS];

/* Narrows `*part` to what this core goes on with, and returns what its partner does. */
ALWAYS_INLINE Part halve(const Round *round, Part *part, uint32_t least)
{
    Part other = *part, *own = &kept[round - rounds.all];
    own->to = 0;
    if (round == rounds.twin || other.to - other.from < least) return other;
    uint32_t middle = (other.from + other.to) >> 4 << 3;
    if (is_lower(round)) part->to = other.from = middle;
    else part->from = other.to = middle;
    *own = *part;
    return other;
}

static NEVER_INLINE void hand_to_twin(const Block *block, bool is_wanted)
{
    uint32_t bytes = stands_for_twin() ? items_bytes(block) : 0;
    swap(rounds.twin, is_wanted && !stands_for_twin() ? block->data : NOT_WANTED, block->data, 0, bytes);
}

/* This core has had all of its part since the round `complete`. */
static NEVER_INLINE void join_halves(const Block *block, const Round *complete)
{
    for (Round *round = rounds.end; round-- > rounds.all;) {
        const Part *half = &kept[round - rounds.all];
        if (half->to) swap(round, round < complete ? block->data : NOT_WANTED, block->data, half->from, half->to);
    }
    if (rounds.twin) hand_to_twin(block, complete > rounds.all);
}

/* `complete` is the first round for the root, and the end for the others until a partner gives them their part. */
static NEVER_INLINE void spread(const Block *block, const Round *complete)
{
    Part part = {0, items_bytes(block)};
    FOR_EACH_ROUND(round) {
        Part other = halve(round, &part, HALVED_TO_SPREAD);
        bool has_it = complete <= round;
        if (!has_it) other.to = other.from;
        if (swap(round, has_it ? NOT_WANTED : block->data, block->data, other.from, other.to)) complete = round + 1;
    }
    join_halves(block, complete);
}

static NEVER_INLINE Value outcome(const Value *out, const Block *block)
{
    if (out->tag == TAG_NONE) return reference(block);
    if (block != block_of(out)) copy_to_out(out, block, true);
    return *out;
}

/* Only scalars and arrays can come. */
HANDLER(broadcast_array)
{
    const uint16_t *more = more_operands();
    const Value *out = operand(more, 0);
    OutCheck *check = routine(more, 1);
    uint32_t root = as_rank(C);
    Value announced = announce(B, root, COLLECTIVE_BCAST + root);
    Block *block = check ? check(out) : 0;
    if (!is_outline(announced)) return give(low, announced);
    const Round *complete = rounds.end;
    if (launch.rank == root) block = block_of(B), complete = rounds.all;
    else if (!block) block = allocate_incoming(0);
    settle_far_writes();
    spread(block, complete);
    if (launch.rank != root) return give(low, outcome(out, block));
    if (out->tag != TAG_NONE) copy_to_out(out, block, false);
    give(low, *B);
}

/* The block must not move, so the caller has reserved a CHUNK beyond it. */
static NEVER_INLINE void reduce_in_place(const Block *block, uint32_t collective, ItemCombiner *combine)
{
    uint32_t data = block->data, scratch = heap.top + low_bits(data, 3);
    Part part = {0, items_bytes(block)};
    FOR_EACH_ROUND(round) {
        Part other = halve(round, &part, HALVED_TO_COMBINE);
        Combination how = {collective, block->item, is_lower(round)};
        for (uint32_t own = part.from; own < part.to || other.from < other.to; own += CHUNK, other.from += CHUNK) {
            uint32_t chunk = other.from < other.to ? smaller(other.to - other.from, CHUNK) : 0;
            uint32_t bytes = swap(round, scratch, data + other.from, 0, chunk);
            if (bytes) combine(data + own, scratch, bytes, how);
        }
    }
    join_halves(block, rounds.end);
}

/* Room for a new block and the scratch beyond it, or for that alone. */
static NEVER_INLINE void reserve_scratch(uint32_t header, uint32_t bytes)
{
    reserve((header ? header + round_up(bytes) : 0) + smaller(round_up(bytes), CHUNK) + 8, 0, 0);
}

/* Rank 0's array is `incoming`. */
static NEVER_INLINE void require_like_incoming(const Block *own)
{
    if (!has_incoming_dtype(own)) fault(FAULT_UNEQUAL_DTYPES, own->item, incoming.block.item);
    if (!has_incoming_shape(own)) fault(FAULT_UNEQUAL_SHAPES, (uint32_t)own, (uint32_t)&incoming);
}

HANDLER(reduce_array)
{
    const uint16_t *more = more_operands();
    more_operands();
    const Value *out = operand(more, 0);
    OutCheck *check = routine(more, 1);
    if (block_of(B)->item == ITEM_COMPLEX && is_extreme(C->bits)) fault(FAULT_NOT_A_NUMBER, TAG_OBJECT, 0);
    announce(B, 0, COLLECTIVE_ARRAYS + C->bits);
    require_like_incoming(block_of(B));
    incoming.block.item = block_of(B)->item;
    bool is_direct = check && check(out);
    reserve_scratch(is_direct ? 0 : sizeof(incoming), items_bytes(block_of(B)));
    Block *total = is_direct ? block_of(out) : allocate_incoming(0);
    copy_all_items(total->data, block_of(B));
    reduce_in_place(total, C->bits + more[2], routine(more + 3, C->bits - COLLECTIVE_SUM));
    give(low, outcome(out, total));
}

/* A length, above a kind of item. Lists whose kinds differ are combined as whole values. */
static Value combine_lengths(Value a, Value b, __attribute__((unused)) uint32_t collective)
{
    if ((a.bits ^ b.bits) >> 8) fault(FAULT_UNEQUAL_LENGTHS, a.bits >> 8, b.bits >> 8);
    return value(a.bits == b.bits ? a.bits : a.bits >> 8 << 8 | ITEM_SCALARS, TAG_NONE);
}

HANDLER(match_length)
{
    combine_all(value(A->bits << 8, TAG_NONE), COLLECTIVE_TUPLES, combine_lengths);
    next_instruction();
}

/* Items that all have one tag are stored as their bits alone. The list is the last block. */
static NEVER_INLINE Value narrowed(Block *list)
{
    const Value *items = (Value *)list->data;
    uint32_t length = list->length, tag = length ? items[0].tag : TAG_INT;
    for (uint32_t i = 1; i < length; i++)
        if (items[i].tag != tag) return reference(list);
    for (uint32_t i = 0; i < length; i++) ((uint32_t *)items)[i] = items[i].bits;
    list->item = tag;
    heap.top = round_up(list->data + (length << 2));
    list->size = heap.top - (uint32_t)list;
    return reference(list);
}

/* The tag of all its numbers, or ITEM_SCALARS. */
static NEVER_INLINE uint32_t kind_of_numbers(const Block *list)
{
    uint32_t kind = list->item;
    if (kind - TAG_INT <= TAG_FLOAT - TAG_INT) return kind;
    kind = ITEM_SCALARS;
    for (uint32_t i = 0; i < list->length; i++) {
        uint32_t tag = load_item(list, i).tag;
        if (!is_number(tag)) plain_fault(FAULT_NOT_REDUCIBLE);
        kind = tag != TAG_BOOL && (!i || tag == kind) ? tag : ITEM_SCALARS;
    }
    return kind;
}

HANDLER(reduce_list)
{
    const uint16_t *more = more_operands();
    more_operands();
    uint32_t length = block_of(B)->length, operation = C->bits;
    Value own = value(length << 8 | kind_of_numbers(block_of(B)), TAG_NONE);
    uint32_t kind = low_bits(combine_all(own, COLLECTIVE_LISTS + operation, combine_lengths).bits, 8);
    reserve_scratch(sizeof(Block), length << item_shift(kind));
    Block *total = allocate_near(make_form(TAG_LIST, kind), length, 0);
    if (kind == block_of(B)->item && kind != ITEM_SCALARS) copy_all_items(total->data, block_of(B));
    else
        for (uint32_t i = 0; i < length; i++) {
            Value item = load_item(block_of(B), i);
            store_item(total, i, value(item.bits, is_extreme(operation) ? item.tag : larger(item.tag, TAG_INT)));
        }
    reduce_in_place(total, operation + more[0], routine(more + 1, operation - COLLECTIVE_SUM));
    give(low, kind == ITEM_SCALARS ? narrowed(total) : reference(total));
}

/* Each core has its own part of the block, and the parts lie in order of rank. */
static NEVER_INLINE void gather(const Block *block, Part part)
{
    FOR_EACH_ROUND(round) {
        uint32_t bytes = swap(round, block->data, block->data, part.from, part.to);
        if (is_lower(round)) part.to += bytes;
        else part.from -= bytes;
    }
    if (rounds.twin) hand_to_twin(block, true);
}

/* Makes `incoming` as long as all the cores' arrays together, and returns how long those before this core's are. */
static NEVER_INLINE uint32_t add_up_lengths(uint32_t own)
{
    uint32_t total = own, before = 0;
    FOR_EACH_ROUND(round) {
        uint32_t other = trade(total, round);
        total += other;
        if (!is_lower(round)) before += other;
    }
    if (rounds.twin) {
        uint32_t its_total = trade(total, rounds.twin), its_before = trade(before, rounds.twin);
        if (!stands_for_twin()) total = its_total, before += its_before;
    }
    incoming.block.length = total;
    return before;
}

HANDLER(gather_arrays)
{
    const uint16_t *more = more_operands();
    OutCheck *check = routine(more, 0);
    announce(B, 0, COLLECTIVE_GATHER_ARRAYS);
    uint32_t length = block_of(B)->length, first_length = incoming.block.length;
    incoming.block.length = length;
    if (!has_incoming_shape(block_of(B))) incoming.block.length = first_length; /* for the error */
    require_like_incoming(block_of(B));
    incoming.block.item = block_of(B)->item;
    uint32_t before = add_up_lengths(length);
    Block *whole = check ? check(C) : 0;
    if (!whole) whole = allocate_incoming(0);
    if (whole->extra_dimensions) before = int_multiply(before, incoming.shape[0]);
    uint32_t from = before << item_shift(whole->item);
    Part part = {from, from + items_bytes(block_of(B))};
    copy_all_items(whole->data + from, block_of(B));
    gather(whole, part);
    give(low, outcome(C, whole));
}

HANDLER(gather_scalars)
{
    if (combine_all(value(0, is_reference(B->tag) ? TAG_NONE : TAG_UNBOUND), COLLECTIVE_GATHER_VALUES, 0).tag)
        return give(low, value(0, TAG_NONE));
    Block *list = allocate_near(make_form(TAG_LIST, ITEM_SCALARS), launch.count, 0);
    ((Value *)list->data)[launch.rank] = *B;
    gather(list, (Part){launch.rank << 3, (launch.rank + 1) << 3});
    give(low, narrowed(list));
}
