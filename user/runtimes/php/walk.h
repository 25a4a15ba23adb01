/* The walk over PHP's frames, which each point at their caller's. */
#pragma once

#include "runtimes/php/functions.h"
#include "runtimes/php/regexp_frames.h"
#include "runtimes/tls_walk.h"

RUNTIME_TYPES_FIT(struct php_facts, struct php_walk);

RUNTIME_INLINE __u64 php_frame_field(runtime_host *host, __u64 offset)
{
	return runtime_field(php_state(host)->frame_block, PHP_FRAME_SIZE / 8, offset);
}

RUNTIME_INLINE __u64 php_instruction_field(runtime_host *host, __u64 offset)
{
	return runtime_field(php_state(host)->instruction_block, PHP_INSTRUCTION_SIZE / 8, offset);
}

RUNTIME_INLINE __u8 php_opcode(runtime_host *host)
{
	return php_instruction_field(host, php_layout(host)->instruction_opcode);
}

/* Fills instruction_block: with zeros, unless the instruction is one of the current function's. */
WALK_FUNCTION(php_read_instruction, host, address)
{
	const struct php_layout *layout = php_layout(host);
	__u64 offset = address - php_function_field(host, layout->function_instructions);
	__u32 count = php_function_field(host, layout->function_instruction_count);

	if (offset % PHP_INSTRUCTION_SIZE == 0 && offset / PHP_INSTRUCTION_SIZE < count)
		return host_read(host, php_state(host)->instruction_block, PHP_INSTRUCTION_SIZE, address);
	__builtin_memset(php_state(host)->instruction_block, 0, PHP_INSTRUCTION_SIZE);
	return false;
}

RUNTIME_INLINE bool php_read_saved_instruction(runtime_host *host)
{
	return php_read_instruction(host, php_frame_field(host, php_layout(host)->frame_instruction));
}

/* The element for the current instruction, if that is a frameless call, of the array at `*pointer`; or 0. */
WALK_FUNCTION(php_frameless_element, host, pointer)
{
	const struct php_layout *layout = php_layout(host);
	__u64 index = (__u32)php_instruction_field(host, layout->instruction_extended);

	if ((__u8)(php_opcode(host) - layout->first_frameless_opcode) >= layout->frameless_opcodes)
		return 0;
	return runtime_word(host, runtime_word(host, pointer) + index * 8);
}

/*
 * A frame's saved instruction is right only while it calls or sleeps. The interpreter has the current one in
 * a register, and the JIT's code has it nowhere.
 */
RUNTIME_INLINE void php_read_innermost_instruction(runtime_host *host)
{
	const struct unwind_state *native = &host->runtime.native.watched;
	bool has_native = runtime_has_watched_frame(host);

	if (has_native && php_is_jit_code(host, native->pc)) {
		php_read_saved_instruction(host);

		__u64 handler = php_frameless_element(host, php_facts(host)->frameless_handlers_addr);

		if (!handler || native->interrupted || handler != php_jit_callee(host, native->pc))
			php_read_instruction(host, 0);
	} else if (!has_native && !HOST_READS_LATE) {
		php_read_instruction(host, 0);
	} else if (!has_native || !(native->known >> PHP_INSTRUCTION_REGISTER & 1) ||
		   !php_read_instruction(host, native->registers[PHP_INSTRUCTION_REGISTER])) {
		php_read_saved_instruction(host);
	}
}

/* What one step has found. */
enum php_step {
	PHP_STOP,
	PHP_GO_ON,
	PHP_ADD_FRAME, /* of the function in function_block, at the instruction in instruction_block */
};

/* The loop keeps its frame in a register. A sleeper is neither entering nor leaving a call. */
RUNTIME_INLINE bool php_runs_in_innermost_call(runtime_host *host, __u64 frame)
{
	const struct unwind_state *native = &host->runtime.native.watched;

	if (!runtime_has_watched_frame(host))
		return HOST_READS_LATE;
	return native->known >> PHP_FRAME_REGISTER & 1 && native->registers[PHP_FRAME_REGISTER] == frame;
}

/*
 * A call that returns gives up its frame before it runs the destructors of its variables. And where an
 * extension has hooked the loop, as Xdebug does, a trampoline takes a call of its own to reach __call().
 */
RUNTIME_INLINE bool php_may_have_frameless_caller(runtime_host *host)
{
	const __u64 call = 0x6c6c61635f5f;         /* "__call", which __callStatic starts with too */
	const __u64 destruct = 0x7572747365645f5f; /* "__destru" */
	__u64 name = php_state(host)->name_start;

	return name == destruct || (name & 0xffffffffffff) == call;
}

RUNTIME_INLINE bool php_call_has(runtime_host *host, __u8 bit)
{
	return php_frame_field(host, php_layout(host)->frame_call_info) >> bit % 32 & 1;
}

RUNTIME_INLINE void php_note_user_frame(runtime_host *host, __u64 frame)
{
	struct php_walk *walk = php_state(host);

	walk->has_innermost_call |= php_runs_in_innermost_call(host, frame) && !walk->has_user_frame;
	walk->has_user_frame = true;
	walk->callee_frame = frame;
	walk->group_frames++;
	walk->has_reached_top |= php_call_has(host, php_layout(host)->top_call_bit);
	walk->is_generator = php_call_has(host, php_layout(host)->generator_call_bit);
}

/*
 * A group of one frame may be about to start, or have just returned. A generator is listed before it points
 * at its new caller, so then `caller`, the next user frame, needs proof. A switch of fibers changes the
 * native stack before the list, so the marker says which stack the list is of.
 */
WALK_FUNCTION(php_end_group, host, caller)
{
	struct php_walk *walk = php_state(host);
	bool may_lack_call =
		walk->group_frames == 1 && (!walk->is_generator || php_runs_in_innermost_call(host, caller));
	struct runtime_entry *marker = runtime_next_entry(host, ENTRY_LOOP_CALL);

	marker->id = (may_lack_call ? GROUP_MAY_LACK_CALL : 0) |
		     (walk->has_innermost_call ? GROUP_HAS_INNERMOST_CALL : 0) |
		     (php_may_have_frameless_caller(host) ? GROUP_MAY_HAVE_TWO_CALLS : 0);
	marker->position = walk->bailout;
	walk->has_reached_top = walk->has_innermost_call = false;
	walk->group_frames = 0;
	return runtime_commit(host);
}

/*
 * A fiber that is being suspended has forgotten who resumed it, and a generator that is being started does
 * not know yet. A frame without a name stands for those callers.
 */
RUNTIME_INLINE void php_end_list(runtime_host *host)
{
	struct php_walk *walk = php_state(host);
	bool lacks_callers = walk->lacks_resumer || (walk->is_generator && !walk->has_innermost_call);

	if (lacks_callers && !runtime_add_marker(host, ENTRY_HEAP, 0))
		return;
	if (!walk->has_reached_top || php_end_group(host, 0))
		runtime_add_marker(host, ENTRY_END, 0);
}

/*
 * With `yield from`, only the innermost generator is in the list. A placeholder in the outermost one stands
 * for the others. Each of those points at the next inner one, so they are gathered first.
 */
RUNTIME_INLINE enum php_step php_gather_delegator(runtime_host *host)
{
	const struct php_layout *layout = php_layout(host);
	struct php_walk *walk = php_state(host);
	__u64 frame = runtime_word(host, walk->generator + layout->generator_frame);
	__u64 count = walk->delegator_count;

	walk->generator = runtime_word(host, walk->generator + layout->generator_parent);
	if (!walk->generator || frame == walk->callee_frame) {
		walk->generator = 0;
		return PHP_GO_ON;
	}
	OPAQUE(count);
	if (count >= PHP_MAX_DELEGATORS)
		return PHP_STOP;
	walk->delegators[count] = frame;
	walk->delegator_count++;
	return PHP_GO_ON;
}

/* They wait in no call of their own, so they join the group of the generator that runs. */
RUNTIME_INLINE enum php_step php_take_delegator(runtime_host *host)
{
	const struct php_layout *layout = php_layout(host);
	struct php_walk *walk = php_state(host);
	__u64 index = --walk->delegator_count;

	OPAQUE(index);
	if (!host_read(host, walk->frame_block, PHP_FRAME_SIZE,
		       walk->delegators[index % PHP_MAX_DELEGATORS]) ||
	    !php_read_function(host, php_frame_field(host, layout->frame_function)))
		return PHP_STOP;
	/* A suspended generator has saved the instruction with which it will go on. */
	php_read_instruction(host, php_frame_field(host, layout->frame_instruction) - PHP_INSTRUCTION_SIZE);
	return PHP_ADD_FRAME;
}

/* For the frame at `frame`, whose function is no internal one. */
RUNTIME_INLINE enum php_step php_take_user_frame(runtime_host *host, __u64 frame)
{
	struct php_walk *walk = php_state(host);

	if (walk->callee_frame)
		php_read_saved_instruction(host);
	else
		php_read_innermost_instruction(host);

	__u64 frameless = php_frameless_element(host, php_facts(host)->frameless_functions_addr);

	/* The function of a frameless call comes first, and then this frame again. */
	if (frameless && frameless != walk->callee_function) {
		walk->frame = frame;
		return php_read_function(host, frameless) ? PHP_ADD_FRAME : PHP_STOP;
	}
	php_note_user_frame(host, frame);
	return PHP_ADD_FRAME;
}

RUNTIME_INLINE enum php_step php_take_frame(runtime_host *host)
{
	const struct php_layout *layout = php_layout(host);
	struct php_walk *walk = php_state(host);
	__u64 frame = walk->frame;

	if (!host_read(host, walk->frame_block, PHP_FRAME_SIZE, frame))
		return PHP_STOP;
	walk->frame = php_frame_field(host, layout->frame_previous);
	if (!php_frame_field(host, layout->frame_function)) {
		if (php_frame_field(host, layout->frame_this) + layout->generator_placeholder == frame)
			walk->generator = frame - layout->generator_placeholder;
		return PHP_GO_ON;
	}
	if (!php_read_function(host, php_frame_field(host, layout->frame_function))) {
		/* The code of an included file is freed just before its frame is. */
		if (walk->callee_frame || !php_function_field(host, layout->function_file))
			return PHP_STOP;
		php_note_user_frame(host, frame);
		return PHP_GO_ON;
	}
	/* A fiber's native stack ends here. Those who resumed it go before its outermost frame. */
	if (php_is_internal(host) && !php_function_field(host, layout->function_name)) {
		walk->has_left_fiber |= walk->has_reached_top;
		walk->lacks_resumer = walk->has_reached_top && !walk->frame;
		return PHP_GO_ON;
	}
	if (walk->has_reached_top && !walk->has_left_fiber &&
	    !php_end_group(host, php_is_internal(host) ? walk->frame : frame))
		return PHP_STOP;
	if (!php_is_internal(host))
		return php_take_user_frame(host, frame);
	walk->callee_frame = frame;
	walk->group_frames++;
	walk->handler = walk->has_left_fiber ? 0 : php_function_field(host, layout->function_handler);
	return PHP_ADD_FRAME;
}

RUNTIME_INLINE bool php_add_frame(runtime_host *host)
{
	struct php_walk *walk = php_state(host);

	if (!walk->function_id && !php_identify_function(host))
		return false;

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = walk->function_id;
	entry->operation = PHP_IN_INTERNAL_FUNCTION;
	if (!php_is_internal(host)) {
		entry->position = php_instruction_field(host, php_layout(host)->instruction_line);
		entry->operation = php_opcode(host);
	}
	walk->callee_function = walk->function;
	return runtime_commit(host) &&
	       (!walk->handler || runtime_add_marker(host, ENTRY_NATIVE_METHOD, walk->handler));
}

/* Returns whether to go on. */
WALK_FUNCTION(php_step, host)
{
	struct php_walk *walk = php_state(host);
	enum php_step found = PHP_STOP;

	walk->handler = 0;
	if (walk->generator)
		found = php_gather_delegator(host);
	else if (walk->delegator_count)
		found = php_take_delegator(host);
	else if (walk->frame)
		found = php_take_frame(host);
	else
		php_end_list(host);
	return found == PHP_ADD_FRAME ? php_add_frame(host) : found == PHP_GO_ON;
}

WALK_LOOP(php_steps, php_step, MAX_HEAP_STEPS);

/*
 * The process may have other threads, such as a library's. The one that runs PHP has the jump buffer for
 * fatal errors on its stack, and no stack runs across a thread's control block.
 */
RUNTIME_INLINE bool php_is_running_thread(runtime_host *host)
{
	__u64 sp = host->runtime.native.leaf_sp;
	__u64 bailout = php_state(host)->bailout;

	/* A program that embeds PHP need not set one. A sleeper's native frames then decide. */
	if (!bailout)
		return HOST_READS_LATE;
	return bailout >= sp && host->runtime.thread_pointer - sp >= bailout - sp;
}

/* The address of the sampled thread's executor_globals, or 0. */
WALK_FUNCTION(php_find_globals, host)
{
	const struct php_facts *facts = php_facts(host);
	__u64 symbol =
		facts->globals_slot_addr ? runtime_word(host, facts->globals_slot_addr) : facts->globals_addr;

	if (!facts->is_thread_safe)
		return symbol;
	if (!facts->thread_block.module && !facts->thread_block.offset)
		return 0;

	__u64 block = runtime_word(host, runtime_tls_address(host, &facts->thread_block));
	__u64 offset = runtime_word(host, symbol);

	return block && offset ? block + offset : 0;
}

WALK_FUNCTION(php_add_frames, host)
{
	struct php_walk *walk = php_state(host);
	__u64 globals = php_find_globals(host);

	if (!globals)
		return 0;
	__builtin_memset(walk, 0, __builtin_offsetof(struct php_walk, frame_block));
	walk->bailout = runtime_word(host, globals + php_layout(host)->globals_bailout);
	if ((runtime_has_watched_frame(host) || php_is_running_thread(host)) &&
	    host_read(host, &walk->frame, sizeof(walk->frame), globals + php_layout(host)->globals_frame))
		php_steps(host);
	return 0;
}

WALK_FUNCTION(php_find_rule, host)
{
	bool is_jit_code = php_is_jit_code(host, unwind_lookup_addr(&host->state));

	if (is_jit_code ? !php_find_loop_rule(host) : !php_find_regexp_rule(host))
		return STOP_RUNTIME_FRAME;

	struct runtime_entry *entry =
		runtime_next_entry(host, is_jit_code ? ENTRY_STEPPED_LOOP : ENTRY_STEPPED);

	entry->code_kind = is_jit_code ? PHP_JIT_CODE : PHP_REGEXP_CODE;
	entry->native_frame = host->runtime.native_frame;
	runtime_commit(host);
	return STOP_NOT_YET;
}
