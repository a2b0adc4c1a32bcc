/* void push(uint32_t to, uint32_t from, uint32_t bytes), for any addresses whose ranges are apart.

   Stores cross the mesh about as fast as DMA would, and leave its channels free. GCC's code for these loops is twice
   as long and half as fast. It changes no register above r22. */
#include "assembly.h"

.macro PUSH_64_BYTES
    .irp i, 6, 4, 2
    ldrd r4, [r1, #\i]
    ldrd r6, [r1, #\i + 1]
    strd r4, [r0, #\i]
    strd r6, [r0, #\i + 1]
    .endr
    ldrd r6, [r1, #1]
    ldrd r4, [r1], #8
    strd r6, [r0, #1]
    strd r4, [r0], #8
.endm

ROUTINE push
    lsl r3, r0, #29
    bne odd_end
aligned:                        /* `to` is a multiple of 8 */
    lsl r3, r1, #30
    bne shifted
    lsl r3, r1, #29
    bne words
    lsr r3, r2, #6
    beq words
    lsl r2, r2, #26
    lsr r2, r2, #26
    lsl r4, r3, #31
    bne 2f
1:  PUSH_64_BYTES
2:  PUSH_64_BYTES
    sub r3, r3, #2
    bgt 1b
words:
    lsr r3, r2, #5
    beq pairs
    lsl r2, r2, #27
    lsr r2, r2, #27
1:  ldr r4, [r1, #4]
    ldr r5, [r1, #5]
    ldr r6, [r1, #6]
    ldr r7, [r1, #7]
    strd r4, [r0, #2]
    strd r6, [r0, #3]
    ldr r6, [r1, #2]
    ldr r7, [r1, #3]
    ldr r5, [r1, #1]
    ldr r4, [r1], #8
    strd r6, [r0, #1]
    strd r4, [r0], #4
    sub r3, r3, #1
    bne 1b
pairs:
    lsr r3, r2, #3
    beq odd_end
1:  ldr r4, [r1], #1
    ldr r5, [r1], #1
    sub r2, r2, #8
    strd r4, [r0], #1
    sub r3, r3, #1
    bne 1b

odd_end:                        /* a word or a byte */
    sub r3, r2, #0
    bne 1f
    rts
1:  orr r3, r0, r1
    lsl r3, r3, #30
    bne byte
    sub r3, r2, #4
    bltu byte
    ldr r4, [r1], #1
    mov r2, r3
    str r4, [r0], #1
    b 2f
byte:
    ldrb r4, [r1], #1
    strb r4, [r0], #1
    sub r2, r2, #1
2:  lsl r3, r0, #29
    bne odd_end
    b aligned

/* Each word that goes out is the end of one word of the source and the start of the next. In integer mode the FPU
   shifts and joins the second, as a multiply-add, beside the other instructions. r3 is the shift, at the top. */
shifted:
    lsr r22, r2, #4
    beq odd_end
    movts config, r33
    lsr r20, r3, #27
    mov r4, #32
    sub r4, r4, r20
    mov r21, #1
    lsl r21, r21, r4
    lsr r3, r1, #2
    lsl r3, r3, #2
    lsl r4, r22, #4
    add r1, r1, r4
    sub r2, r2, r4
    ldr r16, [r3], #1
1:  ldr r17, [r3], #1
    lsr r4, r16, r20
    ldr r18, [r3], #1
    lsr r5, r17, r20
    imadd r4, r17, r21
    ldr r19, [r3], #1
    ldr r16, [r3], #1
    imadd r5, r18, r21
    lsr r6, r18, r20
    lsr r7, r19, r20
    imadd r6, r19, r21
    imadd r7, r16, r21
    sub r22, r22, #1
    strd r4, [r0], #1
    strd r6, [r0], #1
    bne 1b
    movts config, r32
    b odd_end
END push
