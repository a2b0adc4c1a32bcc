/* epy.copy_async. Copies take effect in the order of their starts: one waits for any that it could race with. */
#include "buffer.h"
#include "views.h"

#define SHORTEST_SPLIT 128 /* bytes */

/* An axis of both arrays. The strides are in bytes. */
typedef struct {
    int32_t length, source, target;
    int32_t done;
} CopyAxis;

/* The innermost first, which is a run of neighbouring bytes. Those that a descriptor leaves out are counted through. */
static CopyAxis copy_axes[MAX_DIMENSIONS + 2];
static Transfer whole; /* for the copy in hand, and moved on from part to part */
static Span own_span;
static uint32_t latest_ticket;
static struct {
    Span core;
    uint32_t ticket;
} copies[2]; /* by channel */

ALWAYS_INLINE uint32_t plain_item(const Block *array) { return array->item == ITEM_UNSIGNED ? TAG_UINT : array->item; }
ALWAYS_INLINE bool fits_half(int32_t stride) { return stride == (int16_t)stride; }
ALWAYS_INLINE uint32_t halves(uint32_t lower, uint32_t upper) { return upper << 16 | (lower & low_half); }
ALWAYS_INLINE Span span_of(const Block *array) { return (Span){array->data, array->data + items_bytes(array)}; }

/* From the layouts `given` and `made`, with axes that lie end to end in both joined. Gives the end of the list. */
static NEVER_INLINE CopyAxis *join_axes(uint32_t shift)
{
    CopyAxis *last = copy_axes;
    *last = (CopyAxis){1, 1 << shift, 1 << shift, 0};
    for (uint32_t i = made.count; i--;) {
        int32_t length = made.axes[i].length, source = given.axes[i].stride << shift, target = made.axes[i].stride << shift;
        if (length == 1) continue;
        if (source == int_multiply(last->source, last->length) && target == int_multiply(last->target, last->length)) {
            last->length = int_multiply(last->length, length);
        } else {
            last++;
            last->length = length, last->source = source, last->target = target, last->done = 0;
        }
    }
    return last + 1;
}

/* Fills in the strides and counts. Gives the first axis that the descriptor leaves out. */
static NEVER_INLINE CopyAxis *describe(CopyAxis *end)
{
    CopyAxis *axis = copy_axes + (copy_axes->length == 1);
    int32_t source_reach = 0, target_reach = 0;
    whole.counts = halves(1, 1);
    for (uint32_t outer = 0; outer < 2 && axis < end; outer++, axis++) {
        int32_t source = axis->source - source_reach, target = axis->target - target_reach;
        if (!fits_half(source) || !fits_half(target) || axis->length >> 16) break;
        (&whole.inner_strides)[2 * outer] = halves(source, target);
        ((uint16_t *)&whole.counts)[outer] = axis->length;
        source_reach = int_multiply(source, axis->length - 1), target_reach = int_multiply(target, axis->length - 1);
    }
    return axis;
}

static NEVER_INLINE void start_part(void)
{
    Transfer *transfer = free_transfer();
    move_bytes((uint32_t)transfer, (uint32_t)&whole, sizeof(Transfer));
    start_transfer(transfer);
    uint32_t channel = transfer != transfers;
    copies[channel].core.from = own_span.from, copies[channel].core.to = own_span.to;
    copies[channel].ticket = latest_ticket;
}

/* Copies the next so many bytes of every run, in the widest items that their `alignment` allows. */
static NEVER_INLINE void copy_runs(CopyAxis *end, uint32_t bytes, uint32_t alignment, bool has_spilled)
{
    if (!bytes) return;
    uint32_t shift = 0;
    for (alignment |= bytes | whole.source | whole.target | 8; !(alignment >> shift & 1);) shift++;
    copy_axes->length = bytes >> shift;
    copy_axes->source = copy_axes->target = 1 << shift;
    whole.config = (whole.config & ~DMA_DOUBLE_WORDS) | DMA_ITEM_SHIFT(shift);
    CopyAxis *first = has_spilled ? copy_axes + 1 : describe(end), *axis;
    do {
        /* Nothing would say when DMA from DRAM to DRAM had ended. */
        if (has_spilled) move_bytes(whole.target, whole.source, bytes), note_sent(0, UINT32_MAX);
        else start_part();
        for (axis = first; axis < end; axis++) {
            whole.source += axis->source, whole.target += axis->target;
            if (++axis->done < axis->length) break;
            whole.source -= int_multiply(axis->source, axis->done), whole.target -= int_multiply(axis->target, axis->done);
            axis->done = 0;
        }
    } while (axis < end);
    whole.source += bytes, whole.target += bytes;
}

static NEVER_INLINE void start_copy(const Block *target, const Block *source)
{
    bool is_inward = source->far == SPACE_SHARED;
    const Block *own = is_inward ? target : source;
    whole.dram = span_of(is_inward ? source : target), own_span = span_of(own);
    if (whole.dram.from == whole.dram.to) return; /* an empty transfer would hang the channel */
    for (uint32_t channel = 0; channel < 2; channel++)
        if (overlaps(&copies[channel].core, own_span.from, own_span.to) && (is_inward || !is_outward(transfers + channel)))
            await_transfer(transfers + channel);
    if (!is_inward) await_transfers_in(whole.dram.from, whole.dram.to);
    drop_lines_in(whole.dram.from, whole.dram.to);
    settle_span(whole.dram.from, whole.dram.to);
    if (own->far) settle_far_writes();
    before_reply = empty_buffer;

    uint32_t shift = item_shift(target->item), strides = 0;
    whole.config = DMA_ENABLE | DMA_MASTER | (is_inward ? DMA_MESSAGE_MODE : 0);
    whole.source = source->data + (given.first << shift), whole.target = target->data + (made.first << shift);
    CopyAxis *end = join_axes(shift);
    for (const CopyAxis *axis = copy_axes + 1; axis < end; axis++) strides |= axis->source | axis->target;
    /* A narrow item takes as long as a double word. So a run's ragged ends go apart, if the rest can then be wide. */
    uint32_t run = copy_axes->length << shift, head = 0, tail = 0;
    if (run >= SHORTEST_SPLIT && !low_bits((whole.source - whole.target) | strides, 3))
        head = low_bits(-whole.source, 3), tail = low_bits(run - head, 3);
    copy_runs(end, head, strides, own->far);
    whole.source += run - head - tail, whole.target += run - head - tail;
    copy_runs(end, tail, strides, own->far); /* ahead of the rest, so that no channel is waited for long */
    whole.source -= run - head, whole.target -= run - head;
    copy_runs(end, run - head - tail, strides, own->far);
}

HANDLER(start_copy)
{
    const Block *target = block_of(B), *source = block_of(C);
    if ((target->far == SPACE_SHARED) == (source->far == SPACE_SHARED)) plain_fault(FAULT_COPY_SIDES);
    if (plain_item(target) != plain_item(source)) fault(FAULT_COPY_DTYPE, source->item, target->item);
    read_layout(&made, B);
    read_layout(&given, C);
    bool differs = made.count != given.count;
    for (uint32_t i = 0; i < made.count; i++) differs |= made.axes[i].length != given.axes[i].length;
    if (differs) fault(FAULT_COPY_SHAPE, C->bits, B->bits);
    latest_ticket++;
    start_copy(target, source);
    give(low, value(latest_ticket, TAG_INT));
}

HANDLER(await_copy)
{
    for (uint32_t channel = 0; channel < 2; channel++)
        if (copies[channel].ticket == A->bits) await_transfer(transfers + channel);
    next_instruction();
}
