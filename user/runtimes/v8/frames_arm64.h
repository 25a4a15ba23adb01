/* How V8's compilers enter and leave a function on arm64. */
#pragma once

#include "include/unwind_arm64.h"
#include "runtimes/v8/objects.h"

#define V8_FUNCTION_REGISTER 1
#define V8_OFFSET_REGISTER 19
#define V8_BYTECODE_REGISTER 20

#define V8_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define V8_SET_FP 0x910003fd      /* mov x29, sp */
#define V8_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define V8_RETURN 0xd65f03c0

#define V8_INSTRUCTIONS (V8_PROLOGUE_BYTES / 4)

RUNTIME_INLINE bool v8_set_frameless(runtime_host *host, __s32 cfa_offset)
{
	host->runtime.rule.cfa_register = REGISTER_SP;
	host->runtime.rule.cfa_offset = cfa_offset;
	host->runtime.rule.fp_place = host->runtime.rule.return_place = PLACE_SAME;
	return true;
}

/* Whether the frame record was popped just before pc, with no return since. */
RUNTIME_INLINE bool v8_has_left(runtime_host *host)
{
	const __u32 *before = (const __u32 *)v8_state(host)->bytes;

	host_read(host, v8_state(host)->bytes, V8_PROLOGUE_BYTES, host->state.pc - V8_PROLOGUE_BYTES);
	for (int i = V8_INSTRUCTIONS - 1; i >= 0 && before[i] != V8_RETURN; i--)
		if (before[i] == V8_POP_RECORD)
			return true;
	return false;
}

/* For an interrupted frame in generated code: if it has no frame record now, changes the rule and says so. */
WALK_FUNCTION(v8_try_frameless, host)
{
	struct v8_walk *walk = v8_state(host);
	const __u32 *next = (const __u32 *)walk->bytes;
	__u64 offset = host->state.pc - v8_code_start(host);
	__u64 reach = walk->code.stream && offset < V8_PROLOGUE_BYTES ? walk->code.size - offset : 4;

	/* Code may end just before a page that is not mapped. */
	if (!host_read(host, walk->bytes, V8_PROLOGUE_BYTES, host->state.pc))
		host_read(host, walk->bytes, 4, host->state.pc);
	if (next[0] == V8_SET_FP)
		return v8_set_frameless(host, 16);
	for (__u64 i = 0; i < V8_INSTRUCTIONS && i * 4 < reach; i++)
		if (next[i] == V8_PUSH_RECORD)
			return v8_set_frameless(host, 0);
	return v8_has_left(host) && v8_set_frameless(host, 0);
}
