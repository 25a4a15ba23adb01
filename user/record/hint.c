#include "record/hint.h"

#include <stdio.h>

#include "base/clock.h"

/* A problem that affects a smaller share than these gets no hint. */
#define NOTABLE_LOSS 0.01
#define NOTABLE_INCOMPLETE 0.02
#define NOTABLE_MODULE 0.2

/* Above that of the incomplete stacks which hidden code causes, and below that of a failure of ebprof's. */
#define HIDDEN_CODE_URGENCY 2.5
/* Above that of any missing names: the threads of such a program say little, named or not. */
#define HIDDEN_TASKS_URGENCY 1.01

struct best_hint {
	struct stats *stats;
	double urgency;
};

PRINTF_LIKE(4, 5)
static void offer(struct best_hint *best, double urgency, const char *fix, const char *format, ...)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list arguments;

	if (urgency <= best->urgency)
		return;
	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	if (fix)
		buffer_printf(&text, "; %s", fix);
	best->urgency = urgency;
	snprintf(best->stats->hint, sizeof(best->stats->hint), "%s", buffer_text(&text));
}

static double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static void offer_losses(struct best_hint *best)
{
	const struct stats *stats = best->stats;
	uint64_t lost = stats_lost(stats);
	double share = share_of(lost, stats->samples + lost);

	if (stats->detached_after_ns)
		offer(best, 4, "use --rss, or raise --max-overhead",
		      "--heap cost too much, so the profile covers only the first %.1f s",
		      ns_to_seconds(stats->detached_after_ns));
	if (stats->probe && share >= NOTABLE_LOSS)
		offer(best, 4 * share, "raise -c", "%.0f%% of samples were lost because %s", 100 * share,
		      stats->lost_at_probes > lost / 2 ? "their probes could not be followed"
						       : "ebprof fell behind");
	else if (stats->lost_to_full_thread_table)
		offer(best, 3, "narrow the target", "there were too many threads to follow all their waits");
	else if (share >= NOTABLE_LOSS && stats->tasks.dropped > lost / 2)
		offer(best, 4 * share, NULL,
		      "%.0f%% of the tasks that were chosen kept changing or could not be read, so their time is missing",
		      100 * share);
	else if (share >= NOTABLE_LOSS && stats->lost_waits > lost / 2)
		offer(best, 4 * share, "narrow the target, or give ebprof more CPU",
		      "%.0f%% of the records of waits were lost because ebprof fell behind", 100 * share);
	else if (share >= NOTABLE_LOSS)
		offer(best, 4 * share, "lower -F, or give ebprof more CPU",
		      "%.0f%% of samples were lost because ebprof fell behind", 100 * share);
	if (stats->tasks.problem)
		offer(best, 3, NULL, "%s", stats->tasks.problem);
	if (stats->throttles)
		offer(best, NOTABLE_UNNAMED, "lower -F, or raise kernel.perf_event_max_sample_rate",
		      "the kernel held back some sampling interrupts");
	if (stats->runtimes_refused)
		offer(best, 3, "run ebprof doctor, and record again if it passes",
		      "the kernel refused the BPF code that reads this runtime's frames");
	if (memory_stats_lost_detail(&stats->memory)) {
		CLEANUP(buffer_free) struct buffer text = { 0 };

		memory_stats_describe(&stats->memory, &text);
		offer(best, 3, MEMORY_LIMIT_FIX, "%s", buffer_text(&text));
	}
	if (stats->tables_refused && !(stats->memory.shed >> MEMORY_TABLES & 1))
		offer(best, NOTABLE_LOSS, "raise --table-memory to make their samples cheaper",
		      "some unwind tables did not fit");
}

/* An incomplete stack hides more than an unnamed frame does. */
static double urgency_of_stops(double share)
{
	return share >= NOTABLE_INCOMPLETE ? 2 * share : 0;
}

static void offer_general_stops(struct best_hint *best)
{
	for (enum walk_stop stop = STOP_NO_TABLE; stop < STOP_COUNT; stop++) {
		const struct stop_cause *cause = stop_cause(stop);
		double share = share_of(best->stats->stops[stop], best->stats->samples);

		if (cause->is_general)
			offer(best, urgency_of_stops(share), cause->fix,
			      "%.0f%% of stacks are incomplete: %s", 100 * share, cause->text);
	}
}

static void offer_finding(struct best_hint *best, const struct finding *finding)
{
	double of_samples = share_of(finding->count, best->stats->samples);
	double of_frames = share_of(finding->count, best->stats->frames);

	if (finding->kind == FINDING_STOPS)
		offer(best, urgency_of_stops(of_samples), NULL, "%.0f%% of stacks stop in %s",
		      100 * of_samples, finding->text);
	if (finding->kind == FINDING_UNNAMED && of_frames >= NOTABLE_UNNAMED)
		offer(best, of_frames, NULL, "%.0f%% of frames have no name: %s", 100 * of_frames,
		      finding->text);
	if (finding->kind == FINDING_HIDDEN_CODE && of_samples >= NOTABLE_MODULE)
		offer(best, HIDDEN_CODE_URGENCY, NULL, "%s", finding->text);
	if (finding->kind == FINDING_HIDDEN_INLINES && of_samples >= NOTABLE_MODULE)
		offer(best, of_samples / 2, NULL, "%s", finding->text);
	if (finding->kind == FINDING_HIDDEN_TASKS && of_samples >= NOTABLE_MODULE)
		offer(best, HIDDEN_TASKS_URGENCY, NULL, "%s", finding->text);
	if (finding->kind == FINDING_UNSEEN_TASKS && of_samples >= NOTABLE_MODULE)
		offer(best, NOTABLE_MODULE, NULL, "%s", finding->text);
	if (finding->kind == FINDING_MISSING_DETAIL && of_frames >= NOTABLE_MODULE)
		offer(best, of_frames / 100, NULL, "%s", finding->text);
}

void hint_choose(struct stats *stats)
{
	struct best_hint best = { .stats = stats };

	stats->hint[0] = '\0';
	offer_losses(&best);
	offer_general_stops(&best);
	for (size_t i = 0; i < MAX_FINDINGS; i++)
		offer_finding(&best, &stats->findings.items[i]);
}
