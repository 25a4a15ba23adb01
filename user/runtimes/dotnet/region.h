/* Bytes that are read on demand, within bounds: a part of a target's memory, or of a buffer. */
#pragma once

#include "base/buffer.h"
#include "host/target_memory.h"

/* Zero is empty. */
struct region {
	struct target_memory *memory; /* NULL if `start` is an offset in `bytes` */
	const uint8_t *bytes;
	uint64_t start;
	uint64_t size;
};

static inline struct region region_of_bytes(const void *bytes, size_t size)
{
	return (struct region){ .bytes = bytes, .size = size };
}

static inline struct region region_of_memory(struct target_memory *memory, uint64_t runtime_addr,
					     uint64_t size)
{
	return (struct region){ .memory = memory, .start = runtime_addr, .size = size };
}

/* Empty unless all of that part is there. */
struct region region_part(struct region region, uint64_t offset, uint64_t size);
struct region region_from(struct region region, uint64_t offset);

/* If not all of it is there, fills `bytes` with zeros and returns false. */
bool region_read(struct region region, uint64_t offset, void *bytes, size_t size);

/* A little-endian number of at most 8 bytes, or 0. */
uint64_t region_number(struct region region, uint64_t offset, size_t size);

/* Appends the C string at `offset`, cut after `max` bytes. */
void region_append_string(struct region region, uint64_t offset, size_t max, struct buffer *text);

/* Appends all of it. False, with nothing appended, if it is unreadable or longer than `max`. */
bool region_append(struct region region, size_t max, struct buffer *buffer);
