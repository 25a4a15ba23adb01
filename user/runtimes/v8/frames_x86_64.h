/* How V8's compilers enter and leave a function on x86-64. */
#pragma once

#include "include/unwind_x86_64.h"
#include "runtimes/v8/objects.h"

/* DWARF numbers. */
#define V8_FUNCTION_REGISTER 5
#define V8_OFFSET_REGISTER 9
#define V8_BYTECODE_REGISTER 12

/* Instructions, with their first byte lowest. */
#define V8_ENTER 0xe5894855 /* push %rbp; mov %rsp,%rbp */
#define V8_LEAVE 0x5de58b48 /* mov %rbp,%rsp; pop %rbp */
#define V8_CALL_R10 0xd2ff41

#define V8_BYTES_BEFORE_PC 8

RUNTIME_INLINE __u32 v8_bytes_at(runtime_host *host, int from_pc)
{
	const __u8 *at = v8_state(host)->bytes + V8_BYTES_BEFORE_PC + from_pc;

	return at[0] | at[1] << 8 | at[2] << 16 | (__u32)at[3] << 24;
}

RUNTIME_INLINE bool v8_set_frameless(runtime_host *host, __s32 cfa_offset)
{
	host->runtime.rule.cfa_register = REGISTER_SP;
	host->runtime.rule.cfa_offset = cfa_offset;
	host->runtime.rule.fp_place = PLACE_SAME;
	return true;
}

/* `push` is the instruction that puts the return address back, from one of r8 to r15. */
RUNTIME_INLINE bool v8_set_return_in_register(runtime_host *host, __u32 push)
{
	if ((push & 0xfff8ff) != 0xc35041)
		return false;
	host->runtime.rule.return_place = PLACE_IN_REGISTER;
	host->runtime.rule.return_offset = 8 + (push >> 8 & 7);
	return v8_set_frameless(host, 0);
}

/* lea (%rsp,%reg,8),%rsp */
RUNTIME_INLINE bool v8_drops_arguments(__u32 bytes)
{
	return (bytes & 0xc7fffffd) == 0xc4248d48;
}

/* After leaving its frame, a function runs `cmp; jg 1f; ret $n; 1: pop %r10; lea; push %r10; ret`. */
RUNTIME_INLINE bool v8_try_epilogue(runtime_host *host)
{
	__u32 next = v8_bytes_at(host, 0);
	bool is_after_compare =
		v8_bytes_at(host, -8) == V8_LEAVE && (v8_bytes_at(host, -4) & 0xf8fffe) == 0xf88348;

	if (v8_bytes_at(host, -4) == V8_LEAVE || is_after_compare || (next & 0xfe) == 0xc2 ||
	    ((next & 0xf8ff) == 0x5841 && v8_drops_arguments(v8_bytes_at(host, 2))))
		return v8_set_frameless(host, 8);
	return v8_set_return_in_register(host, v8_drops_arguments(next) ? v8_bytes_at(host, 4) : next);
}

/* Whether the frame is made within `reach` bytes of pc. */
WALK_FUNCTION(v8_enters_soon, host, reach)
{
	for (__u64 i = 0; i + V8_BYTES_BEFORE_PC + 4 <= V8_PROLOGUE_BYTES; i++)
		if (v8_bytes_at(host, i) == V8_ENTER)
			return i < reach;
	return false;
}

/*
 * Baseline code starts with two moves, and a call of the builtin that makes its frame: perhaps by way of r10.
 */
RUNTIME_INLINE bool v8_is_in_baseline_prologue(runtime_host *host, __u64 offset)
{
	return offset <= 15 || (offset <= 25 && (v8_bytes_at(host, 0) & 0xffffff) == V8_CALL_R10);
}

/* For an interrupted frame in generated code: if it has no frame record now, changes the rule and says so. */
WALK_FUNCTION(v8_try_frameless, host)
{
	struct v8_walk *walk = v8_state(host);
	__u64 from = host->state.pc - V8_BYTES_BEFORE_PC;
	__u64 offset = host->state.pc - v8_code_start(host);

	/* Code may end just before a page that is not mapped. */
	if (!host_read(host, walk->bytes, V8_PROLOGUE_BYTES, from))
		host_read(host, walk->bytes, 2 * V8_BYTES_BEFORE_PC, from);
	if (v8_bytes_at(host, -1) == V8_ENTER)
		return v8_set_frameless(host, 16);
	if (v8_bytes_at(host, 0) == V8_ENTER)
		return v8_set_frameless(host, 8);
	if (walk->code.stream && offset < V8_PROLOGUE_BYTES &&
	    (walk->code.kind == v8_layout(host)->baseline_kind
		     ? v8_is_in_baseline_prologue(host, offset)
		     : !offset || v8_enters_soon(host, walk->code.size - offset)))
		return v8_set_frameless(host, 8);
	return v8_try_epilogue(host);
}
