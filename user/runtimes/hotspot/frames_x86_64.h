/* HotSpot's frames on x86-64, for runtimes/hotspot/walk.h. */
#pragma once

#include "runtimes/hotspot/callers.h"

/* DWARF numbers. On entry to an interpreted method, rbx is the method and r13 the caller's stack pointer. */
#define HOTSPOT_RAX 0
#define HOTSPOT_RBX 3
#define HOTSPOT_R13 13

#define HOTSPOT_MAX_STRING_COPY_BYTES 64

#define X86_MOV_RSP_R13 0xec8b4c
#define X86_POP_R13 0x5d41

/* Puts the 8 bytes before pc in code[0], and the 8 from pc on in code[1]. */
RUNTIME_INLINE const __u64 *hotspot_code_around_pc(runtime_host *host)
{
	host_read(host, hotspot_state(host)->code, 16, host->state.pc - 8);
	return hotspot_state(host)->code;
}

/*
 * Between `push %rbp` and the `sub` that makes the frame, or between the `add` that ends it and `pop %rbp`.
 */
RUNTIME_INLINE bool hotspot_has_only_pushed_fp(const __u64 *code)
{
	const __u64 mov_rsp_rbp = 0xec8b48;
	__u64 next = code[1] & 0xffffff;
	bool is_at_sub = next == 0xec8348 || next == 0xec8148;

	if (code[0] >> 56 == X86_PUSH_RBP)
		return is_at_sub || next == mov_rsp_rbp;
	return (is_at_sub && code[0] >> 32 == (mov_rsp_rbp << 8 | X86_PUSH_RBP)) ||
	       (__u8)code[1] == X86_POP_RBP;
}

/* C2 may begin with `sub $size,%rsp; mov %rbp,offset(%rsp)`. */
RUNTIME_INLINE bool hotspot_is_about_to_save_fp(const __u64 *code)
{
	return (code[0] >> 8 & 0xffffff) == 0xec8148 && (code[1] & 0xff3fffff) == 0x242c8948;
}

/* Frames of compiled methods are 16-byte aligned. So where the stack is not, only the return address is on
 * it. */
RUNTIME_INLINE bool hotspot_has_no_frame(const runtime_host *host)
{
	return host->state.interrupted && host->state.registers[REGISTER_SP] % 16;
}

/*
 * A compiled method's frame has a fixed size, except where the method saves registers below it for a moment:
 * in the slow path of a collector's barrier, and around a subtype check. A walk by the fixed size would then
 * find an old return address.
 */
RUNTIME_INLINE __u64 hotspot_spilled_bytes(runtime_host *host)
{
	__u64 sp = host->state.registers[REGISTER_SP];

	/* String.indexOf may copy a short string to the stack, and then pushes the old stack pointer. */
	if (hotspot_has_no_frame(host)) {
		__u64 copied = hotspot_stack_word(host, sp) - sp;

		if (copied && copied <= HOTSPOT_MAX_STRING_COPY_BYTES)
			return copied;
	}

	struct runtime_memo last = runtime_recall(host, hotspot_place_identity(host));

	if (last.first)
		return last.second;
	hotspot_trace(host, HOTSPOT_TO_EPILOGUE);
	if (!HOST_READS_LATE && hotspot_state(host)->trace.size)
		runtime_remember(host, hotspot_place_identity(host), true,
				 hotspot_state(host)->trace.highest);
	return hotspot_state(host)->trace.highest;
}

/* Returns the return address, or 0. */
RUNTIME_INLINE __u64 hotspot_try_method_frame(runtime_host *host, __u64 spilled)
{
	if (spilled && (host->state.registers[REGISTER_SP] + spilled) % 16)
		return 0;
	if (spilled || !host->state.interrupted)
		return hotspot_try_frame(host, REGISTER_SP, spilled + hotspot_frame_bytes(host), true);
	if (hotspot_has_no_frame(host))
		return hotspot_try_frame(host, REGISTER_SP, 8, false);

	const __u64 *code = hotspot_code_around_pc(host);

	if (hotspot_has_only_pushed_fp(code))
		return hotspot_try_frame(host, REGISTER_SP, 16, true);
	return hotspot_try_frame(host, REGISTER_SP, hotspot_frame_bytes(host),
				 !hotspot_is_about_to_save_fp(code));
}

/* For a compiled method that was interrupted, or has called something other than Java. */
RUNTIME_INLINE bool hotspot_running_method_rule(runtime_host *host)
{
	__u64 spilled = hotspot_spilled_bytes(host);
	__u64 offset = host->state.pc - hotspot_state(host)->blob;

	if (!spilled && hotspot_has_no_frame(host) &&
	    offset >= (__u32)hotspot_blob_field(host, hotspot_facts(host)->nmethod_stub_offset))
		runtime_add_stepped(host, HOTSPOT_TRAMPOLINE, 0, 0);
	else
		hotspot_add_compiled(host, offset | (host->state.interrupted ? HOTSPOT_INTERRUPTED : 0));
	return hotspot_accept_caller(host, hotspot_try_method_frame(host, spilled));
}

/* By the adapter's next use of the stack. It may save registers for a collector's barrier before it moves
 * anything. */
RUNTIME_INLINE bool hotspot_adapter_has_return_on_top(runtime_host *host)
{
	const struct hotspot_walk *walk = hotspot_state(host);
	__u64 use = walk->instruction.code;

	if (walk->trace.end != HOTSPOT_TRACE_USE || (__u8)use == X86_POP_RAX ||
	    (use & 0xffffff) == X86_LOAD_RAX_FROM_TOP)
		return true;
	return (__u16)use != X86_ALIGN_RSP && hotspot_has_no_frame(host) &&
	       hotspot_call_target(host, hotspot_stack_word(host, host->state.registers[REGISTER_SP]));
}

/*
 * An adapter moves the return address away from its caller's frame, to make room for arguments, and has it in
 * rax meanwhile. An interpreted caller is found by rbp. A compiled one has its stack pointer in r13 from then
 * on.
 */
RUNTIME_INLINE bool hotspot_adapter_rule(runtime_host *host)
{
	const struct hotspot_walk *walk = hotspot_state(host);
	const __u64 *registers = host->state.registers;

	/* The JVM is patching the call, and r13 points at the return address. */
	if (!host->state.interrupted) {
		hotspot_set_rule(host, HOTSPOT_R13, 8, false);
		return !(host->state.known >> HOTSPOT_R13 & 1) ||
		       hotspot_accept_caller(host, hotspot_try_frame(host, HOTSPOT_R13, 8, false));
	}
	hotspot_trace(host, HOTSPOT_TO_FIRST_USE);

	bool is_on_top = hotspot_adapter_has_return_on_top(host);
	__u64 caller = is_on_top ? hotspot_try_frame(host, REGISTER_SP, 8, false) : registers[HOTSPOT_RAX];
	bool keeps_fp = hotspot_holds(&hotspot_facts(host)->interpreter, caller) ||
			caller == hotspot_facts(host)->call_stub_return;

	if (is_on_top && (keeps_fp || walk->trace.end != HOTSPOT_TRACE_INDIRECT_JUMP))
		return (keeps_fp || hotspot_has_no_frame(host)) && hotspot_accept_caller(host, caller);

	bool uses_sp = keeps_fp || (walk->ahead[0] & 0xffffff) == X86_MOV_RSP_R13;

	if (!uses_sp && registers[HOTSPOT_R13] - registers[REGISTER_SP] >= HOTSPOT_MAX_LOCALS_BYTES)
		return false;
	if (!uses_sp && registers[HOTSPOT_R13] % 16)
		return hotspot_accept_caller(host, hotspot_try_frame(host, HOTSPOT_R13, 8, false));
	/* Its offset 0 is both the top of the stack, and the number of rax. */
	hotspot_set_rule(host, uses_sp ? REGISTER_SP : HOTSPOT_R13, 0, false)->return_offset = 0;
	host->runtime.rule.return_place = is_on_top ? PLACE_AT_SP : PLACE_IN_REGISTER;
	return hotspot_accept_caller(host, caller);
}

/* For a stub whose code can be followed to its end. Native code calls some of these. */
RUNTIME_INLINE bool hotspot_traced_rule(runtime_host *host)
{
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;

	hotspot_trace(host, HOTSPOT_TO_RETURN);
	if (trace->end == HOTSPOT_TRACE_OPEN || trace->base == HOTSPOT_UNKNOWN_BASE || trace->pushed_fps ||
	    (__u64)trace->depth >= HOTSPOT_MAX_STUB_FRAME_BYTES ||
	    (trace->base == REGISTER_FP && !hotspot_fp_is_within(host, HOTSPOT_MAX_LOCALS_BYTES)))
		return false;

	__u64 caller = hotspot_try_frame(host, trace->base, trace->depth + 8, trace->has_saved_fp);

	host->runtime.rule.fp_offset = trace->saved_fp_depth - trace->depth - 8;
	/* An indirect jump may stay in the stub. */
	if (trace->end == HOTSPOT_TRACE_INDIRECT_JUMP)
		return trace->depth && hotspot_call_target(host, caller);
	if (hotspot_holds(&hotspot_facts(host)->interpreter, caller))
		return !hotspot_frame_bytes(host);
	return caller && (!hotspot_holds(&hotspot_facts(host)->code_cache, caller) ||
			  hotspot_accept_caller(host, caller));
}

/* Stubs are written by hand. Some keep a frame pointer, some have no frame, and only some state its size. */
RUNTIME_INLINE bool hotspot_stub_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	__u64 size = hotspot_frame_bytes(host);

	if (size && !host->state.interrupted)
		return hotspot_sized_stub_rule(host, size);

	__u64 name = runtime_word(host, hotspot_blob_field(host, facts->blob_name));

	if (!name || (name & 0xffffff) == HOTSPOT_ADAPTER_NAME)
		return name && hotspot_adapter_rule(host);
	if (hotspot_traced_rule(host))
		return true;
	/* This comes first, because a stub without a frame leaves an old value in rbp. One that never has a
	 * frame may have been reached by a jump. */
	if (hotspot_has_no_frame(host) &&
	    hotspot_call_target(host, hotspot_try_frame(host, REGISTER_SP, 8, false)))
		return !size || hotspot_try_stub_frame(host, REGISTER_SP, 8, false);
	if (hotspot_fp_is_within(host, HOTSPOT_MAX_STUB_FRAME_BYTES) &&
	    hotspot_try_stub_frame(host, REGISTER_FP, 16, true))
		return true;
	return host->state.interrupted && (hotspot_try_stub_frame(host, REGISTER_SP, 16, true) ||
					   (size && hotspot_try_stub_frame(host, REGISTER_SP, size, true)));
}

/* Before its frame exists, a method has its return address on the stack, or in rax while it pushes its
 * locals. */
RUNTIME_INLINE bool hotspot_entering_rule(runtime_host *host)
{
	const struct hotspot_range *code_cache = &hotspot_facts(host)->code_cache;
	__u64 on_stack = hotspot_stack_word(host, host->state.registers[REGISTER_SP]);
	__u64 in_rax = host->state.registers[HOTSPOT_RAX];
	struct unwind_rule *rule = hotspot_set_rule(host, HOTSPOT_R13, 0, false);
	bool is_on_stack = hotspot_holds(code_cache, on_stack);

	rule->return_place = is_on_stack ? PLACE_AT_SP : PLACE_IN_REGISTER;
	rule->return_offset = 0; /* both an offset from sp, and the number of rax */
	/* If both could be it, they must agree. */
	return hotspot_holds(code_cache, in_rax) ? !is_on_stack || on_stack == in_rax : is_on_stack;
}

/* A method returns by `leave; pop %r13; mov %rbx,%rsp; jmp *%r13`. False if pc is anywhere else. */
RUNTIME_INLINE bool hotspot_returning_rule(runtime_host *host)
{
	const __u64 *registers = host->state.registers;

	if (registers[HOTSPOT_RBX] - registers[REGISTER_SP] >= HOTSPOT_MAX_LOCALS_BYTES)
		return false;

	const __u64 *code = hotspot_code_around_pc(host);
	bool is_at_pop = code[0] >> 56 == X86_LEAVE && (__u16)code[1] == X86_POP_R13;
	struct unwind_rule *rule = hotspot_set_rule(host, HOTSPOT_RBX, 0, false);

	rule->return_place = is_at_pop ? PLACE_AT_SP : PLACE_IN_REGISTER;
	rule->return_offset = is_at_pop ? 0 : HOTSPOT_R13;
	return is_at_pop || hotspot_holds(&hotspot_facts(host)->code_cache, registers[HOTSPOT_R13]);
}

RUNTIME_INLINE bool hotspot_interpreted_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const __u64 *registers = host->state.registers;
	bool is_entering = host->state.interrupted && hotspot_holds(&facts->method_entries, host->state.pc);
	bool is_half_built = is_entering && hotspot_fp_is_within(host, -HOTSPOT_METHOD_SLOT);
	__u64 fp = registers[REGISTER_FP];

	if (is_entering && !is_half_built &&
	    registers[HOTSPOT_R13] - registers[REGISTER_SP] < HOTSPOT_MAX_LOCALS_BYTES)
		return hotspot_add_interpreted(host, registers[HOTSPOT_RBX], 0) &&
		       hotspot_entering_rule(host);
	if (host->state.interrupted && hotspot_returning_rule(host)) {
		runtime_add_stepped(host, HOTSPOT_RETURNING, 0, 0);
		return true;
	}
	if (!hotspot_fp_is_within(host, 8ULL * HOTSPOT_MAX_LOCALS_BYTES) ||
	    !(is_half_built ? hotspot_add_interpreted(host, registers[HOTSPOT_RBX], 0)
			    : hotspot_add_framed_method(host, !is_entering)))
		return false;

	hotspot_set_interpreted_rule(host);
	if (fp == registers[REGISTER_SP]) {
		host->runtime.rule.flags = 0;
		host->runtime.rule.cfa_register = HOTSPOT_R13;
		host->runtime.rule.cfa_offset = 0;
	}
	return hotspot_holds(&facts->code_cache, hotspot_stack_word(host, fp + 8));
}
