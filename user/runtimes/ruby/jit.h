/*
 * Stepping over YJIT's code. One native frame serves all the Ruby calls that the code makes, and those are in
 * Ruby's own list as usual. So the frame needs a rule, and no name.
 */
#pragma once

#include "runtimes/ruby/layout.h"
#include "runtimes/walk.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define RUBY_JIT_KEEPS_FRAME_POINTER true
#else
#define RUBY_JIT_KEEPS_FRAME_POINTER false
#endif

/* On x86-64, by their DWARF numbers. */
#define RUBY_FP 6
#define RUBY_SP 7

/* The entry code pushes three registers. A stub, or code around a call, pushes a few more. */
#define RUBY_JIT_FRAME_WORDS 3
#define RUBY_JIT_MAX_WORDS 16

/* No frame of the interpreter fits in this many bytes beside one of the JIT's. */
#define RUBY_JIT_NEAR_FRAME 160

/* Whether the interpreter returns here from `call *%REGISTER`, which is how it enters generated code. */
WALK_FUNCTION(ruby_returns_from_jit, host, address)
{
	const struct runtime_description *description = &host->runtime.description;
	__u16 call = 0;

	if (address < description->code_start || address >= description->code_end)
		return false;
	host_read(host, &call, sizeof(call), address - sizeof(call));
	return (call & 0xf8ff) == 0xd0ff;
}

/*
 * The frame holds nothing but pushed registers, so no old return address lies in it: the first one is its
 * own. Under --yjit-perf, and in ZJIT, rbp points at the word below that.
 */
RUNTIME_INLINE bool ruby_find_return_address(runtime_host *host, struct unwind_rule *rule)
{
	__u64 sp = host->state.registers[RUBY_SP];
	__u64 fp = host->state.registers[RUBY_FP];
	__u64 word = 0;

	if (fp - sp < RUBY_JIT_NEAR_FRAME && host_read_stack(host, fp + 8, &word) &&
	    (word < host->runtime.description.code_start || word >= host->runtime.description.code_end) &&
	    word >> 32 == host->state.pc >> 32)
		return false;
	for (int i = 0; i < RUBY_JIT_MAX_WORDS; i++) {
		if (i < RUBY_JIT_FRAME_WORDS && !host->state.interrupted)
			continue;
		if (!host_read_stack(host, sp + i * 8ULL, &word))
			break;
		if (ruby_returns_from_jit(host, word)) {
			rule->cfa_offset = i * 8 + 8;
			return true;
		}
	}
	return false;
}

WALK_FUNCTION(ruby_find_rule, host)
{
	struct unwind_rule *rule = &host->runtime.rule;

	*rule = (struct unwind_rule){ .kind = UNWIND_FRAME_POINTER };
	if (!RUBY_JIT_KEEPS_FRAME_POINTER) {
		/* Other generated code, such as ZJIT's or a library's, is left by its frame pointer. */
		if (!ruby_find_return_address(host, rule))
			return STOP_NOT_YET;
		rule->kind = UNWIND_CFA;
		rule->cfa_register = RUBY_SP;
		rule->return_place = PLACE_AT_CFA;
		rule->return_offset = -8;
		if (host->state.registers[RUBY_FP] - host->state.registers[RUBY_SP] ==
		    rule->cfa_offset - 16ULL) {
			rule->fp_place = PLACE_AT_CFA;
			rule->fp_offset = -16;
		}
		__builtin_memset(rule->saved, SAVED_LOST, sizeof(rule->saved));
	}
	runtime_add_stepped(host, RUBY_JIT_CODE, 0, 0);
	return STOP_NOT_YET;
}
