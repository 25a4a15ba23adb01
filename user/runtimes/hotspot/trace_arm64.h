/* What arm64 instructions do with the stack, for runtimes/hotspot/trace.h. */
#pragma once

#include "runtimes/hotspot/trace.h"

#define ARM64_RET 0xd65f03c0
#define ARM64_PUSH_RECORD 0xa9bf7bfd  /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_RECORD 0xa8c17bfd   /* ldp x29, x30, [sp], #16 */
#define ARM64_MOV_SP_TO_FP 0x910003fd /* add x29, sp, #0 */
#define ARM64_BLR_TARGET 1            /* stands for a target that is in a register */

/* The signed number in these bits. */
RUNTIME_INLINE __s64 arm64_signed(__u64 code, int lowest, int bits)
{
	return (__s64)(code << (64 - lowest - bits)) >> (64 - bits);
}

RUNTIME_INLINE bool arm64_is_bl(__u32 code)
{
	return code >> 26 == 0x25;
}

RUNTIME_INLINE bool arm64_is_blr(__u32 code)
{
	return (code & 0xfffffc1f) == 0xd63f0000;
}

/* add x29, sp, #n, where n is not 0. */
RUNTIME_INLINE bool arm64_sets_fp(__u32 code)
{
	return (code & 0xffc003ff) == ARM64_MOV_SP_TO_FP && code != ARM64_MOV_SP_TO_FP;
}

/* By add or sub without flags, or by a logical operation with a constant. */
RUNTIME_INLINE bool arm64_computes_sp(__u32 code)
{
	return (code & 0xbf80001f) == 0x9100001f || (code & 0xbfe0001f) == 0x8b20001f ||
	       ((code & 0x9f80001f) == 0x9200001f && code >> 29 != 7);
}

RUNTIME_INLINE void hotspot_trace_arithmetic(struct hotspot_trace *trace, __u32 code)
{
	__s64 number = (__s64)(code >> 10 & 0xfff) << (code >> 22 & 1) * 12;
	__u32 source = code >> 5 & 31;

	if (code >> 30 & 1)
		number = -number;
	if ((code & 0xbf800000) != 0x91000000 || (source != REGISTER_SP && source != REGISTER_FP))
		trace->base = HOTSPOT_UNKNOWN_BASE;
	else if (source == REGISTER_FP)
		hotspot_trace_sp_from_fp(trace, number);
	else
		trace->depth += number;
}

/* For an instruction whose base register is sp: loads and stores may move it. */
RUNTIME_INLINE void hotspot_trace_writeback(struct hotspot_trace *trace, __u32 code)
{
	bool is_vector = code >> 26 & 1;

	if ((code & 0x3a800000) == 0x28800000) /* a pair */
		trace->depth += arm64_signed(code, 15, 7) * (4 << (is_vector ? code >> 30 : code >> 31));
	else if ((code & 0x3b200400) == 0x38000400) /* one register */
		trace->depth += arm64_signed(code, 12, 9);
	else if ((code & 0xbfbf0000) == 0x0c9f0000 && (code >> 12 & 15) == 2) /* four vectors */
		trace->depth += code >> 30 ? 64 : 32;
	else if ((code & 0xbe800000) == 0x0c800000)
		trace->base = HOTSPOT_UNKNOWN_BASE;
}

/* For stp or ldp of x29 and x30 on the stack. After a call that may not return, a store belongs to other
 * code. */
RUNTIME_INLINE void hotspot_trace_record(struct hotspot_trace *trace, __u32 code)
{
	bool is_load = code >> 22 & 1;

	trace->depth += 16 + ((code >> 23 & 3) == 1 ? 0 : arm64_signed(code, 15, 7) * 8);
	if (is_load || !trace->has_called)
		trace->end = is_load ? HOTSPOT_TRACE_RESTORE : HOTSPOT_TRACE_SAVE;
}

/* Returns whether to go on. */
WALK_FUNCTION(hotspot_follow, host)
{
	struct hotspot_trace *trace = &hotspot_state(host)->trace;
	__u32 code = hotspot_code_ahead(hotspot_state(host), trace->offset);

	trace->offset += 4;
	if ((code & 0xfe007fff) == 0xa8007bfd) {
		hotspot_trace_record(trace, code);
		return false;
	}
	if (trace->base == REGISTER_SP && trace->depth > trace->highest)
		trace->highest = trace->depth;
	if (code >> 26 == 5) { /* b */
		__s64 distance = arm64_signed(code, 0, 26) * 4 - 4;

		if (hotspot_blob_holds(host, trace->start + trace->offset + distance))
			return hotspot_trace_jump(trace, distance);
		trace->end = HOTSPOT_TRACE_FAR_JUMP;
	} else if (code == ARM64_RET) {
		trace->end = HOTSPOT_TRACE_RETURN;
	} else if ((code & 0xfffffc1f) == 0xd61f0000) { /* br */
		trace->end = trace->has_far_address ? HOTSPOT_TRACE_FAR_JUMP : HOTSPOT_TRACE_INDIRECT_JUMP;
	} else if (trace->goal == HOTSPOT_TO_FIRST_USE &&
		   code == (0x910003e0U | hotspot_facts(host)->sender_sp_register)) {
		trace->end = HOTSPOT_TRACE_USE;
	} else if (arm64_is_bl(code) || arm64_is_blr(code)) {
		trace->has_called = true;
	} else if ((code & 0xff000010) == 0x54000000 ||
		   (code & 0x7e000000) == 0x34000000) { /* b.cond, cbz, cbnz */
		hotspot_trace_branch(trace, arm64_signed(code, 5, 19) * 4 - 4);
	} else if ((code & 0xffc003ff) == ARM64_MOV_SP_TO_FP) {
		trace->fp_base = trace->base;
		trace->fp_depth = trace->depth + (code >> 10 & 0xfff);
	} else if (arm64_computes_sp(code)) {
		hotspot_trace_arithmetic(trace, code);
	} else if ((code >> 5 & 31) == REGISTER_SP) {
		hotspot_trace_writeback(trace, code);
	}
	/* adrp, which an add may follow */
	trace->has_far_address =
		(code & 0x9f000000) == 0x90000000 || (trace->has_far_address && code >> 24 == 0x91);
	/* Padding and traps end it too. */
	return trace->end == HOTSPOT_TRACE_OPEN && code >> 16 && code >> 24 != 0xd4;
}

WALK_FUNCTION(hotspot_trace_round, host)
{
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;

	HOTSPOT_ROLLED
	for (int i = 0; i < HOTSPOT_ROUND_INSTRUCTIONS; i++) {
		if (trace->offset >= trace->size)
			return true;
		if (!hotspot_follow(host))
			return false;
	}
	return true;
}

/* The target of the call that returns to `return_addr`; 0 if no call is there. */
WALK_FUNCTION(hotspot_call_target, host, return_addr)
{
	__u32 code;

	if (!hotspot_holds(&hotspot_facts(host)->code_cache, return_addr) ||
	    !host_read(host, &code, sizeof(code), return_addr - 4))
		return 0;
	if (arm64_is_bl(code))
		return return_addr - 4 + arm64_signed(code, 0, 26) * 4;
	return arm64_is_blr(code) ? ARM64_BLR_TARGET : 0;
}
