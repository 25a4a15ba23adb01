/* The walk over a thread's CPython frames. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/walk.h"

RUNTIME_TYPES_FIT(struct python_facts, struct python_walk);

#define PYTHON_MAX_THREADS 4096

RUNTIME_INLINE const struct python_layout *python_layout(const runtime_host *host)
{
	return &RUNTIME_FACTS(host, struct python_facts)->layout;
}

RUNTIME_INLINE struct python_walk *python_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct python_walk);
}

RUNTIME_INLINE __u64 python_field(const __u64 *block, __u64 offset)
{
	return runtime_field(block, PYTHON_BLOCK_WORDS, offset);
}

RUNTIME_INLINE bool python_read_block(runtime_host *host, __u64 *block, __u64 size, __u64 address)
{
	return runtime_read_block(host, block, PYTHON_BLOCK_WORDS, size, address);
}

RUNTIME_INLINE void python_enter_c_frame(runtime_host *host, __u64 c_frame)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	walk->c_frame = c_frame;
	walk->outer_c_frame = runtime_word(host, c_frame + layout->c_frame_previous);
	walk->outer_frame =
		walk->outer_c_frame ? runtime_word(host, walk->outer_c_frame + layout->c_frame_current) : 0;
}

RUNTIME_INLINE __u64 *python_known_thread(runtime_host *host)
{
	return &python_state(host)
			->known_threads[runtime_mix(host->runtime.process_key, host->runtime.thread_pointer) %
					PYTHON_KNOWN_THREADS];
}

/* A thread may have a state in each interpreter, and lends its id to one that it is starting: ours has
 * frames. */
WALK_FUNCTION(python_try_thread, host, thread)
{
	if (!thread)
		return false;

	const struct python_layout *layout = python_layout(host);

	if (!runtime_is_own_thread(host, runtime_word(host, thread + layout->thread_id)))
		return false;

	__u64 frame = runtime_word(host, thread + layout->thread_frame);

	if (layout->has_c_frames) {
		if (!layout->entry_owner)
			python_enter_c_frame(host, frame);
		frame = runtime_word(host, frame + layout->c_frame_current);
	}
	python_state(host)->frame = frame;
	return frame != 0;
}

/* Returns whether the thread must be sought. */
RUNTIME_INLINE bool python_start(runtime_host *host)
{
	struct python_walk *walk = python_state(host);

	walk->frame = 0;
	walk->code = 0;
	walk->thread = 0;
	walk->is_innermost = true;
	if (python_try_thread(host, *python_known_thread(host)))
		return false;
	walk->interpreter = runtime_word(host, RUNTIME_FACTS(host, struct python_facts)->runtime_addr +
						       python_layout(host)->runtime_interpreters);
	return true;
}

/* Looks at one more thread state, and returns whether to go on. Sets walk->frame if the thread has frames. */
WALK_FUNCTION(python_seek_thread, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	if (walk->thread) {
		walk->thread = runtime_word(host, walk->thread + layout->thread_next);
	} else if (walk->interpreter) {
		walk->thread = runtime_word(host, walk->interpreter + layout->interpreter_threads);
		walk->interpreter = runtime_word(host, walk->interpreter + layout->interpreter_next);
	} else {
		return false;
	}
	if (!python_try_thread(host, walk->thread))
		return true;
	*python_known_thread(host) = walk->thread;
	return false;
}

WALK_LOOP(python_seek_threads, python_seek_thread, PYTHON_MAX_THREADS);

/* Reads the code's name, or the end of its file's name, into the attachment. Returns its hash, or 0. */
WALK_FUNCTION(python_read_text, host, string, is_file)
{
	enum {
		WIDTH_SHIFT = 2,
		WIDTH_MASK = 7,
		COMPACT = 0x20,
		ASCII = 0x40
	};

	const struct python_layout *layout = python_layout(host);
	struct python_code *code = (struct python_code *)host->attachment_bytes;
	struct python_text *text = is_file ? &code->file : &code->name;
	const __u64 *header = python_state(host)->string_block;

	if (!python_read_block(host, python_state(host)->string_block, layout->string_ascii_data, string))
		return 0;

	__u64 state = python_field(header, layout->string_state);
	__u64 data = string + (state & ASCII ? layout->string_ascii_data : layout->string_wide_data);
	__u64 size = python_field(header, layout->string_length) * (state >> WIDTH_SHIFT & WIDTH_MASK);
	__u64 hash = runtime_mix(size, 1);

	/* An instance of a subclass of str keeps its characters elsewhere. */
	if (!(state & COMPACT))
		size = 0;
	OPAQUE(size);
	if (size > PYTHON_TEXT_SIZE) {
		data += is_file ? size - PYTHON_TEXT_SIZE : 0;
		size = PYTHON_TEXT_SIZE;
	}
	text->words[size / 8 % (PYTHON_TEXT_SIZE / 8)] = 0;
	if (!host_read(host, text->words, size, data))
		return 0;
	text->size = size;
	text->width = state >> WIDTH_SHIFT & WIDTH_MASK;
	for (__u64 i = 0; i < PYTHON_TEXT_SIZE / 8 && i * 8 < *(volatile __u32 *)&text->size; i++)
		hash = runtime_mix(hash, text->words[i]);
	return hash | 1;
}

RUNTIME_INLINE void python_send_code(runtime_host *host, __u64 id)
{
	const struct python_layout *layout = python_layout(host);
	struct python_code *code = (struct python_code *)host->attachment_bytes;
	__u64 lines = python_field(python_state(host)->code_block, layout->code_lines);
	__u64 size = runtime_word(host, lines + layout->object_size);

	OPAQUE(size);
	if (size > PYTHON_LINES_SIZE)
		size = PYTHON_LINES_SIZE;
	code->lines_size = host_read(host, code->lines, size, lines + layout->bytes_data) ? size : 0;
	code->first_line = python_field(python_state(host)->code_block, layout->code_first_line);
	runtime_send_code(host, id, __builtin_offsetof(struct python_code, lines) + size);
}

/*
 * Sets walk->code_id. A freed code object's address, and those of its strings, soon serve another, so the id
 * is a hash of the very text that names it.
 */
RUNTIME_INLINE bool python_read_code(runtime_host *host, __u64 address, __u64 position)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	if (!python_read_block(host, walk->code_block, layout->code_bytecode, address))
		return false;

	__u64 name = python_read_text(host, python_field(walk->code_block, layout->code_name), false);
	__u64 file = python_read_text(host, python_field(walk->code_block, layout->code_file), true);
	__u64 id = runtime_mix(runtime_mix(runtime_mix(host->runtime.process_key, address), name), file);

	if (!name || !file)
		return false;
	walk->bytecode_size = python_field(walk->code_block, layout->object_size) * 2;
	id = runtime_mix(id, (__u32)python_field(walk->code_block, layout->code_first_line) |
				     walk->bytecode_size << 32);
	id = runtime_mix(id, python_field(walk->code_block, layout->code_lines));
	/* Userspace takes the text only with its frame, which a bad position leaves out. */
	if (position <= walk->bytecode_size + 2 && runtime_must_send_code(host, id))
		python_send_code(host, id);
	walk->code = address;
	walk->code_id = id;
	return true;
}

RUNTIME_INLINE bool python_add_anchor(runtime_host *host, __u64 address)
{
	python_state(host)->is_innermost = true;
	return runtime_add_marker(host, ENTRY_ANCHOR, address);
}

RUNTIME_INLINE bool python_add_frame(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	__u64 code = python_field(walk->frame_block, layout->frame_code);
	__u64 instruction = python_field(walk->frame_block, layout->frame_instruction);
	/* A frame that has not started points just before its bytecode. */
	__u64 position = instruction + 2 - (code + layout->code_bytecode);
	__u8 operation = 0;

	/* A frame that is being pushed or popped fails one of these. */
	if ((code != walk->code && !python_read_code(host, code, position)) ||
	    position > walk->bytecode_size + 2)
		return false;
	if (walk->is_innermost && position)
		host_read(host, &operation, sizeof(operation), instruction);
	walk->is_innermost = false;

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = walk->code_id;
	entry->position = position / 2;
	entry->operation = operation;
	return runtime_commit(host);
}

/* Reports walk->frame and moves to its caller. Returns whether to go on. */
WALK_FUNCTION(python_step, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	__u64 frame = walk->frame;

	if (!host_read(host, walk->frame_block, PYTHON_FRAME_SIZE, frame))
		return false;
	walk->frame = python_field(walk->frame_block, layout->frame_previous);
	if (layout->entry_owner &&
	    (__u8)python_field(walk->frame_block, layout->frame_owner) == layout->entry_owner) {
		if (!python_add_anchor(host, frame))
			return false;
	} else if (!python_add_frame(host)) {
		return false;
	} else if (!layout->entry_owner && walk->frame == walk->outer_frame) {
		if (!python_add_anchor(host, walk->c_frame))
			return false;
		python_enter_c_frame(host, walk->outer_c_frame);
	}
	if (walk->frame)
		return true;
	runtime_add_marker(host, ENTRY_END, 0);
	return false;
}

WALK_LOOP(python_steps, python_step, MAX_HEAP_STEPS);

WALK_FUNCTION(python_add_frames, host)
{
	if (python_start(host))
		python_seek_threads(host);
	if (python_state(host)->frame)
		python_steps(host);
	return 0;
}
