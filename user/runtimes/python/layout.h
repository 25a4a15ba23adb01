/* CPython's structures as offsets, and the state of a walk over them. */
#pragma once

#include "include/runtime.h"

/* X(name): each is a byte offset, named for its structure and its field. */
#define PYTHON_OFFSETS(X)                                                     \
	X(runtime_interpreters)                                               \
	X(interpreter_next)                                                   \
	X(interpreter_threads)                                                \
	X(thread_next)                                                        \
	X(thread_id)                                                          \
	X(thread_frame) /* the current frame, or the C frame that holds it */ \
	X(c_frame_current)                                                    \
	X(c_frame_previous)                                                   \
	X(frame_previous)                                                     \
	X(frame_code)                                                         \
	X(frame_instruction)                                                  \
	X(frame_owner)                                                        \
	X(code_name)                                                          \
	X(code_file)                                                          \
	X(code_lines)                                                         \
	X(code_first_line)                                                    \
	X(code_bytecode)                                                      \
	X(object_size)                                                        \
	X(bytes_data)                                                         \
	X(string_length)                                                      \
	X(string_state)                                                       \
	X(string_ascii_data)                                                  \
	X(string_wide_data)

#define PYTHON_OFFSET_FIELD(name) __u16 name;

struct python_layout {
	PYTHON_OFFSETS(PYTHON_OFFSET_FIELD)
	__u8 has_c_frames;
	/* The owner of the frame that each call of the interpreter puts on the C stack; 0 if there are none.
	 */
	__u8 entry_owner;
};

/* A description's facts. */
struct python_facts {
	__u64 runtime_addr; /* of _PyRuntime */
	struct python_layout layout;
};

#define PYTHON_BLOCK_WORDS 32
#define PYTHON_FRAME_SIZE 72
#define PYTHON_TEXT_SIZE 256
#define PYTHON_LINES_SIZE 3552
#define PYTHON_KNOWN_THREADS 512

struct python_text {
	__u32 size;  /* in bytes */
	__u32 width; /* of a character: 1 (Latin-1), 2 or 4 */
	__u64 words[PYTHON_TEXT_SIZE / 8];
};

/* An ATTACHMENT_CODE, cut after the lines. */
struct python_code {
	__u32 first_line;
	__u32 lines_size;
	struct python_text name;       /* its start */
	struct python_text file;       /* its end */
	__u8 lines[PYTHON_LINES_SIZE]; /* the start of co_linetable */
};

struct python_walk {
	__u64 interpreter;
	__u64 thread;
	__u64 frame;
	__u64 c_frame;
	__u64 outer_c_frame; /* and its current frame, which is where this one's frames end */
	__u64 outer_frame;
	__u64 is_innermost; /* in its call of the interpreter */
	__u64 code;         /* the last one read */
	__u64 code_id;
	__u64 bytecode_size;
	__u64 frame_block[PYTHON_BLOCK_WORDS];
	__u64 code_block[PYTHON_BLOCK_WORDS];
	__u64 string_block[PYTHON_BLOCK_WORDS];
	__u64 known_threads[PYTHON_KNOWN_THREADS]; /* guesses, each checked before it is used */
};
