/*
 * Follows the code ahead of pc, to learn what it has on the stack. Nothing describes the frames of HotSpot's
 * stubs, or the places where a compiled method saves registers below its frame. But what was pushed will be
 * popped. Both sides of a branch have the same stack, so the trace takes a conditional branch only to leave a
 * loop.
 */
#pragma once

#include "runtimes/hotspot/code_cache.h"

#define HOTSPOT_TRACE_ROUNDS 10
#define HOTSPOT_ROUND_INSTRUCTIONS 16

/* How far a trace goes. */
enum hotspot_trace_goal {
	HOTSPOT_TO_RETURN,
	HOTSPOT_TO_EPILOGUE,  /* of a compiled method */
	HOTSPOT_TO_FIRST_USE, /* of the top of the stack */
};

enum hotspot_trace_end {
	HOTSPOT_TRACE_OPEN, /* it could not go on */
	HOTSPOT_TRACE_RETURN,
	HOTSPOT_TRACE_INDIRECT_JUMP,
	HOTSPOT_TRACE_FAR_JUMP,
	HOTSPOT_TRACE_SAVE,    /* on arm64: the frame record is stored, just below trace.depth */
	HOTSPOT_TRACE_RESTORE, /* on arm64: it is loaded from there */
	HOTSPOT_TRACE_USE,     /* walk->instruction is the first use */
};

/* Stands for a register in trace.base and trace.fp_base. */
#define HOTSPOT_UNKNOWN_BASE UNWIND_REGISTERS

/* The 8 bytes at this offset. */
RUNTIME_INLINE __u64 hotspot_code_ahead(const struct hotspot_walk *walk, __u64 offset)
{
	OPAQUE(offset);

	const __u64 *words = &walk->ahead[offset / 8 % HOTSPOT_AHEAD_WORDS];

	return words[0] >> offset % 8 * 8 | words[1] << 1 << (63 - offset % 8 * 8);
}

RUNTIME_INLINE void hotspot_trace_sp_from_fp(struct hotspot_trace *trace, __s64 offset)
{
	trace->base = trace->fp_base;
	trace->depth = trace->fp_depth + offset;
}

RUNTIME_INLINE void hotspot_trace_branch(struct hotspot_trace *trace, __s64 distance)
{
	if (distance > 0) {
		trace->loop_exit = trace->start + trace->offset + distance;
		trace->loop_exit_depth = trace->depth;
	}
}

/* Returns whether to go on. A compiled method jumps back only when it has nothing below its frame. */
RUNTIME_INLINE bool hotspot_trace_jump(struct hotspot_trace *trace, __s64 distance)
{
	if (distance < 0 && trace->goal != HOTSPOT_TO_RETURN)
		return false;
	if (distance < 0 && trace->loop_exit >= trace->start + trace->offset &&
	    trace->loop_exit_depth == trace->depth)
		trace->offset = trace->loop_exit - trace->start;
	else
		trace->offset += distance;
	return true;
}

/* Reads the code from the trace's next instruction on, unless it is there already. False outside the blob. */
WALK_FUNCTION(hotspot_read_ahead, host)
{
	struct hotspot_walk *walk = hotspot_state(host);
	struct hotspot_trace *trace = &walk->trace;

	if (trace->offset < trace->size)
		return true;
	trace->start += trace->offset;
	trace->offset = 0;
	if (!hotspot_blob_holds(host, trace->start))
		return false;
	/* The last instruction may take 15 bytes more. */
	trace->size = HOTSPOT_AHEAD_WORDS * 8 - 16;
	if (host_read(host, walk->ahead, HOTSPOT_AHEAD_WORDS * 8, trace->start))
		return true;
	/* The next page may never have been written, and then BPF cannot read it. */
	trace->size = -trace->start % 4096;
	if (trace->size &&
	    !runtime_read_block(host, walk->ahead, HOTSPOT_AHEAD_WORDS, trace->size, trace->start))
		trace->size = 0;
	return trace->size != 0;
}
