; Start-up for a bare program: call main, and exit with what it returns.
; A program handles interrupt n by defining `interrupt_n`.
	.section .vectors, "ax"
	.global _start
_start:
	b.l	begin
	.irp	n, 1, 2, 3, 4, 5, 6, 7, 8, 9
	.weak	_interrupt_\n
	b.l	_interrupt_\n
	.endr

	.section .text.start, "ax"
begin:
	mov	sp, #0x7ff0
	mov	r0, %low(run)
	movts	iret, r0
	rti			; Until now the start interrupt has held off all others.
run:
	mov	r0, #0
	movts	config, r0
	mov	r1, %low(_main)
	movt	r1, %high(_main)
	jalr	r1
	trap	3
