/* The rows of an array that a few iterations of a prange loop use, copied into the core.

   A band has its array's shape, and its `data` is set so that those rows' indexes lead to the copies. If the core
   has no room even for one iteration's, each array stands for its own band, and bytecode goes to DRAM for every item. */
#include "team.h"

#define USUAL_POOL 6144
#define LEFT_BESIDE_BANDS 1024
#define BAND_OVERHEAD (sizeof(Block) + 4 * MAX_DIMENSIONS + 24) /* its header and shape, and room to align its rows */

enum { PLACE, FETCH, STORE };

NEVER_INLINE uint32_t row_bytes(const Block *array)
{
    return (array->extra_dimensions ? shape_of(array)[0] : 1) << item_shift(array->item);
}

static NEVER_INLINE int32_t room_for_bands(int32_t wanted)
{
    /* A core that serves has only just begun its heap. */
    if (!team.rank && (int32_t)(end_of_room() - heap.top) - LEFT_BESIDE_BANDS < wanted) collect();
    return end_of_room() - heap.top - LEFT_BESIDE_BANDS;
}

static uint32_t bytes_for_each; /* further iteration */

/* For one iteration. After the first operand, each array is followed by how many rows it uses beyond its first. */
static NEVER_INLINE int32_t bytes_needed(uint32_t count)
{
    const uint16_t *operands = listed_operands(1, count);
    int32_t needed = operand(operands, 0)->bits ? 0 : CORE_BYTES;
    bytes_for_each = 1;
    for (uint32_t i = 1; i < count; i += 2) {
        const Block *array = block_of(operand(operands, i));
        if (!array->far) continue;
        uint32_t row = smaller(row_bytes(array), CORE_BYTES);
        bytes_for_each += row, needed += int_multiply(row, operand(operands, i + 1)->bits + 1) + BAND_OVERHEAD;
    }
    return needed;
}

HANDLER(expect_bands)
{
    int32_t needed = bytes_needed(FIELD_B);
    keep_room_to_work(needed <= room_for_bands(needed) ? needed : CORE_BYTES);
    next_instruction();
}

HANDLER(band_limit)
{
    int32_t needed = bytes_needed(FIELD_B), wanted = larger(needed, USUAL_POOL), room = room_for_bands(wanted);
    /* What is held can be reached in no other way, so then the bands take whatever room there is. */
    uint32_t limit = held.count && team.depth == team.forked_at;
    if (needed <= room) limit = (uint32_t)uint_divmod(smaller(room, wanted) - needed, bytes_for_each) + 1;
    give(low, value(limit, TAG_INT));
}

HANDLER(band_of)
{
    uint32_t rows = C->bits + last_operand()->bits;
    if (!C->bits || !block_of(B)->far) return give(low, *B);
    uint32_t extra = block_of(B)->extra_dimensions, bytes = int_multiply(row_bytes(block_of(B)), smaller(rows, block_of(B)->length));
    Block *band = allocate_near(make_form(TAG_ARRAY, extra << 8 | ITEM_BYTE), bytes + 16, 0);
    band->item = block_of(B)->item, band->length = 0;
    move_bytes((uint32_t)shape_of(band), (uint32_t)shape_of(block_of(B)), shape_bytes(extra));
    give(low, reference(band));
}

HANDLER(band_end)
{
    uint32_t most = last_operand()->bits;
    give(low, value(most && C->bits - B->bits > most ? B->bits + most : C->bits, TAG_INT));
}

static Window window;

static NEVER_INLINE void move_rows(uint32_t copy, uint32_t at, uint32_t bytes, uint32_t shift, uint32_t way)
{
    for (uint32_t part; bytes; bytes -= part, at += part, copy += part) {
        find_window(&window, at);
        part = smaller(window.from + window.bytes - at, bytes);
        uint32_t place = at + window.shift;
        if (place < CORE_BYTES) move_bytes(way == STORE ? place : copy, way == STORE ? copy : place, part);
        else if (way == STORE) write_run(place, 1 << shift, copy, part >> shift, shift);
        else start_read(copy, place, 1 << shift, part >> shift, shift);
    }
}

/* For the rows from `low` up to `high`, where negative ones count from the end. */
static NEVER_INLINE void move_band(Block *band, const Block *array, int32_t low, int32_t high, uint32_t way)
{
    int32_t length = array->length, tail = 0, row = row_bytes(array);
    uint32_t shift = item_shift(array->item), first = (uint32_t)shape_of(band) + shape_bytes(band->extra_dimensions);
    if (high <= 0) low += length, high += length;
    else if (low < 0 && high - low < length) tail = -low;
    else if (low < 0) high = length;
    low = low < 0 ? 0 : low, high = high < length ? high : length;
    uint32_t at = array->data + int_multiply(low, row), bytes = low < high ? int_multiply(high - low, row) : 0;
    /* The copy has the same place within a double word, so that whole ones can travel. */
    uint32_t before = at << 29 >> 29, copy = first + before;
    /* Rows that this core holds need no copy. The collector moves `data` with the owner, and the first block never moves. */
    find_window(&window, at);
    band->owner = (uint32_t)band;
    if (!tail && at + window.shift < CORE_BYTES && at + bytes <= window.from + window.bytes)
        copy = at + window.shift, band->owner = (uint32_t)heap_start, way = PLACE;
    band->data = copy - int_multiply(low, row), band->length = tail ? high + tail : length;
    if (way == PLACE) return;
    settle_far_writes();
    if (way == FETCH && !tail) move_rows(first, at - before, bytes ? round_up(before + bytes) : 0, 3, way);
    else move_rows(copy, at, bytes, shift, way);
    move_rows(copy + bytes, array->data + int_multiply(length - tail, row), int_multiply(tail, row), shift, way);
    await_reads();
}

static NEVER_INLINE void move_operands(const Value *band, const Value *array, int32_t first, const uint16_t *more, uint32_t way)
{
    int32_t low = first + operand(more, 1)->bits, high = operand(more, 0)->bits + operand(more, 2)->bits;
    if (band->bits != array->bits) move_band(block_of(band), block_of(array), low, high, way);
}

HANDLER(place_band)
{
    move_operands(A, B, C->bits, more_operands(), PLACE);
    next_instruction();
}

HANDLER(fetch_band)
{
    move_operands(A, B, C->bits, more_operands(), FETCH);
    next_instruction();
}

HANDLER(store_band)
{
    move_operands(A, B, C->bits, more_operands(), STORE);
    next_instruction();
}

HANDLER(note_change)
{
    note_change(block_of(A));
    next_instruction();
}
