/* Goes through this core's share of an array statement a chunk at a time, as NumPy's buffered iterator does.

   Each operand has a vector that stands for its next few elements. That points at them if they lie end to end in this
   core, and else at copies in the pool. Nothing may be allocated meanwhile. */
#pragma once

#include "team.h"

#define MOST_OPERANDS 18
#define LEAST_POOL 640 /* the pool is the free memory above the heap */
#define LARGEST_POOL 4096

typedef struct {
    Block vector;
    uint32_t at; /* its next element */
    uint32_t shift;
    Window window;
    int32_t strides[MAX_DIMENSIONS]; /* in bytes, the innermost first */
} Operand;

extern struct Walk {
    uint32_t dimensions, left, stores, is_in_rows;
    uint32_t pending_at; /* where the target's chunk is to go, if that is in the pool */
    uint32_t pool_bytes;
    Operand **end;
    Operand *operands[MOST_OPERANDS];
    uint32_t lengths[MAX_DIMENSIONS], indexes[MAX_DIMENSIONS];
} walk;

#define FOR_EACH_OPERAND(own) for (Operand **each = walk.operands, *own; each < walk.end && (own = *each); each++)

/* How many of the elements come before the share of that rank, which is neither the first nor beyond the last. */
uint32_t share_from(uint32_t rank, uint32_t size);
