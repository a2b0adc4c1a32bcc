/* Calls one routine on each record from `records` to `end`, as the firmware would.
   A record is two argument words, which the result replaces, then the cycles taken and a spare word. */
#define TIMER0_COUNTS_CLOCK 0x10
#define INTEGER_MODE 0x08 /* in CONFIG's upper half */

    .global stack_top, records
    .set stack_top, 0x7ff0
    .set records, 0x2000

    .text
    mov sp, #stack_top
    mov r32, #TIMER0_COUNTS_CLOCK
    mov r33, #TIMER0_COUNTS_CLOCK
    movt r33, #INTEGER_MODE
    movts config, r32
    mov r0, #0
    movt r0, #0x7fff
    movts ctimer0, r0
    mov r0, %low(job)
    ldrd r34, [r0]
    mov r36, #records
next:
    ldrd r0, [r36]
    movfs r37, ctimer0
    jalr r34
    strd r0, [r36], #1
    movfs r38, ctimer0
    sub r38, r37, r38
    sub r38, r38, #2 /* for the store and the timer */
    strd r38, [r36], #1
    sub r0, r36, r35
    bne next
    trap 3

    .balign 8
    .global job
job: /* the routine and `end` */
    .word 0, 0
