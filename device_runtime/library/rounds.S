/* The inner loop of every collective, which collectives.h describes. Each cycle here is one that all cores wait. */
#include "assembly.h"

/* Posts r0:r1 to the partner of the Round at r16, and takes what that posts with the same label into r2:r3. On a
   stop it goes to `stopped`, which may come back to label 2. It changes r4-r7 and r12, and r6 is the partner's base. */
.macro MEET stopped
    ldrd r4, [r16]
    ldrd r6, [r16, #1]
    mov r12, %low(_waiting)
    strd r0, [r6, r4]
    ldr r3, [r12, #WAIT_OFFSET_COUNT / 4]
    str r5, [r16]
    str r4, [r16, #1]
    orr r2, r7, r34             /* as begin_wait */
    add r3, r3, #1
    strd r2, [r12]
1:  ldrd r2, [r4]
    sub r5, r35, #0
    beq \stopped
2:  eor r5, r3, r1
    lsr r5, r5, #LABEL_SHIFT
    bne 1b
    strh r5, [r12]
    str r5, [r4, #1]
.endm

/* uint32_t swap(Round *round, uint32_t wanted_at, uint32_t base, uint32_t from, uint32_t to)

   It meets twice, with a push between. That leaves r23-r27 alone. */
#define round r23
#define offset r24
#define source r25
#define bytes r26
#define link r27
ROUTINE swap
    ldr bytes, [sp, #2]
    mov round, r0
    mov offset, r3
    add source, r2, r3
    sub bytes, bytes, r3
    mov link, lr
    mov r0, r1
    mov r1, #TAG_UNBOUND
meet:
    movt r1, #COLLECTIVE_PIECES << (LABEL_SHIFT - 16)
    mov r16, round
    MEET stopped_while_written_to
    lsl r3, r3, #8
    beq has_address
    mov r0, r2
    mov lr, link
    rts
has_address:
    sub r0, r2, #0
    moveq bytes, r0
    add r0, r0, r6
    add r0, r0, offset
    mov r1, source
    mov r2, bytes
    sub r3, bytes, #0
    beq 3f
    bl _push
3:  mov r0, bytes
    mov r1, #TAG_INTERNAL
    b meet
stopped_while_written_to:       /* as in await_word */
    mov r5, %low(_mesh_used)
    ldrb r5, [r6, r5]
    sub r5, r5, #0
    bne 2b
    mov r0, #FAULT_STOPPED
    b.l _fault
END swap
#undef round

/* uint32_t trade(uint32_t word, Round *round) */
ROUTINE trade
    mov r16, r1
    mov r1, #TAG_UNBOUND
    movt r1, #COLLECTIVE_PIECES << (LABEL_SHIFT - 16)
    MEET 3f
    mov r0, r2
    rts
3:  mov r0, #FAULT_STOPPED
    b.l _fault
END trade

/* Value combine_all(Value own, uint32_t collective, Combiner *combine) */
#define collective r18
#define combine r19
#define end r17
#define added r20               /* the labelled tag of floats, if they are to be added */
#define quick r26               /* the same, if this core has a float. Otherwise both are no tag */
#define label r21
#define slot r24
#define zero r25
ROUTINE combine_all
again:
    mov r4, %low(_rounds_planned)
    ldr r4, [r4]
    mov r16, %low(_rounds)
    ldr end, [r16], #2
    mov collective, r2
    mov combine, r3
    sub r4, r4, #0
    beq plan
    lsl label, collective, #LABEL_SHIFT
    add added, label, #TAG_FLOAT
    sub r4, collective, #COLLECTIVE_SUM
    lsl r4, r4, #26             /* without COLLECTIVE_WRAPPING */
    movne added, end
combined:
    orr r1, r1, label
    mov quick, end
    sub r4, r1, added
    moveq quick, r1
    mov r12, %low(_waiting)
    ldr r23, [r12, #WAIT_OFFSET_COUNT / 4]
    ldrd r4, [r16]
    ldrd r6, [r16, #1]
    sub r2, r16, end
    beq done
    .balignw 4, 0x01a2          /* a NOP, since a branch to an instruction that straddles two lines costs more */
round:                          /* as MEET, but it reads the next Round while the partner's value is on its way */
    strd r0, [r6, r4]
    orr r22, r7, r34
    add r23, r23, #1
    strd r22, [r12]
    mov slot, r4
    str r4, [r16, #1]
    str r5, [r16], #ROUND_BYTES / 4
    ldrd r4, [r16]
    ldrd r6, [r16, #1]
1:  ldrd r2, [slot]
    sub zero, r35, r36          /* unless the launch is stopped */
    orr r27, zero, r3
    beq 1b
    sub r27, r3, quick
    bne not_floats
    fadd r0, r0, r2
    str r27, [slot, #1]
    strh r27, [r12]
    sub r27, r16, end
    bne round
done:
    mov r5, %low(_rounds)
    ldr r16, [r5, #1]
    eor r1, r1, label
    sub r4, r16, #0
    bne twin
    rts

not_floats:
    eor r3, r3, label
    lsr r27, r3, #LABEL_SHIFT
    orr r27, r27, zero
    bne mismatch
    str zero, [slot, #1]
    strh zero, [r12]
    sub r27, combine, #0
    bne maybe_ints
    orr r24, r3, label
    sub r27, r3, #TAG_UNBOUND
    movne r0, r2
    movne r1, r24
    sub r27, r16, end
    bne round
    b done
mismatch:
    sub r27, zero, #0
    beq 1b
    b stopped

maybe_ints:
    sub r27, added, #TAG_FLOAT - TAG_INT
    eor r27, r27, r1
    sub r24, r3, #TAG_INT
    orr r27, r27, r24
    bne call
    add r27, r0, r2
    eor r24, r27, r0
    eor r25, r27, r2
    and r24, r24, r25
    blt call                    /* it overflows */
    mov r0, r27
    sub r27, r16, end
    bne round
    b done

/* Both partners combine in order of rank, so every core gets the same bits. */
call:
    mov r4, %low(_launch)
    ldr r4, [r4, #LAUNCH_OFFSET_RANK / 4]
    eor r1, r1, label
    lsr r7, r22, #17
    lsr r7, r7, r4              /* 0 if the partner's rank is lower */
    mov r4, r0
    mov r5, r1
    moveq r0, r2
    moveq r1, r3
    moveq r2, r4
    moveq r3, r5
    strd lr, [sp], #-5
    str collective, [sp, #2]    /* the third argument */
    strd r16, [sp, #2]
    strd collective, [sp, #3]
    strd added, [sp, #4]
    jalr combine
    ldrd r16, [sp, #2]
    ldrd collective, [sp, #3]
    ldrd added, [sp, #4]
    add sp, sp, #40
    ldrd lr, [sp]
    b combined

plan:
    strd lr, [sp], #-2
    strd r2, [sp, #1]
    bl _plan_rounds
    ldrd r2, [sp, #1]
    add sp, sp, #16
    ldrd lr, [sp]
    b again

twin:                           /* the odd one takes the outcome */
    orr r1, r1, label
    MEET stopped
    mov r4, %low(_launch)
    ldr r4, [r4, #LAUNCH_OFFSET_RANK / 4]
    lsl r4, r4, #31
    movne r0, r2
    movne r1, r3
    eor r1, r1, label
    rts
stopped:
    mov r0, #FAULT_STOPPED
    b.l _fault
END combine_all

/* The handler `reduce`. It has no stack frame, and finds its A again through the pc. */
ROUTINE op_reduce
    lsr r2, r1, #16
    and r1, r1, r36
    ldr r2, [r2]
    ldrd r0, [r1]
    ldrd r4, [r34], #1
    sub r7, r2, #COLLECTIVE_MIN
    and r3, r4, r36
    lsr r4, r4, #16
    sub r6, r7, #COLLECTIVE_MAX - COLLECTIVE_MIN
    movlteu r3, r4
    sub r6, r1, #TAG_FLOAT
    bne 1f
2:  add r2, r2, r5
    bl _combine_all
    ldr r4, [r34, #-4]
    lsr r4, r4, #16
    strd r0, [r4]
    ldrd r0, [r34], #1
    and r2, r0, r35
    jr r2
1:  sub r6, r1, #TAG_BOOL
    sub r6, r6, #TAG_FLOAT - TAG_BOOL
    bgtu 3f
    sub r6, r1, #TAG_BOOL
    bne 2b
    mov r4, #TAG_INT            /* a bool is added or multiplied as an int */
    sub r6, r7, #COLLECTIVE_MAX - COLLECTIVE_MIN
    movgtu r1, r4
    b 2b
3:  mov r0, #FAULT_NOT_A_NUMBER
    b.l _fault
END op_reduce
