#include "capture/bpf/wait_channel.h"

#include <bpf/bpf.h>

static void count_losses(struct wait_channel *channel, struct batch *batch)
{
	struct wait_control now = *channel->control;
	uint64_t to_full_ring = now.lost_to_full_ring - channel->counted.lost_to_full_ring;
	uint64_t to_backlog = now.lost_to_backlog - channel->counted.lost_to_backlog;

	batch->lost_to_full_ring += to_full_ring;
	batch->lost_to_backlog += to_backlog;
	batch->lost_waits = to_full_ring + to_backlog;
	batch->lost_wait_ends = now.lost_ends - channel->counted.lost_ends;
	channel->counted = now;
}

void wait_channel_drain(struct wait_channel *channel, struct batcher *batcher)
{
	if (channel->finder_fd < 0)
		return;
	if (channel->control->flow != WAITS_HELD_FOR_GOOD)
		channel->control->flow =
			batcher->backpressure == BACKPRESSURE_DROP_ALL ? WAITS_HELD_FOR_BACKLOG : WAITS_FLOW;
	for (struct wait_end end; !bpf_map_lookup_and_delete_elem(channel->ends_fd, NULL, &end);) {
		const struct sample_record record = { .type = RECORD_WAIT_END,
						      .time_ns = end.time_ns,
						      .wait = end.wait };

		batcher_add(batcher, &record, sizeof(record));
	}
	count_losses(channel, batcher->current);
}

void wait_channel_stop(struct wait_channel *channel)
{
	channel->control->flow = WAITS_HELD_FOR_GOOD;
}

bool wait_channel_find(const struct wait_channel *channel, struct wait_facts *wait)
{
	const uint64_t arguments[] = { wait->kernel_tid, wait->begin_ns };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = arguments,
					 .ctx_size_in = sizeof(arguments) };

	if (bpf_prog_test_run_opts(channel->finder_fd, &run) || !run.retval)
		return false;
	*wait = channel->control->found;
	return true;
}
