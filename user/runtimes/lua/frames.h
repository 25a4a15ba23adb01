/*
 * How the walks of Lua and of LuaJIT report a frame. A Lua function has no name of its own: the instruction
 * that calls it says what it is called there. So a frame is reported once its caller is known, and its
 * identity includes that instruction.
 */
#pragma once

#include "runtimes/text_walk.h"

enum lua_function_kind {
	LUA_NO_FUNCTION,
	LUA_SCRIPT_FUNCTION,
	LUA_NATIVE_FUNCTION,
};

/* An entry's `operation`. */
enum lua_operation {
	LUA_IN_BYTECODE,
	LUA_IN_NATIVE_FUNCTION,
};

/* The name of the chunk that a function came from. */
struct lua_source {
	__u64 text; /* the address of its characters */
	__u32 size;
	__u32 prefix; /* its first one: '@' before a path, '=' before a label; else it is the chunk's text */
};

struct lua_function {
	__u64 key;       /* a hash that is the same for all closures of one prototype */
	__u64 closure;   /* or 0 */
	__u64 prototype; /* or 0 */
	__u64 handler;   /* the address of a C function, or 0 */
	struct lua_source source;
	__u32 first_line; /* 0 for the top level of a chunk */
	__u32 position;   /* the index of the frame's instruction plus one; 0 if unknown */
	__u64 kind;
};

/* An ATTACHMENT_CODE. */
struct lua_code {
	struct runtime_text source; /* without a prefix */
	struct lua_function function;
	struct lua_function caller; /* LUA_NO_FUNCTION if none has made this very call */
	__u64 thread;
};

/* The state of both walks begins with this. */
struct lua_frames {
	__u64 thread;
	struct lua_function current; /* the last one that was read */
	struct lua_function callee;  /* the one that waits to be reported */
	__u64 source_string;         /* the last one that was hashed */
	__u64 source_hash;
	struct lua_source source;
};

struct lua_range {
	__u64 start;
	__u64 size;
};

RUNTIME_INLINE bool lua_holds(const struct lua_range *range, __u64 address)
{
	return address - range->start < range->size;
}

RUNTIME_INLINE struct lua_frames *lua_frames(runtime_host *host)
{
	return RUNTIME_STATE(host, struct lua_frames);
}

/* All that coroutine.wrap() returns is one C function, so only its upvalues tell such closures apart. */
RUNTIME_INLINE void lua_set_native(struct lua_function *function, __u64 handler, __u64 upvalue_count)
{
	function->kind = LUA_NATIVE_FUNCTION;
	function->handler = handler;
	function->key = runtime_mix(runtime_mix(handler, 0), upvalue_count ? function->closure : 0);
}

/* Returns its hash, or 0. */
RUNTIME_INLINE __u64 lua_read_source(runtime_host *host, const struct lua_source *source)
{
	__u64 skipped = source->size && (source->prefix == '@' || source->prefix == '=');

	return runtime_read_text(host, source->prefix == '@' ? TEXT_KEEP_END : 0, source->text + skipped,
				 source->size - skipped);
}

/* Adds the chunk's name in `source` to the current function, whose key so far covers its prototype. */
RUNTIME_INLINE bool lua_add_source(runtime_host *host)
{
	struct lua_frames *frames = lua_frames(host);

	if (!frames->source_hash)
		frames->source_hash = lua_read_source(host, &frames->source);
	frames->current.source = frames->source;
	frames->current.key = runtime_mix(frames->current.key, frames->source_hash);
	return frames->source_hash;
}

RUNTIME_INLINE void lua_send_callee(runtime_host *host, __u64 id, bool has_caller)
{
	struct lua_frames *frames = lua_frames(host);
	struct lua_code *code = (struct lua_code *)host->attachment_bytes;

	/* The rest of the name is read later, so the first time must wake userspace. */
	if (frames->callee.prototype &&
	    (host->runtime_cache.reported_codes[id % REPORTED_CODES] ^ runtime_sent_mark(host, id)) >> 16)
		host->runtime.has_new_code = true;
	if (!lua_read_source(host, &frames->callee.source))
		return;
	code->function = frames->callee;
	code->caller = frames->current;
	code->caller.kind = has_caller ? LUA_SCRIPT_FUNCTION : LUA_NO_FUNCTION;
	code->thread = frames->thread;
	runtime_send_code(host, id, sizeof(*code));
}

/* Reports the frame that waits, if any. `is_called` says that the current function has made that call. */
RUNTIME_INLINE bool lua_report_callee(runtime_host *host, bool is_called)
{
	struct lua_frames *frames = lua_frames(host);

	if (!frames->callee.kind)
		return true;

	bool has_caller =
		is_called && frames->current.kind == LUA_SCRIPT_FUNCTION && frames->current.position;
	__u64 id = runtime_mix(host->runtime.process_key, frames->callee.key);

	if (has_caller)
		id = runtime_mix(runtime_mix(id, frames->current.key), frames->current.position);
	if (runtime_must_send_code(host, id))
		lua_send_callee(host, id, has_caller);

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = id;
	entry->position = frames->callee.position;
	entry->operation = frames->callee.kind == LUA_NATIVE_FUNCTION;
	frames->callee.kind = LUA_NO_FUNCTION;
	return runtime_commit(host);
}
