/*
 * The rule and the name for one frame in V8's generated code, or in a builtin that runs in a function's
 * frame.
 *
 * Read late, a pointer from the stack may lead to whatever the collector has put in its object's place. So a
 * late name needs two pointers that agree: the frame's function, and its bytecode or its code.
 */
#pragma once

#include "include/unwind_state.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "runtimes/v8/frames_arm64.h"
#else
#include "runtimes/v8/frames_x86_64.h"
#endif

#define V8_MAX_FRAME_BYTES (1 << 20)

/* 0 unless the frame reaches down to that slot. Below the stack pointer is what an earlier frame has left. */
WALK_FUNCTION(v8_slot, host, from_fp)
{
	__u64 address = host->state.registers[REGISTER_FP] + from_fp;
	__u64 word;

	return address - host->state.registers[REGISTER_SP] < V8_MAX_FRAME_BYTES &&
			       host_read_stack(host, address, &word)
		       ? word
		       : 0;
}

WALK_FUNCTION(v8_add_entry, host, kind_and_position, id, check)
{
	runtime_add_stepped_at(host, kind_and_position, id, check, kind_and_position >> 32);
	return 0;
}

RUNTIME_INLINE void v8_add(runtime_host *host, enum v8_code_kind kind, __u64 id, __u32 check, __u64 position)
{
	v8_add_entry(host, position << 32 | kind, id, check);
}

RUNTIME_INLINE __u64 v8_shared_of(runtime_host *host, __u64 function)
{
	return v8_field(host, function, v8_layout(host)->function_shared);
}

/* A bytecode handler saves its offset in the frame only before it calls. Until then a register has it. */
RUNTIME_INLINE __u64 v8_bytecode_position(runtime_host *host, __u64 bytecode)
{
	const __u64 *registers = host->state.registers;
	__u64 first = v8_layout(host)->bytecode_data - V8_POINTER_TAG;

	if (host->runtime.native_frame <= 1 && registers[V8_BYTECODE_REGISTER] == bytecode &&
	    registers[V8_OFFSET_REGISTER] - first < v8_field(host, bytecode, V8_ARRAY_LENGTH) >> V8_SMI_SHIFT)
		return registers[V8_OFFSET_REGISTER] - first + 1;

	__u64 saved = v8_slot(host, V8_OFFSET_SLOT);

	return (__u32)saved || saved >> V8_SMI_SHIFT < first ? 0 : (saved >> V8_SMI_SHIFT) - first + 1;
}

/* Names the frame at the frame pointer by its own slots, if it is a function's. False if it is not. */
RUNTIME_INLINE bool v8_add_frame(runtime_host *host, enum v8_frame_owner owner)
{
	__u64 bytecode = v8_slot(host, V8_BYTECODE_SLOT);
	__u64 function = v8_slot(host, V8_FUNCTION_SLOT);

	if (!function || !v8_is_pointer(v8_slot(host, V8_CONTEXT_SLOT)))
		return false;

	__u64 shared = v8_shared_of(host, function);
	__u64 check = v8_check_of_shared(host, shared);

	/* A builtin that JavaScript calls has such a frame too. */
	if (!check && owner == V8_OWNER_CALLER)
		return false;
	if (!check || (HOST_READS_LATE && (!bytecode || v8_bytecode_of(host, shared) != bytecode)))
		v8_add(host, V8_UNREAD, 0, 0, 0);
	else if (owner == V8_OWNER_INTERPRETER ||
		 (owner == V8_OWNER_CALLER && v8_type(host, bytecode) == v8_layout(host)->bytecode_type &&
		  !v8_is_pointer(v8_slot(host, V8_OFFSET_SLOT))))
		v8_add(host, V8_INTERPRETED, shared, check, v8_bytecode_position(host, bytecode));
	else
		v8_add(host, V8_COMPILED, shared, check, 0);
	return true;
}

/* Until a function has stored itself in its frame, it is in a register. */
RUNTIME_INLINE __u64 v8_running_shared(runtime_host *host, bool has_frame)
{
	__u64 function = has_frame ? v8_slot(host, V8_FUNCTION_SLOT) : 0;

	return v8_shared_of(host, function ?: host->state.registers[V8_FUNCTION_REGISTER]);
}

RUNTIME_INLINE void v8_add_baseline(runtime_host *host, bool has_frame, __u64 offset)
{
	__u64 shared = v8_running_shared(host, has_frame);
	__u64 check = v8_check_of_shared(host, shared);

	if (check && v8_field(host, shared, V8_SHARED_DATA) == v8_state(host)->code.code)
		v8_add(host, V8_BASELINE, shared, check, offset);
	else if (has_frame)
		v8_add_frame(host, V8_OWNER_BASELINE);
}

/* In an epilogue, the frame that has just ended still lies below the stack pointer. */
RUNTIME_INLINE bool v8_runs_optimized(runtime_host *host, bool has_frame)
{
	__u64 shared = v8_shared_of_optimized(host);
	__u64 left;

	if (!shared || v8_running_shared(host, has_frame) == shared)
		return shared;
	for (__u64 below = 16; host->state.interrupted && below <= 32; below += 8)
		if (host_read_stack(host, host->state.registers[REGISTER_SP] - below, &left) &&
		    v8_shared_of(host, left) == shared)
			return true;
	return false;
}

/*
 * A dead object can stay intact, so the witnesses are the whole way from the instructions to the number of
 * their compilation. An isolate never uses that number again, but another isolate does.
 */
RUNTIME_INLINE void v8_keep_optimized(runtime_host *host)
{
	const struct v8_layout *layout = v8_layout(host);
	const struct v8_code *code = &v8_state(host)->code;

	runtime_keep_frame(
		host, KEPT_FOR_THREAD, runtime_witness(code->data - V8_POINTER_TAG, layout->deopt_id),
		runtime_witness(code->code - V8_POINTER_TAG, layout->code_data),
		layout->stream_code ? runtime_witness(code->stream - V8_POINTER_TAG, layout->stream_code)
				    : 0);
}

RUNTIME_INLINE void v8_add_optimized(runtime_host *host, bool has_frame, __u64 offset)
{
	const struct v8_code *code = &v8_state(host)->code;
	__u32 function_check = v8_check_of_shared(host, v8_shared_of_optimized(host));
	__u32 check =
		v8_optimized_check(v8_field(host, code->data, v8_layout(host)->deopt_id), function_check);

	if (function_check && !v8_state(host)->is_check_partial)
		v8_keep_optimized(host);
	/* An epilogue has the position of whatever was inlined last. */
	if (!HOST_READS_LATE || v8_runs_optimized(host, has_frame))
		v8_add(host, V8_OPTIMIZED, code->stream, check, has_frame ? offset : 0);
	else
		v8_add(host, V8_UNREAD, 0, 0, 0);
}

RUNTIME_INLINE void v8_set_frame_rule(runtime_host *host)
{
	host->runtime.rule = (struct unwind_rule){
		.kind = UNWIND_CFA,
		.cfa_register = REGISTER_FP,
		.cfa_offset = 16,
		.return_place = PLACE_AT_CFA,
		.return_offset = -8,
		.fp_place = PLACE_AT_CFA,
		.fp_offset = -16,
	};
	__builtin_memset(host->runtime.rule.saved, SAVED_LOST, UNWIND_SAVED_REGISTERS);
}

/* WebAssembly's code has no header. */
RUNTIME_INLINE bool v8_step_generated(runtime_host *host)
{
	const struct v8_code *code = &v8_state(host)->code;
	__u64 addr = unwind_lookup_addr(&host->state);
	__u64 fp = host->state.registers[REGISTER_FP];
	__u64 marker = v8_slot(host, V8_CONTEXT_SLOT);

	v8_set_frame_rule(host);
	v8_state(host)->code.stream = 0;

	bool is_found = marker != V8_WASM_MARKER && v8_find_code(host, addr);
	bool has_frame = !host->state.interrupted || !v8_try_frameless(host);

	if (has_frame && (!(host->state.known >> REGISTER_FP & 1) || fp % 8 ||
			  fp - host->state.registers[REGISTER_SP] > V8_MAX_FRAME_BYTES))
		return false;
	if (!is_found && marker >= V8_WASM_MARKER && marker <= V8_LAST_WASM_MARKER)
		v8_add(host, V8_WASM, 0, 0, 0);
	else if (is_found && code->kind == v8_layout(host)->baseline_kind)
		v8_add_baseline(host, has_frame, addr - v8_code_start(host));
	else if (is_found && code->kind > v8_layout(host)->baseline_kind)
		v8_add_optimized(host, has_frame, addr - v8_code_start(host));
	else if (is_found && code->kind >= V8_KIND_REGEXP)
		v8_add(host, code->kind == V8_KIND_REGEXP ? V8_REGEXP : V8_WASM, 0, 0, 0);
	else if (has_frame) /* a builtin here is a copy of the interpreter's entry, made for profilers */
		v8_add_frame(host, is_found && code->kind == V8_KIND_BUILTIN ? V8_OWNER_INTERPRETER
									     : V8_OWNER_CALLER);
	return true;
}

WALK_FUNCTION(v8_find_rule, host)
{
	if (!host->runtime.rule.runtime)
		return v8_step_generated(host) ? STOP_NOT_YET : STOP_BAD_FRAME;
	/* The deoptimiser takes the frame off the stack before it makes new ones. */
	if (host->state.registers[REGISTER_FP] < host->state.registers[REGISTER_SP])
		return STOP_IN_JUMP;
	/* Only a function can take the builtin's place. Any other caller would be missing from the stack. */
	return v8_add_frame(host, host->runtime.rule.cfa_addend) ||
			       host->runtime.rule.cfa_addend != V8_OWNER_CALLER
		       ? STOP_NOT_YET
		       : STOP_RUNTIME_FRAME;
}
