#include "capture/perf/ring.h"

#include <limits.h>

#include "base/clock.h"

/* With less room, the kernel may have dropped a record: one of the largest, beside one that it is writing. */
#define MIN_ROOM (2ULL * (PATH_MAX + 128))

struct ring_pass ring_begin(struct perf_event_mmap_page *ring)
{
	return (struct ring_pass){
		.ring = ring,
		.position = ring->data_tail,
		.head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE),
		.crowded_from = ring->data_tail + ring->data_size - MIN_ROOM,
	};
}

const struct perf_event_header *ring_header_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return (const void *)((const char *)ring + ring->data_offset + position % ring->data_size);
}

static size_t bytes_before_end(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return ring->data_size - position % ring->data_size;
}

void ring_copy(const struct perf_event_mmap_page *ring, uint64_t position, void *bytes, size_t size)
{
	size_t first = MIN(size, bytes_before_end(ring, position));

	memcpy(bytes, ring_header_at(ring, position), first);
	memcpy((char *)bytes + first, ring_header_at(ring, 0), size - first);
}

const void *ring_bytes_at(const struct perf_event_mmap_page *ring, uint64_t position, size_t size,
			  struct buffer *spare)
{
	if (size <= bytes_before_end(ring, position))
		return ring_header_at(ring, position);
	buffer_truncate(spare, 0);
	ring_copy(ring, position, buffer_extend(spare, size), size);
	return spare->data;
}

void ring_step(struct ring_pass *pass, uint64_t time_ns)
{
	if (pass->position <= pass->crowded_from)
		pass->roomy_ns = time_ns;
	pass->position += ring_header_at(pass->ring, pass->position)->size;
}

/*
 * The kernel reports an overflow only with this CPU's next event, which may come much later. So a ring that
 * was nearly full counts as one that lost events, from when it became so until it had room again.
 */
bool ring_end(struct ring_pass *pass, struct batch *batch)
{
	__atomic_store_n(&pass->ring->data_tail, pass->position, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&pass->ring->data_head, __ATOMIC_SEQ_CST) <= pass->crowded_from)
		return false;

	uint64_t since_ns = pass->position <= pass->crowded_from ? batch->horizon_ns : pass->roomy_ns;

	VEC_PUSH(&batch->events,
		 (struct task_event){ .type = EVENT_LOST, .time_ns = since_ns, .until_ns = monotonic_ns() });
	return true;
}
