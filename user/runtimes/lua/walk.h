/* The walk over the calls of Lua 5.1 to 5.4. */
#pragma once

#include "runtimes/lua/functions.h"
#include "runtimes/lua/threads.h"

/* A call, a tail call or a return may have left so many of the innermost records half written. */
#define LUA_UNFINISHED_CALLS 2
#define LUA_MAX_HANDLER_SIZE 4096
#define LUA_HANDLER_DEPTH 16

RUNTIME_INLINE __u64 lua_call_field(runtime_host *host, __u64 offset)
{
	return runtime_field(lua_state(host)->call_block, LUA_BLOCK_WORDS, offset);
}

RUNTIME_INLINE bool lua_is_innermost(const struct lua_walk *walk)
{
	return !(walk->threads | walk->depth);
}

/* `next` points at the instruction after the current one. False unless it is the current function's. */
RUNTIME_INLINE bool lua_set_position(struct lua_walk *walk, __u64 next)
{
	walk->frames.current.position = (next - walk->instructions) / sizeof(__u32);
	return next - walk->instructions <= walk->instruction_count * sizeof(__u32);
}

/* Before 5.4, a tail call copies its callee's record over the caller's, and only then drops the original. */
RUNTIME_INLINE bool lua_is_copy_of_callee(const struct lua_frames *frames)
{
	return !frames->current.position && frames->current.closure == frames->callee.closure;
}

/* False if the record and its function do not belong together. */
RUNTIME_INLINE bool lua_find_position(runtime_host *host)
{
	const struct lua_layout *layout = lua_layout(host);
	struct lua_walk *walk = lua_state(host);

	if (!(layout->minor == 1 && !walk->depth &&
	      lua_set_position(walk, lua_thread_field(host, LUA_51_THREAD_INSTRUCTION))) &&
	    !lua_set_position(walk, lua_call_field(host, layout->call_instruction)))
		return false;
	if (!lua_is_innermost(walk))
		return !lua_is_copy_of_callee(&walk->frames);
	walk->may_lack_call = !walk->frames.current.position;
	if (!layout->saves_each_instruction)
		lua_set_position(walk, lua_find_in_registers(host, walk->instructions + 1,
							     walk->instruction_count * sizeof(__u32))
					       ?: walk->instructions);
	walk->may_lack_call &= !walk->frames.current.position;
	/* A record that is being filled may still have its old position. Only a count of the calls shows
	 * that. */
	walk->may_lack_call |= !walk->anchor;
	return true;
}

RUNTIME_INLINE bool lua_follows_direct_call(runtime_host *host, __u64 lookup_addr)
{
	__u64 before = runtime_word(host, lookup_addr + 1 - sizeof(before));

	if (!FRAME_RECORD_ENDS_FRAME) /* bl */
		return before >> 58 == 0x25;
	return (before >> 24 & 0xff) == 0xe8 && (__u8)((before >> 56) + 1) <= 1;
}

/*
 * The loop calls a helper, which calls the C function through a pointer. While the helpers themselves run,
 * the record may be an old one, or its slot may hold a function that is being returned.
 */
WALK_FUNCTION(lua_handler_is_doubtful, host)
{
	struct walked_frame *frame = &lua_state(host)->native_caller;
	__u64 index = 0;

	while (index < 3 && host_native_frame(host, index, frame) &&
	       !lua_holds(&lua_facts(host)->loop, frame->runtime_addr))
		index++;
	return index < 2 || (index == 2 && host_native_frame(host, 1, frame) &&
			     lua_follows_direct_call(host, frame->runtime_addr));
}

WALK_FUNCTION(lua_handler_has_frame, host)
{
	struct lua_walk *walk = lua_state(host);

	for (__u64 i = 0; i < LUA_HANDLER_DEPTH && host_native_frame(host, i, &walk->native_caller); i++)
		if (walk->native_caller.runtime_addr - walk->frames.current.handler < LUA_MAX_HANDLER_SIZE)
			return true;
	return false;
}

RUNTIME_INLINE bool lua_read_call(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	if (!lua_read_function(host, lua_call_field(host, lua_layout(host)->call_function)))
		return false;
	if (!walk->frames.current.handler)
		return lua_find_position(host);
	return !lua_is_innermost(walk) || !lua_handler_is_doubtful(host) || lua_handler_has_frame(host);
}

/* Whether the current function calls its callee within the loop, and not through C. */
WALK_FUNCTION(lua_51_calls_in_loop, host)
{
	struct lua_walk *walk = lua_state(host);
	__u32 instruction = 0;

	host_read(host, &instruction, sizeof(instruction),
		  walk->instructions + (walk->frames.current.position - 1ULL) * sizeof(instruction));
	return instruction % 64 == LUA_51_OP_CALL || instruction % 64 == LUA_51_OP_TAIL_CALL;
}

/*
 * A yield unwinds the C stack, so a coroutine's outer calls may have no native frames any more. Those go to
 * its anchor, without markers.
 */
WALK_FUNCTION(lua_end_group, host)
{
	struct lua_walk *walk = lua_state(host);
	bool may_lack_call = walk->may_lack_call && walk->depth == 1;

	walk->has_script = walk->ends_group = false;
	if (!(walk->anchor && may_lack_call)) {
		if (walk->loop_calls)
			walk->loop_calls--;
		else if (walk->anchor)
			return true;
		else
			walk->has_unprotected_calls = true;
	}
	return runtime_add_marker(host, ENTRY_LOOP_CALL, may_lack_call ? GROUP_MAY_LACK_CALL : 0);
}

/* Reports the frame that waits, and the marker that follows it. */
RUNTIME_INLINE bool lua_finish_callee(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);
	__u64 handler = walk->frames.callee.kind ? walk->frames.callee.handler : 0;

	if (!lua_report_callee(host, !walk->callee_is_tail_called))
		return false;
	if (handler)
		return (walk->anchor && !walk->loop_calls) ||
		       runtime_add_marker(host, ENTRY_NATIVE_METHOD, handler);
	if (walk->has_script && (walk->ends_group || walk->frames.current.kind != LUA_SCRIPT_FUNCTION ||
				 (lua_layout(host)->minor == 1 && !lua_51_calls_in_loop(host))))
		return lua_end_group(host);
	return true;
}

RUNTIME_INLINE void lua_leave_call(runtime_host *host)
{
	const struct lua_layout *layout = lua_layout(host);
	struct lua_walk *walk = lua_state(host);
	__u64 flags = lua_call_field(host, layout->call_flags);

	walk->depth++;
	if (layout->minor == 1) {
		walk->callee_is_tail_called =
			!walk->frames.current.handler && (__u32)lua_call_field(host, LUA_51_CALL_TAIL_CALLS);
		walk->call -= layout->call_size;
	} else {
		walk->callee_is_tail_called = flags & layout->tail_flag;
		walk->ends_group = walk->has_script && !(flags & layout->fresh_flag) == (layout->minor == 2);
		walk->call = lua_call_field(host, LUA_CALL_PREVIOUS);
	}
}

/* The list ends with a record that is no call. */
RUNTIME_INLINE bool lua_is_base_call(runtime_host *host)
{
	if (lua_layout(host)->minor == 1)
		return lua_state(host)->call == lua_thread_field(host, LUA_51_THREAD_FIRST_CALL);
	return !lua_call_field(host, LUA_CALL_PREVIOUS);
}

/*
 * A call of the loop that is left over runs a thread that C has called without protection, unless it is this
 * thread's innermost one, which is beginning or ending.
 */
RUNTIME_INLINE bool lua_end_list(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	if (walk->loop_calls &&
	    (walk->loop_calls > 1 || walk->threads || !lua_find_in_registers(host, walk->frames.thread, 1)))
		return lua_retract(host);
	walk->needs_all_threads |= !walk->anchor || walk->loop_calls;
	walk->call = walk->loop_calls = walk->may_lack_call = 0;
	walk->threads++;
	return !walk->anchor || runtime_add_marker(host, ENTRY_ANCHOR, walk->anchor);
}

RUNTIME_INLINE bool lua_take_call(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	if (!runtime_read_block(host, walk->call_block, LUA_BLOCK_WORDS, lua_layout(host)->call_size,
				walk->call))
		return false;

	bool is_base = lua_is_base_call(host);

	if (is_base) {
		walk->frames.current.kind = LUA_NO_FUNCTION;
	} else if (!lua_read_call(host)) {
		if (walk->threads || walk->depth >= LUA_UNFINISHED_CALLS)
			return false;
		lua_leave_call(host);
		walk->callee_is_tail_called = true;
		return true;
	}
	/* A thread that waits for another does so in a C function. So C has called this one again. */
	if (walk->threads && !walk->depth && walk->frames.current.kind == LUA_SCRIPT_FUNCTION)
		return lua_retract(host);
	if (!lua_finish_callee(host))
		return false;
	if (is_base)
		return lua_end_list(host);
	walk->frames.callee = walk->frames.current;
	walk->has_script |= !walk->frames.current.handler;
	lua_leave_call(host);
	return true;
}

/* Returns whether to go on. */
WALK_FUNCTION(lua_step, host)
{
	return lua_state(host)->call ? lua_take_call(host) : lua_search(host);
}

WALK_LOOP(lua_steps, lua_step, MAX_HEAP_STEPS);

WALK_FUNCTION(lua_add_frames, host)
{
	/* The frames that the search cannot see may belong to other threads. */
	if (host->runtime.native.goes_on_in_copy)
		return 0;
	__builtin_memset(lua_state(host), 0, __builtin_offsetof(struct lua_walk, thread_block));
	lua_steps(host);
	return 0;
}
