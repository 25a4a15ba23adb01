/* The walk's readers of V8's objects. They take tagged pointers, and give 0 for what they cannot read. */
#pragma once

#include "runtimes/v8/layout.h"
#include "runtimes/walk.h"

RUNTIME_TYPES_FIT(struct v8_layout, struct v8_walk);

/* Instructions start at a multiple of the first, in a chunk of memory that starts at one of the second. */
#define V8_CODE_ALIGNMENT 32
#define V8_CHUNK_BYTES (256 * 1024)
#define V8_MAX_SEARCH_STEPS (V8_CHUNK_BYTES / V8_SEARCH_BYTES)

RUNTIME_INLINE const struct v8_layout *v8_layout(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct v8_layout);
}

RUNTIME_INLINE struct v8_walk *v8_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct v8_walk);
}

/* A read that fails costs a fault, so this turns away most words that only have the tag. */
RUNTIME_INLINE bool v8_is_pointer(__u64 word)
{
	return (word & 0xffff000000000007) == V8_POINTER_TAG && word >> 24;
}

RUNTIME_INLINE __u64 v8_field(runtime_host *host, __u64 object, __u64 offset)
{
	return v8_is_pointer(object) ? runtime_word(host, object - V8_POINTER_TAG + offset) : 0;
}

/* Reads the start of an object, for v8_object_field(). */
RUNTIME_INLINE bool v8_read_object(runtime_host *host, __u64 object, __u64 size)
{
	return v8_is_pointer(object) && runtime_read_block(host, v8_state(host)->block, V8_SEARCH_BYTES / 8,
							   size, object - V8_POINTER_TAG);
}

RUNTIME_INLINE __u64 v8_object_field(runtime_host *host, __u64 offset)
{
	return runtime_field(v8_state(host)->block, V8_SEARCH_BYTES / 8, offset);
}

WALK_FUNCTION(v8_type, host, object)
{
	return (__u16)v8_field(host, v8_field(host, object, 0), V8_MAP_TYPE);
}

/* Tries the headers in one block, from walk->search_from down. Returns whether to go on. */
WALK_FUNCTION(v8_search_block, host)
{
	struct v8_walk *walk = v8_state(host);
	__u64 from = walk->search_from;
	__u64 start = from & ~(V8_SEARCH_BYTES - 1ULL);

	if (from < walk->search_to || !host_read(host, walk->block, V8_SEARCH_BYTES, start))
		return false;
	walk->candidate = 0;
	for (int i = 0; i < V8_SEARCH_BYTES / V8_CODE_ALIGNMENT; i++) {
		__u64 header = *(volatile __u64 *)&walk->search_from;

		walk->search_from = header - V8_CODE_ALIGNMENT;
		if (v8_is_pointer(
			    runtime_field(walk->block, V8_SEARCH_BYTES / 8, header % V8_SEARCH_BYTES))) {
			walk->candidate = header + V8_POINTER_TAG;
			break;
		}
		if (header % V8_SEARCH_BYTES < V8_CODE_ALIGNMENT)
			return true;
	}

	__u64 header = *(volatile __u64 *)&walk->candidate;
	__u64 map =
		runtime_field(walk->block, V8_SEARCH_BYTES / 8, (header - V8_POINTER_TAG) % V8_SEARCH_BYTES);

	if ((__u16)v8_field(host, map, V8_MAP_TYPE) != v8_layout(host)->stream_type)
		return true;

	/* Only the map of maps is its own map. */
	__u64 meta_map = v8_field(host, map, 0);

	if (!meta_map || v8_field(host, meta_map, 0) != meta_map)
		return true;
	walk->code.stream = header;
	walk->stream_map = map;
	return false;
}

RUNTIME_INLINE __u64 v8_code_start(runtime_host *host)
{
	return v8_state(host)->code.stream - V8_POINTER_TAG + v8_layout(host)->stream_size;
}

/* Completes walk->code from its header, if that has this map and its code reaches `addr`. Returns whether. */
RUNTIME_INLINE bool v8_read_code(runtime_host *host, __u64 addr, __u64 map)
{
	const struct v8_layout *layout = v8_layout(host);
	struct v8_code *code = &v8_state(host)->code;
	bool is_read =
		v8_read_object(host, code->stream, layout->stream_size) && v8_object_field(host, 0) == map;

	code->code = layout->stream_code ? v8_object_field(host, layout->stream_code) : code->stream;
	if (is_read && layout->stream_code)
		is_read = v8_read_object(host, code->code, V8_CODE_FIELDS_BYTES);
	code->size = v8_object_field(host, layout->code_size);
	code->kind = v8_object_field(host, layout->code_flags) & V8_CODE_KIND_MASK;
	code->data = v8_object_field(host, layout->code_data);
	if (!is_read || addr - v8_code_start(host) >= code->size)
		code->stream = 0;
	return code->stream;
}

/* Tries the header that was found last time. Whatever takes the place of code overwrites its header. */
WALK_FUNCTION(v8_recall_code, host, addr)
{
	struct runtime_memo last = runtime_recall(host, addr);

	v8_state(host)->code.stream = last.first;
	return last.first && v8_read_code(host, addr, last.second);
}

WALK_FUNCTION(v8_take_found_code, host, addr)
{
	if (v8_read_code(host, addr, v8_state(host)->stream_map))
		runtime_remember(host, addr, v8_state(host)->code.stream, v8_state(host)->stream_map);
	return 0;
}

RUNTIME_INLINE void v8_search_code(runtime_host *host, __u64 addr)
{
	struct v8_walk *walk = v8_state(host);

	walk->search_from = (addr & ~(V8_CODE_ALIGNMENT - 1ULL)) - v8_layout(host)->stream_size;
	walk->search_to = addr & ~(V8_CHUNK_BYTES - 1ULL);
	for (int i = 0; i < V8_MAX_SEARCH_STEPS && v8_search_block(host); i++)
		continue;
	if (walk->code.stream)
		v8_take_found_code(host, addr);
}

/*
 * Sets walk->code to the code that holds `addr`. A function's own pointer would not do: after on-stack
 * replacement or deoptimisation, it leads to other code than that which runs.
 */
RUNTIME_INLINE bool v8_find_code(runtime_host *host, __u64 addr)
{
	struct v8_walk *walk = v8_state(host);
	__u64 key = runtime_mix(runtime_mix(host->runtime.process_key, host->runtime.time_ns), addr);
	struct v8_code *known = &walk->known[key % V8_KNOWN_CODES];

	if (known->key != key) {
		walk->code = (struct v8_code){ .key = key };
		if (!v8_recall_code(host, addr))
			v8_search_code(host, addr);
		*known = walk->code;
	}
	walk->code = *known;
	return walk->code.stream;
}

/* No string has 0 here. One that is in swap comes back when userspace reads it. */
RUNTIME_INLINE __u64 v8_string_hash(runtime_host *host, __u64 string)
{
	if (!v8_is_pointer(string))
		return 0;

	__u64 word = v8_field(host, string, V8_STRING_HASH);

	if (!word)
		v8_state(host)->is_check_partial = true;
	return word;
}

RUNTIME_INLINE __u64 v8_name_hash(runtime_host *host, __u64 scope, __u64 offset)
{
	return offset ? v8_string_hash(host, v8_field(host, scope, offset)) : 0;
}

RUNTIME_INLINE __u64 v8_name_hashes(runtime_host *host, __u64 scope)
{
	if (!v8_read_object(host, scope, V8_SCOPE_LOCAL_COUNT + 8)) {
		v8_state(host)->is_check_partial = true;
		return 0;
	}

	struct v8_scope_parts parts = v8_scope_parts(v8_layout(host), v8_object_field(host, V8_SCOPE_FLAGS),
						     v8_object_field(host, V8_SCOPE_LOCAL_COUNT));

	return v8_name_hash(host, scope, parts.name) + v8_name_hash(host, scope, parts.inferred_name);
}

/* Reads the start of an object of a built-in class, and returns its type. The maps of those never move. */
RUNTIME_INLINE __u16 v8_read_typed(runtime_host *host, __u64 object, __u64 size)
{
	if (!v8_read_object(host, object, size))
		return 0;

	__u64 type = runtime_recall(host, v8_object_field(host, 0)).first;

	if (!type) {
		type = (__u16)v8_field(host, v8_object_field(host, 0), V8_MAP_TYPE);
		if (type == v8_layout(host)->shared_type || type == v8_layout(host)->script_type)
			runtime_remember(host, v8_object_field(host, 0), type, 0);
	}
	return type;
}

/* For the SharedFunctionInfo that was read last. */
RUNTIME_INLINE __u64 v8_work_out_check(runtime_host *host)
{
	const struct v8_layout *layout = v8_layout(host);
	const struct v8_walk *walk = v8_state(host);
	__u16 type = v8_read_typed(host, walk->script, V8_SCRIPT_ID + 8);

	if (type == layout->debug_info_type
		    ? !v8_read_object(host, v8_object_field(host, V8_DEBUG_INFO_SCRIPT), V8_SCRIPT_ID + 8)
		    : type != layout->script_type)
		return 0;

	__u64 script_id = v8_object_field(host, V8_SCRIPT_ID);
	__u64 strings = v8_string_hash(host, v8_object_field(host, V8_SCRIPT_SOURCE)) >> 32;

	strings += v8_name_hashes(host, walk->scope);

	__u64 check = 1ULL << 32 | v8_function_check(script_id, walk->literal_id, strings);

	if (type == layout->script_type && !walk->is_check_partial)
		runtime_remember(host, walk->shared_facts, script_id, check);
	return check;
}

/*
 * The check of a SharedFunctionInfo with bit 32 set; 0 if it is none, or has no script. An isolate never uses
 * a script's id again, so while that and the function's number stay, so does the check. Another isolate
 * counts from the start, but has its own thread, and its objects at other random addresses.
 */
WALK_FUNCTION(v8_check_of_shared, host, shared)
{
	const struct v8_layout *layout = v8_layout(host);

	if (v8_read_typed(host, shared, layout->shared_literal_id + sizeof(__u32)) != layout->shared_type)
		return 0;

	struct v8_walk *walk = v8_state(host);

	/* Not in variables: BPF has no stack to spare. */
	walk->is_check_partial = false;
	walk->scope = v8_object_field(host, layout->shared_name);
	walk->script = v8_object_field(host, layout->shared_script);
	walk->literal_id = (__u32)v8_object_field(host, layout->shared_literal_id);
	walk->shared_facts = runtime_mix(
		runtime_mix(runtime_mix(shared, host->runtime.tid << 32 | walk->literal_id), walk->script),
		walk->scope);

	struct runtime_memo last = runtime_recall(host, walk->shared_facts);

	return last.first && v8_field(host, walk->script, V8_SCRIPT_ID) == last.first
		       ? last.second
		       : v8_work_out_check(host);
}

RUNTIME_INLINE __u64 v8_bytecode_of(runtime_host *host, __u64 shared)
{
	const struct v8_layout *layout = v8_layout(host);
	__u64 data = v8_field(host, shared, V8_SHARED_DATA);

	if (v8_type(host, data) == layout->code_type)
		data = v8_field(host, data, layout->code_data);
	return v8_type(host, data) == layout->interpreter_data_type
		       ? v8_field(host, data, V8_INTERPRETER_DATA_BYTECODE)
		       : data;
}

/* The function that walk->code, which is optimised, was compiled for. */
RUNTIME_INLINE __u64 v8_shared_of_optimized(runtime_host *host)
{
	const struct v8_layout *layout = v8_layout(host);
	__u64 shared = v8_field(host, v8_state(host)->code.data, layout->deopt_shared);

	return layout->wrapper_type ? v8_field(host, shared, V8_WRAPPER_SHARED) : shared;
}
