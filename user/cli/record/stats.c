#include "cli/record/stats.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "io/json_write.h"

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

void progress_show(const struct record_progress *progress, uint64_t duration_ns)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "\r\033[Kebprof: %.0f", floor(seconds(progress->elapsed_ns)));
	if (duration_ns)
		buffer_printf(&line, " of %g", seconds(duration_ns));
	buffer_printf(&line, " s, %" PRIu64 " samples", progress->samples);
	if (progress->lost)
		buffer_printf(&line, ", %" PRIu64 " lost", progress->lost);
	buffer_puts(&line, progress->has_stopped ? "; reading symbols\r" : "; Ctrl-C stops and writes\r");
	fputs(buffer_text(&line), stderr);
}

void progress_clear(void)
{
	fputs("\r\033[K", stderr);
}

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
	return whole ? floor(1000.0 * (double)part / (double)whole) / 10 : 100;
}

void accounts_print(const struct accounts *accounts, enum record_mode mode)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (!accounts->samples && !accounts_lost(accounts))
		message_warning("no samples: %s",
				mode == MODE_ON_CPU
					? "the target hardly ran; to see where it waits, add --wall"
					: "the target never waited");
	if (accounts_disagree(accounts))
		message_warning(
			"the samples stand for %.2f s of CPU time, but the kernel charged the target %.2f s: the rest could not be sampled",
			seconds(accounts->sampled_cpu_ns), seconds(accounts->target_cpu_ns));
	buffer_printf(&line, "%" PRIu64 " samples, %" PRIu64 " lost", accounts->samples,
		      accounts_lost(accounts));
	if (accounts->samples)
		buffer_printf(&line, ", %.1f%% of stacks complete, %.1f%% of frames named",
			      percent(accounts->samples - accounts_incomplete(accounts), accounts->samples),
			      percent(accounts->named_frames, accounts->frames));
	buffer_printf(&line, "; ebprof used %.2f s of CPU and %" PRIu64 " MB", seconds(accounts->own_cpu_ns),
		      accounts->peak_rss_bytes >> 20);
	if (accounts->hint[0])
		buffer_printf(&line, ". Hint: %s", accounts->hint);
	message_note("%s", buffer_text(&line));
}

static void write_count(struct output *out, const char *key, uint64_t count)
{
	output_printf(out, "  \"%s\": %" PRIu64 ",\n", key, count);
}

static void write_seconds(struct output *out, const char *key, uint64_t ns)
{
	output_printf(out, "  \"%s\": %.6f,\n", key, seconds(ns));
}

static void write_stacks(struct output *out, const struct accounts *accounts)
{
	output_puts(out, "  \"incomplete\": {");
	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++)
		output_printf(out, "%s\n    \"%s\": %" PRIu64, stop == STOP_NO_TABLE ? "" : ",",
			      stop_cause(stop)->key, accounts->stops[stop]);
	output_puts(out, "\n  },\n");
	write_count(out, "complete", accounts->samples - accounts_incomplete(accounts));
	write_count(out, "without_user_stack", accounts->stops[STOP_NO_USER_STACK]);
	write_count(out, "unwound_in_kernel", accounts->samples - accounts->finished_in_user);
	write_count(out, "finished_in_user", accounts->finished_in_user);
	output_printf(out,
		      "  \"after_first_second\": { \"samples\": %" PRIu64 ", \"unwound_in_kernel\": %" PRIu64
		      ", \"finished_in_user\": %" PRIu64 " },\n",
		      accounts->settled_samples,
		      accounts->settled_samples - accounts->settled_finished_in_user,
		      accounts->settled_finished_in_user);
	write_count(out, "frames", accounts->frames);
	write_count(out, "named_frames", accounts->named_frames);
}

struct error *accounts_save(const struct accounts *accounts, const struct push_counts *pushed,
			    const char *path)
{
	CLEANUP(output_abandon) struct output out = { 0 };

	TRY(output_open(&out, path, false));
	output_puts(&out, "{\n");
	write_count(&out, "samples", accounts->samples);
	write_count(&out, "lost", accounts_lost(accounts));
	output_printf(&out,
		      "  \"lost_by_cause\": { \"ring_full\": %" PRIu64 ", \"backlog\": %" PRIu64
		      ", \"too_many_threads\": %" PRIu64 " },\n",
		      accounts->lost_to_full_ring, accounts->lost_to_backlog,
		      accounts->lost_to_full_thread_table);
	write_stacks(&out, accounts);
	write_count(&out, "throttles", accounts->throttles);
	write_count(&out, "event_losses", accounts->event_losses);
	write_count(&out, "tables_built", accounts->tables_built);
	write_count(&out, "tables_refused", accounts->tables_refused);
	write_seconds(&out, "duration_seconds", accounts->duration_ns);
	write_seconds(&out, "sampled_cpu_seconds", accounts->sampled_cpu_ns);
	if (accounts->has_target_cpu)
		write_seconds(&out, "target_cpu_seconds", accounts->target_cpu_ns);
	if (pushed) {
		write_count(&out, "windows_pushed", pushed->sent);
		write_count(&out, "windows_dropped", pushed->dropped);
	}
	write_seconds(&out, "cpu_seconds", accounts->own_cpu_ns);
	write_count(&out, "peak_rss_bytes", accounts->peak_rss_bytes);
	write_count(&out, "bpf_bytes", accounts->bpf_bytes);
	output_puts(&out, "  \"hint\": ");
	json_write_string(&out, accounts->hint);
	output_puts(&out, "\n}\n");
	return output_commit(&out);
}
