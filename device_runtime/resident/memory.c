/* Moving bytes, and keeping writes to DRAM ahead of reads. */
#include "heap.h"
#include "host.h"

bool far_writes_pending;

/* The ranges may overlap, and either may be outside the core. */
void move_bytes(uint32_t to, uint32_t from, uint32_t bytes)
{
    if (to == from) return;
    if (to - from < bytes) {
        if ((to | from | bytes) << 30)
            while (bytes--) *(uint8_t *)(to + bytes) = *(uint8_t *)(from + bytes);
        else
            while (bytes) bytes -= 4, *(uint32_t *)(to + bytes) = *(uint32_t *)(from + bytes);
        return;
    }
    if (!((to | from) << 29))
        for (; bytes >= 32; to += 32, from += 32, bytes -= 32) {
            const uint64_t *source = (uint64_t *)from;
            uint64_t a = source[0], b = source[1], c = source[2], d = source[3];
            volatile uint64_t *target = (uint64_t *)to; /* in ascending order, which the eLink sends fastest */
            target[0] = a, target[1] = b, target[2] = c, target[3] = d;
        }
    if (!((to | from) << 30))
        for (; bytes >= 4; to += 4, from += 4, bytes -= 4) *(uint32_t *)to = *(uint32_t *)from;
    while (bytes--) *(uint8_t *)to++ = *(uint8_t *)from++;
}

void settle_far_writes(void)
{
    static uint32_t echoes;
    if (!far_writes_pending) return;
    far_writes_pending = false;
    volatile uint32_t *word = (uint32_t *)ECHOES + command.core;
    __asm__ volatile("" ::: "memory");
    *word = ++echoes;
    while (*word != echoes) {}
    __asm__ volatile("" ::: "memory");
}
