/* Reads the code object of a frame, and sends what names it. */
#pragma once

#include "runtimes/python/walk_state.h"
#include "runtimes/text_walk.h"

RUNTIME_INLINE struct python_code *python_attachment(runtime_host *host)
{
	return (struct python_code *)host->attachment_bytes;
}

/* Reads a str into the attachment. Returns its hash, or 0. `options` are those of runtime_read_text(). */
RUNTIME_INLINE __u64 python_read_text(runtime_host *host, __u64 options, __u64 string)
{
	const struct python_layout *layout = python_layout(host);
	__u64 *header = python_state(host)->string_block;

	if (!python_read_block(host, header, layout->string_ascii_data, string))
		return 0;

	__u64 state = python_field(header, layout->string_state) >> layout->string_width_bit % 32;
	__u64 data =
		string + (state & PYTHON_STRING_ASCII ? layout->string_ascii_data : layout->string_wide_data);
	__u64 width = state & PYTHON_STRING_WIDTH;

	/* An instance of a subclass of str is not compact, and keeps its characters elsewhere. */
	return runtime_read_text(
		host, options | TEXT_WIDTH(width), data,
		state & PYTHON_STRING_COMPACT ? python_word(header, layout->string_length) * width : 0);
}

/* Puts the name and the file of the code in code_block into the attachment. */
RUNTIME_INLINE bool python_read_names(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	const __u64 *code = python_state(host)->code_block;

	return python_read_text(host, 0, python_word(code, layout->code_name)) &&
	       python_read_text(host, 1 | TEXT_KEEP_END, python_word(code, layout->code_file));
}

#define PYTHON_SHORT_WORDS 6

/* Of the one in string_block. */
WALK_FUNCTION(python_hash_short_string, host, length)
{
	__u64 hash = length;

	for (__u64 at = 0; at < PYTHON_SHORT_WORDS * 8 && at < length; at += 8) {
		__u64 word = python_word(python_state(host)->string_block,
					 python_layout(host)->string_ascii_data + at);

		hash = runtime_mix(hash, length - at < 8 ? word << (64 - (length - at) * 8) : word);
	}
	return hash | 1;
}

/* A hash of a str's text, or 0. One read serves for a str that is short, or that Python has hashed. */
RUNTIME_INLINE __u64 python_hash_string(runtime_host *host, __u64 string)
{
	const struct python_layout *layout = python_layout(host);
	__u64 *block = python_state(host)->string_block;

	if (!python_read_block(host, block, layout->string_ascii_data + PYTHON_SHORT_WORDS * 8, string))
		return python_read_text(host, 0, string);

	__u64 length = python_word(block, layout->string_length);
	__u64 hash = python_word(block, layout->string_length + 8);
	__u64 state = python_field(block, layout->string_state) >> layout->string_width_bit % 32;

	if (hash + 1 > 1) /* it is -1 until Python needs it */
		return hash;
	if (length >= PYTHON_SHORT_WORDS * 8 || (~state & (PYTHON_STRING_ASCII | PYTHON_STRING_COMPACT)))
		return python_read_text(host, 0, string);
	return python_hash_short_string(host, length);
}

/* The code object of the frame that was read last. From 3.14 the lowest bits say how the reference is
 * counted. */
RUNTIME_INLINE __u64 python_frame_code(runtime_host *host)
{
	return python_frame_field(host, python_layout(host)->frame_code) & ~3ULL;
}

/*
 * Sets walk->code_id. A freed code object's address, and those of its strings, soon serve another, so the id
 * is a hash of the very text that names it.
 */
RUNTIME_INLINE bool python_read_code(runtime_host *host, __u64 address)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	if (!python_read_block(host, walk->code_block, python_facts(host)->code_size, address))
		return false;

	__u64 file = python_word(walk->code_block, layout->code_file);

	if (walk->code == PYTHON_NO_CODE || file != walk->file)
		walk->file_hash = python_hash_string(host, file);
	walk->file = file;
	walk->code_id = python_hash_string(host, python_word(walk->code_block, layout->code_name));
	if (!walk->code_id || !walk->file_hash)
		return false;
	walk->code_id = runtime_mix(runtime_mix(host->runtime.process_key + address, walk->code_id),
				    walk->file_hash + python_word(walk->code_block, layout->code_lines));
	walk->bytecode_size =
		PYTHON_HAS_FRAME_OBJECTS(layout)
			? runtime_word(host, python_word(walk->code_block, layout->code_bytecode) +
						     layout->object_size)
			: python_word(walk->code_block, layout->object_size) * 2;
	walk->code_id =
		runtime_mix(walk->code_id, (__u32)python_field(walk->code_block, layout->code_first_line) |
						   walk->bytecode_size << 32);
	return true;
}

/*
 * The address of the first instruction that the frame that was read last may run. Its code is in code_block.
 */
RUNTIME_INLINE __u64 python_bytecode(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	if (PYTHON_HAS_FRAME_OBJECTS(layout))
		return python_word(walk->code_block, layout->code_bytecode) + layout->bytes_data;

	__u64 copy = layout->frame_copy ? (__u32)python_frame_field(host, layout->frame_copy) : 0;

	if (!copy)
		return python_frame_code(host) + layout->code_bytecode;
	return runtime_word(host, python_word(walk->code_block, layout->code_copies) +
					  layout->copies_entries + copy * 8);
}

/*
 * How many bytes of its code that frame has reached: 0 before it starts, 2 in the first instruction. A frame
 * that is being pushed or popped has nonsense here, which python_is_position() refuses.
 */
RUNTIME_INLINE __u64 python_position(runtime_host *host, __u64 bytecode)
{
	const struct python_layout *layout = python_layout(host);
	__u64 instruction = python_frame_field(host, layout->frame_instruction);

	if (!PYTHON_HAS_FRAME_OBJECTS(layout))
		return instruction + 2 - bytecode;
	if ((__s32)instruction < 0)
		return 0;
	return ((__u64)(__u32)instruction << (layout->minor == 10)) + 2;
}

RUNTIME_INLINE bool python_is_position(runtime_host *host, __u64 position)
{
	return position <= python_state(host)->bytecode_size + 2;
}

/* Of the code in code_block. */
RUNTIME_INLINE void python_send_code(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	struct python_code *code = python_attachment(host);

	if (!python_read_names(host))
		return;

	__u64 lines = python_word(walk->code_block, layout->code_lines);
	__u64 size = runtime_word(host, lines + layout->object_size);

	OPAQUE(size);
	if (size > PYTHON_LINES_SIZE)
		size = PYTHON_LINES_SIZE;
	code->holder = 0;
	code->lines_size = host_read(host, code->lines, size, lines + layout->bytes_data) ? size : 0;
	code->first_line = python_field(walk->code_block, layout->code_first_line);
	runtime_send_code(host, walk->code_id, __builtin_offsetof(struct python_code, lines) + size);
}
