/* Where the lines of a process's scripts start. V8 works that out only for a stack trace, so the source is
 * read. */
#pragma once

#include "runtimes/v8/heap.h"

/* Zero is empty. */
struct v8_scripts {
	struct hashmap by_key;
	size_t bytes;
};

struct v8_script;

/* Valid until the next call. NULL if the heap has failed. */
const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t object);
void v8_scripts_free(struct v8_scripts *scripts);

const char *v8_script_name(const struct v8_script *script);

/* The line of an offset in the source, from 1; 0 if the source is absent or too large. */
uint32_t v8_script_line(const struct v8_script *script, uint32_t offset);
