/* The chip's locks, which all launches share. Each core has the word of the lock with its number, which is 0 or the
   global address of the holder. */
#include "waiting.h"

static uint32_t held; /* a bit for each */

ALWAYS_INLINE volatile uint32_t *word_of(uint32_t lock) { return (uint32_t *)(core_address(lock) + (uint32_t)&lock_word); }

ALWAYS_INLINE uint32_t test_and_set(volatile uint32_t *word)
{
    uint32_t old = launch.members[launch.rank];
    __asm__ volatile("testset %0, [%1, %2]" : "+r"(old) : "r"(word), "r"(0) : "memory");
    return old;
}

/* However the launch ends. */
static void release_all(void)
{
    at_end = 0;
    for (uint32_t lock = 0; held; lock++, held >>= 1)
        if (held & 1) *word_of(lock) = 0;
}

/* A holder in another launch is not known to the host's search for deadlocks, so that is no wait. */
static NEVER_INLINE void contend(volatile uint32_t *word, uint32_t holder)
{
    do {
        for (uint32_t rank = 0; rank < launch.count; rank++)
            if (launch.members[rank] == holder) begin_wait(1 << rank);
        for (uint32_t awaited = holder; holder == awaited; holder = test_and_set(word)) {
            allow_stop();
            /* The holder's own reads cross the same links. */
            for (uint32_t pause = 32; pause; pause--) __asm__ volatile("");
        }
        end_wait();
    } while (holder);
}

ALWAYS_INLINE void acquire(uint32_t lock)
{
    uint32_t holder = test_and_set(word_of(lock));
    if (UNLIKELY(holder)) contend(word_of(lock), holder);
    held |= 1 << lock;
    at_end = release_all;
}

HANDLER(lock)
{
    if (A->bits >= LOCKS) return fault_by_jump(FAULT_NO_SUCH_LOCK, A->bits, LOCKS);
    acquire(A->bits);
    next_instruction();
}

HANDLER(lock_atomics)
{
    if (A->tag < TAG_ARRAY || block_of(A)->far != SPACE_SHARED) return plain_fault_by_jump(FAULT_NOT_SHARED);
    acquire(ATOMICS_LOCK);
    next_instruction();
}

HANDLER(unlock)
{
    *word_of(A->bits) = 0;
    held ^= 1 << A->bits;
    next_instruction();
}
