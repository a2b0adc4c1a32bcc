/* Moving the vectors on. */
#include "chunks.h"

ALWAYS_INLINE bool is_dense(const Operand *own) { return own->strides[0] == 1 << own->shift; }
ALWAYS_INLINE uint32_t place_of(const Operand *own) { return own->at + own->window.shift; }

ALWAYS_INLINE bool is_at_hand(const Operand *own) { return place_of(own) < CORE_BYTES && is_dense(own); }

/* Gives the copy the same place within a double word, so that whole ones can travel.
   Later operands that overlap it, as a stencil's do, come with it. */
static NEVER_INLINE uint32_t take_from_pool(Operand **first, uint32_t free, uint32_t count)
{
    Operand *own = *first;
    uint32_t from = place_of(own), lowest = from, highest = from, bytes = count << own->shift;
    bool is_stored = walk.stores && first == walk.operands, is_run = !is_stored && is_dense(own);
    for (uint32_t pass = 0; pass < 2; pass++) {
        for (Operand **each = first; each < (is_run ? walk.end : first + 1); each++) {
            uint32_t place = place_of(*each);
            if (place - from + bytes > 2 * bytes || (*each)->vector.data || (*each)->strides[0] != own->strides[0] ||
                (*each)->shift != own->shift)
                continue;
            if (pass) (*each)->vector.data = free + place - lowest;
            else lowest = smaller(lowest, place >> 3 << 3), highest = larger(highest, place);
        }
    }
    bytes = round_up(highest - lowest + bytes);
    if (is_stored) walk.pending_at = from;
    else if (is_run) start_read(free, lowest, 8, bytes >> 3, 3);
    else start_read(own->vector.data, from, own->strides[0], count, own->shift);
    return free + bytes;
}

static NEVER_INLINE uint32_t length_of_chunk(uint32_t count)
{
    uint32_t width = 0, room = walk.pool_bytes;
    FOR_EACH_OPERAND(own) {
        uint32_t before = own->at - own->window.from;
        if (UNLIKELY(before >= own->window.bytes)) find_window(&own->window, own->at), before = own->at - own->window.from;
        if (UNLIKELY(!is_dense(own))) count = count_within(&own->window, own->at, own->strides[0], count);
        else count = smaller(count, (own->window.bytes - before) >> own->shift);
        own->vector.data = 0;
        if (UNLIKELY(!is_at_hand(own))) width += 1 << own->shift, room -= 16;
    }
    if (LIKELY(!width) || (count < LARGEST_POOL && (uint32_t)int_multiply(count, width) <= room)) return count;
    room = uint_divmod(room, width);
    return room < 8 ? room : room >> 3 << 3;
}

/* After a whole row that was at hand, the next is too unless it leaves a window. */
ALWAYS_INLINE bool next_row(void)
{
    uint32_t count = walk.lengths[0];
    if (walk.left < count || walk.indexes[1] + 1 >= walk.lengths[1]) return false;
    FOR_EACH_OPERAND(own)
        if (own->at - own->window.from > own->window.bytes - (count << own->shift)) return false;
    FOR_EACH_OPERAND(own) own->vector.data = place_of(own), own->at += own->strides[1] + (count << own->shift);
    walk.left -= count, walk.indexes[1]++;
    return true;
}

static NEVER_INLINE bool next_chunk(void)
{
    if (walk.is_in_rows && next_row()) return true;
    const Operand *target = walk.operands[0];
    if (UNLIKELY(walk.pending_at))
        write_run(walk.pending_at, target->strides[0], target->vector.data, target->vector.length, target->shift);
    walk.pending_at = 0;
    if (UNLIKELY(!walk.left)) return false;
    uint32_t count = length_of_chunk(smaller(walk.lengths[0] - walk.indexes[0], walk.left)), free = heap.top;
    FOR_EACH_OPERAND(own) {
        own->vector.length = count;
        if (LIKELY(is_at_hand(own))) own->vector.data = place_of(own);
        else if (!own->vector.data) free = take_from_pool(each, free, count);
        own->at += LIKELY(own->strides[0] == 4) ? count << 2 : (uint32_t)int_multiply(own->strides[0], count);
    }
    walk.left -= count;
    walk.indexes[0] += count;
    for (uint32_t axis = 0; walk.indexes[axis] == walk.lengths[axis] && axis + 1 < walk.dimensions; walk.indexes[axis]++) {
        walk.indexes[axis++] = 0;
        FOR_EACH_OPERAND(own) own->at += own->strides[axis];
    }
    walk.is_in_rows = free == heap.top && count == walk.lengths[0];
    if (UNLIKELY(free != heap.top)) await_reads();
    return true;
}

HANDLER(next_chunk) { give(low, value(next_chunk(), TAG_BOOL)); }

HANDLER(copy_chunk)
{
    move_bytes(block_of(A)->data, block_of(B)->data, items_bytes(block_of(A)));
    next_instruction();
}
