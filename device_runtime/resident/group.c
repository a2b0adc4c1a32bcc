/* What the cores of one command do together, outside its kernel. */
#include "heap.h"
#include "host.h"

/* What a peer writes here, by its rank. The first two are 0 between transfers, and the host makes them so after a stop. */
typedef struct {
    uint16_t wanted_at;
    uint8_t delivered;
    uint8_t echo;
} __attribute__((aligned(4))) Signals;
volatile Signals signals[CORES];

static NEVER_INLINE volatile Signals *own_signals_in(uint32_t peer)
{
    return (Signals *)(launch.members[peer] + (uint32_t)&signals[launch.rank]);
}

#define FOR_EACH_RANK(peer) for (uint32_t peer = launch.count; peer--;)

ALWAYS_INLINE void allow_stop(void)
{
    if (doorbell.stop == launch.number) plain_fault(FAULT_STOPPED);
}

void read_together(uint32_t to, uint32_t from, uint32_t bytes)
{
    uint32_t start = 0, share = 0, unsent = 0;
    for (uint32_t covered = 0; covered < bytes; covered += launch.count << 6) start += launch.rank << 6, share += 64;
    if (start + share > bytes) share = bytes - start;
    if (start > bytes || to == NO_ROOM) share = 0;
    mesh_used = true;
    FOR_EACH_RANK(peer) own_signals_in(peer)->wanted_at = to;
    read_dram(to + start, from + start, share);
    FOR_EACH_RANK(peer) {
        uint32_t wanted_at;
        while (!(wanted_at = signals[peer].wanted_at)) allow_stop();
        signals[peer].wanted_at = 0;
        if (wanted_at == NO_ROOM) unsent = bytes;
        else if (peer != launch.rank) move_bytes(launch.members[peer] + wanted_at + start, to + start, share);
        own_signals_in(peer)->delivered = 1;
    }
    FOR_EACH_RANK(peer) {
        while (!signals[peer].delivered) allow_stop();
        signals[peer].delivered = 0;
    }
    if (to != NO_ROOM) read_dram(to, from, unsent); /* a peer without room had nowhere to put its share */
}

void settle_mesh_writes(void)
{
    FOR_EACH_RANK(peer) {
        volatile Signals *own = own_signals_in(peer);
        uint8_t fresh = own->echo + 1;
        own->echo = fresh;
        while (own->echo != fresh) {}
    }
}
