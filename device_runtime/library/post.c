/* ePython's messages: single values, one at a time for each pair of cores. The compiler checks the numbers. */
#include "waiting.h"

#define POSTED ((volatile Value *)post.values)

ALWAYS_INLINE uint32_t in_core(uint32_t core, volatile void *here) { return core_address(core) + (uint32_t)here; }

ALWAYS_INLINE void await_taken(uint32_t core)
{
    if (LIKELY(!post.untaken[core])) return;
    begin_wait(1 << core);
    while (post.untaken[core]) allow_stop();
    end_wait();
}

ALWAYS_INLINE void leave(Value message, uint32_t core, uint32_t own)
{
    await_taken(core);
    post.untaken[core] = 1;
    *(volatile uint64_t *)in_core(core, &POSTED[own]) = (uint64_t)message.tag << 32 | message.bits;
}

ALWAYS_INLINE Value take(uint32_t core, uint32_t own)
{
    volatile Value *place = &POSTED[core];
    if (UNLIKELY(!place->tag)) {
        begin_wait(1 << core);
        while (!place->tag) allow_stop();
        end_wait();
    }
    Value message = value(place->bits, place->tag);
    place->tag = 0;
    *(volatile uint8_t *)in_core(core, &post.untaken[own]) = 0;
    return message;
}

HANDLER(post)
{
    leave(*A, B->bits, command.core);
    next_instruction();
}

HANDLER(take_post) { give(low, take(B->bits, command.core)); }
HANDLER(has_post) { give(low, value(POSTED[B->bits].tag != 0, TAG_BOOL)); }
HANDLER(is_taken) { give(low, value(!post.untaken[B->bits], TAG_BOOL)); }

HANDLER(await_taken)
{
    await_taken(A->bits);
    next_instruction();
}

/* Each core starts from its own value and takes the others in order, so floats round as they do in ePython. */
HANDLER(post_reduce)
{
    uint32_t own = command.core, others = operand(more_operands(), 0)->bits & ~(1 << own), collective = C->bits;
    Value total = *B;
    for (uint32_t core = 0, rest = others; rest; core++, rest >>= 1)
        if (rest & 1) leave(total, core, own);
    for (uint32_t core = 0, rest = others; rest; core++, rest >>= 1) {
        if (!(rest & 1)) continue;
        Value other = take(core, own);
        if (LIKELY(collective == COLLECTIVE_SUM && total.tag == TAG_FLOAT && other.tag == TAG_FLOAT)) {
            total.bits = float_bits(bits_float(total.bits) + bits_float(other.bits));
            continue;
        }
        if (other.tag != TAG_INT && other.tag != TAG_FLOAT) fault(FAULT_NOT_A_NUMBER, other.tag, 0);
        total = combine_any(total, other, collective + COLLECTIVE_WRAPPING);
    }
    give(low, total);
}
