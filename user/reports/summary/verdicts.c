/* The conclusions that a profile's figures allow, in words. */
#include "base/clock.h"
#include "reports/summary/async.h"
#include "reports/summary/memory.h"
#include "reports/summary/parts.h"

#define MAX_CONTAINER_VERDICTS 3
#define THROTTLED_SHARE 0.05 /* of periods */
#define PRESSURE_SHARE 0.2   /* of the window */
#define QUEUED_SHARE 0.25    /* of the time that threads wanted to run */
#define BLOCKED_CORES 0.5
#define SATURATED_SHARE 0.9
#define MIN_JUDGED_SECONDS 0.2
#define FEW_SAMPLES 50

static bool is_throttled(const struct profile_container *container)
{
	return container->throttled_periods &&
	       (double)container->throttled_periods >= THROTTLED_SHARE * (double)container->periods;
}

/* A container's figures cannot be cut to a range of time. */
static const char *scope_of(const struct summary *summary, const struct profile_container *container)
{
	return container->measured_ns > profile_recorded_ns(summary->profile) ? " (in the whole recording)"
									      : "";
}

static bool throttling_verdict(struct summary *summary, const struct profile_container *container)
{
	AUTO_FREE char *name = readable_container(summary->profile, container);
	AUTO_FREE char *quota = xasprintf(", quota %g CPU", (double)container->quota_millicores / 1000);

	if (!is_throttled(container))
		return false;
	VERDICT(summary, "%.120s: throttled in %s of %s periods%s%s", name,
		readable_count((double)container->throttled_periods).text,
		readable_count((double)container->periods).text, container->quota_millicores ? quota : "",
		scope_of(summary, container));
	return true;
}

/* Throttling counts as pressure too, but is reported by its own verdict. */
static bool pressure_verdict(struct summary *summary, const struct profile_container *container)
{
	AUTO_FREE char *name = readable_container(summary->profile, container);
	double share = readable_pressure(summary->profile, container);

	if (is_throttled(container) || share < PRESSURE_SHARE)
		return false;
	VERDICT(summary, "%.120s: under CPU pressure, waiting for a CPU %.0f%% of the time%s", name,
		100 * share, scope_of(summary, container));
	return true;
}

static int by_throttling(const void *left, const void *right)
{
	const struct profile_container *a = left, *b = right;

	return COMPARE(b->throttled_ns, a->throttled_ns) ?: COMPARE(b->pressure_ns, a->pressure_ns);
}

static bool container_verdicts(struct summary *summary)
{
	size_t count = summary->profile->containers.len, given = 0;
	AUTO_FREE struct profile_container *sorted =
		xmemdup(summary->profile->containers.items, count * sizeof(*sorted));

	qsort(sorted, count, sizeof(*sorted), by_throttling);
	for (size_t i = 0; i < count && given < MAX_CONTAINER_VERDICTS; i++)
		given += throttling_verdict(summary, &sorted[i]);
	for (size_t i = 0; i < count && given < MAX_CONTAINER_VERDICTS; i++)
		given += pressure_verdict(summary, &sorted[i]);
	return given > 0;
}

static void saturation_verdict(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE double *weights = xcalloc(profile->threads.len + 1, sizeof(*weights));
	size_t saturated = 0;
	thread_id busiest = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		weights[total.key.thread] += total.weight * summary->seconds_per_weight / summary->seconds;
	}
	for (thread_id id = 0; id < profile->threads.len; id++) {
		if (!profile->threads.items[id].tid || weights[id] < SATURATED_SHARE)
			continue;
		busiest = id;
		saturated++;
	}
	if (saturated == 1)
		VERDICT(summary, "CPU-bound: thread %u (%.40s) ran %.0f%% of the time",
			profile->threads.items[busiest].tid,
			profile_text(profile, profile->threads.items[busiest].name),
			MIN(100 * weights[busiest], 100));
	else if (saturated)
		VERDICT(summary, "CPU-bound: %zu threads each ran nearly all of the time", saturated);

	AUTO_FREE char *gil = summary_gil_verdict(summary);

	if (gil)
		VERDICT(summary, "%s", gil);
}

static bool queue_verdict(struct summary *summary, double seconds, double cpu_seconds)
{
	double queued = ns_to_seconds(summary->profile->stats.queued_ns);

	if (queued < PRESSURE_SHARE * seconds || queued < QUEUED_SHARE * (queued + cpu_seconds))
		return false;
	VERDICT(summary,
		"short of CPU: it ran for %s, and waited %s for a CPU; try --wall, or -a to see who has it",
		readable_time(cpu_seconds).text, readable_time(queued).text);
	return true;
}

/* The stats still count the samples that a filter has dropped, or that were lost. They cannot be cut. */
static void cpu_verdicts(struct summary *summary, bool is_starved, bool has_episodes)
{
	const struct profile_stats *stats = &summary->profile->stats;
	const struct view *view = summary->view;
	bool is_part = view_narrows_target(view) || stats->measured_ns;

	if (is_part && (view->focus.len || view->only.len || view->ignore.len))
		return;

	double seconds = summary->seconds;
	double samples = is_part ? summary->running
				 : MAX(summary->running, (double)stats->samples + (double)stats->lost);
	double cores = samples * summary->seconds_per_weight / seconds;

	is_starved = is_starved || queue_verdict(summary, seconds, samples * summary->seconds_per_weight);
	if (cores >= BLOCKED_CORES)
		saturation_verdict(summary);
	else if (!is_starved && !has_episodes)
		VERDICT(summary,
			"mostly blocked: try --wall, which tells sleep from I/O and waiting for a CPU");
}

void summary_verdicts(struct summary *summary)
{
	const struct profile *profile = summary->profile;

	summary_container_memory_verdicts(summary);
	if (summary_is_of_memory(profile)) {
		summary_memory_verdicts(summary);
		return;
	}

	bool is_starved = container_verdicts(summary);
	size_t before = summary->verdicts.len;

	if (summary->tasks) {
		task_summary_verdicts(summary);
		return;
	}
	summary_time_verdicts(summary);
	if (summary->waiting + summary->never_woke > 0)
		summary_wait_verdicts(summary);
	else if (profile->unit == UNIT_SAMPLES && profile_measures_cpu(profile) &&
		 summary->seconds >= MIN_JUDGED_SECONDS)
		cpu_verdicts(summary, is_starved, summary->verdicts.len > before);
	summary_activity_verdicts(summary);

	if (summary->running + summary->waiting + summary->never_woke == 0)
		VERDICT(summary, "there are no samples");
	else if (profile->unit == UNIT_SAMPLES && profile->period_ns && summary->running < FEW_SAMPLES)
		VERDICT(summary, "so few samples give rough shares: record for longer, or raise -F");
}
