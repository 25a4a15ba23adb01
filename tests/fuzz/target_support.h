/* What the fuzzers of a target's memory share. */
#pragma once

#include "runtimes/runtime.h"

/* The input is the target's memory, repeated, with an unreadable page after each copy. */
struct repeating_host {
	struct host host;
	const uint8_t *bytes;
	size_t size;
};

static inline size_t read_repeated(const struct host *host, uint32_t tid __attribute__((unused)),
				   uint64_t runtime_addr, void *bytes, size_t size)
{
	const struct repeating_host *input = (const struct repeating_host *)host;
	size_t start = runtime_addr % (input->size + 4096);

	if (start >= input->size)
		return 0;
	memset(bytes, 0, size);
	memcpy(bytes, input->bytes + start, MIN(size, input->size - start));
	return size;
}

static inline uint64_t stopped_clock(const struct host *host __attribute__((unused)),
				     clockid_t clock __attribute__((unused)))
{
	return 0;
}

/* Frees what describe() and expand() have given. */
static inline void free_names(struct runtime_code *code, runtime_call_list *inlined)
{
	VEC_EACH(call, inlined) {
		free(call->name);
		free(call->file);
	}
	VEC_FREE(inlined);
	free(code->name);
	free(code->file);
	free(code->lines);
}

/*
 * For data that random bytes would never resemble: the input is a list of changes to a valid image. Each has
 * one of `starts`, a distance from it, and bits to flip. So a second call undoes the first.
 */
static inline void damage(void *image, size_t image_size, const size_t *starts, size_t start_count,
			  const uint8_t *bytes, size_t size)
{
	for (const uint8_t *change = bytes; change + 4 <= bytes + size; change += 4) {
		size_t distance = (change[1] | change[2] << 8) >> (change[0] >> 4);

		((uint8_t *)image)[(starts[change[0] % start_count] + distance) % image_size] ^= change[3];
	}
}
