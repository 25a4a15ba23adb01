/* The structures of LuaJIT 2.1 with 64-bit references, on x86-64, and the state of a walk over them. */
#pragma once

#include "runtimes/lua/frames.h"

/* Byte offsets, each named for its structure and its field. */
enum {
	LUAJIT_OBJECT_TYPE = 9,
	LUAJIT_STRING_SIZE = 20,
	LUAJIT_STRING_TEXT = 24,
	LUAJIT_THREAD_SHARED = 16,
	LUAJIT_THREAD_BASE = 32,
	LUAJIT_THREAD_STACK_END = 48,
	LUAJIT_THREAD_STACK = 56,
	LUAJIT_THREAD_GLOBALS = 72,
	LUAJIT_THREAD_C_FRAME = 80,
	LUAJIT_THREAD_SIZE = 88,
	LUAJIT_SHARED_REGISTRY = 272,
	LUAJIT_CLOSURE_BUILTIN = 10, /* 0 for bytecode; else a number for a built-in function, or 1 */
	LUAJIT_CLOSURE_UPVALUE_COUNT = 11,
	LUAJIT_CLOSURE_INSTRUCTIONS = 32,
	LUAJIT_CLOSURE_HANDLER = 40, /* or its upvalues */
	LUAJIT_UPVALUE_VALUE = 32,
	LUAJIT_PROTOTYPE_INSTRUCTION_COUNT = 12,
	LUAJIT_PROTOTYPE_CONSTANTS = 32,
	LUAJIT_PROTOTYPE_CONSTANT_COUNT = 48,
	LUAJIT_PROTOTYPE_TOTAL_SIZE = 56,
	LUAJIT_PROTOTYPE_SOURCE = 64,
	LUAJIT_PROTOTYPE_FIRST_LINE = 72,
	LUAJIT_PROTOTYPE_LINE_COUNT = 76,
	LUAJIT_PROTOTYPE_LINES = 80,
	LUAJIT_PROTOTYPE_UPVALUE_NAMES = 88,
	LUAJIT_PROTOTYPE_LOCALS = 96,
	LUAJIT_PROTOTYPE_SIZE = 104, /* its instructions follow */
	LUAJIT_TABLE_METATABLE = 32,
	LUAJIT_TABLE_NODES = 40,
	LUAJIT_TABLE_LAST_NODE = 52,
	LUAJIT_NODE_KEY = 8,
	LUAJIT_NODE_SIZE = 24,
	LUAJIT_TRACE_SNAPSHOT_COUNT = 10,
	LUAJIT_TRACE_IR = 32,
	LUAJIT_TRACE_SNAPSHOTS = 48,
	LUAJIT_TRACE_SNAPSHOT_MAP = 56,
	LUAJIT_TRACE_CODE_SIZE = 84,
	LUAJIT_TRACE_CODE = 88,
	LUAJIT_TRACE_SPILL_SIZE = 102,
	LUAJIT_TRACE_SIZE = 112,
	/* The interpreter's frame on the C stack. A trace adds its own below that. */
	LUAJIT_C_FRAME_RESULTS = 8, /* negative if it runs a C function that has no frame in Lua */
	LUAJIT_C_FRAME_THREAD = 16,
	LUAJIT_C_FRAME_INSTRUCTION = 24,
	LUAJIT_C_FRAME_PREVIOUS = 32,
	LUAJIT_C_FRAME_SIZE = 80,
	LUAJIT_TRACE_FRAME_SIZE = 16,
	/* Below a frame's base in the Lua stack. */
	LUAJIT_BELOW_LINK = 8,
	LUAJIT_BELOW_FUNCTION = 16,
	LUAJIT_BELOW_CONTINUATION_INSTRUCTION = 24,
	LUAJIT_BELOW_CONTINUATION = 32,
};

enum luajit_type {
	LUAJIT_TYPE_STRING = 4,
	LUAJIT_TYPE_THREAD = 6,
	LUAJIT_TYPE_PROTOTYPE = 7,
	LUAJIT_TYPE_FUNCTION = 8,
	LUAJIT_TYPE_TRACE = 9,
	LUAJIT_TYPE_TABLE = 11,
};

/* The low bits of a link, which is the caller's next instruction, or else the distance to its base. */
enum luajit_link {
	LUAJIT_LINK_LUA, /* these two have only two bits */
	LUAJIT_LINK_C,
	LUAJIT_LINK_CONTINUATION,
	LUAJIT_LINK_VARARGS,
};

#define LUAJIT_CALLBACK_CONTINUATION 1

/* The interpreter's registers, by their DWARF numbers. */
enum {
	LUAJIT_BASE_REGISTER = 1,
	LUAJIT_INSTRUCTION_REGISTER = 3,
	LUAJIT_SPARE_REGISTER = 6, /* has the base while a simple helper runs */
	LUAJIT_STACK_REGISTER = 7,
	LUAJIT_DISPATCH_REGISTER = 14, /* also in traces */
};

/* What the virtual machine is doing, unless that is the number of a trace. */
enum luajit_activity {
	LUAJIT_IN_C = ~1,
	LUAJIT_COLLECTING = ~2,
	LUAJIT_RECORDING = ~4, /* the later stages of the compiler lie below */
};

/* An entry's code_kind. */
enum luajit_code_kind {
	LUAJIT_FUNCTION,
	LUAJIT_TRACE,
	LUAJIT_COLLECTOR,
	LUAJIT_COMPILER,
};

/* A description's facts. */
struct luajit_facts {
	/* The interpreter is one piece of assembly. These three follow each other. */
	struct lua_range loop;
	struct lua_range helpers;  /* without frames; traces call them too */
	struct lua_range callback; /* from C, through the FFI */
	struct lua_range entry;    /* in the loop: from C */
	struct lua_range exit;     /* in the loop: from a trace */
	/* Offsets from the global state, which differ between builds. */
	__u64 dispatch;
	__u64 activity;
	__u64 current_thread; /* the base of the running trace follows it */
	__u64 traces;
};

#define LUAJIT_BLOCK_WORDS 16
#define LUAJIT_MAX_SLOTS 256

struct luajit_walk {
	struct lua_frames frames;

	/* The innermost frame of the interpreter or of a trace. */
	__u64 pc; /* as unwind_lookup_addr() */
	__u64 base_register;
	__u64 instruction_register;
	__u64 spare_register;
	__u64 is_leaf;

	__u64 native_index; /* from where to look for the next such frame */
	struct walked_frame native;
	__u64 c_frame;
	__u64 in_group;    /* some frames of that one are still to come */
	__u64 base;        /* of the next frame of `frames.thread` */
	__u64 instruction; /* the one after that frame's current one; or 0 */
	__u64 is_proven;   /* `instruction` must be that frame's */
	__u64 search;    /* the instruction from which to look back for the start of that frame's function */
	__u64 prototype; /* what that has found; 1 for a built-in function */
	__u64 instructions;
	__u64 instruction_count;

	__u64 code_search; /* the address from which to look back for the start of a trace */
	__u64 trace_number;
	__u64 trace_base; /* 0 unless a snapshot has the slots from there on */
	__u64 slot_count;
	__u64 low;
	__u64 high;

	__u64 thread_block[LUAJIT_BLOCK_WORDS];
	__u64 trace_block[LUAJIT_BLOCK_WORDS];
	__u64 block[LUAJIT_BLOCK_WORDS];
	__u32 slots[LUAJIT_MAX_SLOTS];
};

RUNTIME_TYPES_FIT(struct luajit_facts, struct luajit_walk);

RUNTIME_INLINE const struct luajit_facts *luajit_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct luajit_facts);
}

RUNTIME_INLINE struct luajit_walk *luajit_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct luajit_walk);
}

/* The field at a constant offset in a block, with what follows it in its word. */
RUNTIME_INLINE __u64 luajit_field(const __u64 *block, __u64 offset)
{
	return block[offset / 8] >> offset % 8 * 8;
}

RUNTIME_INLINE bool luajit_read_object(runtime_host *host, __u64 *block, __u64 size, __u64 address,
				       enum luajit_type type)
{
	return host_read(host, block, size, address) && (__u8)luajit_field(block, LUAJIT_OBJECT_TYPE) == type;
}

/* A value has its type in the top 17 bits. */
RUNTIME_INLINE __u64 luajit_pointer(__u64 value)
{
	return value << 17 >> 17;
}

RUNTIME_INLINE bool luajit_value_is(__u64 value, enum luajit_type type)
{
	return ~value >> 47 == type;
}
