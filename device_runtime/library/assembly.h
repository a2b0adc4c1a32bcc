/* For routines in assembly. The host places each by itself, so it has a section and a size of its own. */
#include "machine.h"

.macro ROUTINE name
    .section .text.\name, "ax"
    .balign 8
    .global _\name
_\name:
.endm

.macro END name
    .size _\name, . - _\name
.endm
