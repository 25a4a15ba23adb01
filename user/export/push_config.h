/* The limits and delays of pushing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zero takes the default. */
struct push_config {
	size_t queue_bytes;        /* past this the oldest windows are dropped: 16 MiB */
	uint64_t first_backoff_ns; /* 0.5 s; it doubles up to 64 times that */
	uint64_t drain_ns;         /* connections are added to empty the queue in this time at most: 4 s */
	uint64_t finish_ns;        /* how long finishing goes on without progress: 12 s */
};
