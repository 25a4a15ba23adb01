#include "base/arena.h"

#include <string.h>

enum {
	MIN_BLOCK = 512,
	MAX_BLOCK = 64 * 1024
};

struct arena_block {
	struct arena_block *older;
	size_t size;
	char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (!arena->newest || size > arena->newest->size - arena->used) {
		size_t usual = arena->newest ? MIN(arena->newest->size * 2, MAX_BLOCK) : MIN_BLOCK;
		struct arena_block *block = xmalloc(sizeof(*block) + MAX(size, usual));

		block->older = arena->newest;
		block->size = MAX(size, usual);
		*arena = (struct arena){ .newest = block };
	}
	arena->used += size;
	return arena->newest->bytes + arena->used - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_alloc(arena, size + 1);

	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

void arena_free(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	arena->used = 0;
}
