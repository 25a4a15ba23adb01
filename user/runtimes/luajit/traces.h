/*
 * Traces: the machine code that LuaJIT generates. A trace runs in the interpreter's frame on the C stack. The
 * Lua calls that it has inlined have no frames at all, but it keeps snapshots of them, for when it must exit.
 */
#pragma once

#include "runtimes/luajit/layout.h"

#define LUAJIT_CODE_BLOCK 64
#define LUAJIT_MAX_TRACE_BLOCKS 1024
#define LUAJIT_MAX_C_FRAME_DISTANCE 2048
#define LUAJIT_FIRST_VARIABLE 0x8000 /* in a trace's IR, whose constants lie below */
#define LUAJIT_UNKNOWN_VALUE 1
#define LUAJIT_IR_OPCODE_BYTE 5
#define LUAJIT_IR_RETURN 11 /* RETF: to a frame below the trace's own */
#define LUAJIT_MAX_IR_BLOCKS 2048
#define LUAJIT_JUMP_SIZE 5
#define LUAJIT_MAX_POP_SIZE 7 /* add $spill_size,%rsp */

/* Fills trace_block. False unless that trace holds `pc`. */
WALK_FUNCTION(luajit_read_trace, host, shared, number, pc)
{
	__u64 *block = luajit_state(host)->trace_block;

	if (!number || number > 0xffff)
		return false;

	__u64 trace =
		runtime_word(host, runtime_word(host, shared + luajit_facts(host)->traces) + number * 8);

	return luajit_read_object(host, block, LUAJIT_TRACE_SIZE, trace, LUAJIT_TYPE_TRACE) &&
	       pc - luajit_field(block, LUAJIT_TRACE_CODE) < luajit_field(block, LUAJIT_TRACE_CODE_SIZE);
}

/* Each trace begins by storing its number: movl $number,offset(%r14). Looks for that in one more block. */
WALK_FUNCTION(luajit_search_code, host)
{
	const struct luajit_facts *facts = luajit_facts(host);
	struct luajit_walk *walk = luajit_state(host);
	__u64 store = (__u64)(__u32)(facts->activity - facts->dispatch) << 24 | 0x86c741;
	__u64 start = walk->code_search & -LUAJIT_CODE_BLOCK;
	const __u8 *bytes = (const __u8 *)walk->block;

	walk->block[LUAJIT_CODE_BLOCK / 8] = walk->block[0];
	walk->block[LUAJIT_CODE_BLOCK / 8 + 1] = walk->block[1];
	if (!host_read(host, walk->block, LUAJIT_CODE_BLOCK, start))
		return false;
	for (int i = LUAJIT_CODE_BLOCK - 1; i >= 0; i--) {
		if (bytes[i + 1] != 0xc7)
			continue;

		__u64 word = walk->block[i / 8] >> i % 8 * 8 | walk->block[i / 8 + 1] << 1
										      << (63 - i % 8 * 8);

		if (word << 8 >> 8 == store && start + i <= walk->code_search) {
			walk->trace_number = bytes[i + 7] | bytes[i + 8] << 8;
			return false;
		}
	}
	walk->code_search = start - 1;
	return true;
}

WALK_LOOP(luajit_search_blocks, luajit_search_code, LUAJIT_MAX_TRACE_BLOCKS);

/* As luajit_read_trace(), for when the virtual machine does not say which one runs. */
RUNTIME_INLINE bool luajit_find_trace(runtime_host *host, __u64 shared, __u64 pc)
{
	struct luajit_walk *walk = luajit_state(host);

	walk->code_search = pc;
	walk->trace_number = walk->block[0] = walk->block[1] = 0;
	luajit_search_blocks(host);
	return luajit_read_trace(host, shared, walk->trace_number, pc);
}

struct luajit_snapshot {
	__u32 map_index;
	__u16 first_ir;
	__u16 code_offset;
	__u8 unused[2];
	__u8 slot_count;
	__u8 exits;
};

/* Leaves snapshot `index` of trace_block in `block`, and returns where its code begins. */
WALK_FUNCTION(luajit_read_snapshot, host, index)
{
	struct luajit_walk *walk = luajit_state(host);
	struct luajit_snapshot *snapshot = (struct luajit_snapshot *)walk->block;

	host_read(host, snapshot, sizeof(*snapshot),
		  luajit_field(walk->trace_block, LUAJIT_TRACE_SNAPSHOTS) + index * sizeof(*snapshot));
	return snapshot->code_offset;
}

WALK_FUNCTION(luajit_bisect_snapshots, host)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 middle = (walk->low + walk->high) / 2;

	if (middle == walk->low)
		return false;
	if (luajit_read_snapshot(host, middle) <=
	    walk->pc - luajit_field(walk->trace_block, LUAJIT_TRACE_CODE))
		walk->low = middle;
	else
		walk->high = middle;
	return true;
}

WALK_LOOP(luajit_find_snapshot, luajit_bisect_snapshots, 32);

/* Looks at one more block of the IR from `low` to `high`. Stops short of `high` at a return. */
WALK_FUNCTION(luajit_search_return, host)
{
	struct luajit_walk *walk = luajit_state(host);
	const __u8 *bytes = (const __u8 *)walk->block;
	__u64 count = walk->high - walk->low;

	if (count > LUAJIT_BLOCK_WORDS)
		count = LUAJIT_BLOCK_WORDS;
	if (!count || !host_read(host, walk->block, count * 8,
				 luajit_field(walk->trace_block, LUAJIT_TRACE_IR) + walk->low * 8))
		return false;
	for (__u64 i = 0; i < LUAJIT_BLOCK_WORDS; i++)
		if (bytes[i * 8 + LUAJIT_IR_OPCODE_BYTE] == LUAJIT_IR_RETURN && i < count)
			return false;
	walk->low += count;
	return true;
}

WALK_LOOP(luajit_search_returns, luajit_search_return, LUAJIT_MAX_IR_BLOCKS);

/* How much of trace_block's code lies at or after `pc`. */
RUNTIME_INLINE __u64 luajit_code_left(const __u64 *trace, __u64 pc)
{
	return luajit_field(trace, LUAJIT_TRACE_CODE) + luajit_field(trace, LUAJIT_TRACE_CODE_SIZE) - pc;
}

/*
 * Whether the trace may have stored another base since it passed snapshot `low`, whose slots count from the
 * old one. It does so when it returns from its own frame, and before it jumps to a trace for a callee.
 */
WALK_FUNCTION(luajit_has_left_snapshot, host, first_ir, has_callee)
{
	struct luajit_walk *walk = luajit_state(host);
	const struct luajit_snapshot *next = (struct luajit_snapshot *)walk->block;
	const __u64 *trace = walk->trace_block;
	bool has_spills = (__u16)luajit_field(trace, LUAJIT_TRACE_SPILL_SIZE);

	if (has_callee &&
	    luajit_code_left(trace, walk->pc) <= LUAJIT_JUMP_SIZE + (has_spills ? LUAJIT_MAX_POP_SIZE : 0))
		return true;
	if (walk->low + 1 >= (__u16)luajit_field(trace, LUAJIT_TRACE_SNAPSHOT_COUNT))
		return false;
	luajit_read_snapshot(host, walk->low + 1);
	walk->low = first_ir;
	walk->high = next->first_ir;
	luajit_search_returns(host);
	return walk->low != walk->high;
}

/* Moves from the trace's own `base` to the innermost frame of the snapshot that holds at `pc`, if any. */
RUNTIME_INLINE void luajit_enter_snapshot(runtime_host *host)
{
	struct luajit_walk *walk = luajit_state(host);
	const struct luajit_snapshot *snapshot = (struct luajit_snapshot *)walk->block;

	walk->low = 0;
	walk->high = (__u16)luajit_field(walk->trace_block, LUAJIT_TRACE_SNAPSHOT_COUNT);
	luajit_find_snapshot(host);
	luajit_read_snapshot(host, walk->low);

	__u64 map = luajit_field(walk->trace_block, LUAJIT_TRACE_SNAPSHOT_MAP) + snapshot->map_index * 4ULL;
	__u64 size = snapshot->slot_count * sizeof(*walk->slots);
	/* After the slots: the next instruction to run, and the distance to its frame's base. */
	__u64 place = runtime_word(host, map + size);

	walk->slot_count = snapshot->slot_count;
	if (!place || (size && !host_read(host, walk->slots, size, map)) ||
	    luajit_has_left_snapshot(host, snapshot->first_ir, place & 0xff))
		return;
	walk->trace_base = walk->base;
	walk->base += (place & 0xff) * 8;
	walk->instruction = (place >> 8) + sizeof(__u32);
}

/* A word of the Lua stack, as it would be if the trace had just made its exit. Pointers may lack their type.
 */
WALK_FUNCTION(luajit_read_slot, host, address)
{
	struct luajit_walk *walk = luajit_state(host);
	__u64 slot = (address - walk->trace_base + LUAJIT_BELOW_FUNCTION) / 8;

	/* The link of the trace's own frame never changes. */
	if (!walk->trace_base || slot >= LUAJIT_MAX_SLOTS || slot == 1)
		return runtime_word(host, address);

	/* The slots are in order, and the walk goes down. */
	walk->low = 0;
	for (__u64 step = LUAJIT_MAX_SLOTS / 2; step; step /= 2) {
		__u64 next = *(volatile __u64 *)&walk->low + step;

		OPAQUE(next);
		if (next < walk->slot_count && walk->slots[next % LUAJIT_MAX_SLOTS] >> 24 <= slot)
			*(volatile __u64 *)&walk->low = next;
	}

	__u64 index = *(volatile __u64 *)&walk->low;

	OPAQUE(index);

	__u32 entry = walk->slots[index % LUAJIT_MAX_SLOTS];

	if (!walk->slot_count || entry >> 24 != slot)
		return runtime_word(host, address);
	if ((__u16)entry >= LUAJIT_FIRST_VARIABLE)
		return LUAJIT_UNKNOWN_VALUE;
	return runtime_word(host,
			    luajit_field(walk->trace_block, LUAJIT_TRACE_IR) + ((__u16)entry + 1) * 8ULL);
}

/* Its low half is an enum luajit_activity. */
WALK_FUNCTION(luajit_read_activity, host, shared)
{
	return runtime_word(host, shared + luajit_facts(host)->activity);
}

RUNTIME_INLINE __s32 luajit_activity(runtime_host *host, __u64 shared)
{
	return luajit_read_activity(host, shared);
}

/* The base of the frame in which the running trace began, or 0. */
WALK_FUNCTION(luajit_trace_base, host, shared)
{
	return runtime_word(host, shared + luajit_facts(host)->current_thread + 8);
}

WALK_FUNCTION(luajit_is_c_frame_of, host, shared, frame)
{
	__u64 thread = 0;

	return host_read_stack(host, frame + LUAJIT_C_FRAME_THREAD, &thread) &&
	       runtime_word(host, thread + LUAJIT_THREAD_SHARED) == shared;
}

/* The running thread's innermost frame on the C stack that is not below `sp`. The low bits are flags. */
WALK_FUNCTION(luajit_c_frame_above, host, shared, sp)
{
	__u64 thread = runtime_word(host, shared + luajit_facts(host)->current_thread);
	__u64 frame = runtime_word(host, thread + LUAJIT_THREAD_C_FRAME) & ~3ULL;

	for (int i = 0; i < 4; i++)
		if (frame && frame < sp)
			frame = runtime_word(host, frame + LUAJIT_C_FRAME_PREVIOUS) & ~3ULL;
	return frame;
}

/* Other generated code may lie near, such as PCRE's, and a trace may have called it. */
RUNTIME_INLINE bool luajit_runs_trace(runtime_host *host, __u64 shared, __u64 distance)
{
	const __u64 *trace = luajit_state(host)->trace_block;
	const __u64 pushed_by_exit = 16;
	__s32 activity = luajit_activity(host, shared);

	if (!luajit_trace_base(host, shared))
		return false;
	if (activity == LUAJIT_COLLECTING)
		return !host->state.interrupted;
	luajit_state(host)->trace_block[LUAJIT_TRACE_SPILL_SIZE / 8] = 0;
	/* Or it is on its way into a trace, or out of one. */
	return luajit_read_trace(host, shared, activity, unwind_lookup_addr(&host->state)) ||
	       (host->state.interrupted && distance <= LUAJIT_TRACE_FRAME_SIZE +
							       luajit_field(trace, LUAJIT_TRACE_SPILL_SIZE) +
							       pushed_by_exit);
}

/* By now the thread is elsewhere, so only the trace can say. Its last jump may come after it has left. */
RUNTIME_INLINE __u64 luajit_c_frame_in_copy(runtime_host *host, __u64 shared)
{
	const __u64 *trace = luajit_state(host)->trace_block;
	__u64 pc = unwind_lookup_addr(&host->state);

	if (!luajit_find_trace(host, shared, pc))
		return 0;

	__u64 spill_size = luajit_field(trace, LUAJIT_TRACE_SPILL_SIZE);

	if (spill_size && luajit_code_left(trace, pc) <= LUAJIT_JUMP_SIZE)
		return 0;
	return host->state.registers[LUAJIT_STACK_REGISTER] + LUAJIT_TRACE_FRAME_SIZE + spill_size;
}

/* The interpreter saves %rbp, %rbx, %r15 and %r14. */
RUNTIME_INLINE void luajit_set_rule(struct unwind_rule *rule, __s32 cfa_offset)
{
	__builtin_memset(rule, 0, sizeof(*rule));
	rule->kind = UNWIND_CFA;
	rule->cfa_register = LUAJIT_STACK_REGISTER;
	rule->cfa_offset = cfa_offset;
	rule->return_place = rule->fp_place = PLACE_AT_CFA;
	rule->return_offset = -8;
	rule->fp_offset = -16;
	rule->saved[0] = -3;
	rule->saved[4] = -4;
	rule->saved[3] = -5;
}

/* Shows a trace's frame as a call of the loop. */
WALK_FUNCTION(luajit_add_trace, host)
{
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_STEPPED_LOOP);

	entry->code_kind = LUAJIT_TRACE;
	entry->native_frame = host->runtime.native_frame;
	return runtime_commit(host);
}

/* For a trace, and for the interpreter's code that leaves one. */
WALK_FUNCTION(luajit_find_rule, host)
{
	__u64 shared = host->state.registers[LUAJIT_DISPATCH_REGISTER] - luajit_facts(host)->dispatch;
	__u64 sp = host->state.registers[LUAJIT_STACK_REGISTER];
	bool is_exit = lua_holds(&luajit_facts(host)->exit, unwind_lookup_addr(&host->state));
	/* Userspace knows the leaf only of a sleeping thread. */
	bool is_copy = HOST_READS_LATE && !host->runtime.native.leaf_sp;

	if (!(host->state.known >> LUAJIT_DISPATCH_REGISTER & 1))
		return STOP_REGISTER_LOST;

	__u64 frame = !is_copy  ? luajit_c_frame_above(host, shared, sp)
		      : is_exit ? 0
				: luajit_c_frame_in_copy(host, shared);

	if (frame - sp > LUAJIT_MAX_C_FRAME_DISTANCE || !luajit_is_c_frame_of(host, shared, frame) ||
	    !(is_exit || is_copy || luajit_runs_trace(host, shared, frame - sp)))
		return STOP_RUNTIME_FRAME;
	luajit_set_rule(&host->runtime.rule, frame - sp + LUAJIT_C_FRAME_SIZE);
	/* A trace also uses %r12 and %r13. */
	host->runtime.rule.saved[1] = -LUAJIT_C_FRAME_SIZE / 8;
	host->runtime.rule.saved[2] = -LUAJIT_C_FRAME_SIZE / 8 - 1;
	if (!is_exit)
		luajit_add_trace(host);
	return STOP_NOT_YET;
}
