/* Reading the records of a perf ring. */
#pragma once

#include <linux/perf_event.h>

#include "capture/batch.h"

/* One pass over a ring, from its tail on. */
struct ring_pass {
	struct perf_event_mmap_page *ring;
	uint64_t position;
	uint64_t head;
	uint64_t crowded_from; /* if the head gets past this, the kernel may have dropped a task event */
	uint64_t roomy_ns;     /* the time of the last record that was written with room to spare */
};

struct ring_pass ring_begin(struct perf_event_mmap_page *ring);

/* A header never wraps around the end of the ring. */
const struct perf_event_header *ring_header_at(const struct perf_event_mmap_page *ring, uint64_t position);

/* Copies bytes that may wrap around. */
void ring_copy(const struct perf_event_mmap_page *ring, uint64_t position, void *bytes, size_t size);

/* The first `size` bytes at `position`, in contiguous memory: in `spare` if they wrap around. */
const void *ring_bytes_at(const struct perf_event_mmap_page *ring, uint64_t position, size_t size,
			  struct buffer *spare);

/* Steps over the record at the pass's position, which was written at `time_ns`. */
void ring_step(struct ring_pass *pass, uint64_t time_ns);

/* Gives the room back to the kernel. If task events may have been lost, adds that to the batch, and returns
 * true. */
bool ring_end(struct ring_pass *pass, struct batch *batch);
