/*
 * The walk over a thread's CPython frames. The host has a `struct python_walk python`, and does the looping:
 * python_start(), python_seek_thread() until it says stop, then python_step() until it says stop.
 */
#pragma once

#include "include/python_state.h"
#include "include/runtime_walk.h"

#define PYTHON_MAX_THREADS 4096

/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
#define PYTHON_THREAD_ID_REACH 4096

RUNTIME_INLINE const struct python_layout *python_layout(const runtime_host *host)
{
	return (const struct python_layout *)host->runtime.description.layout;
}

/* The field at `offset` of a structure that was read into `block`, with what follows it in its word. */
RUNTIME_INLINE __u64 python_field(const __u64 *block, __u64 offset)
{
	OPAQUE(offset);
	return block[offset / 8 % (PYTHON_BLOCK_SIZE / 8)] >> offset % 8 * 8;
}

RUNTIME_INLINE bool python_read_block(runtime_host *host, __u64 *block, __u64 size, __u64 address)
{
	OPAQUE(size);
	return size <= PYTHON_BLOCK_SIZE && host_read(host, block, size, address);
}

RUNTIME_INLINE void python_enter_c_frame(runtime_host *host, __u64 c_frame)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = &host->python;

	walk->c_frame = c_frame;
	walk->outer_c_frame = runtime_word(host, c_frame + layout->c_frame_previous);
	walk->outer_frame =
		walk->outer_c_frame ? runtime_word(host, walk->outer_c_frame + layout->c_frame_current) : 0;
}

RUNTIME_INLINE __u64 *python_known_thread(runtime_host *host)
{
	return &host->python
			.known_threads[runtime_mix(host->runtime.process_key, host->runtime.thread_pointer) %
				       PYTHON_KNOWN_THREADS];
}

/* A thread may have a state in each interpreter, and lends its id to one that it is starting: ours has
 * frames. */
WALK_FUNCTION(python_try_thread, host, thread)
{
	if (!thread)
		return false;

	const struct python_layout *layout = python_layout(host);

	if (host->runtime.thread_pointer - runtime_word(host, thread + layout->thread_id) >=
	    PYTHON_THREAD_ID_REACH)
		return false;

	__u64 frame = runtime_word(host, thread + layout->thread_frame);

	if (layout->has_c_frames) {
		if (!layout->entry_owner)
			python_enter_c_frame(host, frame);
		frame = runtime_word(host, frame + layout->c_frame_current);
	}
	host->python.frame = frame;
	return frame != 0;
}

/* Returns whether the thread must be sought. */
RUNTIME_INLINE bool python_start(runtime_host *host)
{
	struct python_walk *walk = &host->python;

	walk->frame = 0;
	walk->code = 0;
	walk->thread = 0;
	walk->is_innermost = true;
	if (python_try_thread(host, *python_known_thread(host)))
		return false;
	walk->interpreter = runtime_word(host, host->runtime.description.state_addr +
						       python_layout(host)->runtime_interpreters);
	return true;
}

/* Looks at one more thread state. Returns nonzero to stop: walk->frame is then set if the thread has frames.
 */
WALK_FUNCTION(python_seek_thread, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = &host->python;

	if (walk->thread) {
		walk->thread = runtime_word(host, walk->thread + layout->thread_next);
	} else if (walk->interpreter) {
		walk->thread = runtime_word(host, walk->interpreter + layout->interpreter_threads);
		walk->interpreter = runtime_word(host, walk->interpreter + layout->interpreter_next);
	} else {
		return true;
	}
	if (!python_try_thread(host, walk->thread))
		return false;
	*python_known_thread(host) = walk->thread;
	return true;
}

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
	const __u64 *header = host->python.string_block;

	if (!python_read_block(host, host->python.string_block, layout->string_ascii_data, string))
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

RUNTIME_INLINE bool python_send_code(runtime_host *host, __u64 id)
{
	const struct python_layout *layout = python_layout(host);
	struct python_code *code = (struct python_code *)host->attachment_bytes;
	__u64 lines = python_field(host->python.code_block, layout->code_lines);
	__u64 size = runtime_word(host, lines + layout->object_size);

	OPAQUE(size);
	if (size > PYTHON_LINES_SIZE)
		size = PYTHON_LINES_SIZE;
	code->lines_size = host_read(host, code->lines, size, lines + layout->bytes_data) ? size : 0;
	code->first_line = python_field(host->python.code_block, layout->code_first_line);
	return host_send(host, ATTACHMENT_CODE, id,
			 (__builtin_offsetof(struct python_code, lines) + size + 7) & ~7ULL);
}

/*
 * Sets walk->code_id. A freed code object's address, and those of its strings, soon serve another, so the id
 * is a hash of the very text that names it.
 */
WALK_FUNCTION(python_read_code, host, address)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = &host->python;

	if (!python_read_block(host, walk->code_block, layout->code_bytecode, address))
		return false;

	__u64 name = python_read_text(host, python_field(walk->code_block, layout->code_name), false);
	__u64 file = python_read_text(host, python_field(walk->code_block, layout->code_file), true);
	__u64 id = runtime_mix(runtime_mix(runtime_mix(host->runtime.process_key, address), name), file);
	__u64 mark;

	if (!name || !file)
		return false;
	walk->bytecode_size = python_field(walk->code_block, layout->object_size) * 2;
	id = runtime_mix(id, (__u32)python_field(walk->code_block, layout->code_first_line) |
				     walk->bytecode_size << 32);
	id = runtime_mix(id, python_field(walk->code_block, layout->code_lines));

	__u64 *sent = runtime_sent_slot(host, id, &mark);

	if (*sent != mark && python_send_code(host, id))
		*sent = mark;
	walk->code = address;
	walk->code_id = id;
	return true;
}

RUNTIME_INLINE bool python_add_anchor(runtime_host *host, __u64 address)
{
	host->python.is_innermost = true;
	return runtime_add(host, (struct runtime_entry){ .value = address, .type = ENTRY_ANCHOR });
}

RUNTIME_INLINE bool python_add_frame(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = &host->python;
	__u64 code = python_field(walk->frame_block, layout->frame_code);
	__u64 instruction = python_field(walk->frame_block, layout->frame_instruction);
	/* A frame that has not started points just before its bytecode. */
	__u64 position = instruction + 2 - (code + layout->code_bytecode);
	__u8 operation = 0;

	/* A frame that is being pushed or popped fails one of these. */
	if ((code != walk->code && !python_read_code(host, code)) || position > walk->bytecode_size + 2)
		return false;
	if (walk->is_innermost && position)
		host_read(host, &operation, sizeof(operation), instruction);
	walk->is_innermost = false;
	return runtime_add(host, (struct runtime_entry){ .value = walk->code_id,
							 .position = position / 2,
							 .type = ENTRY_FRAME,
							 .operation = operation });
}

/* Reports walk->frame and moves to its caller. Returns nonzero to stop. */
WALK_FUNCTION(python_step, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = &host->python;
	__u64 frame = walk->frame;

	if (!host_read(host, walk->frame_block, PYTHON_FRAME_SIZE, frame))
		return true;
	walk->frame = python_field(walk->frame_block, layout->frame_previous);
	if (layout->entry_owner &&
	    (__u8)python_field(walk->frame_block, layout->frame_owner) == layout->entry_owner) {
		if (!python_add_anchor(host, frame))
			return true;
	} else if (!python_add_frame(host)) {
		return true;
	} else if (!layout->entry_owner && walk->frame == walk->outer_frame) {
		if (!python_add_anchor(host, walk->c_frame))
			return true;
		python_enter_c_frame(host, walk->outer_c_frame);
	}
	if (walk->frame)
		return false;
	runtime_add(host, (struct runtime_entry){ .type = ENTRY_END });
	return true;
}
