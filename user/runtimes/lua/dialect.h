/* What naming needs to know of one implementation's objects: Lua's own, or LuaJIT's. */
#pragma once

#include "base/text.h"
#include "runtimes/lua/frames.h"
#include "runtimes/runtime.h"

#define LUA_NAME_SIZE 64
/* More is not read of one function, or of one table. */
#define LUA_MAX_INSTRUCTIONS 65536
#define LUA_MAX_NODES 2048
/* How far before a call its function may have been loaded. */
#define LUA_MAX_ARGUMENT_INSTRUCTIONS 512

/* Where a name comes from. A later one says more about the function. */
enum lua_origin {
	LUA_NO_NAME,
	LUA_PARAMETER,
	LUA_VARIABLE,
	LUA_FIELD,
	LUA_DEFINITION,
};

struct lua_name {
	enum lua_origin origin;
	char text[LUA_NAME_SIZE];
};

/* A table or a function that another one leads to. */
struct lua_member {
	struct lua_name name;
	uint64_t table; /* or 0 */
	struct lua_function function;
};

typedef VEC(struct lua_member) lua_member_list;

/* `host` has its facts, and a walk's state to work in. */
struct lua_dialect {
	/* Into lua_frames()->current. */
	bool (*read_prototype)(runtime_host *host, uint64_t prototype);
	/* Appends the line of each instruction. */
	void (*read_lines)(runtime_host *host, uint64_t prototype, number_list *lines);
	/* Optional, for a walk that sends callers. The name that the call instruction uses for its callee. */
	struct lua_name (*name_call)(runtime_host *host, const struct lua_function *caller);
	/* Appends the table of global variables, with the origin LUA_FIELD, and then the registry. */
	void (*list_roots)(runtime_host *host, uint64_t thread, lua_member_list *members);
	/* Appends its metatable, and the fields that hold tables or functions. */
	void (*list_fields)(runtime_host *host, uint64_t table, lua_member_list *members);
	/* Appends such upvalues, and the functions that are defined in it. */
	void (*list_inner)(runtime_host *host, const struct lua_function *function, lua_member_list *members);
};

/* Makes a name of `size` bytes of the target's. It has no origin unless they are an identifier. */
struct lua_name lua_read_name(runtime_host *host, uint64_t address, uint64_t size, enum lua_origin origin);

/*
 * Whether a sample's function is still at its address. A freed chunk's memory soon holds another chunk, and
 * may then hold the first again. So ask both before and after reading a function's parts: each call drops the
 * cached pages.
 */
bool lua_function_exists(const struct lua_dialect *dialect, runtime_host *host,
			 const struct lua_function *function);
