/*
 * The walk over LuaJIT's frames, which are linked through each thread's stack of values. Each call of the
 * interpreter has a frame on the C stack, which names the thread.
 */
#pragma once

#include "runtimes/luajit/innermost.h"

#define LUAJIT_FIRST_HEADER 89 /* the instructions with which functions begin */
#define LUAJIT_FIRST_C_HEADER 95
#define LUAJIT_BUILT_IN 1

RUNTIME_INLINE __u64 luajit_c_frame_field(runtime_host *host, __u64 offset)
{
	__u64 word = 0;

	host_read_stack(host, luajit_state(host)->c_frame + offset, &word);
	return word;
}

/* Sets `base` for the group of `c_frame`, and `in_group` unless it is empty. False if it cannot be found. */
WALK_FUNCTION(luajit_enter_group, host)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 thread = luajit_c_frame_field(host, LUAJIT_C_FRAME_THREAD);

	walk->in_group = walk->is_proven = false;
	walk->instruction = luajit_c_frame_field(host, LUAJIT_C_FRAME_INSTRUCTION);
	if (!thread || thread != walk->frames.thread) {
		walk->frames.thread = 0;

		bool is_thread = luajit_read_object(host, walk->thread_block, LUAJIT_THREAD_SIZE, thread,
						    LUAJIT_TYPE_THREAD);
		__u64 innermost = luajit_thread_field(host, LUAJIT_THREAD_C_FRAME) & ~3ULL;

		/* The call is beginning or ending, or an error is unwinding it. */
		if (!is_thread || !innermost || innermost > walk->c_frame)
			return true;
		/* A coroutine has called back into its resumer, and the place in that one's stack is
		 * forgotten. */
		if (innermost < walk->c_frame)
			return false;
		walk->frames.thread = thread;
		walk->base = luajit_thread_field(host, LUAJIT_THREAD_BASE);
	}
	walk->in_group = (__s32)luajit_c_frame_field(host, LUAJIT_C_FRAME_RESULTS) >= 0;
	return true;
}

RUNTIME_INLINE bool luajit_end_group(runtime_host *host)
{
	luajit_state(host)->in_group = false;
	return runtime_add_marker(host, ENTRY_ANCHOR, luajit_state(host)->c_frame + LUAJIT_C_FRAME_SIZE - 8);
}

RUNTIME_INLINE bool luajit_is_callback(runtime_host *host, __u64 base, __u64 link)
{
	return (link & 7) == LUAJIT_LINK_CONTINUATION &&
	       luajit_read_slot(host, base - LUAJIT_BELOW_CONTINUATION) == LUAJIT_CALLBACK_CONTINUATION;
}

/* While a callback's arguments or results are converted, its frame comes or goes. */
RUNTIME_INLINE void luajit_pass_callback(runtime_host *host)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 link = runtime_word(host, walk->base - LUAJIT_BELOW_LINK);

	walk->in_group = false;
	if (walk->frames.thread && luajit_is_callback(host, walk->base, link))
		walk->base -= link & ~7ULL;
}

/* Where the native walk has ended early, a thread's own links go on. So does a call from the interpreter. */
RUNTIME_INLINE __u64 luajit_linked_c_frame(runtime_host *host)
{
	if (!luajit_state(host)->frames.thread)
		return 0;
	if (lua_holds(&luajit_facts(host)->loop, luajit_c_frame_field(host, LUAJIT_C_FRAME_SIZE - 8)))
		return luajit_state(host)->c_frame + LUAJIT_C_FRAME_SIZE;
	return luajit_c_frame_field(host, LUAJIT_C_FRAME_PREVIOUS) & ~3ULL;
}

/* Looks at one more native frame. Returns whether to go on. */
RUNTIME_INLINE bool luajit_search(runtime_host *host)
{
	const struct luajit_facts *facts = luajit_facts(host);
	struct luajit_walk *walk = luajit_state(host);
	bool is_callback = false;

	if (host_native_frame(host, walk->native_index++, &walk->native)) {
		is_callback = lua_holds(&facts->callback, walk->native.runtime_addr);
		if ((!is_callback && !lua_holds(&facts->loop, walk->native.runtime_addr)) ||
		    !host_native_frame(host, walk->native_index, &walk->native))
			return true;
		walk->c_frame = walk->native.stack_pointer - LUAJIT_C_FRAME_SIZE;
	} else {
		__u64 next = luajit_linked_c_frame(host);

		if (next <= walk->c_frame)
			return false;
		walk->c_frame = next;
	}
	if (!luajit_enter_group(host))
		return false;
	if (is_callback)
		luajit_pass_callback(host);
	return walk->in_group || luajit_end_group(host);
}

/*
 * A trace that serves many closures of one function does not say which. Looks at one more block of bytecode.
 */
WALK_FUNCTION(luajit_search_header, host)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 start = walk->search & -sizeof(walk->block);
	const __u8 *opcodes = (const __u8 *)walk->block;

	if (!host_read(host, walk->block, sizeof(walk->block), start))
		return false;
	for (int at = sizeof(walk->block) - sizeof(__u32); at >= 0; at -= sizeof(__u32)) {
		if (opcodes[at] < LUAJIT_FIRST_HEADER || start + at > walk->search)
			continue;
		walk->prototype = opcodes[at] < LUAJIT_FIRST_C_HEADER ? start + at - LUAJIT_PROTOTYPE_SIZE
								      : LUAJIT_BUILT_IN;
		walk->search = 0;
		return true;
	}
	walk->search = start - sizeof(__u32);
	return true;
}

/* Reads the function of the frame at `base`, whose slot holds `value`, and its position. */
RUNTIME_INLINE bool luajit_read_function(runtime_host *host, __u64 value)
{
	struct luajit_walk *walk = luajit_state(host);
	struct lua_function *function = &walk->frames.current;

	if (walk->prototype)
		*function = (struct lua_function){ .prototype = walk->prototype & ~(__u64)LUAJIT_BUILT_IN };
	else if (!luajit_read_closure(host, luajit_pointer(value)))
		return false;
	walk->prototype = 0;
	if (!function->prototype)
		return true;
	if (!luajit_read_prototype(host, function->prototype))
		return false;
	if (!luajit_has_instruction(walk, walk->instruction))
		return !walk->is_proven;
	function->position = (walk->instruction - walk->instructions) / sizeof(__u32);
	return true;
}

/* Moves to the caller of the frame at `base`. Returns whether to go on. */
RUNTIME_INLINE bool luajit_follow(runtime_host *host, __u64 link)
{
	struct luajit_walk *walk = luajit_state(host);
	bool ends_group = (link & 3) == LUAJIT_LINK_C || luajit_is_callback(host, walk->base, link);
	__u64 distance = luajit_caller_distance(host, link);

	walk->is_proven = !(link & 3);
	walk->instruction = link;
	if ((link & 7) == LUAJIT_LINK_CONTINUATION)
		walk->instruction =
			luajit_read_slot(host, walk->base - LUAJIT_BELOW_CONTINUATION_INSTRUCTION);
	walk->base -= distance;
	return distance && (!ends_group || luajit_end_group(host));
}

/* LuaJIT does not mark tail calls, so no call proves what its function is called. */
RUNTIME_INLINE bool luajit_take_frame(runtime_host *host)
{
	struct luajit_walk *walk = luajit_state(host);

	/* A coroutine that has not started, or has returned. */
	if (walk->base == luajit_thread_field(host, LUAJIT_THREAD_STACK) + LUAJIT_BELOW_FUNCTION)
		return luajit_end_group(host);

	__u64 link = luajit_read_slot(host, walk->base - LUAJIT_BELOW_LINK);

	/* A function with variable arguments has a second frame, above them. */
	if ((link & 7) == LUAJIT_LINK_VARARGS) {
		walk->base -= link & ~7ULL;
		return link & ~7ULL;
	}

	__u64 value = luajit_read_slot(host, walk->base - LUAJIT_BELOW_FUNCTION);

	if (value == LUAJIT_UNKNOWN_VALUE && !walk->prototype) {
		walk->search = walk->instruction - sizeof(__u32);
		return true;
	}
	if (!luajit_read_function(host, value))
		return false;
	walk->frames.callee = walk->frames.current;
	return lua_report_callee(host, false) && luajit_follow(host, link);
}

/* Returns whether to go on. */
WALK_FUNCTION(luajit_step, host)
{
	struct luajit_walk *walk = luajit_state(host);

	if (walk->search)
		return luajit_search_header(host);
	return walk->in_group ? luajit_take_frame(host) : luajit_search(host);
}

WALK_LOOP(luajit_steps, luajit_step, MAX_HEAP_STEPS);

/* Looks at one more native frame, until that of the registers is passed, or that of a callback is next. */
WALK_FUNCTION(luajit_pass_callee, host)
{
	struct luajit_walk *walk = luajit_state(host);

	if (!host_native_frame(host, walk->native_index, &walk->native) ||
	    lua_holds(&luajit_facts(host)->callback, walk->native.runtime_addr))
		return false;
	/* The interpreter's helpers leave its registers alone. */
	if (!walk->native_index)
		walk->is_leaf = walk->native.runtime_addr == walk->pc ||
				lua_holds(&luajit_facts(host)->helpers, walk->native.runtime_addr);
	walk->native_index++;
	return walk->native.runtime_addr != walk->pc;
}

WALK_LOOP(luajit_pass_callees, luajit_pass_callee, MAX_USER_FRAMES);

/* A stripped file has no names for these parts, so a label ends the stack. */
RUNTIME_INLINE bool luajit_add_activity(runtime_host *host, __u64 shared)
{
	__s32 activity = luajit_activity(host, shared);

	if (luajit_state(host)->is_leaf || (activity != LUAJIT_COLLECTING && activity > LUAJIT_RECORDING))
		return true;
	runtime_next_entry(host, ENTRY_HEAP)->code_kind =
		activity == LUAJIT_COLLECTING ? LUAJIT_COLLECTOR : LUAJIT_COMPILER;
	return runtime_commit(host) && runtime_add_marker(host, ENTRY_ANCHOR, host->runtime.native.leaf_sp);
}

/* Prepares for the innermost group, which is that of the frame with these registers. */
RUNTIME_INLINE bool luajit_begin(runtime_host *host, const struct unwind_state *state)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 shared = state->registers[LUAJIT_DISPATCH_REGISTER] - luajit_facts(host)->dispatch;

	walk->pc = unwind_lookup_addr(state);
	walk->base_register = state->registers[LUAJIT_BASE_REGISTER];
	walk->instruction_register = state->registers[LUAJIT_INSTRUCTION_REGISTER];
	walk->spare_register = state->registers[LUAJIT_SPARE_REGISTER];
	luajit_pass_callees(host);
	if (walk->native.runtime_addr != walk->pc)
		return true;
	if (host_native_frame(host, walk->native_index, &walk->native))
		walk->c_frame = walk->native.stack_pointer - LUAJIT_C_FRAME_SIZE;
	else
		walk->c_frame = luajit_c_frame_above(host, shared, state->registers[LUAJIT_STACK_REGISTER]);
	if (walk->c_frame - state->registers[LUAJIT_STACK_REGISTER] + LUAJIT_C_FRAME_SIZE >
		    LUAJIT_MAX_C_FRAME_DISTANCE ||
	    !luajit_enter_group(host))
		return false;
	shared = luajit_thread_field(host, LUAJIT_THREAD_SHARED);
	if (walk->frames.thread && !luajit_add_activity(host, shared))
		return false;
	if (walk->in_group && !luajit_locate(host, shared))
		return false;
	return walk->in_group || luajit_end_group(host);
}

WALK_FUNCTION(luajit_add_frames, host)
{
	struct unwind_state *innermost = &host->runtime.native.watched;

	__builtin_memset(luajit_state(host), 0, __builtin_offsetof(struct luajit_walk, thread_block));
	/* BPF's walk ends at a trace whose memory is new to it. */
	if (!runtime_has_watched_frame(host)) {
		if (HOST_READS_LATE || !(host->state.known >> LUAJIT_DISPATCH_REGISTER & 1))
			return 0;
		innermost = &host->state;
	}
	if (luajit_begin(host, innermost))
		luajit_steps(host);
	return 0;
}
