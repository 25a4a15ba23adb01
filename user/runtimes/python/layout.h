/* CPython's structures as offsets, and the state of a walk over them. */
#pragma once

#include "include/runtime.h"
#include "runtimes/text.h"

/* X(name): each is a byte offset, named for its structure and its field. It is 0 if a version lacks the
 * field.
 */
#define PYTHON_OFFSETS(X)                                                                              \
	X(runtime_interpreters)                                                                        \
	X(runtime_gil)         /* until 3.11 */                                                        \
	X(runtime_trampolines) /* the newest arena of those that -X perf makes */                      \
	X(interpreter_next)                                                                            \
	X(interpreter_threads)                                                                         \
	X(interpreter_modules)                                                                         \
	X(interpreter_gil) /* a pointer, from 3.12 */                                                  \
	X(gil_holder)                                                                                  \
	X(gil_locked)                                                                                  \
	X(gil_size)                                                                                    \
	X(thread_next)                                                                                 \
	X(thread_id)                                                                                   \
	X(thread_serial)                                                                               \
	X(thread_frame)                                                                                \
	X(thread_c_frame) /* from 3.10 to 3.12, each call of the interpreter has one on the C stack */ \
	X(c_frame_current)                                                                             \
	X(c_frame_previous)                                                                            \
	X(frame_previous)                                                                              \
	X(frame_code)                                                                                  \
	X(frame_instruction) /* a pointer, or until 3.10 a number */                                   \
	X(frame_owner)                                                                                 \
	X(frame_copy) /* which copy of the bytecode it runs, in a free-threaded build */               \
	X(code_name)                                                                                   \
	X(code_file)                                                                                   \
	X(code_lines)                                                                                  \
	X(code_first_line)                                                                             \
	X(code_bytecode) /* the instructions, or until 3.10 a bytes object that holds them */          \
	X(code_copies)                                                                                 \
	X(copies_entries)                                                                              \
	X(object_type)                                                                                 \
	X(object_size)                                                                                 \
	X(bytes_data)                                                                                  \
	X(string_length)                                                                               \
	X(string_state)                                                                                \
	X(string_ascii_data)                                                                           \
	X(string_wide_data)                                                                            \
	X(module_dict)                                                                                 \
	X(type_flags)                                                                                  \
	X(type_basic_size)                                                                             \
	X(type_dict_offset)                                                                            \
	X(type_shared_keys)                                                                            \
	X(dict_keys)                                                                                   \
	X(dict_values)                                                                                 \
	X(keys_size) /* the number of indices, or from 3.11 the logarithm of their size in bytes */    \
	X(keys_kind)                                                                                   \
	X(keys_count)                                                                                  \
	X(keys_indices)                                                                                \
	X(values_items)                                                                                \
	X(values_valid)                                                                                \
	X(before_dict) /* this and the next count back from the start of an instance */                \
	X(before_values)

#define PYTHON_OFFSET_FIELD(name) __u16 name;

struct python_layout {
	PYTHON_OFFSETS(PYTHON_OFFSET_FIELD)
	__u8 minor;
	/* From 3.12, each call of the interpreter puts a frame with this owner, or a higher one, on the C
	 * stack. */
	__u8 entry_owner;
	__u8 string_width_bit; /* in a string's state */
};

/* Until 3.10 frames are objects on the heap, and each runs in a call of the interpreter of its own. */
#define PYTHON_HAS_FRAME_OBJECTS(layout) ((layout)->minor <= 10)

/* In a string's state, from the bit where its width starts. */
enum python_string_state {
	PYTHON_STRING_WIDTH = 7,
	PYTHON_STRING_COMPACT = 8,
	PYTHON_STRING_ASCII = 16,
};

/* A description's facts. */
struct python_facts {
	__u64 runtime_addr;     /* of _PyRuntime */
	__u64 trampoline_start; /* the first bytes of each trampoline, once the process has some */
	__u64 inline_calls[4];  /* a bit for each call instruction that expects a Python function */
	__u16 frame_size;       /* how much of these structures the walk reads */
	__u16 code_size;
	struct python_layout layout;
};

/* What an entry stands for: its `code_kind`. */
enum python_code_kind {
	PYTHON_FUNCTION,
	PYTHON_TRAMPOLINE,
	PYTHON_GIL_WAIT,
	PYTHON_GIL_HOLDER,
	PYTHON_GIL_HOLDER_FUNCTION,
	PYTHON_AWAITED_TASK, /* this and the next are labels in a chain of awaits */
	PYTHON_UNKNOWN_AWAITABLE,
};

#define PYTHON_BLOCK_WORDS 32
#define PYTHON_FRAMES_WORDS 128
#define PYTHON_SMALLEST_PAGE 4096
#define PYTHON_LINES_SIZE 3544
#define PYTHON_KNOWN_THREADS 512
#define PYTHON_MAX_CHAINS 8
#define PYTHON_NO_CODE 1 /* no object has this address */

/* An ATTACHMENT_CODE, cut after the lines. */
struct python_code {
	struct runtime_text name; /* its start */
	struct runtime_text file; /* its end */
	__u64 holder;             /* the pthread_t of the GIL's holder, if this describes it */
	__u32 first_line;
	__u32 lines_size;
	__u8 lines[PYTHON_LINES_SIZE]; /* the start of its line table */
};

/* The frames of one thread state that have not been reported yet. */
struct python_chain {
	__u64 frame;
	/* Where on the C stack the first of them runs. It is the C frame, if there is one. */
	__u64 stack_addr;
};

/* The search for the thread states that run on the sampled thread. */
struct python_search {
	__u64 interpreter; /* the next one */
	__u64 thread;
	__u64 found_thread;
	__u64 last_holder;
	__u32 is_own;     /* `thread` has the sampled thread's id */
	__u32 tries_all;  /* not only states with that id */
	__u32 wants_all;  /* the first state that is found may not be the only one */
	__u32 saw_thread; /* on the stack */
	__u64 probe;      /* the next frame, or block of the stack, that may say where `thread` runs */
	struct python_chain candidate;
};

/* A window on a thread's frames, for one walk. */
struct python_frames {
	__u64 current;
	__u64 start;
	__u64 limit; /* a frame can be read at offsets below this */
	__u64 words[PYTHON_FRAMES_WORDS];
};

struct python_walk {
	struct python_search search;
	struct python_chain chains[PYTHON_MAX_CHAINS];
	__u64 chain_count;
	__u64 chain;        /* the one that is being reported */
	__u64 outer_frame;  /* in 3.11 and 3.12, where the frames of this call of the interpreter end */
	__u64 is_innermost; /* in its call of the interpreter */
	__u64 has_group;    /* one has been reported to its end */
	__u64 gil;
	__u64 code; /* the last one read */
	__u64 code_id;
	__u64 file; /* of that code */
	__u64 file_hash;
	__u64 bytecode_size;
	struct python_frames frames;
	__u64 stack_block[PYTHON_BLOCK_WORDS];
	__u64 code_block[PYTHON_BLOCK_WORDS];
	__u64 string_block[PYTHON_BLOCK_WORDS];
	__u64 known_threads[PYTHON_KNOWN_THREADS]; /* guesses, each checked before it is used */
};
