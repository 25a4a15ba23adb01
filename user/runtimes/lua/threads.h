/*
 * Finds the Lua threads that a system thread is running: a coroutine, and those that resumed it. No variable
 * holds them. But each is inside a protected call, whose frame on the C stack holds both the thread's address
 * and a jump buffer at which the thread points back.
 */
#pragma once

#include "runtimes/lua/layout.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#else
#include "include/unwind_x86_64.h"
#endif

#define LUA_MAX_PROTECTED_FRAME_SIZE 1024
/* So near the leaf, a protected call may not have linked its buffer yet, or no longer. */
#define LUA_UNLINKED_FRAMES 4

RUNTIME_INLINE __u64 lua_thread_field(runtime_host *host, __u64 offset)
{
	return runtime_field(lua_state(host)->thread_block, LUA_THREAD_WORDS, offset);
}

/* Fills thread_block. */
WALK_FUNCTION(lua_read_thread, host, address)
{
	return address >= 4096 && !(address & 7) && address - host->runtime.native.leaf_sp > (1U << 16) &&
	       host_read(host, lua_state(host)->thread_block, LUA_THREAD_SIZE, address) &&
	       (__u8)lua_thread_field(host, LUA_OBJECT_TYPE) == LUA_TYPE_THREAD;
}

/* A callee-saved register of the innermost call of the loop, or 0. The last is the frame pointer. */
RUNTIME_INLINE __u64 lua_loop_register(runtime_host *host, int index)
{
	const struct unwind_state *loop = &host->runtime.native.watched;
	__u64 number = index < SAVED_REGISTERS ? SAVED_REGISTER(index) : REGISTER_FP;

	OPAQUE(number);
	return loop->registers[number % UNWIND_REGISTERS] & -(loop->known >> number % UNWIND_REGISTERS & 1);
}

/* The first such register that lies in a range, or 0. */
WALK_FUNCTION(lua_find_in_registers, host, start, size)
{
	for (int i = 0; i <= SAVED_REGISTERS && runtime_has_watched_frame(host); i++)
		if (lua_loop_register(host, i) - start < size)
			return lua_loop_register(host, i);
	return 0;
}

/* The thread is in thread_block. */
RUNTIME_INLINE void lua_begin_list(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	walk->call = lua_thread_field(host, lua_layout(host)->thread_call);
	walk->jump_buffer = 0;
	walk->depth = 0;
}

/* Ends the walk. */
RUNTIME_INLINE bool lua_retract(runtime_host *host)
{
	runtime_add_marker(host, ENTRY_RETRACTION, 0);
	return false;
}

RUNTIME_INLINE bool lua_frame_holds(const struct lua_walk *walk, __u64 address)
{
	return address >= walk->native.stack_pointer && address < walk->native_caller.stack_pointer;
}

/* Each buffer begins with a pointer to the one before. */
RUNTIME_INLINE void lua_pass_jump_buffer(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	if (host_read_stack(host, walk->jump_buffer, &walk->jump_buffer) && walk->jump_buffer)
		return;
	if (lua_holds(&lua_facts(host)->resume, walk->native_caller.runtime_addr))
		walk->anchor = walk->native.stack_pointer;
	lua_begin_list(host);
}

/* Tries one word of a protected call's frame. Returns whether to go on. */
RUNTIME_INLINE bool lua_try_word(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);
	__u64 address = walk->word;
	__u64 thread = 0;

	walk->word = 0;
	if (!lua_frame_holds(walk, address) ||
	    address - walk->native.stack_pointer >= LUA_MAX_PROTECTED_FRAME_SIZE)
		return walk->native_index <= LUA_UNLINKED_FRAMES && !walk->loop_calls;
	host_read_stack(host, address, &thread);
	if (!lua_read_thread(host, thread) ||
	    !lua_frame_holds(walk, lua_thread_field(host, lua_layout(host)->thread_jump_buffer))) {
		walk->word = address + sizeof(__u64);
		return true;
	}
	walk->frames.thread = thread;
	walk->jump_buffer = lua_thread_field(host, lua_layout(host)->thread_jump_buffer);
	walk->anchor = 0;
	lua_pass_jump_buffer(host);
	return true;
}

/* A program may call Lua without any protection. The loop then has the only thread in a register. */
RUNTIME_INLINE bool lua_find_unprotected_thread(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	for (int i = 0; i <= SAVED_REGISTERS && runtime_has_watched_frame(host); i++) {
		walk->frames.thread = lua_loop_register(host, i);
		if (lua_read_thread(host, walk->frames.thread) &&
		    !lua_thread_field(host, lua_layout(host)->thread_jump_buffer)) {
			lua_begin_list(host);
			return true;
		}
	}
	return false;
}

RUNTIME_INLINE bool lua_end_search(runtime_host *host)
{
	struct lua_walk *walk = lua_state(host);

	/* The native walk has ended early. */
	if (walk->jump_buffer) {
		lua_begin_list(host);
		return true;
	}
	if (walk->loop_calls && !walk->threads)
		return lua_find_unprotected_thread(host);
	/* A coroutine's resumer has no protected call, so it is not found. It may also run further in. */
	if (walk->loop_calls && walk->anchor)
		return walk->needs_all_threads && lua_retract(host);
	/* Any thread but a coroutine has listed its calls outside its protected ones too. */
	if (walk->threads)
		runtime_add_marker(host, ENTRY_END, 0);
	return false;
}

/* One step of the search, which sets `call` once it has passed all of a thread. Returns whether to go on. */
RUNTIME_INLINE bool lua_search(runtime_host *host)
{
	const struct lua_facts *facts = lua_facts(host);
	struct lua_walk *walk = lua_state(host);

	if (walk->word)
		return lua_try_word(host);
	if (!host_native_frame(host, walk->native_index, &walk->native))
		return lua_end_search(host);
	walk->native_index++;
	walk->loop_calls += lua_holds(&facts->loop, walk->native.runtime_addr);
	if (!lua_holds(&facts->protected_call, walk->native.runtime_addr) ||
	    !host_native_frame(host, walk->native_index, &walk->native_caller))
		return true;
	/* The last thread's unprotected calls may lie on either side of this one. */
	if (walk->has_unprotected_calls)
		return lua_retract(host);
	if (!walk->jump_buffer) {
		walk->word = walk->native.stack_pointer;
		return true;
	}
	/* Else a coroutine has called back into its resumer. Nothing says where that one's list divides. */
	if (!lua_frame_holds(walk, walk->jump_buffer))
		return false;
	lua_pass_jump_buffer(host);
	return true;
}
