/* Each core's own stream of random numbers. */
#include "library.h"

#define STATE ((RandomState *)random_state)

static NEVER_INLINE uint32_t random_bits(void) { return random_next(STATE); }

HANDLER(random_bits) { give(low, value(random_bits(), TAG_UINT)); }
HANDLER(random_float) { give(low, float_value((int32_t)(random_bits() >> 8) * 0x1p-24f)); }

HANDLER(random_seed)
{
    if (!is_number(A->tag)) fault(FAULT_NOT_A_NUMBER, A->tag, 0);
    random_seed(STATE, A->bits, launch.rank);
    next_instruction();
}
