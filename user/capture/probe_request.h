/* What probes need to know besides the event. */
#pragma once

#include "host/host.h"

#define DEFAULT_MAX_OVERHEAD 0.2
#define DEFAULT_HEAP_PERIOD 4096

struct probe_request {
	const struct host *host;
	const char *command; /* what capture_settings.command_pid is about to run; or NULL */
	const char *const *debug_dirs;
	size_t debug_dir_count;
	double max_overhead; /* of --heap: 0.2 is 20% slower. It may be infinite */

	/* The target's tasks now: a thread of each process, or more. Any thread may call it. */
	number_list (*list_targets)(const void *context, size_t max_count);
	const void *context;
};
