/* The layout of each supported version of CPython, as data. tools/python-layout prints a row from its
 * headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtimes/python/layout.h"

struct python_version {
	struct python_layout layout;
	/* Where in its _Py_DebugOffsets a build states each offset itself; 0 where it does not. */
	struct python_layout stated_at;
	uint16_t free_threaded_at;
	bool is_free_threaded;
	uint64_t calling_operations[4];
	uint64_t inline_calls[4]; /* as in struct python_facts */
};

/* For 3.`minor`; NULL if that is not supported. */
const struct python_version *python_version(unsigned int minor, bool is_free_threaded);
