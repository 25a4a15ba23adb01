/* The memory of a small but valid Python process of any version, in which one thread waits for the GIL. */
#pragma once

#include "runtimes/python/walk_trampolines.h"

#define WAITER_PTHREAD 0x100000
#define HOLDER_PTHREAD 0x200000

struct python_process {
	const struct python_layout *layout;
	uint8_t bytes[32768];
	size_t used;
	size_t starts[128]; /* of its objects */
	size_t start_count;
	uint64_t runtime;
	uint64_t trampoline;
	struct native_walk native; /* of the waiter */
};

static inline uint64_t process_allocate(struct python_process *process, size_t size)
{
	uint64_t start = process->used + 64;

	process->used = start + size;
	assert(process->used <= sizeof(process->bytes) && process->start_count < ARRAY_LEN(process->starts));
	process->starts[process->start_count++] = start;
	return start;
}

static inline void process_put(struct python_process *process, uint64_t address, uint64_t word)
{
	memcpy(process->bytes + address, &word, sizeof(word));
}

static inline uint64_t process_string(struct python_process *process, const char *text)
{
	const struct python_layout *layout = process->layout;
	uint64_t string = process_allocate(process, 80);

	process_put(process, string + layout->string_length, strlen(text));
	process_put(process, string + layout->string_state,
		    (1 | PYTHON_STRING_COMPACT | PYTHON_STRING_ASCII) << layout->string_width_bit);
	memcpy(process->bytes + string + layout->string_ascii_data, text, strlen(text) + 1);
	return string;
}

/* A dict has room for two. */
static inline void process_add_item(struct python_process *process, uint64_t dict, uint64_t hash,
				    const char *key, uint64_t value)
{
	const struct python_layout *layout = process->layout;
	uint64_t keys;

	memcpy(&keys, process->bytes + dict + layout->dict_keys, sizeof(keys));

	uint64_t entry =
		keys + layout->keys_indices + 8 + 24ULL * process->bytes[keys + layout->keys_count]++;

	process_put(process, entry, hash);
	process_put(process, entry + 8, process_string(process, key));
	process_put(process, entry + 16, value);
}

/* With one item. */
static inline uint64_t process_dict(struct python_process *process, uint64_t hash, const char *key,
				    uint64_t value)
{
	const struct python_layout *layout = process->layout;
	uint64_t dict = process_allocate(process, 64);
	uint64_t keys = process_allocate(process, 96);

	process_put(process, dict + layout->dict_keys, keys);
	process->bytes[keys + layout->keys_size] = layout->keys_kind ? 3 : 8;
	process_add_item(process, dict, hash, key, value);
	return dict;
}

/* sys.modules, in which the module `threading` has a name for the holder. */
static inline uint64_t process_modules(struct python_process *process)
{
	const struct python_layout *layout = process->layout;
	uint64_t type = process_allocate(process, 904);
	uint64_t thread = process_allocate(process, 72);
	uint64_t module = process_allocate(process, 40);

	process_put(process, type + layout->type_dict_offset, 64);
	process_put(process, thread + layout->object_type, type);
	process_put(process, thread + 64,
		    process_dict(process, 0, "_name", process_string(process, "holder")));
	process_put(process, module + layout->module_dict,
		    process_dict(process, 0, "_active", process_dict(process, HOLDER_PTHREAD, "", thread)));
	return process_dict(process, 0, "threading", module);
}

static inline uint64_t process_frame(struct python_process *process, uint64_t previous)
{
	const struct python_layout *layout = process->layout;
	uint64_t frame = process_allocate(process, 112);
	uint64_t code = process_allocate(process, 248);

	process_put(process, code + layout->code_name, process_string(process, "work"));
	process_put(process, code + layout->code_file, process_string(process, "app.py"));
	process_put(process, frame + layout->frame_code, code);
	process_put(process, frame + layout->frame_previous, previous);
	if (!PYTHON_HAS_FRAME_OBJECTS(layout))
		process_put(process, frame + layout->frame_instruction, code + layout->code_bytecode);
	return frame;
}

/* `stack` has room for an entry frame or a C frame, and for the frame's address. */
static inline uint64_t process_thread(struct python_process *process, uint64_t pthread, uint64_t stack,
				      uint64_t next)
{
	const struct python_layout *layout = process->layout;
	uint64_t thread = process_allocate(process, 264);
	uint64_t frame = process_frame(process, layout->entry_owner ? stack : 0);

	process->bytes[stack + layout->frame_owner] = layout->entry_owner;
	process_put(process, stack + 256, frame);
	process_put(process, thread + layout->thread_id, pthread);
	process_put(process, thread + layout->thread_next, next);
	if (layout->thread_c_frame)
		process_put(process, thread + layout->thread_c_frame, stack + 128);
	process_put(process,
		    layout->thread_frame ? thread + layout->thread_frame
					 : stack + 128 + layout->c_frame_current,
		    frame);
	return thread;
}

/* `process` is zero but for its layout. */
static inline void process_build(struct python_process *process)
{
	const struct python_layout *layout = process->layout;
	uint64_t runtime = process->runtime = process_allocate(process, 2800);
	uint64_t interpreter = process_allocate(process, 7800);
	uint64_t gil = layout->runtime_gil ? runtime + layout->runtime_gil : process_allocate(process, 216);
	uint64_t holder = process_thread(process, HOLDER_PTHREAD, process_allocate(process, 264), 0);
	uint64_t arena = process_allocate(process, 8);
	uint64_t stack = process_allocate(process, 264);

	process_put(process, runtime + layout->runtime_interpreters, interpreter);
	if (layout->interpreter_gil)
		process_put(process, interpreter + layout->interpreter_gil, gil);
	process_put(process, interpreter + layout->interpreter_modules, process_modules(process));
	process_put(process, interpreter + layout->interpreter_threads,
		    process_thread(process, WAITER_PTHREAD, stack, holder));
	process_put(process, gil + layout->gil_holder, holder);
	process_put(process, gil + layout->gil_locked, 1);
	process->trampoline = process_allocate(process, 16);
	process_put(process, process->trampoline, PYTHON_FRAMELESS_TRAMPOLINE);
	process_put(process, arena, process->trampoline);
	if (layout->runtime_trampolines)
		process_put(process, runtime + layout->runtime_trampolines, arena);
	process->native =
		(struct native_walk){ stack - 64, stack + 512, .system_call_arguments = { gil + 72 } };
}
