/*
 * Reads objects in V8's heap, which the target changes meanwhile. A failure sets `failed`, and gives zeros.
 */
#pragma once

#include "base/buffer.h"
#include "host/target_memory.h"
#include "runtimes/v8/layout.h"

/* Set the first two fields, and perhaps `rereads`. */
struct v8_heap {
	const struct v8_layout *layout;
	struct target_memory *memory;
	bool failed;
	bool rereads; /* it uses no page that was fetched before its own first read there */
	struct hashmap reread_pages;
};

void v8_heap_free(struct v8_heap *heap);

static inline bool v8_is_object(uint64_t word)
{
	return word & V8_POINTER_TAG;
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> V8_SMI_SHIFT);
}

/* `object` is a tagged pointer, strong or weak. */
uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, uint64_t offset);

/* A field of 4 bytes. Nothing may be mapped after it, if it ends the last object of a chunk. */
uint32_t v8_heap_int(struct v8_heap *heap, uint64_t object, uint64_t offset);
uint16_t v8_heap_type(struct v8_heap *heap, uint64_t object);

/* Fails, and gives 0, unless the object has that type. */
uint64_t v8_heap_expect(struct v8_heap *heap, uint64_t object, uint16_t type);

/* What follows the inlinings in deoptimisation data, in words. */
#define V8_EXITS_START 1
#define V8_EAGER_EXITS 2
#define V8_LAZY_EXITS 3
#define V8_EXIT_FIELD(exit, field) (4 + 3 * (uint64_t)(exit) + (field))
#define V8_EXIT_TRANSLATION 1
#define V8_EXIT_PC 2

uint32_t v8_heap_deopt_number(struct v8_heap *heap, uint64_t deopt_data, uint64_t word);

/* Appends `size` bytes of an object. */
void v8_heap_copy(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size, struct buffer *bytes);

/* The content of an array of bytes that starts at `data_offset`. Leaves `bytes` empty if it is very large. */
void v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint64_t data_offset, struct buffer *bytes);

/* 0 for a number or `undefined`. Anything else but a string is taken for freed memory, and fails. */
uint32_t v8_heap_string_length(struct v8_heap *heap, uint64_t value);

/* Copies `count` UTF-16 units of a string, from `first` on. */
void v8_heap_string(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *units);

/* Appends the same as UTF-8. */
void v8_heap_text(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, struct buffer *text);
