/* The link to DRAM, which all the cores share.

   It is fastest for one core's unbroken run of writes, and two readers fill it. So one core writes at a time, and
   readers make way for it. Two read at a time, so that they can start to compute while the next ones read. */
#include "dma.h"
#include "host.h"

#define WORTH_A_TURN 512 /* bytes */
#define READ_AT_ONCE 512
#define SHORT_NAP 400 /* cycles */

/* Core 0's are everyone's: one for the writer, and two for readers. */
static uint32_t turns[3];
#define TURNS ((Turn *)(FIRST_CORE_ADDRESS + unmerged((uint32_t)turns)))

#define BOTH_TIMERS_COUNT 0x110 /* as CONFIG, with no clock gating */

NEVER_INLINE void nap(uint32_t cycles)
{
    __asm__ volatile("gid\n\tmovts ctimer1, %0\n\tmovts config, %1\n\t.balignw 8, 0x01a2\n\tgie\n\tidle\n\t"
                     "movts config, r32"
                     :
                     : "r"(cycles), "r"(BOTH_TIMERS_COUNT));
}

Turn *await_turn(uint32_t which, uint32_t bytes)
{
    if (bytes < WORTH_A_TURN) return 0;
    for (;; which = which ? which ^ 3 : 0) {
        Turn *turn = TURNS + which;
        uint32_t was_taken = 1;
        __asm__ volatile("testset %0, [%1, %2]" : "+r"(was_taken) : "r"(turn), "r"(0) : "memory");
        if (!was_taken) return turn;
        nap(bytes / 2); /* short beside a turn like its own. Each look may take a cycle from core 0 */
    }
}

void read_dram(uint32_t to, uint32_t from, uint32_t bytes)
{
    static uint32_t descriptor[6] __attribute__((aligned(8))) = {0, 8 << 16 | 8, 0, 8 << 16 | 8};
    while (bytes) { /* an empty transfer would hang the channel */
        uint32_t part = bytes > READ_AT_ONCE ? READ_AT_ONCE : bytes, status;
        descriptor[0] = DMA_ENABLE | DMA_MASTER | DMA_DOUBLE_WORDS | (part == bytes ? DMA_MESSAGE_MODE : 0);
        descriptor[2] = 1 << 16 | part >> 3;
        descriptor[4] = from;
        descriptor[5] = to;
        while (TURNS[TURN_TO_WRITE]) nap(SHORT_NAP);
        __asm__ volatile("movts dma0config, %0" : : "r"((uint32_t)descriptor << 16 | DMA_START) : "memory");
        do __asm__ volatile("movfs %0, dma0status" : "=r"(status) : : "memory");
        while (status << 28);
        to += part, from += part, bytes -= part;
    }
}
