/*
 * How large a function's frame is at each instruction. A function makes room for its variables some time
 * before it sets them, and meanwhile that room still holds the return addresses of earlier calls.
 */
#pragma once

#include "base/vec.h"

struct beam_frame_size {
	uint32_t offset; /* in the module; it holds until the next */
	uint16_t
		words; /* beneath the return address; on arm64, with the return address once that is pushed */
	bool is_exact; /* otherwise the frame may have more words, but they are all set */
};

typedef VEC(struct beam_frame_size) beam_frame_size_list;

/* A module's bytes, with its data. */
struct beam_image {
	uint64_t start;
	uint8_t *bytes;
	size_t size;
};

/* The word at an address in the module, or 0. */
uint64_t beam_image_number(const struct beam_image *image, uint64_t runtime_addr, size_t size);

/* For the code from `entry` to `end`, which lie in the image. False if that cannot be decoded. */
bool beam_frame_sizes_find(const struct beam_image *image, uint32_t entry, uint32_t end,
			   beam_frame_size_list *sizes);
