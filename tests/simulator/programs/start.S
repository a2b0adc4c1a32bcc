; Start-up for a bare C program: call main, and exit with what it returns.
	.section .vectors, "ax"
	.global _start
_start:
	b.l	begin

	.text
begin:
	mov	sp, #0x7ff0
	mov	r0, %low(run)
	movt	r0, %high(run)
	movts	iret, r0
	rti			; Until now the start interrupt has held off all others.
run:
	mov	r0, #0
	movts	config, r0
	mov	r1, %low(_main)
	movt	r1, %high(_main)
	jalr	r1
	trap	3
