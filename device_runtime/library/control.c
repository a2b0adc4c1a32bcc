/* Moves, jumps, loops and calls. */
#include "quick.h"

HANDLER(move)
{
    *A = *B;
    next_instruction();
}

HANDLER(clear)
{
    Value *slot = A, *end = slot + FIELD_B;
    do slot->tag = TAG_UNBOUND;
    while (++slot < end);
    next_instruction();
}

HANDLER(check_tag)
{
    if (UNLIKELY(!IN_SET(A->tag, FIELD_B))) return fault_by_jump(FIELD_C, A->tag, 0);
    next_instruction();
}

void begin_handler(void); /* for unwind.S */
void begin_handler(void)
{
    heap_scratch.tag = TAG_UNBOUND;
    pc = (const uint16_t *)(command.variable >> 16);
    next_instruction();
}

HANDLER(catch) { next_instruction(); }
HANDLER(fail) { plain_fault_by_jump(FIELD_A); }
HANDLER(jump) { jump_if(low, true); }
HANDLER(jump_is) { jump_if(low, B->tag == C->tag && B->bits == C->bits); }
HANDLER(jump_is_not) { jump_if(low, B->tag != C->tag || B->bits != C->bits); }
HANDLER(jump_tag) { jump_if(low, IN_SET(B->tag, FIELD_C)); }

HANDLER(jump_truth)
{
    uint32_t tag = B->tag, bits = B->bits;
    if (tag >= TAG_ARRAY) return plain_fault_by_jump(FAULT_ARRAY_TRUTH);
    if (tag == TAG_FLOAT) bits <<= 1;
    if (is_reference(tag)) bits = ((Block *)bits)->length;
    jump_if(low, (bits != 0) == FIELD_C);
}

HANDLER(loop_up)
{
    int32_t next = B->bits + 1;
    if (UNLIKELY(next >= INT_C)) return next_instruction();
    B->bits = next;
    jump_if(low, true);
}

HANDLER(loop_step)
{
    int32_t step = last_operand()->bits;
    /* As distances, so that a range that ends near the limits of an int cannot overflow. */
    bool goes_on = step > 0 ? C->bits - B->bits > (uint32_t)step : B->bits - C->bits > -(uint32_t)step;
    if (UNLIKELY(!goes_on)) return next_instruction();
    B->bits += step;
    jump_if(low, true);
}

HANDLER(jump_range_empty)
{
    int32_t step = last_operand()->bits;
    if (!step) return plain_fault_by_jump(FAULT_ZERO_STEP);
    jump_if(low, step > 0 ? INT_B >= INT_C : INT_B <= INT_C);
}

HANDLER(call)
{
    note_return(B);
    jump_if(low, true);
}

HANDLER(return)
{
    return_to(B->bits, A);
    next_instruction();
}

static NEVER_INLINE void make_stack_room(uint32_t bytes)
{
    if (heap.stack - bytes < heap.machine_code_end) drop_machine_code();
    if (heap.top + bytes > heap.stack) collect();
    if (heap.top + bytes > heap.stack) plain_fault(FAULT_RECURSION);
}

HANDLER(push)
{
    uint32_t count = FIELD_A;
    if (UNLIKELY(larger(heap.top, heap.machine_code_end) + (count << 3) > heap.stack)) make_stack_room(count << 3);
    const uint16_t *slots = listed_operands(0, count);
    Value *stack = (Value *)heap.stack;
    do *--stack = *operand(slots, --count);
    while (count);
    heap.stack = (uint32_t)stack;
    next_instruction();
}

HANDLER(pop)
{
    uint32_t count = FIELD_A;
    const uint16_t *slots = listed_operands(0, count);
    Value *stack = (Value *)heap.stack;
    do *operand(slots++, 0) = *stack++;
    while (--count);
    heap.stack = (uint32_t)stack;
    next_instruction();
}
