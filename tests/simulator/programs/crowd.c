/* Every core meddles with the others in every way at once. What comes of it depends on each cycle. */
#define CELLS 64

volatile uint32_t seed, rounds, hash, interrupts;
static volatile uint32_t cells[CELLS] __attribute__((aligned(8))), flag, lock;
static volatile Descriptor descriptor;
/* mov r0, #n; rts. Other cores change n. */
static volatile uint32_t routine[2] __attribute__((aligned(8))) = {0x0002000b, 0x0402194f};

static uint32_t state;

static uint32_t next(unsigned below) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state >> 8 & (below - 1);
}

static void note(uint32_t value) { hash = (hash << 3 | hash >> 29) + value; }

/* The flag ends any wait, so nothing here can hang. */
__attribute__((interrupt)) void interrupt_3(void) {
    WRITE_SPECIAL(ctimer0, 3001);
    flag = 1;
    interrupts++;
}
__attribute__((interrupt)) void interrupt_4(void) {
    WRITE_SPECIAL(ctimer1, 777);
    interrupts += READ_SPECIAL(iret);
}
__attribute__((interrupt)) void interrupt_7(void) { interrupts += READ_SPECIAL(iret) << 4; }
__attribute__((interrupt)) void interrupt_9(void) { interrupts += READ_SPECIAL(iret) << 8; }

static void compute(void) {
    float sum = 1.0f;
    for (unsigned n = next(256); n; n--) {
        sum = sum * 0.75f + (float)(int)cells[next(CELLS)];
        cells[next(CELLS / 4)] += n;
    }
    note((uint32_t)(int)sum);
}

__attribute__((noipa)) static uint32_t triple(uint32_t value) { return value & 1 ? 3 * value + 1 : value; }

static void act(unsigned other) {
    volatile uint32_t *dram = (volatile uint32_t *)DRAM;
    uint32_t old = 1;
    switch (next(16)) {
    case 0: *ON_CORE(other, &cells[next(CELLS)]) = hash; break;
    case 1: *ON_CORE(other, (volatile uint8_t *)cells + next(4 * CELLS)) = (uint8_t)hash; break;
    case 2: note(*ON_CORE(other, &cells[next(CELLS)])); break;
    case 3: *ON_CORE(other, &flag) = 1; break;
    case 4:
        flag = 0;
        while (!flag && cells[CELLS - 1] != 5) {
        }
        break;
    case 5: *ON_CORE(other, (volatile uint32_t *)0xf042c) = 1 << 9; break;
    case 6: for (unsigned n = next(16); n; n--) dram[next(CELLS)] = hash + n; break;
    case 7: note(dram[next(CELLS)]); break;
    case 8: dma_copy(cells + 2 * next(16), next(2) ? dram : ON_CORE(other, cells), 1 + next(8)); break;
    case 9:
        if (READ_SPECIAL(dma1status) & 15) break;
        describe_copy(&descriptor, next(2) ? dram : ON_CORE(other, cells + 16), cells, 16, DMA_INTERRUPT);
        WRITE_SPECIAL(dma1config, (uint32_t)&descriptor << 16 | DMA_STARTUP);
        break;
    case 10:
        __asm__ volatile("testset %0, [%1, %2]" : "+r"(old) : "r"(ON_CORE(other, &lock)), "r"(0) : "memory");
        note(old);
        lock = 0;
        break;
    case 11: *ON_CORE(other, routine) = 0x0002000b | next(256) << 5; break;
    case 12: note(((uint32_t(*)(void))(uint32_t)routine)()); break;
    case 13: __asm__ volatile("gid\n.balignw 8, 0x01a2\ngie\nidle" : : : "memory"); break;
    case 14: note(ON_CORE(other, &triple)(hash)); break;
    default: compute();
    }
}

int main(void) {
    static const uint8_t events[] = {2, 4, 5, 6, 7, 8, 10, 11, 13};
    state = (seed << 4 | this_core()) * 2654435761u | 1;
    WRITE_SPECIAL(ctimer0, 3001);
    WRITE_SPECIAL(ctimer1, 777);
    WRITE_SPECIAL(config, 1 << 4 | events[next(8) + next(2)] << 8);
    WRITE_SPECIAL(imask, 0);
    for (uint32_t round = 0; round < rounds; round++) act(next(CORES));
    __asm__ volatile("gid");
    return 0;
}
