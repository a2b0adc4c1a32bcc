/* Waiting for another core. */
#pragma once

#include "library.h"

/* The host reads `waiting` to find deadlocks. The loops only read, so the simulator can skip them. */
ALWAYS_INLINE void begin_wait(uint32_t peers)
{
    waiting.count++;
    *(volatile uint32_t *)&waiting = peers << 16 | (uint32_t)pc;
}

ALWAYS_INLINE bool is_stopped(void)
{
    uint32_t running;
    __asm__ volatile("mov %0, r35" : "=r"(running));
    return UNLIKELY(!running);
}

ALWAYS_INLINE void allow_stop(void)
{
    if (is_stopped()) plain_fault(FAULT_STOPPED);
}

ALWAYS_INLINE void end_wait(void)
{
    waiting.pc = 0;
    __asm__ volatile("" ::: "memory");
}
