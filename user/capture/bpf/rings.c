#include "capture/bpf/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "capture/batcher.h"
#include "capture/bpf/load.h"

/* A reader for each, because libbpf gives up on all of a reader's rings when a callback says stop. */
struct ring {
	struct ring_buffer *reader; /* NULL if no CPU has needed this ring */
	int fd;
};

struct rings {
	struct programs *programs;
	int epoll_fd;
	VEC(struct ring) by_index;
	struct batcher batcher;
	struct buffer targets; /* for the next batch */
	uint64_t counted[COUNTER_COUNT];
};

static int take_record(void *batcher, void *bytes, size_t size)
{
	return batcher_add(batcher, bytes, size) ? 0 : -EAGAIN;
}

struct rings *rings_new(struct programs *programs, int epoll_fd)
{
	struct rings *rings = NEW(struct rings);

	rings->programs = programs;
	rings->epoll_fd = epoll_fd;
	return rings;
}

static struct error *add_ring(struct rings *rings, uint32_t index)
{
	AUTO_CLOSE int fd = programs_new_ring(rings->programs);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (fd < 0)
		return load_refusal(-fd, "a BPF ring buffer");

	struct ring_buffer *reader = ring_buffer__new(fd, take_record, &rings->batcher, NULL);

	if (!reader)
		return error_errno(errno, "cannot map a BPF ring buffer");
	if (epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) ||
	    !programs_use_ring(rings->programs, index, fd)) {
		struct error *error = load_refusal(errno, "a BPF ring buffer");

		ring_buffer__free(reader);
		return error;
	}
	rings->by_index.items[index] = (struct ring){ reader, take_fd(&fd) };
	return NULL;
}

struct error *rings_cover_cpus(struct rings *rings, const struct cpu_set *cpus)
{
	for (CPUS_EACH(cpu, cpus)) {
		uint32_t index = programs_ring_of(rings->programs, cpu);

		if (index >= rings->by_index.len)
			VEC_RESIZE(&rings->by_index, index + 1);
		if (!rings->by_index.items[index].reader)
			TRY(add_ring(rings, index));
	}
	return NULL;
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	VEC_EACH(ring, &rings->by_index) {
		if (!ring->reader)
			continue;
		ring_buffer__free(ring->reader);
		close(ring->fd);
	}
	VEC_FREE(&rings->by_index);
	buffer_free(&rings->targets);
	batcher_free(&rings->batcher);
	free(rings);
}

static uint64_t newly_counted(struct rings *rings, enum counter counter)
{
	uint64_t before = rings->counted[counter];

	rings->counted[counter] = programs_counter(rings->programs, counter);
	return rings->counted[counter] - before;
}

bool rings_list_targets(struct rings *rings)
{
	programs_list_targets(rings->programs, &rings->targets);
	return rings->targets.len;
}

static void add_targets(struct rings *rings)
{
	struct cursor records = cursor_over(rings->targets.data, rings->targets.len);

	for (struct sample sample; sample_parse(&records, &sample);)
		batcher_add(&rings->batcher, sample.record, sample_size(&sample));
	buffer_free(&rings->targets);
}

struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns, enum backpressure backpressure)
{
	batcher_begin(&rings->batcher, horizon_ns, backpressure);
	if (rings->targets.len)
		add_targets(rings);
	VEC_EACH(ring, &rings->by_index)
		if (ring->reader)
			ring_buffer__consume(ring->reader);
	wait_channel_drain(programs_wait_channel(rings->programs), &rings->batcher);

	struct batch *batch = batcher_finish(&rings->batcher);

	batch->lost_to_full_ring += newly_counted(rings, COUNT_RING_FULL);
	batch->lost_to_full_thread_table = newly_counted(rings, COUNT_THREADS_FULL);
	batch->lost_at_probes = newly_counted(rings, COUNT_MISSED_AT_PROBE);
	return batch;
}
