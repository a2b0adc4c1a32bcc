/* Setting out on an array statement: its axes, and this core's share of them. */
#include "chunks.h"

#define SHORT_ROW 8

struct Walk walk;

HANDLER(chunk_of)
{
    Block *vector = allocate_near(make_form(TAG_ARRAY, ITEM_BYTE), sizeof(Operand) - sizeof(Block), 0);
    vector->item = block_of(B)->item;
    give(low, reference(vector));
}

/* Broadcasts it to the shape in `made`. */
static NEVER_INLINE void add_operand(const Value *like, const Value *array, Operand *own)
{
    read_layout(&given, array);
    own->shift = item_shift(own->vector.item);
    own->at = block_of(array)->data + (given.first << own->shift);
    own->window.bytes = 0;
    for (uint32_t i = 1; i <= larger(given.count, made.count); i++) {
        const Axis *axis = given.axes + given.count - i;
        bool is_single = i > given.count || axis->length == 1;
        if (!is_single && (i > made.count || axis->length != made.axes[made.count - i].length))
            fault(FAULT_STRETCH, array->bits, like->bits);
        own->strides[i - 1] = is_single ? 0 : axis->stride << own->shift;
    }
    *walk.end++ = own;
}

/* Joins the axes that lie end to end in every operand, and puts a long one innermost. Gives the number of elements. */
static NEVER_INLINE uint32_t order_axes(void)
{
    uint32_t size = 1, last = 0;
    walk.lengths[0] = 1;
    for (uint32_t axis = 0; axis < made.count; axis++) {
        uint32_t length = made.axes[made.count - 1 - axis].length;
        bool continues = size > 1;
        if (length == 1) continue;
        FOR_EACH_OPERAND(own) continues &= own->strides[axis] == int_multiply(own->strides[last], walk.lengths[last]);
        if (!continues) {
            walk.lengths[last += size > 1] = 1;
            FOR_EACH_OPERAND(own) own->strides[last] = own->strides[axis];
        }
        walk.lengths[last] = int_multiply(walk.lengths[last], length);
        size = int_multiply(size, length);
    }
    walk.dimensions = last + 1;
    if (last && walk.lengths[0] < SHORT_ROW && walk.lengths[1] > SHORT_ROW) {
        uint32_t kept = walk.lengths[0];
        walk.lengths[0] = walk.lengths[1], walk.lengths[1] = kept;
        FOR_EACH_OPERAND(own) kept = own->strides[0], own->strides[0] = own->strides[1], own->strides[1] = kept;
    }
    return size;
}

__attribute__((noipa)) uint32_t share_from(uint32_t rank, uint32_t size)
{
    return smaller(int_multiply(round_up(uint_divmod(size - 1, team.size) + 1), rank), size);
}

static NEVER_INLINE void find_share(uint32_t size)
{
    uint32_t first = size && team.rank ? share_from(team.rank, size) : 0;
    walk.left = (size && team.rank + 1 < team.size ? share_from(team.rank + 1, size) : size) - first;
    for (uint32_t axis = 0; axis < walk.dimensions; axis++) {
        uint64_t digit = first ? uint_divmod(first, walk.lengths[axis]) : 0;
        first = digit, walk.indexes[axis] = digit >> 32;
        FOR_EACH_OPERAND(own) own->at += int_multiply(own->strides[axis], digit >> 32);
    }
    /* From here on, each outer stride is the step from the end of the axis within it. */
    for (uint32_t axis = walk.dimensions; --axis;)
        FOR_EACH_OPERAND(own) own->strides[axis] -= int_multiply(own->strides[axis - 1], walk.lengths[axis - 1]);
}

HANDLER(start_chunks)
{
    const uint16_t *pairs = listed_operands(2, FIELD_C), *end = pairs + FIELD_C;
    reserve(LEAST_POOL, 0, 0);
    walk.pool_bytes = smaller(end_of_room() - heap.top, LARGEST_POOL);
    read_layout(&made, A);
    walk.end = walk.operands, walk.stores = FIELD_B, walk.pending_at = walk.is_in_rows = 0;
    for (; pairs < end; pairs += 2) add_operand(A, operand(pairs, 0), (Operand *)operand(pairs, 1)->bits);
    find_share(order_axes());
    if (walk.stores) note_change(block_of(A));
    settle_far_writes();
    next_instruction();
}

