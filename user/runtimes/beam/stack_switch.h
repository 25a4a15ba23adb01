/*
 * Finds the Erlang stack of generated code that has called C. Before such a call, the code leaves the stack
 * pointer either in a register or, if C may move the stack, in the process. The other place then holds an old
 * value that looks as good, so only the instructions around the call can tell.
 */
#pragma once

#include "runtimes/beam/ranges.h"

/* More than generated code ever puts on the thread's stack. */
#define BEAM_MAX_C_STACK_USE 4096

enum beam_stack_place {
	BEAM_PLACE_UNKNOWN,
	BEAM_PLACE_REGISTER,
	BEAM_PLACE_PROCESS,
};

RUNTIME_INLINE bool beam_is_shared_code(const runtime_host *host, __u64 addr)
{
	return addr >= beam_facts(host)->main_start - BEAM_SHARED_CODE_REACH &&
	       addr < beam_facts(host)->normal_exit + BEAM_BUILT_IN_MODULE_REACH;
}

#if BEAM_IS_ARM64

/* x20 is the stack pointer throughout, unless the code after the call loads it from the process. */
WALK_FUNCTION(beam_find_stack, host)
{
	enum {
		LOOKAHEAD = 8
	};
	const struct beam_facts *facts = beam_facts(host);
	const struct beam_frame *frame = &beam_state(host)->frame;
	const __u32 *code = (const __u32 *)beam_state(host)->words;
	__u32 load = 0xf94002b4 | facts->process_stop / 8 << 10;            /* ldr x20, [x21, stop] */
	__u32 load_pair = 0xa94052b7 | (facts->process_stop / 8 - 1) << 15; /* ldp x23, x20, [x21, htop] */

	if (frame->interrupted)
		return frame->stack;
	if (!host_read(host, beam_state(host)->words, LOOKAHEAD * sizeof(*code), frame->pc + 1))
		return 0;
	BEAM_ROLLED
	for (int i = 0; i < LOOKAHEAD && (code[i] & 0xfe000000) != 0xd6000000; i++) /* br, blr or ret */
		if (code[i] == load || code[i] == load_pair)
			return runtime_word(host, frame->process + facts->process_stop);
	return frame->stack;
}

#else

#define BEAM_SEARCH_STEP 32
#define BEAM_SEARCH_STEPS 256

RUNTIME_INLINE __u32 beam_code_at(const __u8 *bytes)
{
	__u32 code;

	__builtin_memcpy(&code, bytes, sizeof(code));
	return code;
}

/* What comes before the switch of stacks: mov %rsp,%rbp, and perhaps the store of the reductions. */
RUNTIME_INLINE enum beam_stack_place beam_place_before(const __u8 *at)
{
	enum {
		SAVE_IN_RBP = 0xe58948,
		STORE_REDUCTIONS = 0x758945, /* mov %r14d,offset(%r13), or with 8 added, %r14 */
	};

	if ((beam_code_at(at - 4) & 0xfffff7) == STORE_REDUCTIONS)
		at -= 4;
	return beam_code_at(at - 4) >> 8 == SAVE_IN_RBP ? BEAM_PLACE_REGISTER : BEAM_PLACE_PROCESS;
}

/* Looks for lea -offset(%rbx),%rsp in the bytes that end at the cursor. */
WALK_FUNCTION(beam_search_switch, host)
{
	enum {
		SIZE = BEAM_SEARCH_STEP + 16
	};
	struct beam_walk *walk = beam_state(host);
	const __u8 *bytes = (const __u8 *)walk->words;
	__u32 wanted = 0x638d48 | (__u32)-beam_facts(host)->registers_offset << 24;

	if (!host_read(host, walk->words, SIZE, walk->cursor - SIZE))
		return false;
	BEAM_ROLLED
	for (int i = 0; i < BEAM_SEARCH_STEP; i++) {
		if (beam_code_at(bytes + SIZE - 4 - i) == wanted) {
			walk->found = beam_place_before(bytes + SIZE - 4 - i);
			return false;
		}
	}
	walk->cursor -= BEAM_SEARCH_STEP;
	return true;
}

WALK_LOOP(beam_search_switches, beam_search_switch, BEAM_SEARCH_STEPS);

/* Erlang code runs on its own stack, and moves to the thread's to call C. 0 if it cannot be found. */
WALK_FUNCTION(beam_find_stack, host)
{
	struct beam_walk *walk = beam_state(host);
	struct beam_frame *frame = &walk->frame;

	if (frame->c_stack - frame->sp > BEAM_MAX_C_STACK_USE)
		return frame->sp;
	/* Shared code that was called after the switch. */
	if (frame->sp != frame->c_stack && beam_is_shared_code(host, frame->pc)) {
		frame->pc = runtime_word(host, frame->c_stack - 8) - 1;
		frame->interrupted = false;
	}
	walk->cursor = frame->pc;
	walk->found = BEAM_PLACE_UNKNOWN;
	beam_search_switches(host);
	if (walk->found == BEAM_PLACE_PROCESS)
		return runtime_word(host, frame->process + beam_facts(host)->process_stop);
	return walk->found == BEAM_PLACE_REGISTER ? frame->stack : 0;
}

#endif
