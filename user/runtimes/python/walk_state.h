/* What the parts of the walk over CPython's frames share. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/walk.h"

RUNTIME_TYPES_FIT(struct python_facts, struct python_walk);
_Static_assert(sizeof(struct python_code) <= MAX_ATTACHMENT_BYTES, "a code's description is one attachment");

RUNTIME_INLINE const struct python_facts *python_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct python_facts);
}

RUNTIME_INLINE const struct python_layout *python_layout(const runtime_host *host)
{
	return &python_facts(host)->layout;
}

RUNTIME_INLINE struct python_walk *python_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct python_walk);
}

RUNTIME_INLINE __u64 python_field(const __u64 *block, __u64 offset)
{
	return runtime_field(block, PYTHON_BLOCK_WORDS, offset);
}

RUNTIME_INLINE __u64 python_word(const __u64 *block, __u64 offset)
{
	return runtime_word_field(block, PYTHON_BLOCK_WORDS, offset);
}

RUNTIME_INLINE bool python_read_block(runtime_host *host, __u64 *block, __u64 size, __u64 address)
{
	return runtime_read_block(host, block, PYTHON_BLOCK_WORDS, size, address);
}

RUNTIME_INLINE __u64 python_first_interpreter(runtime_host *host)
{
	return runtime_word(host,
			    python_facts(host)->runtime_addr + python_layout(host)->runtime_interpreters);
}

/* Sets search.candidate to the frames of a thread state, and returns whether it has any. */
WALK_FUNCTION(python_read_thread, host, thread)
{
	const struct python_layout *layout = python_layout(host);
	struct python_chain *chain = &python_state(host)->search.candidate;

	chain->stack_addr = layout->thread_c_frame ? runtime_word(host, thread + layout->thread_c_frame) : 0;
	chain->frame = runtime_word(host, layout->thread_frame ? thread + layout->thread_frame
							       : chain->stack_addr + layout->c_frame_current);
	return chain->frame != 0;
}

/* From 3.11, a function's callers lie just below its frame. Once the walk has gone that way, it reads
 * several. */
WALK_FUNCTION(python_move_window, host, frame)
{
	struct python_frames *frames = &python_state(host)->frames;
	__u64 size = python_facts(host)->frame_size;
	__u64 below = frames->current - frame < PYTHON_FRAMES_WORDS * 4 ? PYTHON_FRAMES_WORDS * 8 - size : 0;

	if (below > frame % PYTHON_SMALLEST_PAGE)
		below = frame % PYTHON_SMALLEST_PAGE;
	frames->start = frame - below;
	frames->limit = below + 1;
	if (runtime_read_block(host, frames->words, PYTHON_FRAMES_WORDS, below + size, frames->start))
		return true;
	frames->limit = 0;
	return false;
}

/* For python_frame_field(), where the target has stood still since the last read. */
RUNTIME_INLINE bool python_read_next_frame(runtime_host *host, __u64 frame)
{
	struct python_frames *frames = &python_state(host)->frames;
	bool is_read = frame - frames->start < frames->limit || python_move_window(host, frame);

	frames->current = frame;
	return is_read;
}

/* The same for a single frame, at any time. */
RUNTIME_INLINE bool python_read_frame(runtime_host *host, __u64 frame)
{
	struct python_frames *frames = &python_state(host)->frames;

	frames->current = frames->start = frame;
	frames->limit = 0;
	return runtime_read_block(host, frames->words, PYTHON_FRAMES_WORDS, python_facts(host)->frame_size,
				  frame);
}

RUNTIME_INLINE __u64 python_frame_field(runtime_host *host, __u64 offset)
{
	const struct python_frames *frames = &python_state(host)->frames;

	return runtime_field(frames->words, PYTHON_FRAMES_WORDS, frames->current - frames->start + offset);
}

RUNTIME_INLINE bool python_is_entry_frame(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);

	return layout->entry_owner &&
	       (__u8)python_frame_field(host, layout->frame_owner) >= layout->entry_owner;
}
