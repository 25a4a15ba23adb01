/*
 * Steps through the trampolines of -X perf. Python makes one for each function, which only calls the
 * interpreter, so that perf sees the function's name. On x86-64, many releases give them no frame pointer.
 */
#pragma once

#include "runtimes/python/walk_state.h"

/* The first eight bytes of each form. */
#define PYTHON_FRAMELESS_TRAMPOLINE 0x8348d1ff08ec8348ULL /* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define PYTHON_FRAMED_TRAMPOLINE \
	0xc35dd1ffe5894855ULL /* push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret */
#define PYTHON_ARM64_TRAMPOLINE 0x910003fda9bf7bfdULL /* stp x29,x30,[sp,-16]!; mov x29,sp; blr; ldp; ret */

#define PYTHON_NO_TRAMPOLINE 64

/* How far into a trampoline the frame is, or PYTHON_NO_TRAMPOLINE. */
WALK_FUNCTION(python_trampoline_offset, host)
{
	__u64 start = python_facts(host)->trampoline_start;
	__u64 return_offset = start == PYTHON_ARM64_TRAMPOLINE ? 12 : 6;
	__u64 last_offset = start == PYTHON_ARM64_TRAMPOLINE    ? 16
			    : start == PYTHON_FRAMED_TRAMPOLINE ? 7
								: 10;

	if (!host->state.interrupted)
		return runtime_word(host, host->state.pc - return_offset) == start ? return_offset
										   : PYTHON_NO_TRAMPOLINE;
	OPAQUE(last_offset);
	for (__u64 offset = 0; offset <= 16 && offset <= last_offset; offset++)
		if (runtime_word(host, host->state.pc - offset) == start)
			return offset;
	return PYTHON_NO_TRAMPOLINE;
}

/* Other generated code is followed by its frame pointers, as in any process. */
WALK_FUNCTION(python_find_rule, host)
{
	enum {
		X86_64_SP = 7,
		AFTER_SUB = 4,
		AT_RET = 10
	};
	__u64 offset = python_trampoline_offset(host);

	host->runtime.rule = (struct unwind_rule){ .kind = UNWIND_FRAME_POINTER };
	if (offset == PYTHON_NO_TRAMPOLINE)
		return STOP_NOT_YET;
	runtime_add_stepped(host, PYTHON_TRAMPOLINE, 0, 0);
	if (python_facts(host)->trampoline_start == PYTHON_FRAMELESS_TRAMPOLINE)
		host->runtime.rule = (struct unwind_rule){
			.kind = UNWIND_CFA,
			.cfa_register = X86_64_SP,
			.cfa_offset = offset >= AFTER_SUB && offset < AT_RET ? 16 : 8,
			.return_place = PLACE_AT_CFA,
			.return_offset = -8,
		};
	return STOP_NOT_YET;
}
