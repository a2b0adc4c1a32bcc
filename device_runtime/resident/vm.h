/* What every part of the VM shares: its registers, values, faults and instruction dispatch. */
#pragma once

#include "machine.h"
#include "numeric/primitives.h"

/* r32 and r33 hold CONFIG for float and for integer mode. r37, r38 and r40 are the interrupt handlers',
   and r41-r43 the machine code's. */
register const uint16_t *pc __asm__("r34");
register uint32_t handler_mask __asm__("r35"); /* 0xFFFF, until the host stops the launch */
register uint32_t low_half __asm__("r36");     /* 0xFFFF */
register uint32_t timer_periods __asm__("r39");

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define NEVER_INLINE __attribute__((noinline))
#define IN_SET(tag, set) ((set) >> (tag) & 1)

ALWAYS_INLINE Value value(uint32_t bits, uint32_t tag) { return (Value){bits, tag}; }
ALWAYS_INLINE Value float_value(float x) { return value(float_bits(x), TAG_FLOAT); }
ALWAYS_INLINE bool is_reference(uint32_t tag) { return tag >= TAG_OBJECT; }
ALWAYS_INLINE bool is_sequence(uint32_t tag) { return tag >= TAG_RANGE; }
ALWAYS_INLINE bool is_integer(uint32_t tag) { return tag - TAG_BOOL <= TAG_UINT - TAG_BOOL; }
ALWAYS_INLINE bool is_number(uint32_t tag) { return tag - TAG_BOOL <= TAG_FLOAT - TAG_BOOL; }
ALWAYS_INLINE Block *block_of(const Value *reference) { return (Block *)reference->bits; }
ALWAYS_INLINE uint32_t round_up(uint32_t bytes) { return (bytes + 7) >> 3 << 3; }
ALWAYS_INLINE uint32_t low_bits(uint32_t word, int count) { return unmerged(word << (32 - count)) >> (32 - count); }

/* Reports to the host and ends the command. */
_Noreturn void fault(uint32_t code, uint32_t a, uint32_t b);
/* The same function. GCC jumps to it under this name, so a short handler needs no stack frame. */
void fault_by_jump(uint32_t code, uint32_t a, uint32_t b) __asm__("_fault");
/* For faults that have no operands; they are left as the registers happen to be. */
_Noreturn void plain_fault(uint32_t code) __asm__("_fault");
void plain_fault_by_jump(uint32_t code) __asm__("_fault");
Value fault_for_value(uint32_t code) __asm__("_fault");

/* Calls a routine of the library, unless that is 0, and keeps r4-r7 from it. */
void call_hook(void (*hook)(void));

/* A handler gets the two halves of its instruction's first double word, and ends by jumping to the next
   handler. That must be a tail call, so no handler may pass on the address of a local variable. */
typedef void Handler(uint32_t low, uint32_t high);
#define HANDLER(name) void op_##name(__attribute__((unused)) uint32_t low, __attribute__((unused)) uint32_t high)

#define FIELD_A (low >> 16)
#define FIELD_B (high & low_half)
#define FIELD_C (high >> 16)
#define A ((Value *)FIELD_A)
#define B ((Value *)FIELD_B)
#define C ((Value *)FIELD_C)

/* The operands of a longer instruction, from D on. */
ALWAYS_INLINE const uint16_t *more_operands(void)
{
    const uint16_t *more = pc;
    pc += 4;
    return more;
}

/* D, where nothing but the padding of zeros follows it. A load of a half word would stall. */
ALWAYS_INLINE Value *last_operand(void) { return *(Value *const *)more_operands(); }

/* The slots of an instruction whose operand at `position` (A is 0) counts them. */
ALWAYS_INLINE const uint16_t *listed_operands(uint32_t position, uint32_t count)
{
    const uint16_t *first = pc - 2 + position;
    pc = (const uint16_t *)round_up((uint32_t)(first + count));
    return first;
}

ALWAYS_INLINE void next_instruction(void)
{
    register uint64_t word __asm__("r0"); /* where the handler takes it; left alone, GCC often adds two moves */
    __asm__("ldrd %0, [%1], #1" : "=r"(word), "+r"(pc));
    ((Handler *)((uint32_t)word & handler_mask))(word, word >> 32);
}

ALWAYS_INLINE void give(uint32_t low, Value result)
{
    A->bits = result.bits;
    A->tag = result.tag;
    next_instruction();
}

ALWAYS_INLINE void jump_if(uint32_t low, bool condition)
{
    if (condition) pc = (const uint16_t *)FIELD_A;
    next_instruction();
}
