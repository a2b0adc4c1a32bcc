/* The quick ways to send and receive, where only scalars can come and the ranks are ints. None needs a stack frame. */
#include "mesh.h"

#define REQUIRE_RANK(rank) \
    if (UNLIKELY((rank) >= launch.count)) return fault_by_jump(FAULT_NO_SUCH_CORE, rank, launch.count)

#define AWAIT(word, rank) \
    if (!(word)) { \
        begin_wait(1 << (rank)); \
        while (!(word)) \
            if (is_stopped()) return plain_fault_by_jump(FAULT_STOPPED); \
        end_wait(); \
    }

ALWAYS_INLINE void take_scalar(Value *to, uint32_t rank)
{
    Value taken = value(OFFERS[rank].bits, OFFERS[rank].tag);
    OFFERS[rank].tag = 0;
    answer(rank, TAKEN);
    *to = taken;
}

HANDLER(send_scalar)
{
    uint32_t target = B->bits;
    REQUIRE_RANK(target);
    post_value(in_peer(target, &OFFERS[launch.rank]), *A);
    mesh_used = true;
    AWAIT(mesh.answer, target);
    mesh.answer = 0;
    next_instruction();
}

HANDLER(receive_scalar)
{
    uint32_t source = B->bits;
    REQUIRE_RANK(source);
    mesh_used = true;
    AWAIT(OFFERS[source].tag, source);
    take_scalar(A, source);
    next_instruction();
}
