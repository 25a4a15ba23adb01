#!/bin/bash
# A small library that passes for LuaJIT, and one change to each part of the fuzzer's image, in a trace and outside one.
set -euo pipefail

[[ $(uname -m) != x86_64 ]] ||
	"${CC:-cc}" -shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -x assembler - -o "$1/library" <<-'ASSEMBLY'
		.globl luaJIT_setmode, lua_call; .size luaJIT_setmode, 5
		.macro enter; push %rbp; push %rbx; push %r15; push %r14; sub $0x28,%rsp; .endm
		luaJIT_setmode: lua_call: .cfi_startproc; {disp32} jmp 1f; .cfi_endproc
		.cfi_startproc; .fill 8192, 1, 0x90
		mov -900(%r14),%rcx; mov (%rcx,%rax,8),%rax; mov 0x58(%rax),%rax
		sub $0x10,%rsp; mov %r12,0x10(%rsp); mov %r13,0x8(%rsp); jmp *%rax
		add $0x28,%rsp; pop %r14; pop %r15; pop %rbx; pop %rbp; ret
		1: enter; lea 0x1(%rsp),%r15; mov 0x10(%rbp),%r14; add $3968,%r14
		mov %rbp,-1000(%r14); movl $-1,-2000(%r14); enter; enter; enter
		push %r13; push %r12; push %r11; push %r10; mov (%rcx),%r12; mov %rcx,%rsp
		neg %esi; call 1b; ret; enter; .cfi_endproc
	ASSEMBLY
for padding in '' x; do
	for part in {0..29}; do
		printf '%b' "\\x$(printf %x "$part")\\x00\\x00\\x08$padding" >"$1/change-$part$padding"
	done
done
