/* Reads a function into lua_frames()->current. */
#pragma once

#include "runtimes/luajit/layout.h"

#define LUAJIT_BUILTIN_FIRST_LINE 0xffffffff /* some library functions are bytecode */

WALK_FUNCTION(luajit_select_source, host, string)
{
	struct luajit_walk *walk = luajit_state(host);

	if (string == walk->frames.source_string)
		return true;
	if (!luajit_read_object(host, walk->block, LUAJIT_STRING_TEXT + 1, string, LUAJIT_TYPE_STRING))
		return false;
	walk->frames.source_string = string;
	walk->frames.source_hash = 0;
	walk->frames.source = (struct lua_source){ string + LUAJIT_STRING_TEXT,
						   luajit_field(walk->block, LUAJIT_STRING_SIZE),
						   (__u8)luajit_field(walk->block, LUAJIT_STRING_TEXT) };
	return true;
}

/* Returns the string that names its chunk, or 0 if this is no prototype. */
WALK_FUNCTION(luajit_read_prototype_head, host, prototype)
{
	struct luajit_walk *walk = luajit_state(host);
	struct lua_function *function = &walk->frames.current;

	if (!luajit_read_object(host, walk->block, LUAJIT_PROTOTYPE_SIZE, prototype, LUAJIT_TYPE_PROTOTYPE))
		return 0;

	__u64 lines = luajit_field(walk->block, LUAJIT_PROTOTYPE_FIRST_LINE); /* with their count */

	walk->instructions = prototype + LUAJIT_PROTOTYPE_SIZE;
	walk->instruction_count = luajit_field(walk->block, LUAJIT_PROTOTYPE_INSTRUCTION_COUNT);
	function->kind =
		(__u32)lines == LUAJIT_BUILTIN_FIRST_LINE ? LUA_NATIVE_FUNCTION : LUA_SCRIPT_FUNCTION;
	function->prototype = prototype;
	function->first_line = lines;
	function->key = runtime_mix(runtime_mix(prototype, lines),
				    walk->instruction_count << 32 |
					    (__u32)luajit_field(walk->block, LUAJIT_PROTOTYPE_TOTAL_SIZE));
	return luajit_field(walk->block, LUAJIT_PROTOTYPE_SOURCE);
}

RUNTIME_INLINE bool luajit_read_prototype(runtime_host *host, __u64 prototype)
{
	__u64 source = luajit_read_prototype_head(host, prototype);

	return source && luajit_select_source(host, source) && lua_add_source(host);
}

/*
 * Completes a C function, and for one in bytecode sets only `prototype`. The frame of a failed call has the
 * thread in its function's place, and gets neither.
 */
WALK_FUNCTION(luajit_read_closure, host, closure)
{
	struct luajit_walk *walk = luajit_state(host);
	struct lua_function *function = &walk->frames.current;

	*function = (struct lua_function){ .closure = closure };
	if (closure == walk->frames.thread)
		return true;
	/* A closure without upvalues ends before the handler. */
	if (!luajit_read_object(host, walk->block, LUAJIT_CLOSURE_HANDLER, closure, LUAJIT_TYPE_FUNCTION))
		return false;

	__u8 builtin = luajit_field(walk->block, LUAJIT_CLOSURE_BUILTIN);

	walk->instructions = luajit_field(walk->block, LUAJIT_CLOSURE_INSTRUCTIONS);
	walk->instruction_count = 1;
	if (!builtin) {
		function->prototype = walk->instructions - LUAJIT_PROTOTYPE_SIZE;
		return true;
	}
	lua_set_native(function, runtime_word(host, closure + LUAJIT_CLOSURE_HANDLER),
		       (__u8)luajit_field(walk->block, LUAJIT_CLOSURE_UPVALUE_COUNT));
	/* Those that are written in assembly share their handlers. */
	function->key += builtin;
	return true;
}

/* Whether this points at an instruction of the current function, or just after its last. */
RUNTIME_INLINE bool luajit_has_instruction(const struct luajit_walk *walk, __u64 instruction)
{
	return instruction - walk->instructions <= walk->instruction_count * sizeof(__u32);
}
