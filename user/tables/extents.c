#include "tables/extents.h"

static void remove_at(struct extents *extents, size_t at)
{
	struct extent *items = extents->free.items;

	memmove(items + at, items + at + 1, (--extents->free.len - at) * sizeof(*items));
}

static void join_with_next(struct extents *extents, size_t at)
{
	struct extent *items = extents->free.items;

	if (at + 1 >= extents->free.len || items[at].offset + items[at].size != items[at + 1].offset)
		return;
	items[at].size += items[at + 1].size;
	remove_at(extents, at + 1);
}

void extents_give(struct extents *extents, struct extent extent)
{
	size_t at = extents->free.len;

	VEC_PUSH(&extents->free, extent);
	for (; at && extents->free.items[at - 1].offset > extent.offset; at--)
		extents->free.items[at] = extents->free.items[at - 1];
	extents->free.items[at] = extent;
	join_with_next(extents, at);
	if (at)
		join_with_next(extents, at - 1);
}

bool extents_take(struct extents *extents, uint32_t size, uint32_t limit, struct extent *extent)
{
	VEC_EACH(candidate, &extents->free) {
		if ((uint64_t)candidate->offset + size > limit)
			break;
		if (candidate->size < size)
			continue;
		*extent = (struct extent){ candidate->offset, size };
		candidate->offset += size;
		candidate->size -= size;
		if (!candidate->size)
			remove_at(extents, candidate - extents->free.items);
		return true;
	}
	return false;
}
