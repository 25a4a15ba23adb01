/* Many small allocations that never move and are freed together. Zero is empty. */
#pragma once

#include "base/alloc.h"

struct arena {
	struct arena_block *newest;
	size_t used; /* of the newest block */
};

/* Not zeroed; aligned to 8 bytes. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);

/* A copy of the bytes, followed by a NUL. */
NEVER_NULL char *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_free(struct arena *arena);
