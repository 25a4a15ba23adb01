/*
 * The table that Go would write for three functions, in the format of -DVERSION=116, 118 or 120. It is never
 * run, so the code is filler. main.outer has a frame of 24 bytes from offset 4 to 24, and from 8 to 16 it has
 * main.inner inlined.
 */
#if VERSION == 116
#define MAGIC 0xfffffffa
#define FIELD .quad
#define CODE(label) .quad label
#define TREE .balign 8; .quad 0, 0, 0, tree
#else
#define MAGIC (0xfffffff0 + VERSION / 120)
#define FIELD .long
#define CODE(label) .long label - _start
#define TREE .long -1, -1, -1, tree - funcdata
#endif

	.text
	.globl _start
_start:	.fill 32
goexit:	.fill 32
switch:	.fill 32
end:	.cfi_startproc
	nop
	.cfi_endproc
	.fill 32

	.section .gopclntab, "a"
	.balign 8
header:	.long MAGIC
	.byte 0, 0, 1, 8
	.quad 3, 1
#if VERSION != 116
	.quad 0 /* as before relocation, so that the module's record must give the start of the code */
#endif
	.quad names - header, units - header, files - header, steps - header, functions - header
names:	.asciz ""
outer_name: .asciz "main.outer"
inner_name: .asciz "main.inner"
goexit_name: .asciz "runtime.goexit"
switch_name: .asciz "runtime.systemstack"
units:	.long 0
files:	.asciz "/src/main.go"
	/* Pairs of a change in value, zigzag-encoded and starting from -1, and a count of bytes. */
steps:	.byte 0
zero:	.byte 2, 32, 0
sp:	.byte 2, 4, 48, 20, 47, 8, 0
lines:	.byte 22, 8, 20, 8, 17, 16, 0 /* 10, 20, 11 */
inlines: .byte 0, 8, 2, 8, 1, 16, 0

	.balign 8
functions:
	CODE(_start); FIELD outer_record - functions
	CODE(goexit); FIELD goexit_record - functions
	CODE(switch); FIELD switch_record - functions
	CODE(end)

.macro record label, code, name, sp, inlines
	.balign 8
\label:	CODE(\code)
	.long \name - names, 0, 0, \sp - steps, zero - steps, lines - steps, 3, 0
#if VERSION == 120
	.long 10
#endif
	.byte 0, 0, 0, 4
	.long 0, 0, \inlines - steps
	TREE
.endm
	record outer_record, _start, outer_name, sp, inlines
	record goexit_record, goexit, goexit_name, zero, steps
	record switch_record, switch, switch_name, zero, steps

	.section .rodata
funcdata: .long 0
#if VERSION == 120
tree:	.long 0, inner_name - names, 16, 19
#else
tree:	.long -1, 0, 11, inner_name - names, 16
#endif

	.section .noptrdata, "aw"
	.balign 8
	.quad header, names
	.fill 20, 8
	.quad _start
	.fill 14 + 2 * (VERSION / 120), 8
	.quad header, funcdata

	.section .note.GNU-stack, ""
