/* When the recording began, its CPU use over time, and the verdicts on bursts and stalls. */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "profile/time/episodes.h"
#include "profile/time/load.h"
#include "reports/summary/parts.h"
#include "reports/summary/tally.h"

#define MIN_BARS 8
#define MAX_BARS 40
#define TEXT_COLUMNS 57 /* of the line, beside the bars */
#define MIN_BAR_NS (50 * NS_PER_MS)
#define MAX_LOST_DIVISOR 100
#define MIN_SCORE 0.4
#define SCORE_TOLERANCE 0.05
#define REGULAR_SHARE 0.2 /* by which the spacing of regular episodes may differ */

const char *summary_bar(double share)
{
	static const char *const bars[] = { "_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

	return share >= 0 && share <= 1 ? bars[(size_t)ceil(8 * share)] : "?";
}

void summary_time(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	CLEANUP(load_free) struct load load = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (profile->start_unix_ns)
		buffer_printf(&line, "From %s", readable_date(profile->start_unix_ns).text);
	if (load_is_known(profile))
		load_measure(&load, profile, MIN_BAR_NS, MIN(summary->width - TEXT_COLUMNS, MAX_BARS));

	double peak = load_peak(&load);

	if (load.bin_count >= MIN_BARS && peak > 0) {
		buffer_puts(&line, line.len ? ", CPU use: " : "CPU use: ");
		for (size_t bin = 0; bin < load.bin_count; bin++)
			buffer_puts(&line, summary_bar(load.cores[bin] / peak));
		buffer_printf(&line, " up to %.2f cores", peak);
	}
	summary_paragraph(summary, 2, "%s", buffer_text(&line));
}

/* By path: its share of the time inside the episodes, less its share of the time outside. */
static double *score_paths(const struct profile *profile, const stack_id *paths, const time_ranges *episodes)
{
	double *scores = xcalloc(profile->stacks.len, sizeof(*scores));
	double sums[2] = { 0 };

	VEC_EACH(sample, &profile->samples)
		sums[!episodes_at(episodes, sample->time_ns)] +=
			sample->key.state == STATE_RUNNING ? sample->weight : 0;
	VEC_EACH(sample, &profile->samples) {
		bool is_outside = !episodes_at(episodes, sample->time_ns);

		if (sample->key.state == STATE_RUNNING && sample->weight > 0)
			scores[paths[sample->key.stack]] +=
				(is_outside ? -1 : 1) * sample->weight / sums[is_outside];
	}
	for (stack_id id = profile->stacks.len - 1; id; id--)
		scores[paths[profile->stacks.items[id].parent]] += scores[id];
	return scores;
}

/* Of the calls that set the bursts apart equally well, the outermost and the innermost. The program's own
 * come first. */
static void append_burst_cause(struct buffer *text, const struct summary *summary,
			       const time_ranges *episodes)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE stack_id *paths = episodes_paths(profile);
	AUTO_FREE double *scores = score_paths(profile, paths, episodes);
	struct chain_link outer = { 0 }, inner = { 0 };
	double best = MIN_SCORE;

	for (stack_id id = 1; id < profile->stacks.len; id++)
		best = MAX(best, scores[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		struct chain_link link = summary_link(summary, id);

		if (scores[id] < best - SCORE_TOLERANCE || link.is_unnamed || link.owner == OWNER_NONE ||
		    function_is_startup(profile, profile_leaf(profile, id)))
			continue;
		outer = link.owner > outer.owner ? link : outer;
		inner = link.owner >= inner.owner ? link : inner;
	}
	if (!outer.name)
		return;
	buffer_puts(text, " in ");
	readable_append_name(text, inner.name, 40);
	if (strcmp(inner.name, outer.name) != 0) {
		buffer_puts(text, " under ");
		readable_append_name(text, outer.name, 40);
	}
}

/* Where threads waited for about the length of a stall, if the profile has waits. */
static void append_stall_cause(struct buffer *text, const struct summary *summary,
			       const time_ranges *episodes)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally sites = { 0 };

	for (size_t i = 0; summary->wait_parts && i < profile->samples.len; i++) {
		const struct profile_sample *wait = &profile->samples.items[i];
		double length_ns = fmin(wait->weight * NS_PER_US / wait->count, (double)profile->duration_ns);
		const struct time_range *stall =
			episodes_at(episodes, wait->time_ns + (uint64_t)(length_ns / 2));
		stack_id site = summary->wait_parts[wait->key.stack].site;

		if (stall && site && fabs(log2(length_ns / (double)(stall->end_ns - stall->start_ns))) <= 1)
			tally_add(&sites, profile_leaf(profile, site)->name, wait->weight);
	}
	tally_sort(&sites);
	if (!sites.len)
		return;
	buffer_puts(text, " in ");
	readable_append_name(text, profile_text(profile, sites.items->key), 40);
}

/* 0 unless all the spacings are alike. */
static double regular_spacing(const time_ranges *episodes)
{
	/* The start of the recording may have cut the first. */
	size_t first = episodes->items[0].start_ns < MIN_BAR_NS;

	if (episodes->len < first + 2)
		return 0;

	double mean = ns_to_seconds(VEC_LAST(episodes).start_ns - episodes->items[first].start_ns) /
		      (double)(episodes->len - first - 1);

	for (size_t i = first + 1; i < episodes->len; i++)
		if (fabs(ns_to_seconds(episodes->items[i].start_ns - episodes->items[i - 1].start_ns) -
			 mean) > REGULAR_SHARE * mean)
			return 0;
	return mean;
}

/* In the terms of the profile before any --time that this summary has. */
static struct figure range_option(const struct summary *summary, struct time_range range)
{
	uint64_t start_ns = summary->profile->start_unix_ns, from_ns = summary->view->from_ns;
	struct figure figure;

	if (summary->view->from_clock.is_given)
		snprintf(figure.text, sizeof(figure.text), "%.10sT%.11s,%.11s",
			 readable_date(start_ns + range.start_ns).text,
			 readable_clock(start_ns + range.start_ns).text,
			 readable_clock(start_ns + range.end_ns).text);
	else
		snprintf(figure.text, sizeof(figure.text), "%.2f,%.2f",
			 ns_to_seconds(from_ns + range.start_ns), ns_to_seconds(from_ns + range.end_ns));
	return figure;
}

static void episode_verdict(struct summary *summary, enum episode_kind kind)
{
	const struct profile *profile = summary->profile;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	time_ranges episodes = { 0 };

	episodes_find(profile, kind, &episodes);
	if (!episodes.len)
		return;

	struct time_range longest = episodes.items[0];
	const char *noun = kind == EPISODE_BURST ? "burst" : "stall";

	VEC_EACH(episode, &episodes)
		if (episode->end_ns - episode->start_ns > longest.end_ns - longest.start_ns)
			longest = *episode;
	if (episodes.len == 1)
		buffer_printf(&text, "a %s of ", noun);
	else
		buffer_printf(&text, "%zu %ss of up to ", episodes.len, noun);
	buffer_puts(&text,
		    readable_time(round(100 * ns_to_seconds(longest.end_ns - longest.start_ns)) / 100).text);
	(kind == EPISODE_BURST ? append_burst_cause : append_stall_cause)(&text, summary, &episodes);
	if (regular_spacing(&episodes) > 0)
		buffer_printf(&text, ", %s apart", readable_time(regular_spacing(&episodes)).text);
	if (profile->start_unix_ns)
		buffer_printf(&text, ", %sat %s", episodes.len > 1 ? "the longest " : "",
			      readable_clock(profile->start_unix_ns + longest.start_ns).text);

	if (kind == EPISODE_STALL && !summary->wait_parts)
		VERDICT(summary, "%s: hardly anything ran, so try --wall", buffer_text(&text));
	else
		VERDICT(summary, "%s: see --time %s", buffer_text(&text),
			range_option(summary, longest).text);
	VEC_FREE(&episodes);
}

void summary_time_verdicts(struct summary *summary)
{
	const struct view *view = summary->view;
	const struct profile_stats *stats = &summary->profile->stats;

	episode_verdict(summary, EPISODE_BURST);
	/* Samples that were dropped leave gaps too. */
	if (!view->focus.len && !view->only.len && !view->ignore.len &&
	    stats->lost <= stats->samples / MAX_LOST_DIVISOR)
		episode_verdict(summary, EPISODE_STALL);
}
