/* What x86-64 instructions do with the stack, for runtimes/hotspot/trace.h. */
#pragma once

#include "runtimes/hotspot/instructions_x86_64.h"

#define X86_PUSH_RBP 0x55
#define X86_POP_RAX 0x58
#define X86_POP_RBP 0x5d
#define X86_LEAVE 0xc9
#define X86_CALL 0xe8
#define X86_CALL_R10 0xd2ff41
/* These follow a REX.W prefix. */
#define X86_ALIGN_RSP 0xe483
#define X86_LOAD_RAX_FROM_TOP 0x24048b
#define X86_STORE_RAX_ON_TOP 0x240489

RUNTIME_INLINE void hotspot_trace_pop_fp(struct hotspot_trace *trace)
{
	trace->fp_base = HOTSPOT_UNKNOWN_BASE;
	if (trace->pushed_fps) {
		trace->pushed_fps--;
	} else {
		trace->has_saved_fp = true;
		trace->saved_fp_depth = trace->depth;
	}
}

/* For an instruction with a REX.W prefix and a ModRM byte. Returns whether it writes rsp. */
RUNTIME_INLINE bool hotspot_trace_arithmetic(struct hotspot_trace *trace, __u64 code, __u64 rex)
{
	if ((code & 0xc7fd) == 0xc481 && !(rex & X86_REX_B) && (code & 0x3800) != 0x3800) {
		__s64 number = code & 2 ? (__s8)(code >> 16) : (__s32)(code >> 16);

		if ((code & 0x3800) == 0) /* add */
			trace->depth += number;
		else if ((code & 0x3800) == 0x2800) /* sub */
			trace->depth -= number;
		else
			trace->base = HOTSPOT_UNKNOWN_BASE;
		return true;
	}
	if (rex == 0x48 && (__u16)code == 0xec8b) { /* mov %rsp,%rbp */
		trace->fp_base = trace->base;
		trace->fp_depth = trace->depth;
	}
	/* add, sub, mov or lea, into rsp */
	if ((code & 0x3800) != 0x2000 || (rex & X86_REX_R) ||
	    !x86_is_in(code, X86_ONE(0x03) | X86_ONE(0x2b), 0, X86_ONE(0x8b) | X86_ONE(0x8d), 0))
		return false;
	if (rex == 0x48 && (__u16)code == 0xe58b)
		hotspot_trace_sp_from_fp(trace, 0);
	else if (rex == 0x48 && (__u16)code == 0x658d)
		hotspot_trace_sp_from_fp(trace, (__s8)(code >> 16));
	else if (rex == 0x48 && (code & 0xffffff) == 0x24648d)
		trace->depth += (__s8)(code >> 24);
	else
		trace->base = HOTSPOT_UNKNOWN_BASE;
	return true;
}

/* Returns whether the instruction writes rsp. */
RUNTIME_INLINE bool hotspot_trace_stack(struct hotspot_trace *trace, __u64 code, __u64 rex)
{
	__u64 opcode = (__u8)code;
	bool is_low_register = !(rex & X86_REX_B);

	if (opcode >> 3 == 0x50 >> 3 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
	    (code & 0x38ff) == 0x30ff) {
		trace->pushed_fps += opcode == X86_PUSH_RBP && is_low_register;
		trace->depth -= 8;
		return true;
	}
	if (opcode >> 3 != 0x58 >> 3 && opcode != 0x8f && opcode != 0x9d && opcode != X86_LEAVE)
		return (rex & X86_REX_W) && hotspot_trace_arithmetic(trace, code, rex);
	if (opcode == X86_LEAVE)
		hotspot_trace_sp_from_fp(trace, 0);
	if (opcode == X86_LEAVE || (opcode == X86_POP_RBP && is_low_register))
		hotspot_trace_pop_fp(trace);
	if (opcode == 0x5c && is_low_register)
		trace->base = HOTSPOT_UNKNOWN_BASE;
	trace->depth += 8;
	return true;
}

/* Follows walk->instruction. Returns whether to go on. */
WALK_FUNCTION(hotspot_follow, host)
{
	struct hotspot_walk *walk = hotspot_state(host);
	struct hotspot_trace *trace = &walk->trace;
	__u64 code = walk->instruction.code;
	__u64 opcode = (__u8)code;

	if (trace->goal == HOTSPOT_TO_EPILOGUE &&
	    ((opcode == X86_POP_RBP && !walk->instruction.rex) || trace->base != REGISTER_SP))
		return false;
	if (trace->depth > trace->highest)
		trace->highest = trace->depth;
	trace->offset = walk->instruction.end;
	if (opcode == 0xe9 || opcode == 0xeb)
		return hotspot_trace_jump(trace, opcode == 0xeb ? (__s8)(code >> 8) : (__s32)(code >> 8));
	if (opcode >> 4 == 7 || (code & 0xf0ff) == 0x800f) {
		hotspot_trace_branch(trace, opcode >> 4 == 7 ? (__s8)(code >> 8) : (__s32)(code >> 16));
		return true;
	}
	if (opcode == 0xc3 || (code & 0x38ff) == 0x20ff) {
		trace->end = opcode == 0xc3 ? HOTSPOT_TRACE_RETURN : HOTSPOT_TRACE_INDIRECT_JUMP;
		return false;
	}
	/* hlt, int3, ud2, a prefix of APX, or padding */
	if (opcode == 0xf4 || opcode == 0xcc || (__u16)code == 0x0b0f || opcode == 0xd5 || !(__u16)code)
		return false;
	if ((hotspot_trace_stack(trace, code, walk->instruction.rex) ||
	     (walk->instruction.rex == 0x48 && (code & 0xfffffd) == X86_STORE_RAX_ON_TOP)) &&
	    trace->goal == HOTSPOT_TO_FIRST_USE) {
		trace->end = HOTSPOT_TRACE_USE;
		return false;
	}
	return true;
}

/* Not a WALK_LOOP: one turn makes three calls, and a function for that would nest too deep. */
WALK_FUNCTION(hotspot_trace_round, host)
{
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;

	HOTSPOT_ROLLED
	for (int i = 0; i < HOTSPOT_ROUND_INSTRUCTIONS; i++) {
		if (trace->offset >= trace->size)
			return trace->goal == HOTSPOT_TO_RETURN;
		hotspot_read_prefixes(host, trace->offset);
		hotspot_read_operation(host);
		if (!hotspot_follow(host))
			return false;
	}
	return true;
}

/*
 * The target of the call that returns to `return_addr`; 0 if no call of a kind that HotSpot emits is there.
 */
WALK_FUNCTION(hotspot_call_target, host, return_addr)
{
	__u64 *code = hotspot_state(host)->code;

	if (!hotspot_holds(&hotspot_facts(host)->code_cache, return_addr) ||
	    !host_read(host, code, 16, return_addr - 16))
		return 0;
	/* movabs $target,%r10; call *%r10 */
	if (code[1] >> 40 == X86_CALL_R10)
		return code[0] >> 40 | code[1] << 24;
	return (__u8)(code[1] >> 24) == X86_CALL ? return_addr + (__s32)(code[1] >> 32) : 0;
}
