#include "tables/space.h"

#include <pthread.h>

#include "base/clock.h"

/*
 * How long discarded space stays unused, because BPF may still be reading it. A walk takes microseconds, but
 * a virtual CPU can be descheduled in the middle of one.
 */
#define QUARANTINE_NS NS_PER_SECOND
#define LIST_RESERVE (256 * 1024)

struct discarded {
	struct extent extent;
	uint64_t time_ns;
};

struct table_space {
	struct capture *capture;
	const struct host *host;
	uint32_t budget;
	pthread_mutex_t lock; /* of the next two */
	struct extents extents;
	VEC(struct discarded) quarantine;
	/* A separate lock, because adding a chunk takes many milliseconds on some kernels. */
	pthread_mutex_t growth_lock;
	uint8_t *_Atomic chunks[MAX_CHUNKS];
};

struct table_space *table_space_new(struct capture *capture, const struct host *host, uint64_t budget)
{
	struct table_space *space = NEW(struct table_space);

	space->capture = capture;
	space->host = host;
	space->budget = MAX(MIN(budget / CHUNK_SIZE, MAX_CHUNKS), 1) * CHUNK_SIZE;
	pthread_mutex_init(&space->lock, NULL);
	pthread_mutex_init(&space->growth_lock, NULL);
	extents_give(&space->extents, (struct extent){ TABLE_UNIT, space->budget - TABLE_UNIT });
	return space;
}

void table_space_free(struct table_space *space)
{
	VEC_FREE(&space->extents.free);
	VEC_FREE(&space->quarantine);
	free(space);
}

static void end_quarantines(struct table_space *space)
{
	uint64_t now_ns = host_now_ns(space->host);
	size_t kept = 0;

	if (!space->quarantine.len ||
	    now_ns - space->quarantine.items[0].time_ns < QUARANTINE_NS + QUARANTINE_NS / 8)
		return;
	VEC_EACH(discarded, &space->quarantine) {
		if (now_ns - discarded->time_ns < QUARANTINE_NS)
			space->quarantine.items[kept++] = *discarded;
		else
			extents_give(&space->extents, discarded->extent);
	}
	space->quarantine.len = kept;
}

static uint8_t *chunk_at(struct table_space *space, uint32_t index)
{
	if (!space->chunks[index]) {
		pthread_mutex_lock(&space->growth_lock);
		if (!space->chunks[index])
			space->chunks[index] = space->capture->add_chunk(space->capture, index);
		pthread_mutex_unlock(&space->growth_lock);
	}
	return space->chunks[index];
}

static bool write_block(struct table_space *space, const uint8_t *bytes, struct extent extent)
{
	while (extent.size) {
		uint8_t *chunk = chunk_at(space, extent.offset / CHUNK_SIZE);
		uint32_t within = extent.offset % CHUNK_SIZE;
		uint32_t size = MIN(extent.size, CHUNK_SIZE - within);

		if (!chunk)
			return false;
		memcpy(chunk + within, bytes, size);
		bytes += size;
		extent.offset += size;
		extent.size -= size;
	}
	return true;
}

bool table_space_store(struct table_space *space, const void *bytes, size_t size, enum space_use use,
		       struct extent *extent)
{
	uint32_t limit = space->budget - (use == SPACE_FOR_TABLE ? LIST_RESERVE : 0);

	pthread_mutex_lock(&space->lock);
	end_quarantines(space);
	bool fits = size < limit && extents_take(&space->extents, size, limit, extent);

	pthread_mutex_unlock(&space->lock);
	if (!fits)
		return false;
	if (write_block(space, bytes, *extent))
		return true;
	table_space_discard(space, *extent);
	return false;
}

void table_space_discard(struct table_space *space, struct extent extent)
{
	uint8_t *chunk = space->chunks[extent.offset / CHUNK_SIZE];

	if (chunk)
		__atomic_store_n((uint32_t *)(chunk + extent.offset % CHUNK_SIZE), 0, __ATOMIC_RELEASE);
	pthread_mutex_lock(&space->lock);
	VEC_PUSH(&space->quarantine, (struct discarded){ extent, host_now_ns(space->host) });
	pthread_mutex_unlock(&space->lock);
}
