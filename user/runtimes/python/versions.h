/* The layout of each supported version of CPython, as data. tools/python-layout prints a row from its
 * headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtimes/python/layout.h"

/* More byte offsets, from 3.11, for the reader of asyncio's tasks. BPF does not need them. */
struct python_await_layout {
	uint16_t generator_state; /* coroutines and async generators have these two as well */
	uint16_t generator_frame;
	uint16_t frame_locals;
	uint16_t frame_top; /* of its stack of values: an index into the locals, or from 3.14 a pointer */
	uint16_t type_name;
	uint16_t type_base;
	uint16_t function_name;
	uint16_t function_closure;
	uint16_t method_self;
	uint16_t builtin_self;
	uint16_t cell_value;
	uint16_t tuple_items;
	uint16_t list_items;
	uint16_t set_mask;
	uint16_t set_table;
	uint16_t weak_object;
	uint16_t module_state;
};

struct python_version {
	struct python_layout layout;
	struct python_await_layout awaits;
	/* Where in its _Py_DebugOffsets a build states each offset itself; 0 where it does not. */
	struct python_layout stated_at;
	uint16_t free_threaded_at;
	bool is_free_threaded;
	uint64_t calling_operations[4];
	uint64_t inline_calls[4]; /* as in struct python_facts */
};

/* For 3.`minor`; NULL if that is not supported. */
const struct python_version *python_version(unsigned int minor, bool is_free_threaded);
