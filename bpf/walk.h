/* The walk up the current task's user stack. */
#pragma once

#include "bpf/plain_frames.h"

/* A read is all or nothing, and a live stack has untouched pages in it, so a window ends with its page. */
WALK_FUNCTION(move_window, scratch, address)
{
	struct stack_memory *window = &scratch->window;
	__u64 size = MAX_ATTACHMENT_BYTES - address % MAX_ATTACHMENT_BYTES;

	OPAQUE(size);
	if (size > STACK_WINDOW)
		size = STACK_WINDOW;
	if (size < sizeof(__u64))
		size = sizeof(__u64);
	window->start = address;
	window->word_limit = 0;
	if (bpf_probe_read_user(window->bytes, size, (const void *)address))
		return false;
	window->word_limit = size - (sizeof(__u64) - 1);
	return true;
}

static __always_inline bool stack_read(struct stack_memory *window, __u64 address, __u64 *word)
{
	__u64 offset = address - window->start;

	if (offset >= window->word_limit) {
		if (!move_window(container_of(window, struct scratch, window), address))
			return false;
		offset = 0;
	}
	*word = window_word(window, offset);
	return true;
}

#include "include/unwind_step.h"

static __always_inline void start_walk(struct scratch *scratch, bool restores_all_registers)
{
	struct unwind_state *state = &scratch->state;

	load_registers(state, &scratch->entry.saved);
	state->pc = saved_pc(&scratch->entry.saved);
	state->known = ALL_REGISTERS;
	/* An execve returns to an entry point, which no system call instruction comes before. */
	state->in_system_call = in_system_call(&scratch->entry) &&
				state->registers[REGISTER_SP] != scratch->record.start_stack;
	state->interrupted = !state->in_system_call;
	state->restores_all_registers = restores_all_registers;
	state->sp_is_guess = 0;
	state->has_code = 0;
	scratch->record.user_frames = 0;
	scratch->record.stop = STOP_TOO_DEEP;
}

static __always_inline void read_code(struct unwind_state *state)
{
	if (state->interrupted)
		state->has_code = !bpf_probe_read_user(state->code, sizeof(state->code),
						       (const void *)(state->pc - CODE_BEFORE_PC));
}

static __always_inline void add_user_frame(struct scratch *scratch, __u64 addr)
{
	__u64 index = scratch->record.kernel_frames + scratch->record.user_frames;

	OPAQUE(index);
	if (index < MAX_KERNEL_FRAMES + MAX_USER_FRAMES) {
		scratch->frames[index] = addr;
		scratch->stack_pointers[scratch->record.user_frames % MAX_USER_FRAMES] =
			scratch->state.registers[REGISTER_SP];
		scratch->record.user_frames++;
	}
}

/* Records the frame at scratch->state and moves to its caller. Returns why not, or STOP_NOT_YET. */
static __always_inline enum walk_stop step_to_caller(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->state;
	__u64 addr = unwind_lookup_addr(state);
	struct cached_rule *cached = cache_entry(scratch, addr);

	if ((cached->addr != addr || cached->list_version != scratch->record.list_version) &&
	    !cache_rule(scratch, addr)) {
		add_user_frame(scratch, addr);
		return STOP_NO_TABLE;
	}
	add_user_frame(scratch, unwind_frame_addr(state, &cached->rule));
	if (cached->rule.kind == UNWIND_FRAME_POINTER)
		read_code(state);
	return unwind_step(state, &cached->rule, &scratch->window);
}

/* Returns whether to go on. */
WALK_FUNCTION(walk_frame, scratch)
{
	enum walk_stop stop = step_to_caller(scratch);

	if (!stop && scratch->record.user_frames < MAX_USER_FRAMES) {
		walk_plain_frames(scratch);
		return true;
	}
	scratch->record.stop = stop ?: STOP_TOO_DEEP;
	return false;
}

WALK_LOOP(walk_frames, walk_frame, MAX_USER_FRAMES);

/* Walks from scratch->entry, and leaves the frames and the reason for the stop in the record. */
WALK_FUNCTION(walk_user_stack, scratch, restores_all_registers)
{
	start_walk(scratch, restores_all_registers);
	walk_frames(scratch);
	return 0;
}
