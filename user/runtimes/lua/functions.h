/* Reads a function into lua_frames()->current. */
#pragma once

#include "runtimes/lua/layout.h"

RUNTIME_INLINE __u64 lua_block_field(runtime_host *host, __u64 offset)
{
	return runtime_field(lua_state(host)->block, LUA_BLOCK_WORDS, offset);
}

/* Fills `block` with the head of a string. Returns its size, or -1 if it is no string. */
RUNTIME_INLINE __s64 lua_read_string_head(runtime_host *host, __u64 string)
{
	host_read(host, lua_state(host)->block, LUA_STRING_TEXT + 1, string);

	__u8 type = lua_block_field(host, LUA_OBJECT_TYPE);

	if ((type & LUA_TYPE_MASK) != LUA_TYPE_STRING)
		return -1;
	if (type == LUA_TYPE_STRING && lua_layout(host)->has_short_strings)
		return (__u8)lua_block_field(host, LUA_STRING_SHORT_SIZE);
	return (__u32)lua_block_field(host, LUA_STRING_SIZE);
}

/* Bytecode that was stripped has no string. */
WALK_FUNCTION(lua_select_source, host, string)
{
	struct lua_frames *frames = lua_frames(host);

	if (string == frames->source_string)
		return true;

	__s64 size = string ? lua_read_string_head(host, string) : 0;

	if (size < 0)
		return false;
	frames->source_string = string;
	frames->source_hash = 0;
	frames->source = (struct lua_source){ string + LUA_STRING_TEXT, size,
					      size ? (__u8)lua_block_field(host, LUA_STRING_TEXT) : 0 };
	return true;
}

/* Returns the string that names its chunk; 1 if it has none, and 0 if this is no prototype. */
WALK_FUNCTION(lua_read_prototype_head, host, prototype)
{
	const struct lua_layout *layout = lua_layout(host);
	struct lua_walk *walk = lua_state(host);
	struct lua_function *function = &walk->frames.current;

	host_read(host, walk->block, LUA_PROTOTYPE_SIZE, prototype);
	if ((__u8)lua_block_field(host, LUA_OBJECT_TYPE) != layout->prototype_type)
		return 0;

	/* The last line follows the first. */
	__u64 first_line = (__u32)lua_block_field(host, layout->prototype_first_line);
	__u64 last_line = (__u32)lua_block_field(host, layout->prototype_first_line + 4);

	walk->instructions = lua_block_field(host, layout->instructions.items);
	walk->instruction_count = (__u32)lua_block_field(host, layout->instructions.count);
	function->kind = LUA_SCRIPT_FUNCTION;
	function->prototype = prototype;
	function->first_line = first_line;
	function->key = runtime_mix(runtime_mix(prototype, first_line << 32 | last_line),
				    runtime_mix(walk->instructions, walk->instruction_count));
	return lua_block_field(host, layout->prototype_source) ?: 1;
}

RUNTIME_INLINE bool lua_read_prototype(runtime_host *host, __u64 prototype)
{
	__u64 source = lua_read_prototype_head(host, prototype);

	return source && lua_select_source(host, source & ~1ULL) && lua_add_source(host);
}

/* Reads the value at an address. Completes a C function, and for any other sets only `prototype`. */
WALK_FUNCTION(lua_read_closure, host, value)
{
	const struct lua_layout *layout = lua_layout(host);
	struct lua_walk *walk = lua_state(host);
	struct lua_function *function = &walk->frames.current;

	host_read(host, walk->block, LUA_VALUE_SIZE, value);

	__u64 code = walk->block[0];
	__u8 type = lua_block_field(host, LUA_VALUE_TYPE) & LUA_VARIANT_MASK;

	*function = (struct lua_function){ 0 };
	if ((type & LUA_TYPE_MASK) != LUA_TYPE_FUNCTION)
		return false;
	if (type != LUA_TYPE_LIGHT_FUNCTION) {
		function->closure = code;
		host_read(host, walk->block, 5 * sizeof(__u64), code);
		if ((__u8)lua_block_field(host, LUA_OBJECT_TYPE) != type)
			return false;
		if (layout->minor == 1 && (__u8)lua_block_field(host, LUA_51_CLOSURE_IS_NATIVE))
			type = LUA_TYPE_NATIVE_CLOSURE;
		code = lua_block_field(host, layout->closure_code);
	}
	if (type == LUA_TYPE_FUNCTION)
		function->prototype = code;
	else
		lua_set_native(function, code, (__u8)lua_block_field(host, layout->closure_upvalue_count));
	return true;
}

RUNTIME_INLINE bool lua_read_function(runtime_host *host, __u64 value)
{
	const struct lua_function *function = &lua_frames(host)->current;

	return lua_read_closure(host, value) &&
	       (function->kind || lua_read_prototype(host, function->prototype));
}
