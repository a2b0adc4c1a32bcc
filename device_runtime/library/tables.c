/* Under @epy.jit: how machine code whose innermost loops store nothing in DRAM reads from there, or from the
   cores that hold an array.

   These stand in for the functions of streams.c, whose buffer would leave a task little room. */
#include "team.h"

#define DRAM_BYTES (SHARED_ARRAYS + SHARED_ARRAYS_BYTES - DRAM)
#define SLABS 8
#define SLAB_BYTES 320
#define WIDEST_STRIDE 32 /* in bytes. Items that lie further apart are read where they are */

StripRecord *begin_strips_unbuffered(uint32_t count);
uint32_t stream_in_unbuffered(const StreamRecord *stream, uint32_t address, int32_t stride);
uint32_t load_anywhere_unbuffered(uint32_t address, uint32_t width);
uint64_t load_wide_unbuffered(uint32_t address);
void store_anywhere_unbuffered(uint32_t address, uint32_t width, uint32_t bits);
void leave_buffer_unbuffered(void);

/* Not static: the host would take an address just past its end for that of the next symbol. */
struct {
    StripRecord strip;
    uint32_t pinned, arriving; /* a bit for each slab that this strip uses, and for each that no stream has entered */
    uint32_t newest;
    /* The slab of the stream before, which often serves the next too, and how far that one goes in this strip. */
    const Window *shared;
    int32_t stride, reach;
    Window latest, slabs[SLABS];
} tables;
static uint64_t copies[SLABS][SLAB_BYTES / 8];

ALWAYS_INLINE bool lies_in(const Window *window, uint32_t address) { return address - window->from < window->bytes; }

static NEVER_INLINE const Window *window_of(uint32_t address)
{
    if (!lies_in(&tables.latest, address)) settle_far_writes(), find_window(&tables.latest, address);
    return &tables.latest;
}

ALWAYS_INLINE uint32_t slab_with(uint32_t address)
{
    uint32_t number = 0;
    while (number < SLABS && !lies_in(tables.slabs + number, address)) number++;
    return number;
}

/* Starts to fill a slab that this strip does not use, and gives its number; or SLABS. */
static NEVER_INLINE uint32_t start_slab(uint32_t address, int32_t stride)
{
    const Window *home = window_of(address);
    if (tables.pinned == (1 << SLABS) - 1 || address + home->shift < CORE_BYTES) return SLABS;
    do tables.newest = (tables.newest + 1) % SLABS;
    while (tables.pinned >> tables.newest & 1);
    uint32_t number = tables.newest, copy = (uint32_t)copies[number];
    if (tables.arriving >> number & 1) await_reads();
    Window *slab = tables.slabs + number;
    slab->from = larger((address >> 3 << 3) - (stride < 0 ? SLAB_BYTES - 8 : 0), home->from);
    slab->bytes = smaller(smaller(home->from + home->bytes, DRAM + DRAM_BYTES) - slab->from, SLAB_BYTES);
    slab->shift = copy - slab->from;
    tables.arriving |= 1 << number;
    start_read(copy, slab->from + home->shift, 8, slab->bytes >> 3, 3);
    return number;
}

/* As a stream enters a slab, the next sets out, if the loop goes that far. */
static NEVER_INLINE const Window *slab_for(uint32_t address, int32_t stride)
{
    uint32_t number = slab_with(address);
    if (number == SLABS && (number = start_slab(address, stride)) == SLABS) return window_of(address);
    const Window *slab = tables.slabs + number;
    tables.pinned |= 1 << number;
    if (tables.arriving >> number & 1) {
        await_reads();
        tables.arriving ^= 1 << number;
        uint32_t next = stride < 0 ? slab->from - 1 : slab->from + slab->bytes;
        bool goes_on = (uint32_t)int_multiply(smaller(tables.strip.in_loop, SLAB_BYTES), magnitude(stride)) >= magnitude(next - address);
        if (goes_on && next - DRAM < DRAM_BYTES && slab_with(next) == SLABS) start_slab(next, stride);
    }
    return slab;
}

StripRecord *begin_strips_unbuffered(__attribute__((unused)) uint32_t count) { return &tables.strip; }

uint32_t stream_in_unbuffered(const StreamRecord *stream, uint32_t address, int32_t stride)
{
    if (stream == (StreamRecord *)(&tables.strip + 1)) tables.pinned = 0, tables.shared = 0;
    const Window *window = tables.shared;
    if (window && stride == tables.stride && lies_in(window, address) && lies_in(window, address + tables.reach))
        return window->shift;
    if (address - DRAM >= DRAM_BYTES) {
        /* An access that the loop skips may have any address, but must not pass into DRAM unnoticed. */
        if (address - DRAM < 2 * DRAM_BYTES) tables.strip.in_strip = 0;
        return 0;
    }
    window = magnitude(stride) <= WIDEST_STRIDE ? slab_for(address, stride) : window_of(address);
    if (magnitude(stride) >= 1 << 16) tables.strip.in_strip = 0; /* so that no product overflows */
    tables.strip.in_strip = count_within(window, address, stride, tables.strip.in_strip + 1) - 1;
    tables.shared = window == &tables.latest ? 0 : window, tables.stride = stride;
    tables.reach = int_multiply(tables.strip.in_strip, stride);
    return window->shift;
}

uint32_t load_anywhere_unbuffered(uint32_t address, uint32_t width)
{
    if (address >= CORE_BYTES) address += window_of(address)->shift;
    return width == 4 ? *(uint32_t *)address : width == 1 ? *(uint8_t *)address : *(uint16_t *)address;
}

uint64_t load_wide_unbuffered(uint32_t address)
{
    return *(volatile uint64_t *)(address >= CORE_BYTES ? address + window_of(address)->shift : address);
}

/* The array is not held. */
void store_anywhere_unbuffered(uint32_t address, uint32_t width, uint32_t bits)
{
    if (address >= CORE_BYTES) {
        for (uint32_t number; (number = slab_with(address)) < SLABS;) await_reads(), tables.slabs[number].bytes = 0;
        far_writes_pending = true, tables.latest.bytes = 0;
    }
    if (width == 4) *(uint32_t *)address = bits;
    else if (width == 1) *(uint8_t *)address = bits;
    else *(uint16_t *)address = bits;
}

void leave_buffer_unbuffered(void)
{
    await_reads();
    tables.latest.bytes = tables.arriving = 0;
    for (Window *slab = tables.slabs; slab < tables.slabs + SLABS; slab++) slab->bytes = 0;
}
