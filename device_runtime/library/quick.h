/* What the commonest instructions' own handlers share with those in pairs.c. */
#pragma once

#include "library.h"

/* A result can have overflowed only if its sign is not A's. That is rare, so the rest of the test is kept aside. */
ALWAYS_INLINE bool signs_differ(int32_t a, int32_t b) { return UNLIKELY((a ^ b) < 0); }

ALWAYS_INLINE bool sum_overflows(int32_t a, int32_t b)
{
    int32_t sum = (uint32_t)a + b;
    return signs_differ(sum, a) && signs_differ(sum, b);
}

ALWAYS_INLINE bool difference_overflows(int32_t a, int32_t b)
{
    return signs_differ((uint32_t)a - b, a) && signs_differ(a, b);
}

ALWAYS_INLINE bool product_surely_fits(uint32_t a, uint32_t b) { return !((a | b) >> 15); }

/* By the floats' bits, since subtracting goes wrong for infinities and for differences too small for a float.
   They order as ints do, but backwards if both are negative. That leaves two zeros, and NaN. */
ALWAYS_INLINE bool ascending(int32_t a, int32_t b, bool or_equal)
{
    int32_t backwards = (a & b) >> 31;
    uint32_t widest = larger((uint32_t)a << 1, (uint32_t)b << 1), infinity = low_half << 24;
    if (or_equal) return ((a ^ backwards) <= (b ^ backwards) && widest <= infinity) || !widest;
    return (a ^ backwards) < (b ^ backwards) && widest - 1 < infinity;
}

ALWAYS_INLINE uint32_t *words_of(const Block *block) { return (uint32_t *)block->data; }

/* For one dimension of words. A load of a byte would stall. */
ALWAYS_INLINE uint32_t word_tag(const Block *block) { return unmerged(*form_of(block)) & low_half; }
ALWAYS_INLINE uint32_t word_tag_2d(const Block *block) { return low_bits(*form_of(block), 8); }

ALWAYS_INLINE void note_return(Value *link)
{
    link->bits = (uint32_t)pc;
    link->tag = TAG_UNBOUND;
}

ALWAYS_INLINE void return_to(uint32_t address, const Value *result)
{
    pc = (const uint16_t *)address;
    *(Value *)(unmerged(((const uint32_t *)address)[-1]) >> 16) = *result; /* the call's C */
}
