/* The ItemCombiners for sums and products of floats. Both runs lie alike within a double word. */
#include "assembly.h"

.macro COMBINER name, op
ROUTINE \name
1:  lsl r3, r0, #29
    bne 3f
    lsr r3, r2, #5
    beq 3f
2:  ldrd r16, [r0]
    ldrd r4, [r1], #1
    ldrd r18, [r0, #1]
    ldrd r6, [r1], #1
    ldrd r20, [r0, #2]
    \op r16, r16, r4
    ldrd r24, [r1], #1
    \op r17, r17, r5
    ldrd r22, [r0, #3]
    \op r18, r18, r6
    ldrd r26, [r1], #1
    \op r19, r19, r7
    sub r2, r2, #32
    \op r20, r20, r24
    strd r16, [r0], #1
    \op r21, r21, r25
    \op r22, r22, r26
    strd r18, [r0], #1
    \op r23, r23, r27
    sub r3, r3, #1
    strd r20, [r0], #1
    strd r22, [r0], #1
    bne 2b
    sub r2, r2, #0
    beq 4f
3:  ldr r4, [r0]
    ldr r5, [r1], #1
    sub r2, r2, #4
    \op r4, r4, r5
    str r4, [r0], #1
    bne 1b
4:  rts
END \name
.endm

COMBINER combine_float_sums, fadd
COMBINER combine_float_products, fmul
