/* Transfers between the core and DRAM that run while it computes, one on each of its two DMA channels. */
#pragma once

#include "library.h"
#include "resident/dma.h"

typedef struct {
    uint32_t from, to;
} Span;

ALWAYS_INLINE bool overlaps(const Span *span, uint32_t from, uint32_t to) { return from < span->to && to > span->from; }

/* The first six words are the descriptor. Its halves are the source's and the target's, or the inner and the outer. */
typedef struct {
    uint32_t config, inner_strides, counts, outer_strides, source, target;
    Span dram; /* covers its bytes there. It ends at 0 once the transfer is known to be over */
} Transfer;

extern Transfer transfers[2];

ALWAYS_INLINE bool is_running(const Transfer *transfer)
{
    uint32_t status;
    if (transfer == transfers) __asm__ volatile("movfs %0, dma0status" : "=r"(status) : : "memory");
    else __asm__ volatile("movfs %0, dma1status" : "=r"(status) : : "memory");
    return status << 28;
}

ALWAYS_INLINE bool is_outward(const Transfer *transfer) { return !(transfer->config & DMA_MESSAGE_MODE); }

ALWAYS_INLINE void start_transfer(Transfer *transfer)
{
    uint32_t config = (uint32_t)transfer << 16 | DMA_START;
    if (transfer == transfers) __asm__ volatile("movts dma0config, %0" : : "r"(config) : "memory");
    else __asm__ volatile("movts dma1config, %0" : : "r"(config) : "memory");
}

ALWAYS_INLINE Transfer *idle_transfer(void)
{
    return !is_running(transfers) ? transfers : !is_running(transfers + 1) ? transfers + 1 : 0;
}

/* Waits for a channel to be idle. The caller fills in its record. */
Transfer *free_transfer(void);
void await_transfer(Transfer *transfer);
/* Waits for the transfers that touch those bytes of DRAM. */
void await_transfers_in(uint32_t from, uint32_t to);
/* Notes that those bytes have been sent, and may not have landed. */
void note_sent(uint32_t from, uint32_t to);
/* Afterwards, a read of those bytes sees all that this core has sent or is sending there. */
void settle_span(uint32_t from, uint32_t to);
