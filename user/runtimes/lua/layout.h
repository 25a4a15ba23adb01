/* The structures of Lua 5.1 to 5.4 as offsets, and the state of a walk over them. */
#pragma once

#include "runtimes/lua/frames.h"

/* What all versions share. */
#define LUA_OBJECT_TYPE 8 /* in any object that is collected */
#define LUA_VALUE_TYPE 8
#define LUA_VALUE_SIZE 16
#define LUA_TYPE_MASK 0x0f
#define LUA_VARIANT_MASK 0x3f
#define LUA_STRING_SHORT_SIZE 11
#define LUA_STRING_SIZE 16
#define LUA_STRING_TEXT 24
#define LUA_CALL_PREVIOUS 16 /* from 5.2 on */

enum lua_type {
	LUA_TYPE_STRING = 4,
	LUA_TYPE_TABLE = 5,
	LUA_TYPE_FUNCTION = 6,
	LUA_TYPE_THREAD = 8,
	LUA_TYPE_LIGHT_FUNCTION = 0x16,
	LUA_TYPE_NATIVE_CLOSURE = 0x26,
};

/* Lua 5.1 keeps its calls in an array, and has no flags for them. */
#define LUA_51_THREAD_INSTRUCTION 48
#define LUA_51_THREAD_FIRST_CALL 80
#define LUA_51_THREAD_GLOBALS 120
#define LUA_51_CALL_TAIL_CALLS 36
#define LUA_51_CLOSURE_IS_NATIVE 10
#define LUA_51_PROTOTYPE_UPVALUE_COUNT 112
#define LUA_51_OP_CALL 28
#define LUA_51_OP_TAIL_CALL 29

/* Byte offsets, each named for its structure and its field, and a few constants. */
struct lua_layout {
	__u8 minor; /* of the version */
	__u8 thread_shared;
	__u8 thread_call;
	__u8 thread_jump_buffer;
	__u8 shared_registry;
	__u8 call_size;
	__u8 call_function;
	__u8 call_instruction;
	__u8 call_flags;
	__u8 fresh_flag; /* the call has a luaV_execute() of its own; in 5.2, that it has none */
	__u8 tail_flag;
	__u8 closure_code; /* its prototype or C function. The upvalues follow */
	__u8 closure_upvalue_count;
	__u8 upvalue_value;
	__u8 prototype_type; /* the value at LUA_OBJECT_TYPE */
	__u8 prototype_parameter_count;
	__u8 prototype_first_line;
	__u8 prototype_source;
	struct lua_array {
		__u8 items;
		__u8 count;
	} instructions, constants, children, lines, absolute_lines, locals, upvalues;
	__u8 node_size;
	__u8 node_key;
	__u8 node_key_type;
	__u8 has_short_strings;
	__u8 has_5_1_tables;         /* as Lua 5.2 has before 5.2.4 */
	__u8 saves_each_instruction; /* otherwise the loop has the current one only in a register */
};

#define LUA_NO_OP 255

/* The instructions that naming needs, by their numbers. */
struct lua_opcodes {
	__u8 get_upvalue;
	__u8 get_global;
	__u8 get_upvalue_field;
	__u8 get_field;
	__u8 get_method;
	__u8 set_global;
	__u8 set_upvalue_field;
	__u8 set_field;
	__u8 jump;
	__u8 comparisons; /* how many follow `jump` whose A is no register */
	__u8 call;        /* the tail call follows it */
	__u8 closure;
	__u8 extra_argument;
};

/* A description's facts. */
struct lua_facts {
	struct lua_range loop;           /* luaV_execute() */
	struct lua_range protected_call; /* luaD_rawrunprotected() */
	struct lua_range resume;         /* lua_resume() */
	struct lua_layout layout;
	struct lua_opcodes opcodes;
};

/* How much of each structure is read at once. */
#define LUA_THREAD_SIZE 176
#define LUA_PROTOTYPE_SIZE 120
#define LUA_THREAD_WORDS 32
#define LUA_BLOCK_WORDS 16

struct lua_walk {
	struct lua_frames frames;

	/* The search of the C stack for the next thread. */
	__u64 native_index;
	struct walked_frame native;
	struct walked_frame native_caller;
	__u64 word;        /* the next one to try in a protected call's frame; or 0 */
	__u64 jump_buffer; /* the next one of the thread that was found; 0 after its last */
	__u64 loop_calls;  /* since the thread before, less those that have a group */
	__u64 threads;     /* that have been listed */
	__u64 anchor;      /* in the frame that resumed the last thread; 0 unless that is a coroutine */

	/* The threads that have been listed. */
	__u64 needs_all_threads;     /* one is no coroutine, or has left a call of the loop over */
	__u64 has_unprotected_calls; /* that one has groups outside its outermost protected call */

	/* The list of a thread's calls. */
	__u64 call; /* the next one; 0 during the search */
	__u64 depth;
	__u64 callee_is_tail_called;
	__u64 has_script;    /* the group has such a function */
	__u64 ends_group;    /* that of the last call has no more */
	__u64 may_lack_call; /* the group is one function that has not started */
	__u64 instructions;  /* of the current function */
	__u64 instruction_count;

	__u64 thread_block[LUA_THREAD_WORDS];
	__u64 call_block[LUA_BLOCK_WORDS];
	__u64 block[LUA_BLOCK_WORDS];
};

RUNTIME_TYPES_FIT(struct lua_facts, struct lua_walk);

RUNTIME_INLINE const struct lua_facts *lua_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct lua_facts);
}

RUNTIME_INLINE const struct lua_layout *lua_layout(const runtime_host *host)
{
	return &lua_facts(host)->layout;
}

RUNTIME_INLINE struct lua_walk *lua_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct lua_walk);
}
