/* A first-fit allocator of ranges. It hands out numbers and touches no memory. Zero has nothing to give. */
#pragma once

#include "base/vec.h"

struct extent {
	uint32_t offset;
	uint32_t size;
};

struct extents {
	VEC(struct extent) free; /* by offset; no two touch */
};

/* Makes a range available, for the first time or again. */
void extents_give(struct extents *extents, struct extent extent);

/* The lowest free range of `size` that ends at or below `limit`. False if there is none. */
bool extents_take(struct extents *extents, uint32_t size, uint32_t limit, struct extent *extent);
