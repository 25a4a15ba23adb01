/* Writes one thread's samples: their order, the CPU graph, and the columns that only ebprof reads. */
#include <math.h>

#include "base/clock.h"
#include "formats/firefox/write.h"
#include "profile/measure.h"
#include "profile/values.h"

#define NS_DECIMALS 6 /* of a time in milliseconds */

uint64_t firefox_interval_ns(const struct profile *profile)
{
	return profile->period_ns ? profile->period_ns : NS_PER_MS;
}

/* The timeline by time, then the weightless totals, then the other totals. */
static int compare_entries(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	if (MAX(a, b) < profile->samples.len &&
	    profile->samples.items[a].time_ns != profile->samples.items[b].time_ns)
		return COMPARE(profile->samples.items[a].time_ns, profile->samples.items[b].time_ns);
	if (MIN(a, b) >= profile->samples.len &&
	    (a < profile_weight_count(profile)) != (b < profile_weight_count(profile)))
		return COMPARE(b, a);
	return COMPARE(a, b);
}

static void add_row(const struct profile *profile, struct firefox_track *track, uint32_t entry,
		    struct firefox_row row)
{
	VEC_PUSH(&track->rows, row);
	if (profile->extra_values.len) {
		VEC_RESIZE(&track->entries, track->rows.len);
		VEC_LAST(&track->entries) = entry + 1;
	}
}

static uint64_t clamped_ns(double ns)
{
	return ns < 0x1p60 ? (uint64_t)llround(ns) : 1ULL << 60;
}

/*
 * The viewer draws the CPU time of a row evenly over the gap before it. So that a wait is drawn as idle, a
 * row of no weight marks its end, and no gap gets more CPU time than its length: the rest moves on to the
 * next.
 */
static void add_timed_rows(const struct profile *profile, const uint32_t *entries, size_t count,
			   struct firefox_track *track)
{
	double ns_per_weight = (double)profile_ns_per_weight(profile);
	uint64_t owed_ns = 0;

	for (size_t i = 0; i < count; i++) {
		const struct profile_sample *sample = &profile->samples.items[entries[i]];
		struct firefox_row row = { profile_weight_at(profile, entries[i]), sample->time_ns, 0 };
		uint64_t next_ns = i + 1 < count ? profile->samples.items[entries[i + 1]].time_ns
						 : MAX(profile->duration_ns, row.time_ns);

		if (sample->key.state == STATE_RUNNING)
			owed_ns += clamped_ns(sample->weight * ns_per_weight);
		row.cpu_ns = owed_ns;
		if (profile->unit == UNIT_MICROSECONDS && i)
			row.cpu_ns = MIN(owed_ns, row.time_ns - VEC_LAST(&track->rows).time_ns);
		owed_ns -= row.cpu_ns;
		add_row(profile, track, entries[i], row);

		uint64_t wait_ns = MIN(clamped_ns(row.entry.longest * ns_per_weight), next_ns - row.time_ns);

		if (sample->key.state != STATE_RUNNING && wait_ns >= firefox_interval_ns(profile) / 4)
			VEC_PUSH(&track->rows,
				 (struct firefox_row){ { .key = sample->key }, row.time_ns + wait_ns, 0 });
	}
}

void firefox_make_rows(const struct profile *profile, uint32_t *entries, size_t count,
		       struct firefox_track *track)
{
	size_t timed = 0;

	qsort_r(entries, count, sizeof(*entries), compare_entries, (void *)profile);
	while (timed < count && entries[timed] < profile->samples.len)
		timed++;
	track->rows.len = track->entries.len = track->total_count = 0;
	add_timed_rows(profile, entries, timed, track);

	/* Every row needs a time, so totals stand at the end of the window. */
	uint64_t end_ns = MAX(profile->duration_ns, track->rows.len ? VEC_LAST(&track->rows).time_ns : 0);

	for (size_t i = timed; i < count; i++) {
		add_row(profile, track, entries[i],
			(struct firefox_row){ profile_weight_at(profile, entries[i]), end_ns, 0 });
		track->total_count += entries[i] < profile_weight_count(profile);
	}
}

/* Whether a weight in microseconds comes back the same from milliseconds with six decimals. */
static bool is_whole_ns(double weight)
{
	return weight < 1e12 && round(weight * NS_PER_US) / NS_PER_US == weight;
}

static void write_weight(const struct profile *profile, double weight, struct output *out)
{
	if (profile->unit != UNIT_MICROSECONDS)
		output_real(out, weight);
	else if (is_whole_ns(weight))
		output_decimal(out, llround(weight * NS_PER_US), NS_DECIMALS);
	else
		output_real(out, weight / 1000);
}

/* Which columns differ anywhere from their defaults. */
struct needs {
	bool weight, exact_weight, cpu, state, flags, count, labels;
};

static struct needs find_needs(const struct profile *profile, const struct firefox_track *track)
{
	bool is_time = profile->unit == UNIT_MICROSECONDS;
	struct needs needs = { .weight = is_time };

	VEC_EACH(row, &track->rows) {
		needs.weight |= row->entry.weight != 1;
		needs.exact_weight |= is_time && !is_whole_ns(row->entry.weight);
		needs.cpu |= row->entry.key.cpu != NO_CPU;
		needs.state |= row->entry.key.state != STATE_RUNNING;
		needs.flags |= row->entry.key.flags != 0;
		needs.count |= row->entry.count != 1;
		needs.labels |= row->entry.labels != 0;
	}
	return needs;
}

static void write_value_column(const struct profile *profile, const struct firefox_track *track, size_t value,
			       struct output *out)
{
	output_putc(out, '[');
	for (size_t i = 0; i < track->rows.len; i++) {
		uint32_t entry = i < track->entries.len ? track->entries.items[i] : 0;

		if (i)
			output_putc(out, ',');
		output_real(out, entry ? profile_value_at(profile, entry - 1, value) : 0);
	}
	output_putc(out, ']');
}

static void write_extras(const struct profile *profile, const struct firefox_track *track, struct needs needs,
			 struct output *out)
{
	const struct firefox_row *row = track->rows.items;
	size_t len = track->rows.len, totals = track->total_count;

	output_printf(out, ",\"ebprof\":{\"length\":%zu", len);
	if (needs.cpu)
		JSON_WRITE_ARRAY(out, "cpu", i, len, output_integer(out, row[i].entry.key.cpu));
	if (needs.state)
		JSON_WRITE_ARRAY(out, "state", i, len, output_integer(out, row[i].entry.key.state));
	if (needs.flags)
		JSON_WRITE_ARRAY(out, "flags", i, len, output_integer(out, row[i].entry.key.flags));
	if (needs.count)
		JSON_WRITE_ARRAY(out, "count", i, len,
				 output_integer(out, (int64_t)MIN(row[i].entry.count, INT64_MAX)));
	if (needs.exact_weight)
		JSON_WRITE_ARRAY(out, "weight", i, len, output_real(out, row[i].entry.weight));
	if (totals)
		JSON_WRITE_ARRAY(out, "longest", i, totals,
				 output_real(out, row[len - totals + i].entry.longest));
	if (needs.labels)
		JSON_WRITE_ARRAY(out, "labels", i, len, output_integer(out, row[i].entry.labels));
	if (profile->extra_values.len)
		JSON_WRITE_ARRAY(out, "values", value, profile->extra_values.len,
				 write_value_column(profile, track, value, out));
	output_putc(out, '}');
}

void firefox_write_samples(const struct profile *profile, const struct firefox_track *track,
			   const int32_t *stack_rows, struct output *out)
{
	const struct firefox_row *row = track->rows.items;
	size_t len = track->rows.len;
	struct needs needs = find_needs(profile, track);

	output_printf(out, ",\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", len,
		      profile->unit == UNIT_MICROSECONDS ? "tracing-ms"
		      : profile_weighs_bytes(profile)    ? "bytes"
							 : "samples");
	JSON_WRITE_ARRAY(out, "stack", i, len, {
		if (row[i].entry.key.stack)
			output_integer(out, stack_rows[row[i].entry.key.stack]);
		else
			output_puts(out, "null");
	});
	JSON_WRITE_ARRAY(
		out, "timeDeltas", i, len,
		output_decimal(out, (int64_t)(row[i].time_ns - (i ? row[i - 1].time_ns : 0)), NS_DECIMALS));
	if (needs.weight)
		JSON_WRITE_ARRAY(out, "weight", i, len, write_weight(profile, row[i].entry.weight, out));
	else
		output_puts(out, ",\"weight\":null");
	if (profile_measures_cpu(profile) && profile->samples.len)
		JSON_WRITE_ARRAY(out, "threadCPUDelta", i, len,
				 output_integer(out, (int64_t)((row[i].cpu_ns + NS_PER_US / 2) / NS_PER_US)));
	write_extras(profile, track, needs, out);
	output_putc(out, '}');
}
