/* Moving runs of items between this core and DRAM or another core. */
#include "team.h"
#include "transfers.h"

static NEVER_INLINE void copy_one_by_one(uint32_t to, int32_t to_stride, uint32_t from, int32_t stride, uint32_t count,
                                         uint32_t shift)
{
    for (; count--; to += unmerged(to_stride), from += unmerged(stride)) {
        if (LIKELY(shift >= 2)) *(volatile uint32_t *)to = *(uint32_t *)from;
        if (UNLIKELY(shift == 3)) ((volatile uint32_t *)to)[1] = ((uint32_t *)from)[1];
        if (UNLIKELY(shift == 1)) *(volatile uint16_t *)to = *(uint16_t *)from;
        if (UNLIKELY(shift == 0)) *(volatile uint8_t *)to = *(uint8_t *)from;
    }
}

NEVER_INLINE void await_reads(void)
{
    while (is_running(transfers) || is_running(transfers + 1)) {}
}

NEVER_INLINE void start_read(uint32_t to, uint32_t from, int32_t stride, uint32_t count, uint32_t shift)
{
    const int32_t width = 1 << shift;
    if (!stride) copy_one_by_one(to, 0, from, 0, 1, shift), from = to;
    if (from < CORE_BYTES || stride != (int16_t)stride) return copy_one_by_one(to, width, from, stride, count, shift);
    if (stride == width) /* in the widest pieces that the ends allow */
        for (uint32_t ends = to | from | count << shift; shift < 3 && !(ends >> shift & 1); shift++) count >>= 1, stride <<= 1;
    Transfer *transfer;
    while (!(transfer = idle_transfer())) {}
    transfer->config = DMA_ENABLE | DMA_MASTER | DMA_ITEM_SHIFT(shift) | DMA_MESSAGE_MODE;
    transfer->inner_strides = transfer->outer_strides = 1 << 16 << shift | (stride & low_half);
    transfer->counts = 1 << 16 | count;
    transfer->source = from, transfer->target = to;
    start_transfer(transfer);
}

NEVER_INLINE void write_run(uint32_t to, int32_t stride, uint32_t from, uint32_t count, uint32_t shift)
{
    const int32_t width = 1 << shift;
    uint32_t single = stride != width ? count : shift == 2 && to << 29 != 0;
    copy_one_by_one(to, stride, from, width, single, shift);
    move_bytes(to + (single << shift), from + (single << shift), (count - single) << shift);
    if (to - DRAM < SHARED_ARRAYS + SHARED_ARRAYS_BYTES - DRAM) {
        note_sent(0, UINT32_MAX);
        return;
    }
    /* Whoever reads these next hears of them by another path. So they must have landed, as an echo behind them shows. */
    static uint8_t echoes[CORES];
    volatile uint8_t *echo = (uint8_t *)((to >> 20 << 20) + (uint32_t)&echoes[launch.rank]);
    uint8_t sent = *echo + 1;
    for (*echo = sent; *echo != sent;) {}
}

NEVER_INLINE uint32_t count_within(const Window *window, uint32_t address, int32_t stride, uint32_t count)
{
    uint32_t before = address - window->from;
    if (before + int_multiply(count - 1, stride) < window->bytes) return count;
    return (uint32_t)uint_divmod(stride < 0 ? before : window->bytes - 1 - before, magnitude(stride)) + 1;
}
