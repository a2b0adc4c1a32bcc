/* Leaves what was under way for an exception's handler, which the host has found. */
#include "assembly.h"

ROUTINE unwind
    mov sp, %low(_stack_top)
    b _begin_handler
END unwind
