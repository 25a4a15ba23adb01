/* What the machine code of a function shows, to get from Lua's exported functions to its inner ones. */
#pragma once

#include "runtimes/lua/frames.h"
#include "unwind/unwinder.h"

#define LUA_MAX_CALLEES 16

struct lua_reader {
	struct object *object;
	struct unwinder *unwinder;
	const struct machine *machine;
};

/* All zero for one that was not found. */
struct lua_routine {
	struct lua_range range;
	uint64_t callees[LUA_MAX_CALLEES]; /* the first ones, with those of tail calls */
	size_t callee_count;
	uint32_t frame_size; /* the largest single step of the stack pointer */
	bool jumps_through_table;
};

struct lua_routine lua_routine_at(const struct lua_reader *reader, uint64_t elf_addr);

/* `old_name` is the one that Lua 5.1 has for it, or NULL. */
struct lua_routine lua_routine_named(const struct lua_reader *reader, const char *name, const char *old_name);

bool lua_routine_calls(const struct lua_routine *function, uint64_t elf_addr);
