/* Start-up code and interrupt handlers. vm.h says what r32-r43 hold. */
#include "machine.h"

#define CLOCK_GATING 0x40       /* in CONFIG's upper half */
#define INTEGER_MODE 0x08       /* likewise */
#define TIMER0_COUNTS_CLOCK 0x10
#define USED_INTERRUPTS (1 << 0 | 1 << 1 | 1 << 3 | 1 << 4 | 1 << HOST_INTERRUPT)

    .section .vectors, "ax"
    /* Global, since the assembler adds the offset of a local label in another section twice. */
    .global vectors, boot, start, illegal_access, timer_ran_out, host_rang
vectors:
    b.l start
    b.l illegal_access
    b.l illegal_access
    b.l timer_ran_out
    /* Timer 1 only wakes the core. Adapteva's simulator interrupts for as long as it stays at 0, and so may the chip. */
    movts ctimer1, r36
    rti
    nop
    /* The vectors of interrupts that are never taken hold variables. */
    .global _lock_word, _at_end
_lock_word:
    .4byte 0
_at_end:
    .fill HOST_INTERRUPT - 7, 4, 0
    b.l host_rang

    .section .boot, "ax"
boot:
    mov r32, #TIMER0_COUNTS_CLOCK
    movt r32, #CLOCK_GATING
    mov r33, #TIMER0_COUNTS_CLOCK
    movt r33, #(CLOCK_GATING | INTEGER_MODE)
    mov r36, #0xffff
    mov r0, #(0x3ff & ~USED_INTERRUPTS)
    movts imask, r0
    mov r0, %low(_serve_anew)
    movts iret, r0
    rti

    .text
    .balign 8
start:
    /* Outside the start interrupt, this is the dispatch that host_rang sent to address 0. */
    movfs r0, ipend
    lsl r0, r0, #31
    bne boot
    mov r0, #FAULT_STOPPED
    b _fault

    .global _serve_anew
_serve_anew:
    mov sp, %low(_stack_top)
    b _serve

illegal_access:
    movfs r1, iret
    mov r0, %low(_fault)
    movts iret, r0
    mov r0, #FAULT_CRASH
    rti

timer_ran_out:
    movfs r37, status
    add r39, r39, #1
    mov r38, #0xffff
    movt r38, #0xffff
    movts ctimer0, r38
    movts status, r37
    rti

host_rang:
    movfs r37, status
    /* Stopping between two instructions leaves the heap whole, and costs running code nothing. */
    mov r38, %low(_doorbell)
    ldr r38, [r38, #(DOORBELL_OFFSET_STOP / 4)]
    mov r40, %low(_launch)
    ldr r40, [r40, #(LAUNCH_OFFSET_NUMBER / 4)]
    sub r38, r38, r40
    moveq r35, r38
    /* An interrupt taken just before IDLE must not be slept through. */
    movfs r38, iret
    mov r40, %low(asleep)
    sub r40, r38, r40
    bne 1f
    add r38, r38, #2
    movts iret, r38
1:  movts status, r37
    rti

/* void sleep_while_doorbell_is(uint32_t message). The timer stands still meanwhile. */
    .global _sleep_while_doorbell_is
_sleep_while_doorbell_is:
    mov r1, #0
    movt r1, #CLOCK_GATING
    movts config, r1
    mov r1, %low(_doorbell)
1:  gid
    ldr r2, [r1, #(DOORBELL_OFFSET_MESSAGE / 4)]
    sub r2, r2, r0
    bne 2f
    .balignw 8, 0x01a2          /* NOPs */
    gie
asleep:
    idle
    b 1b
2:  gie
    movts config, r32
    rts
