#include "cli/record/stats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "io/json_write.h"
#include "reports/stats_line.h"

void progress_show(const struct record_progress *progress, uint64_t duration_ns)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "\r\033[Kebprof: %.0f", floor(ns_to_seconds(progress->elapsed_ns)));
	if (duration_ns)
		buffer_printf(&line, " of %g", ns_to_seconds(duration_ns));
	buffer_printf(&line, " s, %" PRIu64 " samples", progress->samples);
	if (progress->lost)
		buffer_printf(&line, ", %" PRIu64 " lost", progress->lost);
	buffer_puts(&line, progress->has_stopped ? "; reading symbols\r" : "; Ctrl-C stops and saves\r");
	fputs(buffer_text(&line), stderr);
}

void progress_clear(void)
{
	fputs("\r\033[K", stderr);
}

/* The hint says it if the profile lacks something. */
static void warn_of_shedding(const struct memory_stats *memory)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	memory_stats_describe(memory, &text);
	if (!memory_stats_lost_detail(memory))
		message_warning("%s; %s", buffer_text(&text), MEMORY_LIMIT_FIX);
}

static const char *why_no_samples(const struct record_settings *settings)
{
	if (settings->event.probe)
		return settings->event.probe == PROBE_HEAP
			       ? "the target allocated little or nothing with malloc; try --rss"
			       : "the target never reached the probe";
	if (settings->memory)
		return "the target took hardly any new memory";
	if (settings->reads_tasks)
		return "no goroutine or asyncio task was found; to see where threads wait, leave out --async";
	return settings->mode == MODE_ON_CPU ? "the target hardly ran; to see where it waits, add --wall"
					     : "the target never waited";
}

void stats_print(const struct stats *stats, const struct record_settings *settings, bool follows_summary)
{
	struct profile_stats figures = { .samples = stats->samples,
					 .lost = stats_lost(stats),
					 .incomplete = stats_incomplete(stats),
					 .frames = stats->frames,
					 .named_frames = stats->named_frames,
					 .own_cpu_ns = stats->own_cpu_ns };
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (!stats->samples && !stats_lost(stats) && !stats->unsampled_kernel_ns &&
	    !stats->unsampled_other_ns)
		message_warning("no samples: %s", why_no_samples(settings));
	if (stats->unsampled_other_ns)
		message_warning(
			"%.2f s of the target's CPU time is shown as [not sampled], because perf events miss setuid programs and each thread's last period; raise -F, or use the BPF backend",
			ns_to_seconds(stats->unsampled_other_ns));
	else if (stats_disagree(stats))
		message_warning(
			"the samples cover %.2f s of CPU time, but the kernel charged the target %.2f s: the rest could not be sampled",
			ns_to_seconds(stats->sampled_cpu_ns), ns_to_seconds(stats->target_cpu_ns));
	if (stats->memory.shed)
		warn_of_shedding(&stats->memory);
	if (!follows_summary)
		stats_line_append(&line, &figures, STATS_FOR_SCRIPTS);
	buffer_printf(&line, "%s %" PRIu64 " MB; ", follows_summary ? "used" : " and",
		      stats->peak_rss_bytes >> 20);
	backend_describe(&stats->backend, &line);
	if (stats->unsampled_kernel_ns)
		buffer_printf(&line, "; %.2f s in the kernel is shown as one total",
			      ns_to_seconds(stats->unsampled_kernel_ns));
	if (stats->hint[0] && !follows_summary)
		buffer_printf(&line, ". Hint: %s", stats->hint);
	message_note("%s", buffer_text(&line));
}

static void write_count(struct output *out, const char *key, uint64_t count)
{
	output_printf(out, "  \"%s\": %" PRIu64 ",\n", key, count);
}

static void write_seconds(struct output *out, const char *key, uint64_t ns)
{
	output_printf(out, "  \"%s\": %.6f,\n", key, ns_to_seconds(ns));
}

static void write_stacks(struct output *out, const struct stats *stats)
{
	output_puts(out, "  \"incomplete\": {");
	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++)
		output_printf(out, "%s\n    \"%s\": %" PRIu64, stop == STOP_NO_TABLE ? "" : ",",
			      stop_cause(stop)->key, stats->stops[stop]);
	output_puts(out, "\n  },\n");
	write_count(out, "complete", stats->samples - stats_incomplete(stats));
	write_count(out, "without_user_stack", stats->stops[STOP_NO_USER_STACK]);
	write_count(out, "unwound_in_kernel", stats->samples - stats->finished_in_user);
	write_count(out, "finished_in_user", stats->finished_in_user);
	output_printf(out,
		      "  \"after_first_second\": { \"samples\": %" PRIu64 ", \"unwound_in_kernel\": %" PRIu64
		      ", \"finished_in_user\": %" PRIu64 " },\n",
		      stats->settled_samples, stats->settled_samples - stats->settled_finished_in_user,
		      stats->settled_finished_in_user);
	write_count(out, "frames", stats->frames);
	write_count(out, "named_frames", stats->named_frames);
}

static void write_memory(struct output *out, const struct memory_stats *memory)
{
	const char *separator = "";

	if (memory->limit_bytes)
		write_count(out, "max_memory_bytes", memory->limit_bytes);
	output_puts(out, "  \"shed\": [");
	for (unsigned int use = 0; memory->shed >> use; use++) {
		if (memory->shed >> use & 1) {
			output_printf(out, "%s\"%s\"", separator, memory_use_key(use));
			separator = ", ";
		}
	}
	output_puts(out, "],\n");
	write_count(out, "truncated_stacks", memory->truncated_stacks);
}

struct error *stats_save(const struct stats *stats, const struct push_counts *pushed, const char *path)
{
	CLEANUP(output_abandon) struct output out = { 0 };

	TRY(output_open(&out, path, false));
	output_puts(&out, "{\n");
	write_count(&out, "samples", stats->samples);
	write_count(&out, "lost", stats_lost(stats));
	output_printf(&out,
		      "  \"lost_by_cause\": { \"ring_full\": %" PRIu64 ", \"backlog\": %" PRIu64
		      ", \"too_many_threads\": %" PRIu64 ", \"task_unreadable\": %" PRIu64
		      ", \"at_probes\": %" PRIu64 " },\n",
		      stats->lost_to_full_ring, stats->lost_to_backlog, stats->lost_to_full_thread_table,
		      stats->tasks.dropped, stats->lost_at_probes);
	if (stats->detached_after_ns)
		write_seconds(&out, "detached_after_seconds", stats->detached_after_ns);
	if (stats->tasks.rounds)
		output_printf(&out,
			      "  \"tasks\": { \"rounds\": %" PRIu64 ", \"read\": %" PRIu64
			      ", \"changed_while_read\": %" PRIu64 " },\n",
			      stats->tasks.rounds, stats->tasks.read, stats->tasks.changed);
	write_stacks(&out, stats);
	write_count(&out, "throttles", stats->throttles);
	write_count(&out, "event_losses", stats->event_losses);
	write_count(&out, "tables_built", stats->tables_built);
	write_count(&out, "tables_refused", stats->tables_refused);
	write_seconds(&out, "duration_seconds", stats->duration_ns);
	write_seconds(&out, "sampled_cpu_seconds", stats->sampled_cpu_ns);
	if (stats->has_target_cpu)
		write_seconds(&out, "target_cpu_seconds", stats->target_cpu_ns);
	write_seconds(&out, "unsampled_kernel_seconds", stats->unsampled_kernel_ns);
	write_seconds(&out, "unsampled_other_seconds", stats->unsampled_other_ns);
	output_printf(&out, "  \"backend\": \"%s\",\n", backend_name(stats->backend.kind));
	if (stats->backend.reason)
		output_printf(&out, "  \"why_not_bpf\": \"%s\",\n", stats->backend.reason);
	if (pushed) {
		write_count(&out, "windows_pushed", pushed->sent);
		write_count(&out, "windows_dropped", pushed->dropped);
	}
	write_seconds(&out, "cpu_seconds", stats->own_cpu_ns);
	write_count(&out, "peak_rss_bytes", stats->peak_rss_bytes);
	write_count(&out, "bpf_bytes", stats->bpf_bytes);
	write_memory(&out, &stats->memory);
	output_puts(&out, "  \"hint\": ");
	json_write_string(&out, stats->hint);
	output_puts(&out, "\n}\n");
	return output_commit(&out);
}
