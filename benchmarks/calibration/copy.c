/* Times one copy of `count` items, in one of the ways that were measured on boards. */
enum { DWORD_LOOP, WORD_LOOP, DMA, INVERT_IN_PLACE };

volatile uint32_t method, source, target, stride, count, cycles;

/* The published loop took 16 cycles a dword between local arrays, so this one does too. */
static void dword_loop(uint32_t to, uint32_t from, uint32_t step, uint32_t left) {
    uint64_t item;
    __asm__ volatile(".balignw 8, 0x01a2\n"
                     "1: ldrd %[item], [%[from]], %[step]\n"
                     "strd %[item], [%[to]], %[step]\n"
                     ".rept 8\nnop\n.endr\n"
                     "sub %[left], %[left], #1\n"
                     "bne 1b"
                     : [item] "=&r"(item), [to] "+r"(to), [from] "+r"(from), [left] "+r"(left)
                     : [step] "r"(step)
                     : "cc", "memory");
}

/* As a C library's memcpy does it. */
static void word_loop(volatile uint32_t *to, const volatile uint32_t *from, uint32_t left) {
    for (; left; left -= 4, to += 4, from += 4) {
        to[0] = from[0];
        to[1] = from[1];
        to[2] = from[2];
        to[3] = from[3];
    }
}

int main(void) {
    volatile uint32_t *to = (uint32_t *)target, *from = (uint32_t *)source;
    uint32_t items = count, step = stride, how = method;
    start_clock();
    if (how == DWORD_LOOP) dword_loop((uint32_t)to, (uint32_t)from, step, items);
    if (how == WORD_LOOP) word_loop(to, from, items);
    if (how == DMA) dma_copy(to, from, items);
    if (how == INVERT_IN_PLACE) {
        for (uint32_t i = 0; i < items; i++) to[i] = ~to[i];
    }
    cycles = read_clock();
    return 0;
}
