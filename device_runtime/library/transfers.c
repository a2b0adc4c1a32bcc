#include "transfers.h"

Transfer transfers[2];
static Span sent; /* covers what has been sent since the last echo */

NEVER_INLINE void note_sent(uint32_t from, uint32_t to)
{
    if (!far_writes_pending || from < sent.from) sent.from = from;
    if (!far_writes_pending || to > sent.to) sent.to = to;
    far_writes_pending = true;
}

/* An echo can follow a transfer's writes only once they have all left, so they count as sent from here on. */
NEVER_INLINE void await_transfer(Transfer *transfer)
{
    uint32_t to = transfer->dram.to;
    if (!to) return;
    while (is_running(transfer)) {}
    transfer->dram.to = 0;
    if (is_outward(transfer)) note_sent(transfer->dram.from, to);
}

Transfer *free_transfer(void)
{
    Transfer *transfer;
    while (!(transfer = idle_transfer())) {}
    if (transfer->dram.to) await_transfer(transfer);
    return transfer;
}

NEVER_INLINE void await_transfers_in(uint32_t from, uint32_t to)
{
    if (overlaps(&transfers[0].dram, from, to)) await_transfer(transfers);
    if (overlaps(&transfers[1].dram, from, to)) await_transfer(transfers + 1);
}

void settle_span(uint32_t from, uint32_t to)
{
    for (Transfer *transfer = transfers; transfer < transfers + 2; transfer++)
        if (overlaps(&transfer->dram, from, to) && is_outward(transfer)) await_transfer(transfer);
    if (overlaps(&sent, from, to)) settle_far_writes();
}
