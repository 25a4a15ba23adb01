/* Names V8's functions, and finds the lines and the inlined calls at each position in their code. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/v8/blob.h"
#include "runtimes/v8/scripts.h"

struct v8_reader {
	const struct v8_layout *layout;
	const v8_bytecode_sizes *bytecode_sizes;
	struct v8_scripts *scripts;
	struct target_memory *memory;
};

/* Reads all that v8_expand() needs, because the process may be gone by the time a position is first seen. */
bool v8_describe(const struct v8_reader *reader, const struct runtime_entry *entry,
		 struct runtime_code *code);
uint32_t v8_expand(const struct runtime_code *code, uint32_t position, runtime_call_list *inlined);
