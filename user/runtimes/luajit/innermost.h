/*
 * Finds the innermost Lua frame. The interpreter keeps its base in a register, and stores it only for some
 * calls. So each place where it may be is tried, and must fit the current instruction.
 */
#pragma once

#include "runtimes/luajit/functions.h"
#include "runtimes/luajit/traces.h"

#define LUAJIT_MAX_DISTANCE (1U << 20) /* a link that is more is an address */

RUNTIME_INLINE __u64 luajit_thread_field(runtime_host *host, __u64 offset)
{
	return luajit_field(luajit_state(host)->thread_block, offset);
}

/* The stack begins with a slot for the thread, and a link. */
RUNTIME_INLINE bool luajit_is_in_stack(runtime_host *host, __u64 base)
{
	const __u64 extra_slots = 8;

	return !(base & 7) && base > luajit_thread_field(host, LUAJIT_THREAD_STACK) + LUAJIT_BELOW_FUNCTION &&
	       base <= luajit_thread_field(host, LUAJIT_THREAD_STACK_END) + extra_slots * 8;
}

/* How far the caller's base lies below that of a frame with this link. */
WALK_FUNCTION(luajit_caller_distance, host, link)
{
	__u32 call = 0;

	if (link & 3)
		return link & ~7ULL;
	host_read(host, &call, sizeof(call), link - sizeof(call));
	return LUAJIT_BELOW_FUNCTION + (call >> 8 & 0xff) * 8ULL;
}

/* Reads the function of the frame at `base`, as far as to know its instructions. */
WALK_FUNCTION(luajit_peek, host, base)
{
	const struct lua_function *function = &lua_frames(host)->current;

	if (!luajit_is_in_stack(host, base))
		return false;

	__u64 value = runtime_word(host, base - LUAJIT_BELOW_FUNCTION);

	return luajit_value_is(value, LUAJIT_TYPE_FUNCTION) &&
	       luajit_read_closure(host, luajit_pointer(value)) &&
	       (!function->prototype || luajit_read_prototype_head(host, function->prototype));
}

RUNTIME_INLINE bool luajit_start_at(struct luajit_walk *walk, __u64 base, __u64 instruction)
{
	walk->base = base;
	walk->instruction = instruction;
	return true;
}

RUNTIME_INLINE bool luajit_try_base(runtime_host *host, __u64 base)
{
	struct luajit_walk *walk = luajit_state(host);

	return luajit_peek(host, base) && luajit_has_instruction(walk, walk->instruction_register) &&
	       luajit_start_at(walk, base, walk->instruction_register);
}

/* In a call or a return, the register for the instruction holds a link. The frame may be half written. */
RUNTIME_INLINE bool luajit_try_caller(runtime_host *host, __u64 base)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 link = walk->instruction_register;

	if (!luajit_is_in_stack(host, base))
		return false;

	if (link >= LUAJIT_MAX_DISTANCE)
		return !(link & 3) && luajit_try_base(host, base - luajit_caller_distance(host, link));

	/* A return changes the low bits as it tests them. */
	__u64 stored = runtime_word(host, base - LUAJIT_BELOW_LINK);

	if (!(stored & 3) || (stored ^ link) > 7)
		return false;
	walk->in_group = (stored & 3) != LUAJIT_LINK_C;
	return luajit_start_at(walk, base - (stored & ~7ULL), 0);
}

/* For the interpreter's own code. Clears `in_group` if its call has no frame yet, or none any more. */
WALK_FUNCTION(luajit_locate_in_loop, host, shared)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 link = walk->instruction_register;
	__u64 stored = walk->base;

	if (lua_holds(&luajit_facts(host)->entry, walk->pc) && (link & 3) == LUAJIT_LINK_C) {
		walk->in_group = false;
		return true;
	}
	if (luajit_try_base(host, walk->base_register) || luajit_try_caller(host, walk->base_register) ||
	    luajit_try_base(host, walk->spare_register))
		return true;
	/* A return to C moves its results down, and has the caller's base in that register. */
	if (luajit_activity(host, shared) == LUAJIT_IN_C && luajit_is_in_stack(host, link)) {
		walk->in_group = false;
		return luajit_start_at(walk, link, 0);
	}
	if (luajit_try_base(host, stored))
		return true;
	/* Built-in functions use that register as they like. coroutine.resume moves the base, and then loses
	 * it. */
	if (walk->base_register == stored + 8 ||
	    runtime_word(host, shared + luajit_facts(host)->current_thread) != walk->frames.thread)
		walk->base_register = stored;
	return luajit_peek(host, walk->base_register) &&
	       (!walk->frames.current.prototype || link < LUAJIT_MAX_DISTANCE ||
		walk->base_register == stored) &&
	       luajit_start_at(walk, walk->base_register, 0);
}

/*
 * For C code that the interpreter has called. It has stored the base, unless that code knows nothing of Lua.
 */
WALK_FUNCTION(luajit_locate_in_callee, host)
{
	struct luajit_walk *walk = luajit_state(host);

	if (luajit_try_base(host, walk->spare_register) || luajit_try_base(host, walk->base))
		return true;
	if (luajit_peek(host, walk->spare_register) && !walk->frames.current.prototype)
		luajit_start_at(walk, walk->spare_register, 0);
	return true;
}

/* Sets `base` and `instruction`, which start as the thread has stored them. False if that cannot be done. */
RUNTIME_INLINE bool luajit_locate(runtime_host *host, __u64 shared)
{
	const struct luajit_facts *facts = luajit_facts(host);
	struct luajit_walk *walk = luajit_state(host);

	if (lua_holds(&facts->exit, walk->pc))
		return luajit_start_at(walk, luajit_trace_base(host, shared) ?: walk->base, 0);
	if (lua_holds(&facts->loop, walk->pc))
		return walk->is_leaf ? luajit_locate_in_loop(host, shared) : luajit_locate_in_callee(host);

	__s32 activity = luajit_activity(host, shared);

	luajit_start_at(walk, luajit_trace_base(host, shared), 0);
	if (activity < 0 ? luajit_find_trace(host, shared, walk->pc)
			 : luajit_read_trace(host, shared, activity, walk->pc))
		luajit_enter_snapshot(host);
	return walk->base;
}
