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
#define label r21
ROUTINE combine_all
again:
    mov r4, %low(_rounds_planned)
    ldr r4, [r4]
    mov collective, r2
    mov combine, r3
    mov r16, %low(_rounds)
    sub r4, r4, #0
    beq plan
    lsl label, collective, #LABEL_SHIFT
    mov r5, %low(_rounds_end)
    ldr end, [r5]
    add added, label, #TAG_FLOAT
    lsl r4, collective, #26     /* without COLLECTIVE_WRAPPING */
    lsr r4, r4, #26
    sub r4, r4, #COLLECTIVE_SUM
    movne added, end
combined:
    orr r1, r1, label
    sub r4, r16, end
    beq done
round:
    MEET stopped
    add r16, r16, #ROUND_BYTES
    eor r4, r1, added
    eor r5, r3, added
    orr r4, r4, r5
    bne not_floats
    fadd r0, r0, r2
    sub r4, r16, end
    bne round
done:
    mov r5, %low(_twin_round)
    ldr r16, [r5]
    sub r4, r16, #0
    bne twin
return:
    eor r1, r1, label
    rts

not_floats:
    sub r4, combine, #0
    bne maybe_ints
    eor r4, r3, label
    movne r0, r2
    movne r1, r3
    sub r4, r16, end
    bne round
    b done

maybe_ints:
    sub r4, added, #TAG_FLOAT - TAG_INT
    eor r5, r1, r4
    eor r4, r3, r4
    orr r4, r4, r5
    bne call
    add r4, r0, r2
    eor r5, r4, r0
    eor r6, r4, r2
    and r5, r5, r6
    blt call                    /* it overflows */
    mov r0, r4
    sub r4, r16, end
    bne round
    b done

/* Both partners combine in order of rank, so every core gets the same bits. */
call:
    mov r4, %low(_launch)
    ldr r4, [r4, #LAUNCH_OFFSET_RANK / 4]
    eor r1, r1, label
    eor r3, r3, label
    lsr r7, r7, #17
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
    MEET stopped
    mov r4, %low(_launch)
    ldr r4, [r4, #LAUNCH_OFFSET_RANK / 4]
    lsl r4, r4, #31
    movne r0, r2
    movne r1, r3
    b return
stopped:
    mov r0, #FAULT_STOPPED
    b.l _fault
END combine_all
