/* Waiting for another core. */
#pragma once

#include "library.h"

ALWAYS_INLINE uint32_t core_address(uint32_t core)
{
    uint32_t address = FIRST_CORE_ADDRESS + (core >> 2 << 26) + (low_bits(core, 2) << 20);
    __asm__("" : "+r"(address)); /* or GCC would add the constant to a variable's address, which has 16 bits */
    return address;
}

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
