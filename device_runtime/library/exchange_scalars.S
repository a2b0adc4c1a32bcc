/* The handler `exchange_scalars`: send_scalar and receive_scalar of scalars.c at once. A solver's cores wait for it in
   every sweep, and GCC's version takes half as long again. */
#include "assembly.h"

#define target r2
#define source r3
#define members r16
#define count r17
#define zero r18
#define one r19
#define answer r20

/* As begin_wait, for the rank. */
.macro BEGIN_WAIT rank
    ldr r7, [r12, #WAIT_OFFSET_COUNT / 4]
    lsl r6, one, \rank
    lsl r6, r6, #16
    orr r6, r6, r34
    add r7, r7, #1
    strd r6, [r12]
.endm

.macro TAKE_OFFER
    str zero, [r1, #1]
    str one, [members, answer]  /* TAKEN */
.endm

ROUTINE op_exchange_scalars
    ldr source, [r34], #2
    lsr target, r1, #16
    mov r7, %low(_launch)
    ldr target, [target]
    and r1, r1, r36
    add members, r7, #LAUNCH_OFFSET_MEMBERS
    ldr count, [r7, #LAUNCH_OFFSET_COUNT / 4]
    ldr r7, [r7, #LAUNCH_OFFSET_RANK / 4]
    ldr source, [source]
    ldrd r4, [r1]
    sub r6, count, target
    blteu no_target
    sub r6, count, source
    blteu no_source
    lsl r6, target, #2
    ldr r6, [members, r6]
    mov r1, %low(_mesh + MESH_OFFSET_OFFERS)
    lsl r7, r7, #3
    add r7, r7, r1
    strd r4, [r6, r7]

    lsl r6, source, #3
    add r1, r1, r6
    lsl r6, source, #2
    ldr members, [members, r6]
    mov one, #1
    mov answer, %low(_mesh + MESH_OFFSET_ANSWER)
    mov r12, %low(_waiting)
    ldrd r4, [r1]
    mov r21, %low(_mesh_used)
    sub r6, r5, #0
    beq await_offer
    mov zero, #0
    TAKE_OFFER
    BEGIN_WAIT target
await_answer:
    strb one, [r21]
    lsr r0, r0, #16
1:  ldr r6, [answer]
    sub zero, r35, r36          /* unless the launch is stopped */
    orr r6, r6, zero
    beq 1b
    sub r6, zero, #0
    bne stopped
    strh zero, [r12]
    strd r4, [r0]
    ldrd r0, [r34], #1
    str zero, [answer]
    and r2, r0, r35
    jr r2

await_offer:
    strb one, [r21]
    BEGIN_WAIT source
1:  ldrd r4, [r1]
    sub zero, r35, r36
    orr r6, zero, r5
    beq 1b
    sub r6, zero, #0
    bne stopped
    TAKE_OFFER
    strh zero, [r12]
    BEGIN_WAIT target
    b await_answer

no_source:
    mov target, source
no_target:
    mov r0, #FAULT_NO_SUCH_CORE
    mov r1, target
    mov r2, count
    b.l _fault
stopped:
    mov r0, #FAULT_STOPPED
    b.l _fault
END op_exchange_scalars
