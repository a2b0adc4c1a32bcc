/* How machine code reaches items in DRAM, through the buffer. None of this can fault or allocate.

   A loop whose addresses advance evenly runs in strips. It has a stream for each such access, and moves them all on
   before each strip. A stream pins its item's line, and cuts the strip short where that line ends. Within the strip
   the loop uses plain loads and stores, while the next lines arrive by DMA. Any other access is a call.
   An address in the core is left as it is. */
#include "buffer.h"

#define DRAM_BYTES (SHARED_ARRAYS + SHARED_ARRAYS_BYTES - DRAM)
#define HINTS 8
#define LONG_RUN 3        /* of neighbouring lines. After so many, a stream reads ahead past the end of its loop */
#define WIDEST_STRIDE 32  /* in bytes. Items that lie further apart are not worth their whole lines */
#define FEWEST_GATHERED 3

StripRecord *begin_strips(uint32_t count);
uint32_t stream_in(StreamRecord *stream, uint32_t address, int32_t stride);
uint32_t stream_out(StreamRecord *stream, uint32_t address, int32_t stride, uint32_t width);
uint32_t stream_packed(StreamRecord *stream, uint32_t address, int32_t stride, uint32_t width);
uint32_t load_anywhere(uint32_t address, uint32_t width);
void store_anywhere(uint32_t address, uint32_t width, uint32_t bits);
void leave_buffer(void);
void leave_buffer_sharing(void);

static struct {
    StripRecord strip;
    StreamRecord streams[MOST_STREAMS];
    uint32_t count;
    uint32_t holds_spilled; /* bytecode reaches such items without the buffer */
    uint32_t latest_store;  /* of those that are calls */
    uint32_t hints[HINTS];  /* by the low bits of a line's number: where it may be in `buffer_lines` */
} loop;

#define FOR_EACH_STREAM(stream) for (StreamRecord *stream = loop.streams + loop.count; stream-- > loop.streams;)

ALWAYS_INLINE bool is_in_dram(uint32_t address) { return address - DRAM < DRAM_BYTES; }
ALWAYS_INLINE uint32_t base_of(uint32_t address) { return unmerged(address / BUFFER_LINE_BYTES) * BUFFER_LINE_BYTES; }
ALWAYS_INLINE uint32_t *hint_for(uint32_t address) { return loop.hints + address / BUFFER_LINE_BYTES % HINTS; }
ALWAYS_INLINE Line *likely_line(uint32_t address) { return (Line *)((uint32_t)buffer_lines + *hint_for(address)); }
ALWAYS_INLINE void note_line(Line *line) { *hint_for(line->base) = (uint32_t)line - (uint32_t)buffer_lines; }
ALWAYS_INLINE Line *line_of(const StreamRecord *stream) { return (Line *)stream->line; }
ALWAYS_INLINE void cut_strip(uint32_t more) { loop.strip.in_strip = smaller(loop.strip.in_strip, more); }

/* Bytecode goes through the buffer from this address on. Under @epy.jit it never does. */
uint32_t first_buffered = UINT32_MAX, first_buffered_sharing = SHARED_ARRAYS;

ALWAYS_INLINE void note_space(uint32_t address)
{
    if (address >= first_buffered || loop.holds_spilled) return;
    loop.holds_spilled = true;
    settle_far_writes(); /* bytecode does not note where it writes */
}

static NEVER_INLINE Line *search(uint32_t address)
{
    note_space(address);
    Line *line = line_for(address);
    note_line(line);
    return line;
}

ALWAYS_INLINE Line *line_at(uint32_t address)
{
    Line *line = likely_line(address);
    if (UNLIKELY(line->base != base_of(address))) return search(address);
    if (line->hold & LINE_IN_TRANSFER) await_line(line);
    line->last_use = buffer_searches;
    return line;
}

/* It gives up if no line is free, or no channel, unless the line is sure to be needed. */
static NEVER_INLINE void start_reading(uint32_t base, bool is_needed)
{
    if ((!is_needed && !idle_transfer()) || !is_in_dram(base) || find_line(base)) return;
    Line *line = oldest_line();
    if (line->last_use + line->hold >= buffer_searches) return;
    take_line(line, base);
    start_fetch(line);
    note_line(line);
}

ALWAYS_INLINE void read_ahead(uint32_t base, bool is_needed)
{
    if (likely_line(base)->base != base) start_reading(base, is_needed);
}

/* Tells the stream's line of the items that have been stored through it. */
static NEVER_INLINE void commit(StreamRecord *stream)
{
    Line *line = line_of(stream);
    uint32_t at = stream->next, last = stream->stored - line->to_copy, width = stream->width;
    int32_t stride = stream->stride;
    stream->stored = 0;
    stream->next = last + stride;
    if (magnitude(stride) <= width) return note_written(line, smaller(at, last), larger(at, last) + width);
    for (; at != last + stride; at += stride) note_written(line, at, at + width);
}

/* Before a fetch, which would overwrite those items or miss them. */
static NEVER_INLINE void commit_all(void)
{
    FOR_EACH_STREAM(stream)
        if (stream->line && stream->stored) commit(stream);
}

ALWAYS_INLINE void let_go(StreamRecord *stream)
{
    Line *line = line_of(stream);
    if (line) {
        if (stream->stored) commit(stream);
        line->hold -= LINE_PINNED;
        line->last_use = buffer_searches;
    }
    stream->line = stream->stored = 0;
}

ALWAYS_INLINE void pin(StreamRecord *stream, Line *line)
{
    line->hold += LINE_PINNED;
    stream->line = (uint32_t)line;
}

/* Starts a loop that has so many streams. */
NEVER_INLINE StripRecord *begin_strips(uint32_t count)
{
    FOR_EACH_STREAM(stream) let_go(stream);
    loop.count = count;
    return &loop.strip;
}

/* How many more of a stream's items lie in the line of this one. */
ALWAYS_INLINE uint32_t more_in_line(uint32_t address, int32_t stride)
{
    uint32_t room = (stride < 0 ? address : ~address) % BUFFER_LINE_BYTES, step = magnitude(stride), more = 0;
    if (step == 1) return room;
    if (step == 4) return room / 4;
    if (!step) return LONGEST_STRIP;
    for (; room >= step; room -= step) more++;
    return more;
}

static NEVER_INLINE uint32_t stay_outside(uint32_t address)
{
    /* An access that the loop skips may have any address, but must not pass into DRAM unnoticed. */
    if (address - DRAM < 2 * DRAM_BYTES) cut_strip(0);
    return 0;
}

static NEVER_INLINE uint32_t move_in(StreamRecord *stream, uint32_t address, int32_t stride, uint32_t more)
{
    let_go(stream);
    if (!is_in_dram(address)) return stay_outside(address);
    cut_strip(more);
    uint32_t base = base_of(address), step = stride < 0 ? -BUFFER_LINE_BYTES : BUFFER_LINE_BYTES, ahead = 0;
    bool is_dense = magnitude(stride) - 1 < WIDEST_STRIDE;
    if (base != stream->next) stream->run = base - stream->next == step ? stream->run + 1 : 0;
    stream->next = base;
    if (is_dense && stream->run >= LONG_RUN) ahead = 2;
    else if (is_dense && loop.strip.in_loop > more) ahead = 1 + (loop.strip.in_loop - more > BUFFER_LINE_BYTES);
    Line *line = line_at(address);
    pin(stream, line);
    buffer_searches++;
    if (UNLIKELY(line->readable_bytes != BUFFER_LINE_BYTES)) {
        commit_all();
        if (stride && more && loop.strip.in_loop) {
            start_fetch(line);
            if (ahead) read_ahead(base + step, false);
            await_line(line);
        } else {
            make_readable(line, address);
        }
    }
    if (ahead) read_ahead(base + step, loop.strip.in_loop > more);
    if (ahead == 2 && loop.count <= 2) read_ahead(base + 2 * step, false); /* more streams keep both channels busy */
    return line->to_copy;
}

/* Gives the distance from an item's address to that of its copy. */
NEVER_INLINE uint32_t stream_in(StreamRecord *stream, uint32_t address, int32_t stride)
{
    Line *line = line_of(stream);
    uint32_t more = more_in_line(address, stride);
    if (!line || line->base != base_of(address) || line->readable_bytes != BUFFER_LINE_BYTES)
        return move_in(stream, address, stride, more);
    cut_strip(more);
    return line->to_copy;
}

/* Likewise. */
uint32_t stream_out(StreamRecord *stream, uint32_t address, int32_t stride, uint32_t width)
{
    Line *line = line_of(stream);
    if (!line || line->base != base_of(address)) {
        let_go(stream);
        if (line && !line->hold && line->written_to - line->written_from == BUFFER_LINE_BYTES && idle_transfer()) {
            line->written_from = line->written_to = 0;
            start_line_transfer(line, line->base, line->base + line->to_copy, 0);
            line->last_use -= smaller(line->last_use, LINE_IN_TRANSFER);
        }
        if (!is_in_dram(address)) return stay_outside(address);
        pin(stream, line = line_at(address));
        stream->next = address, stream->stride = stride, stream->width = width;
    }
    cut_strip(more_in_line(address, stride));
    return line->to_copy;
}

/* For items that the loop reads in every iteration and does not change. Gives the address of their copies, which
   lie end to end. If the items do not, they are gathered into a line that stands for no part of DRAM. */
uint32_t stream_packed(StreamRecord *stream, uint32_t address, int32_t stride, uint32_t width)
{
    uint32_t more = smaller(loop.strip.in_strip, (BUFFER_LINE_BYTES >> width / 2) - 1);
    if ((uint32_t)stride == width) return address + stream_in(stream, address, stride);
    if (more < FEWEST_GATHERED - 1 || stride != (int16_t)stride) {
        cut_strip(0);
        return address + stream_in(stream, address, stride);
    }
    cut_strip(more);
    let_go(stream);
    Line *line = oldest_line();
    take_line(line, 0);
    pin(stream, line);
    uint32_t last = address + int_multiply(stride, more), from = smaller(address, last), to = larger(address, last) + width;
    if (is_in_dram(address)) {
        note_space(address);
        commit_all();
        write_back_lines_in(from, to);
        settle_span(from, to);
    }
    Transfer *transfer = free_transfer();
    transfer->config = DMA_ENABLE | DMA_MASTER | DMA_ITEM_SHIFT(width / 2) | DMA_MESSAGE_MODE;
    transfer->inner_strides = transfer->outer_strides = width << 16 | (stride & low_half);
    transfer->counts = 1 << 16 | (more + 1);
    transfer->source = address, transfer->target = line->to_copy;
    transfer->dram.from = from, transfer->dram.to = to;
    start_transfer(transfer);
    await_transfer(transfer);
    return line->to_copy;
}

static NEVER_INLINE Line *fetch_item(uint32_t address)
{
    Line *line = line_at(address);
    if (!can_read(line, address)) {
        if (line->hold >= LINE_PINNED) commit_all();
        make_readable(line, address);
    }
    uint32_t before = line->base - BUFFER_LINE_BYTES;
    line->last_use = ++buffer_searches; /* so that reading ahead cannot take it */
    if (line->readable_bytes == BUFFER_LINE_BYTES && likely_line(before)->base == before)
        read_ahead(line->base + BUFFER_LINE_BYTES, false);
    return line;
}

uint32_t load_anywhere(uint32_t address, uint32_t width)
{
    if (is_in_dram(address)) {
        Line *line = likely_line(address);
        address = copy_in(LIKELY(can_read(line, address)) ? line : fetch_item(address), address);
    }
    return width == 4 ? *(uint32_t *)address : width == 1 ? *(uint8_t *)address : *(uint16_t *)address;
}

/* Gives the address to store at. A store that is far from the one before is not worth a line, and goes straight out. */
static NEVER_INLINE uint32_t place_for(uint32_t address, uint32_t width)
{
    uint32_t gap = magnitude(address - loop.latest_store);
    loop.latest_store = address;
    if (gap > WIDEST_STRIDE && !find_line(base_of(address))) {
        note_space(address);
        if (transfers[0].dram.to | transfers[1].dram.to) await_transfers_in(address, address + width);
        note_sent(address, address + width);
        before_reply = empty_buffer;
        return address;
    }
    Line *line = line_at(address);
    note_written(line, address, address + width);
    return address + line->to_copy;
}

void store_anywhere(uint32_t address, uint32_t width, uint32_t bits)
{
    if (is_in_dram(address)) {
        Line *line = likely_line(address);
        if (address == line->written_to && address - line->base < BUFFER_LINE_BYTES) {
            line->written_to += width;
            loop.latest_store = address;
            address = copy_in(line, address);
        } else {
            address = place_for(address, width);
        }
    }
    if (width == 4) *(uint32_t *)address = bits;
    else if (width == 1) *(uint8_t *)address = bits;
    else *(uint16_t *)address = bits;
}

/* Machine code calls this as it hands back to bytecode. The buffer may lie among it, and be dropped with it. */
NEVER_INLINE void leave_buffer(void)
{
    begin_strips(0);
    loop.holds_spilled = false;
    empty_buffer();
}

void leave_buffer_sharing(void)
{
    if (loop.holds_spilled) leave_buffer();
    else if (loop.count) begin_strips(0);
}
