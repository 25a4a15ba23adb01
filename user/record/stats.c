#include "record/stats.h"

#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"

uint64_t stats_lost(const struct stats *stats)
{
	return stats->lost_to_full_ring + stats->lost_to_full_thread_table + stats->lost_to_backlog;
}

uint64_t stats_incomplete(const struct stats *stats)
{
	return stats->samples - stats->stops[STOP_ROOT] - stats->stops[STOP_NO_USER_STACK];
}

bool stats_disagree(const struct stats *stats)
{
	if (!stats->has_target_cpu || !stats->period_ns)
		return false;

	double expected = (double)stats->target_cpu_ns / (double)stats->period_ns;
	double taken = (double)stats->sampled_cpu_ns / (double)stats->period_ns;
	/* The kernel keeps some of its figures in clock ticks. */
	double rounding = 50.0 * NS_PER_MS / (double)stats->period_ns;

	return expected - taken > 0.1 * expected + 4 * sqrt(expected) + rounding;
}

void stats_add(struct stats *sum, const struct stats *window)
{
	bool is_first = !sum->duration_ns;

	sum->duration_ns += window->duration_ns;
	sum->samples += window->samples;
	sum->lost_to_full_ring += window->lost_to_full_ring;
	sum->lost_to_full_thread_table += window->lost_to_full_thread_table;
	sum->lost_to_backlog += window->lost_to_backlog;
	for (size_t stop = 0; stop < STOP_COUNT; stop++)
		sum->stops[stop] += window->stops[stop];
	sum->finished_in_user += window->finished_in_user;
	sum->settled_samples += window->settled_samples;
	sum->settled_finished_in_user += window->settled_finished_in_user;
	sum->frames += window->frames;
	sum->named_frames += window->named_frames;
	sum->throttles += window->throttles;
	sum->event_losses += window->event_losses;
	sum->tables_built += window->tables_built;
	sum->tables_refused += window->tables_refused;
	sum->runtimes_refused |= window->runtimes_refused;
	sum->sampled_cpu_ns += window->sampled_cpu_ns;
	/* The kernel's figure is for a whole run, and comes with its last window. */
	sum->target_cpu_ns += window->target_cpu_ns;
	sum->has_target_cpu = window->has_target_cpu;
	sum->period_ns = window->period_ns;
	sum->bpf_bytes = window->bpf_bytes;
	memory_stats_add(&sum->memory, &window->memory);
	if (is_first || window->hint[0])
		memcpy(sum->hint, window->hint, sizeof(sum->hint));
}

void stats_measure_self(struct stats *stats)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };

	stats->own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	/* getrusage would include the memory of the process that forked us. */
	buffer_read_path(&status, "/proc/self/status", 1 << 20);

	const char *peak = strstr(buffer_text(&status), "\nVmHWM:");

	if (peak)
		stats->peak_rss_bytes = strtoull(peak + strlen("\nVmHWM:"), NULL, 10) * 1024;
}

const struct stop_cause *stop_cause(enum walk_stop stop)
{
	static const struct stop_cause causes[STOP_COUNT] = {
		[STOP_NO_TABLE] = { "copy_dropped", "there was no room to copy the stack", "lower -F" },
		[STOP_NO_RULE] = { "no_unwind_info", "that code has no unwind information",
				   "install its debug symbols, or build it with -fasynchronous-unwind-tables" },
		[STOP_UNSUPPORTED_RULE] = { "unsupported_rule", "ebprof cannot follow its unwind rules",
					    NULL },
		[STOP_REGISTER_LOST] = { "register_lost", "a register that its frame needs was not saved",
					 NULL },
		[STOP_UNREADABLE] = { "stack_unreadable", "the stack could not be read, or is swapped out",
				      NULL },
		[STOP_BAD_FRAME] = { "bad_frame", "its frames do not lead to a caller", NULL },
		[STOP_TOO_DEEP] = { "too_deep", "they are deeper than 2,048 frames", NULL },
		[STOP_32_BIT] = { "32_bit", "32-bit programs get only their leaf frame", NULL },
		[STOP_FRAME_POINTERS] = { "frame_pointers_only",
					  "on this kernel only frame pointers are followed",
					  "upgrade the kernel" },
		[STOP_NO_MAPPING] = { "no_mapping", "the next address lies in no known code", NULL },
		[STOP_NO_FILE] = { "file_unreadable", "its file could not be opened",
				   "run ebprof as root, and before the file is deleted" },
		[STOP_REPLACED] = { "mapping_replaced", "it had just replaced other code", NULL },
		[STOP_COPY_ENDED] = { "copy_too_short", "the stack is larger than a copy of it",
				      "record for longer, or raise --table-memory" },
		[STOP_NOT_CAPTURED] = { "wait_not_captured",
					"the wait's start was not recorded, or the thread woke while its stack was read",
					NULL },
		[STOP_EVENTS_LOST] = { "events_lost", "ebprof missed some changes to the process's mappings",
				       "give ebprof more CPU" },
		[STOP_HEAP_FRAMES] = { "interpreter_frames", "the interpreter's own frames could not be read",
				       NULL },
		[STOP_RUNTIME_FRAME] = { "runtime_frame",
					 "ebprof could not prove who called that generated code", NULL },
		[STOP_NO_FRAME_POINTER] = { "no_frame_pointer", "it keeps no frame pointers",
					    "start the JVM with -XX:+PreserveFramePointer" },
	};

	return &causes[stop];
}
