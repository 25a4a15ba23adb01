/* HotSpot's frames on arm64, for runtimes/hotspot/walk.h. */
#pragma once

#include "runtimes/hotspot/callers.h"

#define HOTSPOT_METHOD_REGISTER 12

/* From a trampoline's start to its last instruction. */
#define HOTSPOT_MAX_TRAMPOLINE_BYTES 64

/* C2 calls native code after stp xzr, x9, [sp, #-16]!, and then has this. */
#define ARM64_DROP_PAIR 0x910043ff
#define ARM64_PUSH_RETURN_ADDRESS 0xa9bf27ff

/* Reads the three instructions before pc, and the one at pc, in this order. */
RUNTIME_INLINE const __u32 *hotspot_code_to_pc(runtime_host *host)
{
	host_read(host, hotspot_state(host)->instructions, 16, host->state.pc - 12);
	return hotspot_state(host)->instructions;
}

/* The return address is still, or again, in the link register. Returns it. */
RUNTIME_INLINE __u64 hotspot_try_link(runtime_host *host, __u8 cfa_register, __s32 cfa_offset)
{
	hotspot_set_rule(host, cfa_register, cfa_offset, false)->return_place = PLACE_SAME;
	return host->state.interrupted ? host->state.registers[REGISTER_LINK] : 0;
}

/* A large frame, or a native method's, is made in two steps. The first pushes the frame record. */
RUNTIME_INLINE bool hotspot_has_only_pushed_record(runtime_host *host)
{
	const __u32 *code = hotspot_code_to_pc(host);

	if (code[3] == ARM64_POP_RECORD)
		return true;
	for (int i = 2; i >= 0 && !arm64_computes_sp(code[i]); i--)
		if (code[i] == ARM64_PUSH_RECORD)
			return true;
	return false;
}

/* Whether the trace has found that the code at pc has no frame record on the stack. */
RUNTIME_INLINE bool hotspot_trace_is_frameless(const struct hotspot_trace *trace)
{
	return trace->base == REGISTER_SP && !trace->has_called && trace->depth >= 0 &&
	       (trace->end == HOTSPOT_TRACE_SAVE || trace->end == HOTSPOT_TRACE_RETURN ||
		trace->end == HOTSPOT_TRACE_FAR_JUMP);
}

/* For a compiled method that was interrupted, or has called something other than Java. */
RUNTIME_INLINE bool hotspot_running_method_rule(runtime_host *host)
{
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;
	__u64 offset = host->state.pc - hotspot_state(host)->blob;

	if (host->state.interrupted &&
	    offset >= (__u32)hotspot_blob_field(host, hotspot_facts(host)->nmethod_stub_offset)) {
		runtime_add_stepped(host, HOTSPOT_TRAMPOLINE, 0, 0);
		return host->state.pc - hotspot_call_target(host, hotspot_try_link(host, REGISTER_SP, 0)) <
		       HOTSPOT_MAX_TRAMPOLINE_BYTES;
	}
	hotspot_add_compiled(host, offset | (host->state.interrupted ? HOTSPOT_INTERRUPTED : 0));
	hotspot_trace(host, HOTSPOT_TO_EPILOGUE);
	if (host->state.interrupted && hotspot_trace_is_frameless(trace))
		return hotspot_accept_caller(host, hotspot_try_link(host, REGISTER_SP, trace->depth));

	__u64 size = trace->highest + hotspot_frame_bytes(host);

	if (trace->end == HOTSPOT_TRACE_RESTORE && trace->base == REGISTER_SP && trace->depth >= 16 &&
	    (__u64)trace->depth <= size)
		size = trace->depth;
	else if (host->state.interrupted && hotspot_has_only_pushed_record(host))
		size = 16;
	return hotspot_accept_caller(host, hotspot_try_frame(host, REGISTER_SP, size, true));
}

/* An adapter leaves the return address in the link register. An interpreted caller is found by the frame
 * pointer. A compiled one has its stack pointer in a register, once the adapter has put it there. */
RUNTIME_INLINE bool hotspot_adapter_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;
	__u64 caller = hotspot_try_link(host, REGISTER_SP, 0);

	if (hotspot_holds(&facts->interpreter, caller) || caller == facts->call_stub_return)
		return true;
	if (trace->end == HOTSPOT_TRACE_INDIRECT_JUMP)
		host->runtime.rule.cfa_register = facts->sender_sp_register % UNWIND_REGISTERS;
	return (trace->end == HOTSPOT_TRACE_INDIRECT_JUMP || trace->end == HOTSPOT_TRACE_USE ||
		hotspot_trace_is_frameless(trace)) &&
	       hotspot_accept_caller(host, caller);
}

RUNTIME_INLINE bool hotspot_stub_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const struct hotspot_trace *trace = &hotspot_state(host)->trace;
	__u64 size = hotspot_frame_bytes(host);

	if (size && !host->state.interrupted) {
		const __u32 *code = hotspot_code_to_pc(host);

		return hotspot_sized_stub_rule(
			host,
			size + (code[1] == ARM64_PUSH_RETURN_ADDRESS && code[3] == ARM64_DROP_PAIR ? 16 : 0));
	}

	bool is_adapter = (runtime_word(host, hotspot_blob_field(host, facts->blob_name)) & 0xffffff) ==
			  HOTSPOT_ADAPTER_NAME;
	__u64 caller;

	hotspot_trace(host, is_adapter ? HOTSPOT_TO_FIRST_USE : HOTSPOT_TO_RETURN);
	if (trace->end == HOTSPOT_TRACE_RESTORE) {
		if (trace->base == HOTSPOT_UNKNOWN_BASE ||
		    (__u64)trace->depth - 16 >= HOTSPOT_MAX_STUB_FRAME_BYTES ||
		    (trace->base == REGISTER_FP && !hotspot_fp_is_within(host, HOTSPOT_MAX_LOCALS_BYTES)))
			return false;
		caller = hotspot_try_frame(host, trace->base, trace->depth, true);
	} else if (is_adapter) {
		return !trace->has_called && hotspot_adapter_rule(host);
	} else if (hotspot_trace_is_frameless(trace) ||
		   (trace->end == HOTSPOT_TRACE_INDIRECT_JUMP && !size && !trace->has_called &&
		    !trace->depth &&
		    hotspot_blob_holds(host,
				       hotspot_call_target(host, host->state.registers[REGISTER_LINK])))) {
		caller = hotspot_try_link(host, REGISTER_SP, trace->depth);
	} else {
		return hotspot_fp_is_within(host, HOTSPOT_MAX_STUB_FRAME_BYTES) &&
		       hotspot_try_stub_frame(host, REGISTER_FP, 16, true);
	}
	if (hotspot_holds(&facts->interpreter, caller))
		return !size;
	/* Native code calls some stubs. */
	return caller && (!hotspot_holds(&facts->code_cache, caller) || hotspot_accept_caller(host, caller));
}

/* Whether the add x29, sp, #n that completes a new frame is still to come in this codelet. */
WALK_FUNCTION(hotspot_is_before_frame, host)
{
	struct hotspot_walk *walk = hotspot_state(host);

	if (!host_read(host, walk->ahead, HOTSPOT_AHEAD_WORDS * 8, host->state.pc))
		return false;
	HOTSPOT_ROLLED
	for (int i = 0; i < HOTSPOT_AHEAD_WORDS * 2; i++) {
		__u32 code = hotspot_code_ahead(walk, i * 4);

		if (arm64_sets_fp(code))
			return true;
		if (!(code >> 16))
			break;
	}
	return false;
}

RUNTIME_INLINE bool hotspot_interpreted_rule(runtime_host *host)
{
	const struct hotspot_facts *facts = hotspot_facts(host);
	const __u64 *registers = host->state.registers;
	bool is_entering = host->state.interrupted && hotspot_holds(&facts->method_entries, host->state.pc);

	if (is_entering && hotspot_is_before_frame(host))
		return hotspot_add_interpreted(host, registers[HOTSPOT_METHOD_REGISTER], 0) &&
		       hotspot_holds(&facts->code_cache,
				     hotspot_try_link(host, facts->sender_sp_register % UNWIND_REGISTERS, 0));
	if (host->state.interrupted) {
		const __u32 *code = hotspot_code_to_pc(host);

		/* A method returns by popping its frame record, setting sp from a register, and ret. */
		if (code[2] == ARM64_POP_RECORD || (code[1] == ARM64_POP_RECORD && code[3] == ARM64_RET)) {
			bool is_at_return = code[3] == ARM64_RET;

			runtime_add_stepped(host, HOTSPOT_RETURNING, 0, 0);
			return (is_at_return || arm64_computes_sp(code[3])) &&
			       hotspot_holds(&facts->code_cache,
					     hotspot_try_link(host,
							      is_at_return ? REGISTER_SP : code[3] >> 5 & 31,
							      0));
		}
		/* The frame pointer is set one instruction before the caller's stack pointer is saved. */
		if (is_entering && arm64_sets_fp(code[2])) {
			hotspot_set_interpreted_rule(host);
			host->runtime.rule.flags = 0;
			host->runtime.rule.cfa_register = facts->sender_sp_register % UNWIND_REGISTERS;
			host->runtime.rule.cfa_offset = 0;
			return hotspot_add_framed_method(host, false);
		}
	}
	if (!hotspot_fp_is_within(host, 8ULL * HOTSPOT_MAX_LOCALS_BYTES) ||
	    !hotspot_add_framed_method(host, !is_entering))
		return false;
	hotspot_set_interpreted_rule(host);
	return hotspot_holds(&facts->code_cache, hotspot_stack_word(host, registers[REGISTER_FP] + 8));
}
