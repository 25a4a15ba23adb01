/* What passes between BPF and userspace about waits, outside the rings. See bpf/wait_reports.h. */
#pragma once

#include "capture/batcher.h"
#include "include/wait_control.h"

/* Set the first three fields; the rest starts as zero. */
struct wait_channel {
	volatile struct wait_control *control;
	int ends_fd;
	int finder_fd; /* negative if waits are not recorded */
	struct wait_control counted;
};

/*
 * For the drain thread, after the rings. Adds to the current batch the ends that found no room in them, and
 * the losses. While the batcher drops samples, BPF holds back the records of waits.
 */
void wait_channel_drain(struct wait_channel *channel, struct batcher *batcher);

/* For the drain thread. From now on BPF keeps the time of waits for the last scan. */
void wait_channel_stop(struct wait_channel *channel);

/* For one thread. See is_waiting() in capture.h. */
bool wait_channel_find(const struct wait_channel *channel, struct wait_facts *wait);
