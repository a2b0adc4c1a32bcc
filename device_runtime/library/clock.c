/* Time in a kernel. Timer 0 counts down from the start of the launch, and stands still while the core waits for the host. */
#include "waiting.h"

#define LONGEST_NAP (CLOCK_HZ / 1000)
#define WAKING 200 /* cycles, more than any interrupt takes */

typedef struct {
    uint32_t cycles, periods;
} Elapsed;

ALWAYS_INLINE Elapsed elapsed(void)
{
    uint32_t timer, periods;
    __asm__ volatile("gid\n\tmovfs %0, ctimer0\n\tmov %1, r39\n\tgie" : "=r"(timer), "=r"(periods));
    return (Elapsed){TIMER_PERIOD - timer, periods};
}

/* Modulo 2**32, which is one more than a period. */
ALWAYS_INLINE uint32_t cycles(void)
{
    Elapsed time = elapsed();
    return time.cycles - time.periods;
}

HANDLER(cycles) { give(low, value(cycles(), TAG_UINT)); }

HANDLER(seconds)
{
    Elapsed time = elapsed();
    float within = (float)(int32_t)(time.cycles >> 16) * 0x1p16f + (float)(int32_t)(time.cycles & low_half);
    give(low, float_value(((float)(int32_t)time.periods * 0x1p32f + within) * (1.0f / CLOCK_HZ)));
}

/* Naps are short, as a stop may come just before one. */
static NEVER_INLINE void sleep_until(uint32_t deadline)
{
    for (int32_t left; (left = deadline - cycles()) > 0;) {
        allow_stop();
        if (left < 2 * WAKING) continue;
        nap(smaller(left - WAKING, LONGEST_NAP));
    }
}

HANDLER(sleep)
{
    uint32_t deadline = cycles();
    float seconds = as_float(*A);
    if (float_order(seconds) < 0 || float_magnitude(seconds) >= float_bits(0x1p31f)) plain_fault(FAULT_SLEEP_LENGTH);
    int32_t whole = float_fix(seconds);
    deadline += float_fix((seconds - (float)whole) * CLOCK_HZ);
    for (sleep_until(deadline); whole; whole--) sleep_until(deadline += CLOCK_HZ);
    next_instruction();
}
