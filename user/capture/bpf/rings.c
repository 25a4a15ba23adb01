#include "capture/bpf/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "capture/batcher.h"

struct rings {
	struct programs *programs;
	VEC(struct ring_buffer *) readers;
	struct batcher batcher;
	uint64_t counted[COUNTER_COUNT];
};

static int take_record(void *batcher, void *bytes, size_t size)
{
	return batcher_add(batcher, bytes, size) ? 0 : -EAGAIN;
}

struct error *rings_open(struct programs *programs, struct rings **rings)
{
	*rings = NEW(struct rings);
	(*rings)->programs = programs;
	/* A reader for each, because libbpf gives up on all of a reader's rings when a callback says stop. */
	for (size_t i = 0; i < programs_ring_count(programs); i++) {
		struct ring_buffer *reader = ring_buffer__new(programs_ring_fd(programs, i), take_record,
							      &(*rings)->batcher, NULL);

		if (!reader) {
			struct error *error = error_errno(errno, "cannot map a BPF ring buffer");

			rings_close(TAKE(*rings));
			return error;
		}
		VEC_PUSH(&(*rings)->readers, reader);
	}
	return NULL;
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	VEC_EACH(reader, &rings->readers)
		ring_buffer__free(*reader);
	VEC_FREE(&rings->readers);
	batcher_free(&rings->batcher);
	free(rings);
}

static uint64_t newly_counted(struct rings *rings, enum counter counter)
{
	uint64_t before = rings->counted[counter];

	rings->counted[counter] = programs_counter(rings->programs, counter);
	return rings->counted[counter] - before;
}

struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns, enum backpressure backpressure)
{
	batcher_begin(&rings->batcher, horizon_ns, backpressure);
	VEC_EACH(reader, &rings->readers)
		ring_buffer__consume(*reader);
	wait_channel_drain(programs_wait_channel(rings->programs), &rings->batcher);

	struct batch *batch = batcher_finish(&rings->batcher);

	batch->lost_to_full_ring += newly_counted(rings, COUNT_RING_FULL);
	batch->lost_to_full_thread_table = newly_counted(rings, COUNT_THREADS_FULL);
	return batch;
}
