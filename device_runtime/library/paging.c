/* Bytecode that lies in DRAM, and comes into the core's page frame a page at a time. Page 0 is always in the core. */
#include "library.h"

static NEVER_INLINE void turn_to(uint32_t page)
{
    if (!page || page == current_page) return;
    current_page = page;
    read_dram(launch.page_frame, launch.pages + (page - 1) * PAGE_BYTES, PAGE_BYTES);
}

HANDLER(turn_page)
{
    turn_to(FIELD_B);
    jump_if(low, true);
}

HANDLER(call_paged)
{
    *B = value((uint32_t)pc > launch.page_frame ? current_page << 16 | (uint32_t)pc : (uint32_t)pc, TAG_UNBOUND);
    jump_if(low, true);
}

HANDLER(return_paged)
{
    turn_to(B->bits >> 16);
    B->bits &= low_half;
    op_return(low, high);
}
