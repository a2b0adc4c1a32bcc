/* What bare programs need to know of the chip. */
#include <stdint.h>

#define DRAM 0x8e000000u
#define CORES 16

#define READ_SPECIAL(name) ({ uint32_t value_; __asm__ volatile("movfs %0, " #name : "=r"(value_) : : "memory"); value_; })
#define WRITE_SPECIAL(name, value) __asm__ volatile("movts " #name ", %0" : : "r"((uint32_t)(value)) : "memory")

/* The address by which any core reaches `core`'s copy of a variable. */
#define ON_CORE(core, pointer) ((__typeof__(&*(pointer)))global_address(core, (uint32_t)(pointer)))

static inline uint32_t global_address(unsigned core, uint32_t offset) {
    return 0x80800000u + (core >> 2 << 26) + ((core & 3) << 20) + offset;
}

static inline unsigned this_core(void) {
    uint32_t id = READ_SPECIAL(coreid);
    return (id >> 6 & 3) << 2 | (id & 3);
}

/* Macros, so that they cost the same without optimisation. */
#define start_clock() ({ WRITE_SPECIAL(ctimer0, ~0u); WRITE_SPECIAL(config, 1 << 4); })
#define read_clock() (~READ_SPECIAL(ctimer0))

enum { DMA_ENABLE = 1, DMA_MASTER = 2, DMA_STARTUP = 8, DMA_INTERRUPT = 16, DMA_MESSAGE = 1024 };
enum { DMA_DWORDS = 3 << 5 };

typedef struct {
    uint32_t config, strides, counts, row_strides;
    const volatile void *source;
    volatile void *target;
} __attribute__((aligned(8))) Descriptor;

static inline void describe_copy(volatile Descriptor *descriptor, volatile void *target,
                                 const volatile void *source, unsigned dwords, unsigned mode) {
    descriptor->config = DMA_ENABLE | DMA_MASTER | DMA_DWORDS | mode;
    descriptor->strides = 8 << 16 | 8;
    descriptor->counts = 1 << 16 | dwords;
    descriptor->source = source;
    descriptor->target = target;
}

/* Copy on channel 0, and wait until the data has all arrived here, or has all left. */
static inline void dma_copy(volatile void *target, const volatile void *source, unsigned dwords) {
    static volatile Descriptor descriptor;
    describe_copy(&descriptor, target, source, dwords, (uint32_t)target >> 20 ? 0 : DMA_MESSAGE);
    WRITE_SPECIAL(dma0config, (uint32_t)&descriptor << 16 | DMA_STARTUP);
    while (READ_SPECIAL(dma0status) & 15) {
    }
}
