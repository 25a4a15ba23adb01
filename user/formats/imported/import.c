#include "formats/imported/import.h"

#include "base/clock.h"
#include "profile/measure.h"
#include "profile/values.h"

#define MAX_QUOTED 60
#define MAX_LISTED 5
#define NO_COLUMN SIZE_MAX

uint32_t import_series(struct import *import, struct import_series series)
{
	return INTERN_BY_PREFIX(&import->series, &series, sizeof(series.key));
}

thread_id import_thread(struct import *import, uint32_t pid, string_id process, uint32_t tid, string_id name)
{
	process_id id =
		profile_process(import->profile, (struct profile_process){ .pid = pid, .name = process });

	return profile_thread(import->profile, (struct profile_thread){ id, tid, name });
}

struct error *import_check_growth(const struct import *import)
{
	return input_check_growth(import->in, profile_table_bytes(import->profile) +
						      import->samples.len * sizeof(struct import_sample));
}

struct error *import_add(struct import *import, struct import_sample sample)
{
	if (!(sample.weight >= 0 && sample.weight <= INPUT_MAX_WEIGHT))
		return error_new("the weight %.15g is %s", sample.weight,
				 sample.weight < 0 ? "negative" : "too large");
	if (sample.weight > 0) {
		import->series.items[sample.series].samples++;
		VEC_PUSH(&import->samples, sample);
	}
	return import_check_growth(import);
}

void import_skip_line(struct import *import, const char *line)
{
	if (!import->skipped_lines++)
		import->first_skipped = xasprintf("line %zu: %.*s", import->in->failed_line, MAX_QUOTED,
						  line + strspn(line, " \t"));
}

static const struct import_series *choose_weight(const struct import *import)
{
	const struct import_series *best = NULL;

	VEC_EACH(series, &import->series)
		if (!series->is_ignored && series->samples &&
		    (!best || (series->is_preferred == best->is_preferred ? series->samples > best->samples
									  : series->is_preferred)))
			best = series;
	return best;
}

static uint64_t ns_per_weight(const struct import_series *series)
{
	return series->unit == UNIT_MICROSECONDS ? NS_PER_US : series->period_ns;
}

static const char *series_name(const struct import *import, const struct import_series *series)
{
	return profile_text(import->profile, series->name ?: series->key);
}

static void declare_value(struct import *import, const struct import_series *series)
{
	struct profile *profile = import->profile;
	AUTO_FREE char *type = xstrdup(series_name(import, series));
	char *separator = strstr(type, VALUE_UNIT_SEPARATOR);
	const char *unit = ns_per_weight(series) ? "nanoseconds" : "count";

	if (separator) {
		*separator = '\0';
		unit = separator + strlen(VALUE_UNIT_SEPARATOR);
	}
	profile_add_extra_value(profile, profile_string(profile, type), profile_string(profile, unit));
}

/* Sets the column of each series among the extra values. */
static void declare_values(struct import *import, const struct import_series *weight, size_t *columns)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	size_t others = 0;

	for (size_t i = 0; i < import->series.len; i++) {
		const struct import_series *series = &import->series.items[i];

		columns[i] = NO_COLUMN;
		if (series == weight || series->is_ignored || !series->samples)
			continue;
		if (others < MAX_EXTRA_VALUES) {
			columns[i] = others;
			declare_value(import, series);
		}
		if (others < MAX_LISTED)
			buffer_printf(
				&names, "%s%.*s", others ? ", " : "", MAX_QUOTED,
				profile_text(import->profile, VEC_LAST(&import->profile->extra_values).type));
		others++;
	}
	if (others)
		input_warn(import->in,
			   "it measures several things; its weight is %.*s, and --value shows %s%s",
			   MAX_QUOTED, series_name(import, weight), names.data,
			   others > MAX_LISTED ? ", ..." : "");
	if (others > MAX_EXTRA_VALUES)
		input_warn(import->in, "%zu of them are left out, because a profile holds only %d",
			   others - MAX_EXTRA_VALUES, MAX_EXTRA_VALUES + 1);
}

/* Sets the duration, and returns the time that becomes 0. */
static uint64_t find_window(struct import *import, uint32_t series)
{
	struct profile *profile = import->profile;
	uint64_t first_ns = IMPORT_NO_TIME, end_ns = 0;

	VEC_EACH(sample, &import->samples) {
		if (sample->series != series || sample->time_ns >= IMPORT_MAX_NS)
			continue;

		double length_ns = sample->weight * (double)profile_ns_per_weight(profile);

		first_ns = MIN(first_ns, sample->time_ns);
		end_ns = MAX(end_ns,
			     sample->time_ns + (uint64_t)MIN(MAX(length_ns, 1), (double)IMPORT_MAX_NS));
	}
	if (end_ns)
		profile->duration_ns = end_ns - first_ns;
	return first_ns;
}

static void add_weight(struct profile *profile, const struct import_sample *sample, uint64_t origin_ns)
{
	uint64_t count = profile->unit == UNIT_SAMPLES ? MAX((uint64_t)MIN(sample->weight, 1e12), 1) : 1;

	if (sample->time_ns < IMPORT_MAX_NS)
		profile_add_sample(profile, (struct profile_sample){ .key = sample->key,
								     .time_ns = sample->time_ns - origin_ns,
								     .weight = sample->weight });
	else
		profile_add_total(profile, (struct profile_total){ .key = sample->key,
								   .count = count,
								   .weight = sample->weight });
}

void import_finish(struct import *import)
{
	const struct import_series *weight = choose_weight(import);
	struct profile *profile = import->profile;

	if (import->skipped_lines == 1)
		input_warn(import->in, "left out %s", import->first_skipped);
	else if (import->skipped_lines)
		input_warn(import->in, "left out %zu lines that are not part of a sample, such as %s",
			   import->skipped_lines, import->first_skipped);
	if (!weight)
		return;
	profile->unit = weight->unit;
	profile->event = weight->name;
	profile->period_ns = weight->period_ns;
	profile->lacks_states = weight->lacks_states;

	AUTO_FREE size_t *columns = xcalloc(import->series.len, sizeof(*columns));
	uint64_t origin_ns = find_window(import, weight - import->series.items);
	double values[MAX_EXTRA_VALUES] = { 0 };

	declare_values(import, weight, columns);
	VEC_EACH(sample, &import->samples) {
		const struct import_series *series = &import->series.items[sample->series];
		size_t column = columns[sample->series];

		if (series == weight) {
			add_weight(profile, sample, origin_ns);
		} else if (column != NO_COLUMN) {
			values[column] = sample->weight * (double)MAX(ns_per_weight(series), 1);
			profile_add_total_with(profile, (struct profile_total){ .key = sample->key }, values);
			values[column] = 0;
		}
	}
}

void import_free(struct import *import)
{
	INTERNED_FREE(&import->series);
	VEC_FREE(&import->samples);
	free(import->first_skipped);
}
