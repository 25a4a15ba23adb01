/* Reads one thread's samples, with the columns that ebprof adds where they are there. */
#include <math.h>

#include "base/clock.h"
#include "formats/firefox/read.h"

#define MAX_MS 4e12 /* over a century, and within 62 bits as nanoseconds */

struct sample_columns {
	struct column stacks, times, weights, labels;
	struct cursor values[MAX_EXTRA_VALUES];
	struct cursor cpus, states, flags, counts, exact_weights, longest;
	bool times_are_deltas;
	int64_t time_ns;
};

static struct column time_column(const struct json *samples, bool *are_deltas)
{
	*are_deltas = json_length(json_member(samples, "timeDeltas"));
	return column_optional(samples, *are_deltas ? "timeDeltas" : "time");
}

void firefox_widen_to_samples(const struct json *samples, double *first_ms, double *last_ms)
{
	bool are_deltas;
	struct column times = time_column(samples, &are_deltas);
	double time = 0;

	while (cursor_left(&times.cells)) {
		time = json_next(&times.cells).real + (are_deltas ? time : 0);
		if (fabs(time) < MAX_MS) {
			*first_ms = MIN(*first_ms, time);
			*last_ms = MAX(*last_ms, time);
		}
	}
}

/* Adding whole nanoseconds keeps a long run of deltas exact. */
static struct error *next_time(struct sample_columns *columns)
{
	struct json_number time = json_next(&columns->times.cells);
	int64_t base_ns = columns->times_are_deltas ? columns->time_ns : 0;

	columns->times.row++;
	if (!time.is_known || fabs(time.real) >= MAX_MS ||
	    fabs((double)base_ns / NS_PER_MS + time.real) >= MAX_MS)
		return column_error(&columns->times, "is not a time");
	columns->time_ns = base_ns + llround(time.real * NS_PER_MS);
	return NULL;
}

static bool is_weight(double weight)
{
	return weight >= 0 && weight <= INPUT_MAX_WEIGHT;
}

static struct error *next_weight(const struct profile *profile, struct sample_columns *columns,
				 double *weight)
{
	struct json_number cell = json_next(&columns->weights.cells),
			   exact = json_next(&columns->exact_weights);

	columns->weights.row++;
	if (columns->weights.is_present && !cell.is_known)
		return column_error(&columns->weights, "is not a number");
	*weight = cell.is_known ? cell.real : 1;
	if (exact.is_known)
		*weight = exact.real;
	else if (profile->unit == UNIT_MICROSECONDS)
		*weight = round(*weight * NS_PER_MS) / NS_PER_US;
	if (is_weight(*weight))
		return NULL;
	return column_error(&columns->weights,
			    *weight < 0 ? "is negative, as in a comparison" : "is too large");
}

static struct error *next_values(const struct profile *profile, struct sample_columns *columns,
				 double *values)
{
	for (size_t i = 0; i < profile->extra_values.len; i++) {
		values[i] = json_next(&columns->values[i]).real;
		if (!is_weight(fabs(values[i])))
			return error_new("samples.ebprof.values[%zu] has a value that is too large", i);
	}
	return NULL;
}

/* A row with a count of 0 only shapes the viewer's graph, or carries extra values. */
static struct error *next_entry(const struct firefox_reader *reader, struct sample_columns *columns,
				struct profile_total *entry)
{
	struct json_number cpu = json_next(&columns->cpus), count = json_next(&columns->counts);
	uint64_t state = json_next(&columns->states).whole;
	uint32_t row;

	TRY(column_next_row(&columns->stacks, reader->stacks.len, true, &row));
	TRY(next_time(columns));
	TRY(next_weight(reader->profile, columns, &entry->weight));
	if (reader->saved)
		TRY(column_next_id(&columns->labels, &reader->labels, &entry->labels));
	if (state >= STATE_COUNT)
		return error_new("a sample has the unknown state %llu", (unsigned long long)state);
	entry->key.stack = row == NO_ROW ? 0 : reader->stacks.items[row];
	entry->key.cpu = cpu.is_whole ? cpu.whole : NO_CPU;
	entry->key.state = state;
	entry->key.flags = json_next(&columns->flags).whole;
	entry->count = count.is_whole ? count.whole : reader->saved || entry->weight > 0;
	return NULL;
}

static struct error *open_value_columns(const struct profile *profile, const struct json *extras, size_t len,
					struct sample_columns *columns)
{
	const struct json *column = json_first_item(json_member(extras, "values"));

	for (size_t i = 0; extras && i < profile->extra_values.len; i++, column = column->next) {
		if (!column || json_length(column) != len)
			return error_new(
				"samples.ebprof.values[%zu] does not have one number for each sample", i);
		columns->values[i] = json_cells(column);
	}
	return NULL;
}

static struct error *open_columns(const struct profile *profile, const struct json *samples,
				  struct sample_columns *columns, size_t *len, size_t *timed)
{
	const struct json *extras = json_member(samples, "ebprof");

	TRY(column_required(samples, "stack", &columns->stacks, len));
	columns->times = time_column(samples, &columns->times_are_deltas);
	columns->weights = column_optional(samples, "weight");
	columns->weights.is_present = json_length(json_member(samples, "weight"));

	/*
	 * When the viewer saves part of a profile, it copies ebprof's columns unchanged. They then no longer
	 * match the rows, and are ignored.
	 */
	if (json_number(json_member(extras, "length")).whole != *len)
		extras = NULL;
	columns->cpus = json_cells(json_member(extras, "cpu"));
	columns->states = json_cells(json_member(extras, "state"));
	columns->flags = json_cells(json_member(extras, "flags"));
	columns->counts = json_cells(json_member(extras, "count"));
	columns->exact_weights = json_cells(json_member(extras, "weight"));
	columns->longest = json_cells(json_member(extras, "longest"));
	*timed = *len - MIN(*len, json_length(json_member(extras, "longest")));
	columns->labels = column_optional(extras, "labels");
	return open_value_columns(profile, extras, *len, columns);
}

/* In a tracing profile, a sample's weight is its duration. */
static void widen_to_end(struct profile *profile, const struct profile_sample *sample)
{
	uint64_t end_ns = sample->time_ns + llround(MIN(sample->weight * NS_PER_US, 0x1p61));

	profile->duration_ns = MAX(profile->duration_ns, end_ns);
}

struct error *firefox_read_samples(struct firefox_reader *reader, const struct json *samples,
				   thread_id thread)
{
	struct sample_columns columns = { 0 };
	int64_t origin_ns = llround(reader->origin_ms * NS_PER_MS);
	size_t len, timed;

	TRY(open_columns(reader->profile, samples, &columns, &len, &timed));
	for (size_t row = 0; row < len; row++) {
		struct profile_total entry = { .key.thread = thread };
		double values[MAX_EXTRA_VALUES];

		TRY(next_entry(reader, &columns, &entry));
		TRY(next_values(reader->profile, &columns, values));
		if (row >= timed) {
			entry.longest = json_next(&columns.longest).real;
			if (!is_weight(entry.longest))
				return error_new("samples.ebprof.longest has a value that is not a weight");
			profile_add_total_with(reader->profile, entry, values);
		} else if (entry.count) {
			struct profile_sample sample = { entry.key, MIN(entry.count, UINT32_MAX),
							 MAX(columns.time_ns - origin_ns, 0), entry.weight };

			profile_add_sample_with(reader->profile, sample, entry.labels, values);
			if (!reader->saved && reader->profile->unit == UNIT_MICROSECONDS)
				widen_to_end(reader->profile, &sample);
		} else {
			entry.weight = 0;
			profile_add_total_with(reader->profile, entry, values);
		}
	}
	return NULL;
}
