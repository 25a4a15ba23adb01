/* Adds profiles together, on one clock and in one unit. */
#include "profile/merge.h"

#include "base/clock.h"
#include "profile/copier.h"

uint64_t profile_ns_per_weight(const struct profile *profile)
{
	if (profile->unit == UNIT_MICROSECONDS)
		return NS_PER_US;
	return profile->unit == UNIT_SAMPLES ? profile->period_ns : 0;
}

const char *profile_unit_name(const struct profile *profile)
{
	if (profile->unit == UNIT_EVENTS)
		return profile->event ? profile_text(profile, profile->event) : "events";
	return profile->unit == UNIT_MICROSECONDS ? "microseconds" : "samples";
}

static void scale_weights(struct profile *profile, double factor)
{
	VEC_EACH(sample, &profile->samples)
		sample->weight *= factor;
	VEC_EACH(total, &profile->totals) {
		total->weight *= factor;
		total->longest *= factor;
	}
}

/* Brings `into` to the shorter period, and returns the factor for the weights of `from`. */
static double align_rates(struct profile *into, const struct profile *from)
{
	if (!into->period_ns)
		into->period_ns = from->period_ns;
	if (!from->period_ns || into->unit != UNIT_SAMPLES)
		return 1;
	if (from->period_ns < into->period_ns) {
		scale_weights(into, (double)into->period_ns / (double)from->period_ns);
		into->period_ns = from->period_ns;
	}
	return (double)from->period_ns / (double)into->period_ns;
}

/* Widens the window of `into` to hold both, and returns where in it `from` starts. */
static uint64_t align_windows(struct profile *into, const struct profile *from)
{
	if (!into->start_unix_ns)
		into->start_unix_ns = from->start_unix_ns;
	if (from->start_unix_ns && from->start_unix_ns < into->start_unix_ns) {
		uint64_t earlier_ns = into->start_unix_ns - from->start_unix_ns;

		VEC_EACH(sample, &into->samples)
			sample->time_ns += earlier_ns;
		into->duration_ns += earlier_ns;
		into->start_unix_ns = from->start_unix_ns;
	}

	uint64_t offset_ns = from->start_unix_ns ? from->start_unix_ns - into->start_unix_ns : 0;

	into->duration_ns = MAX(into->duration_ns, offset_ns + from->duration_ns);
	return offset_ns;
}

/* The text that both profiles have, or `mixed` if they differ. */
static string_id common_text(struct copier *copier, string_id ours, string_id theirs, const char *mixed)
{
	theirs = copier_string(copier, theirs);
	if (ours && theirs && ours != theirs)
		return profile_string(copier->into, mixed);
	return ours ? ours : theirs;
}

static void merge_facts(struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *into = copier->into;

	into->event = common_text(copier, into->event, from->event,
				  into->unit == UNIT_MICROSECONDS ? "wall" : "cpu-clock");
	into->target = common_text(copier, into->target, from->target, "several targets");
	into->system = common_text(copier, into->system, from->system, "several systems");
	into->arch = common_text(copier, into->arch, from->arch, "mixed");
	into->stats.samples += from->stats.samples;
	into->stats.lost += from->stats.lost;
	into->stats.incomplete += from->stats.incomplete;
	into->stats.frames += from->stats.frames;
	into->stats.named_frames += from->stats.named_frames;
	into->stats.own_cpu_ns += from->stats.own_cpu_ns;
	into->stats.queued_ns += from->stats.queued_ns;
	if (!into->stats.hint)
		into->stats.hint = copier_string(copier, from->stats.hint);
}

/* An empty folded file has no unit, so it merges with any profile. */
static bool is_blank(const struct profile *profile)
{
	return !profile_entry_count(profile) && !profile->event && !profile->duration_ns;
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
	CLEANUP(copier_free) struct copier copier;

	copier_init(&copier, into, from);
	if (is_blank(from))
		return NULL;
	if (is_blank(into)) {
		into->unit = from->unit;
		copier_all_values(&copier);
	} else if (into->unit == from->unit && !strcmp(profile_unit_name(into), profile_unit_name(from))) {
		copier_common_values(&copier);
	} else {
		return error_hint(
			error_new("cannot add %s to %s", profile_unit_name(from), profile_unit_name(into)),
			"only profiles of one unit can be merged; report them one by one");
	}

	double factor = align_rates(into, from);
	uint64_t offset_ns = align_windows(into, from);

	merge_facts(&copier);
	for (size_t i = 0; i < from->samples.len; i++) {
		struct profile_sample sample = from->samples.items[i];

		sample.time_ns += offset_ns;
		sample.weight *= factor;
		copier_add_sample(&copier, i, sample);
	}
	for (size_t i = from->samples.len; i < profile_entry_count(from); i++) {
		struct profile_total total = profile_weight_at(from, i);

		total.weight *= factor;
		total.longest *= factor;
		copier_add_total(&copier, i, total);
	}
	return NULL;
}
