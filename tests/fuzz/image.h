/* A target's memory that a fuzzer fills with valid objects, and then damages. */
#pragma once

#include <assert.h>

#include "tests/fuzz/target_support.h"

#define IMAGE_BASE 0x10000
#define IMAGE_BYTES 16384
#define MAX_IMAGE_OBJECTS 64

struct image {
	struct host host;
	uint8_t bytes[IMAGE_BYTES];
	size_t used;
	size_t starts[MAX_IMAGE_OBJECTS];
	size_t count;
};

static inline size_t image_read(const struct host *host, uint32_t tid __attribute__((unused)),
				uint64_t runtime_addr, void *bytes, size_t size)
{
	uint64_t offset = runtime_addr - IMAGE_BASE;

	if (offset >= IMAGE_BYTES)
		return 0;
	size = MIN(size, IMAGE_BYTES - offset);
	memcpy(bytes, ((const struct image *)host)->bytes + offset, size);
	return size;
}

#define EMPTY_IMAGE ((struct image){ .host = { .clock_ns = stopped_clock, .read_memory = image_read } })

static inline uint64_t image_allocate(struct image *image, size_t size)
{
	assert(image->count < MAX_IMAGE_OBJECTS && image->used + size <= IMAGE_BYTES);
	image->starts[image->count++] = image->used;
	image->used += size;
	return IMAGE_BASE + image->used - size;
}

/* Adds the bits, so that fields may share a word. */
static inline void image_put(struct image *image, uint64_t address, uint64_t value)
{
	for (uint8_t *byte = image->bytes + (address - IMAGE_BASE); value; value >>= 8)
		*byte++ |= value;
}

static inline void image_put_text(struct image *image, uint64_t address, const char *text)
{
	memcpy(image->bytes + (address - IMAGE_BASE), text, strlen(text) + 1);
}

/* A new object of one word. */
static inline uint64_t image_word(struct image *image, uint64_t value)
{
	uint64_t word = image_allocate(image, 8);

	image_put(image, word, value);
	return word;
}

static inline void image_damage(struct image *image, const uint8_t *bytes, size_t size)
{
	damage(image->bytes, IMAGE_BYTES, image->starts, image->count, bytes, size);
}

/* Offers the bytes to a runtime as a file. */
static inline void recognise_bytes(const struct runtime *runtime, const uint8_t *bytes, size_t size)
{
	struct object *object = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(bytes, size, &object));
	if (!object)
		return;
	if (runtime->recognise(object, runtime->language, &file))
		assert(!file.problem != !file.facts);
	free(file.facts);
	object_free(object);
}
