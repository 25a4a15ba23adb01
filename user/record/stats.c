#include "record/stats.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "host/kernel_file.h"

uint64_t stats_lost(const struct stats *stats)
{
	return stats->lost_to_full_ring + stats->lost_to_full_thread_table + stats->lost_to_backlog +
	       stats->lost_at_probes + stats->tasks.dropped;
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
	double taken =
		(double)(stats->sampled_cpu_ns + stats->unsampled_kernel_ns) / (double)stats->period_ns;
	/* The kernel keeps some of its figures in clock ticks. */
	double rounding = 50.0 * NS_PER_MS / (double)stats->period_ns;

	return expected - taken > 0.1 * expected + 4 * sqrt(expected) + rounding;
}

void stats_add(struct stats *sum, const struct stats *window)
{
	sum->backend = window->backend;
	sum->duration_ns += window->duration_ns;
	sum->samples += window->samples;
	sum->lost_to_full_ring += window->lost_to_full_ring;
	sum->lost_to_full_thread_table += window->lost_to_full_thread_table;
	sum->lost_to_backlog += window->lost_to_backlog;
	sum->lost_at_probes += window->lost_at_probes;
	sum->probe = window->probe;
	sum->detached_after_ns = window->detached_after_ns;
	sum->lost_waits += window->lost_waits;
	for (size_t stop = 0; stop < STOP_COUNT; stop++)
		sum->stops[stop] += window->stops[stop];
	sum->tasks.rounds += window->tasks.rounds;
	sum->tasks.read += window->tasks.read;
	sum->tasks.changed += window->tasks.changed;
	sum->tasks.dropped += window->tasks.dropped;
	sum->tasks.problem = window->tasks.problem ?: sum->tasks.problem;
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
	sum->unsampled_kernel_ns += window->unsampled_kernel_ns;
	sum->unsampled_other_ns += window->unsampled_other_ns;
	/* The kernel's figure is for a whole run, and comes with its last window. */
	sum->target_cpu_ns += window->target_cpu_ns;
	sum->has_target_cpu = window->has_target_cpu;
	sum->period_ns = window->period_ns;
	sum->bpf_bytes = window->bpf_bytes;
	memory_stats_add(&sum->memory, &window->memory);
	findings_add(&sum->findings, &window->findings);
}

void stats_measure_self(struct stats *stats)
{
	/* getrusage would include the memory of the process that forked us. */
	AUTO_FREE char *status = kernel_file_read("/proc/self/status");
	uint64_t peak_kb;

	stats->own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (kernel_file_number(status, "VmHWM:", &peak_kb))
		stats->peak_rss_bytes = peak_kb * 1024;
}

const struct stop_cause *stop_cause(enum walk_stop stop)
{
	static const struct stop_cause causes[STOP_COUNT] = {
		[STOP_NO_TABLE] = { .key = "copy_dropped",
				    .text = "there was no room to copy the stack",
				    .fix = "lower -F, or raise -c" },
		[STOP_NO_RULE] = { .key = "no_unwind_info",
				   .text = "that code has no unwind information",
				   .fix = "install its debug symbols, or build it with -fasynchronous-unwind-tables" },
		[STOP_UNSUPPORTED_RULE] = { .key = "unsupported_rule",
					    .text = "ebprof cannot follow its unwind rules" },
		[STOP_REGISTER_LOST] = { .key = "register_lost",
					 .text = "a register that its frame needs was not saved" },
		[STOP_UNREADABLE] = { .key = "stack_unreadable", .text = "the stack could not be read" },
		[STOP_SWAPPED] = { .key = "stack_swapped_out",
				   .text = "a page of the stack is swapped out",
				   .fix = "give the program more memory, or keep it out of swap" },
		[STOP_BAD_FRAME] = { .key = "bad_frame", .text = "its frames do not lead to a caller" },
		[STOP_TOO_DEEP] = { .key = "too_deep", .text = "they are deeper than 2,048 frames" },
		[STOP_32_BIT] = { .key = "32_bit", .text = "32-bit programs get only their leaf frame" },
		[STOP_FRAME_POINTERS] = { .key = "frame_pointers_only",
					  .text = "on this kernel only frame pointers are followed",
					  .fix = "upgrade the kernel" },
		[STOP_NO_MAPPING] = { .key = "no_mapping", .text = "the next address lies in no known code" },
		[STOP_NO_FILE] = { .key = "file_unreadable",
				   .text = "its file could not be read at that time" },
		[STOP_REPLACED] = { .key = "mapping_replaced", .text = "it had just replaced other code" },
		[STOP_COPY_ENDED] = { .key = "copy_too_short",
				      .text = "the stack is larger than a copy of it",
				      .fix = "record for longer, or raise --table-memory" },
		[STOP_NOT_CAPTURED] = { .key = "wait_not_captured",
					.text = "the wait's start was not recorded, or the thread woke while its stack was read",
					.is_general = true },
		[STOP_EVENTS_LOST] = { .key = "events_lost",
				       .text = "ebprof missed some changes to the process's mappings",
				       .fix = "give ebprof more CPU",
				       .is_general = true },
		[STOP_HEAP_FRAMES] = { .key = "interpreter_frames",
				       .text = "an interpreter's frames could not be read, as happens in a process's first samples",
				       .is_general = true },
		[STOP_RUNTIME_FRAME] = { .key = "runtime_frame",
					 .text = "ebprof could not prove who called that generated code" },
		[STOP_IN_JUMP] = { .key = "in_jump",
				   .text = "it was in the last step of a throw, a longjmp or a context switch" },
		[STOP_NO_FRAME_POINTER] = { .key = "no_frame_pointer",
					    .text = "it keeps no frame pointers",
					    .fix = "start the JVM with -XX:+PreserveFramePointer" },
	};

	return &causes[stop];
}

const struct stop_cause *stats_stop_cause(const struct stats *stats, enum walk_stop stop)
{
	static const struct stop_cause short_copy = {
		.key = "copy_too_short",
		.text = "perf events copy at most 64 KB of one stack, and stop at a page that was never used",
		.fix = "use the BPF backend, or build with -fno-omit-frame-pointer",
	};

	return stats->backend.kind == BACKEND_PERF && stop == STOP_COPY_ENDED ? &short_copy
									      : stop_cause(stop);
}
