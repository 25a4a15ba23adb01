/* Where V8 keeps what ebprof reads, and what the walk tells userspace of a frame. */
#pragma once

#include "include/runtime.h"

/* A word is a pointer to an object plus one, or a 32-bit integer in its upper half: a Smi. */
#define V8_POINTER_TAG 1
#define V8_SMI_SHIFT 32

/* These offsets are the same in every version. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SHARED_DATA 8
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_ID 64
#define V8_INTERPRETER_DATA_BYTECODE 8
#define V8_WRAPPER_SHARED 8
#define V8_STRING_HASH 8 /* and in the same word, its length */
#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_LOCAL_COUNT 24

/* From the frame pointer. The last two are only in interpreted and baseline frames. */
#define V8_CONTEXT_SLOT (-8) /* in a frame that is no function's, a marker: twice the frame's type */
#define V8_FUNCTION_SLOT (-16)
#define V8_BYTECODE_SLOT (-32)
#define V8_OFFSET_SLOT (-40)

#define V8_WASM_MARKER 8
#define V8_LAST_WASM_MARKER 24

#define V8_CODE_KIND_MASK 15
#define V8_KIND_BUILTIN 2
#define V8_KIND_REGEXP 3

/*
 * Offsets in bytes. `shared` is a SharedFunctionInfo, and `stream` the header before generated instructions.
 */
struct v8_layout {
	__u8 function_shared;
	__u8 shared_name; /* a string, or a ScopeInfo */
	__u8 shared_script;
	__u8 shared_literal_id;
	__u8 scope_locals;
	__u8 scope_start; /* 0 where it follows the parts of varying size */
	__u8 stream_size;
	__u8 stream_code; /* 0 where the header is the Code object itself */
	__u8 code_data;   /* the bytecode of baseline code; the deoptimisation data of optimised code */
	__u8 code_positions;
	__u8 code_flags;
	__u8 code_size;
	__u8 baseline_kind; /* Maglev's and TurboFan's follow it, and lower ones are no JavaScript */
	__u8 deopt_literals;
	__u8 deopt_id;
	__u8 deopt_shared;
	__u8 deopt_inlinings;
	__u8 bytecode_positions;
	__u8 bytecode_data;
	__u8 safepoint_count;    /* in Maglev's table of safepoints */
	char operand_counts[48]; /* a digit for each opcode of a translation; "" without Maglev */

	/* The instance types that the build states; 0 for a class that it lacks. */
	__u16 stream_type;
	__u16 code_type;
	__u16 shared_type;
	__u16 wrapper_type;
	__u16 scope_type;
	__u16 script_type;
	__u16 debug_info_type;
	__u16 bytecode_type;
	__u16 positions_type;
	__u16 oddball_type;
	__u16 interpreter_data_type;
};

/* What a rule for a builtin says in its cfa_addend, if it asks for the walk. */
enum v8_frame_owner {
	V8_OWNER_CALLER,      /* the builtin has no frame and has moved its return address */
	V8_OWNER_INTERPRETER, /* the builtin runs in the frame of an interpreted function */
	V8_OWNER_BASELINE,    /* the builtin makes or ends the frame of a baseline function */
};

/* An entry's code_kind, with its id and its position. */
enum v8_code_kind {
	V8_INTERPRETED, /* a SharedFunctionInfo; the offset in its bytecode plus one, or 0 */
	V8_BASELINE,    /* a SharedFunctionInfo; the offset in its baseline code */
	V8_COMPILED,    /* a SharedFunctionInfo, whose running code is unknown */
	V8_OPTIMIZED,   /* a stream; the offset in its instructions */
	V8_REGEXP,
	V8_WASM,
	V8_UNREAD, /* some function */
};

/* Offsets in a function's ScopeInfo; 0 for a part that it lacks. */
struct v8_scope_parts {
	__u64 name;
	__u64 inferred_name;
	__u64 start;
};

static inline __attribute__((always_inline)) struct v8_scope_parts
v8_scope_parts(const struct v8_layout *layout, __u64 flags_word, __u64 local_count_word)
{
	enum {
		HAS_SAVED_CLASS = 1 << 10,
		HAS_NAME = 3 << 12,
		HAS_INFERRED_NAME = 1 << 14,
		MAX_LISTED_NAMES = 74, /* more locals have one table in place of a name each */
	};

	__u32 flags = layout->scope_start ? flags_word : flags_word >> V8_SMI_SHIFT;
	__u64 locals = local_count_word >> V8_SMI_SHIFT;
	__u64 name = layout->scope_locals +
		     8 * ((locals <= MAX_LISTED_NAMES ? locals : 1) + locals + !!(flags & HAS_SAVED_CLASS));
	__u64 inferred_name = name + (flags & HAS_NAME ? 16 : 0);

	return (struct v8_scope_parts){
		.name = flags & HAS_NAME ? name : 0,
		.inferred_name = flags & HAS_INFERRED_NAME ? inferred_name : 0,
		.start = layout->scope_start ?: inferred_name + (flags & HAS_INFERRED_NAME ? 8 : 0),
	};
}

/*
 * The check of an entry whose id is a SharedFunctionInfo. An isolate never uses a script's id again. A dead
 * function can stay intact while other strings take the place of its own, so `strings` is the sum of its
 * names' hashes and of its source's length.
 */
static inline __attribute__((always_inline)) __u32 v8_function_check(__u64 script_id, __u32 literal_id,
								     __u64 strings)
{
	return runtime_mix(runtime_mix(runtime_mix(1, script_id), literal_id), strings);
}

/* The same for optimised code. */
static inline __attribute__((always_inline)) __u32 v8_optimized_check(__u64 optimization_id,
								      __u32 function_check)
{
	return runtime_mix(runtime_mix(2, optimization_id), function_check);
}

#define V8_SEARCH_BYTES 1024
#define V8_CODE_FIELDS_BYTES 64
#define V8_KNOWN_CODES 64
#define V8_PROLOGUE_BYTES 96

struct v8_code {
	__u64 key;
	__u64 stream; /* 0 if there is no code at that address */
	__u64 code;
	__u64 data;
	__u32 size;
	__u32 kind;
};

struct v8_walk {
	struct v8_code code;                  /* of the current frame */
	struct v8_code known[V8_KNOWN_CODES]; /* within one sample */
	__u64 search_from;                    /* the highest header that has not been tried */
	__u64 search_to;
	__u64 candidate;
	__u64 scope; /* of the function that is being checked */
	__u64 script;
	__u64 literal_id;
	__u64 shared_facts;
	__u64 is_check_partial; /* a part could not be read, so the check must not last */
	__u64 stream_map;       /* of the header that the search has found */
	__u64 block[V8_SEARCH_BYTES / 8];
	__u8 bytes[V8_PROLOGUE_BYTES];
};
