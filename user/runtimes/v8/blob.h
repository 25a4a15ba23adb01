/* Finds V8's embedded blob, the builtins that were generated when it was built. No symbol is needed. */
#pragma once

#include "object/object.h"
#include "unwind/embedded.h"

#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3

/* By operand scale and bytecode; all zero if the table was not found. */
typedef uint8_t v8_bytecode_sizes[V8_OPERAND_SCALES][V8_MAX_BYTECODES];

/* One block of memory: the builtins' names follow them. */
struct v8_blob {
	v8_bytecode_sizes bytecode_sizes;
	bool has_names;
	size_t count;
	struct embedded_function builtins[]; /* ascending */
};

/* NULL if the file has none. The block starts `prefix_size` bytes before the blob, with zeros. */
void *v8_blob_find(struct object *object, size_t prefix_size);
