/* The samples of a profile: the timeline, the totals, and the labels and extra values beside them. */
#include "profile/profile.h"

void profile_add_extra_value(struct profile *profile, string_id type, string_id unit)
{
	VEC_PUSH(&profile->extra_values, (struct extra_value){ .type = type, .unit = unit });
}

void profile_remove_extra_value(struct profile *profile, size_t value)
{
	struct extra_value *removed = &profile->extra_values.items[value];

	for (enum entry_table table = 0; table < ENTRY_TABLE_COUNT; table++)
		VEC_FREE(&removed->columns[table]);
	memmove(removed, removed + 1, (--profile->extra_values.len - value) * sizeof(*removed));
}

/* A column ends at its last value that is not 0. */
static void add_values(struct profile *profile, enum entry_table table, size_t row, const double *values)
{
	for (size_t i = 0; values && i < profile->extra_values.len; i++) {
		__auto_type column = &profile->extra_values.items[i].columns[table];

		if (values[i] == 0)
			continue;
		VEC_RESIZE(column, MAX(column->len, row + 1));
		column->items[row] += values[i];
	}
}

static bool has_values(const struct profile *profile, const double *values)
{
	for (size_t i = 0; values && i < profile->extra_values.len; i++)
		if (values[i] != 0)
			return true;
	return false;
}

static struct profile_total total_of(const struct profile_sample *sample, label_id labels)
{
	return (struct profile_total){ sample->key, labels, sample->count, sample->weight,
				       sample->weight / sample->count };
}

void profile_add_sample_with(struct profile *profile, struct profile_sample sample, label_id labels,
			     const double *values)
{
	size_t row = profile->samples.len;

	sample.count = MAX(sample.count, 1);
	if (row >= profile->max_samples) {
		profile_add_total_with(profile, total_of(&sample, labels), values);
		return;
	}
	VEC_PUSH(&profile->samples, sample);
	add_values(profile, ENTRIES_TIMED, row, values);
	if (labels) {
		VEC_RESIZE(&profile->sample_labels, row + 1);
		profile->sample_labels.items[row] = labels;
	}
}

void profile_add_total_with(struct profile *profile, struct profile_total total, const double *values)
{
	bool is_weightless = !total.count && total.weight == 0;

	if (is_weightless && !has_values(profile, values))
		return;

	total_table *table = is_weightless ? &profile->weightless : &profile->totals;
	struct profile_total empty = { .key = total.key, .labels = total.labels };
	uint32_t row = INTERN_BY_PREFIX(table, &empty, offsetof(struct profile_total, count));
	struct profile_total *sum = &table->items[row];

	sum->count += total.count;
	sum->weight += total.weight;
	sum->longest = MAX(sum->longest, total.longest);
	add_values(profile, is_weightless ? ENTRIES_WEIGHTLESS : ENTRIES_TOTALS, row, values);
}

void profile_add_sample(struct profile *profile, struct profile_sample sample)
{
	profile_add_sample_with(profile, sample, 0, NULL);
}

void profile_add_total(struct profile *profile, struct profile_total total)
{
	profile_add_total_with(profile, total, NULL);
}

/* Turns an index into the list of all entries into a row of the returned table. */
static enum entry_table locate(const struct profile *profile, size_t *index)
{
	if (*index < profile->samples.len)
		return ENTRIES_TIMED;
	*index -= profile->samples.len;
	if (*index < profile->totals.len)
		return ENTRIES_TOTALS;
	*index -= profile->totals.len;
	return ENTRIES_WEIGHTLESS;
}

struct profile_total profile_weight_at(const struct profile *profile, size_t index)
{
	switch (locate(profile, &index)) {
	case ENTRIES_TIMED:
		return total_of(&profile->samples.items[index],
				index < profile->sample_labels.len ? profile->sample_labels.items[index] : 0);
	case ENTRIES_TOTALS:
		return profile->totals.items[index];
	default:
		return profile->weightless.items[index];
	}
}

double profile_value_at(const struct profile *profile, size_t index, size_t value)
{
	const __auto_type column = &profile->extra_values.items[value].columns[locate(profile, &index)];

	return index < column->len ? column->items[index] : 0;
}

double profile_total_weight(const struct profile *profile)
{
	double sum = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++)
		sum += profile_weight_at(profile, i).weight;
	return sum;
}

/* Totals whose new keys are equal become one, so the table is built again. */
static void rekey_totals(struct profile *profile, enum entry_table which, const thread_id *threads,
			 const stack_id *stacks)
{
	total_table *table = which == ENTRIES_TOTALS ? &profile->totals : &profile->weightless;
	total_table old = *table;
	size_t width = profile->extra_values.len;
	AUTO_FREE double *values = xcalloc(old.len * width + 1, sizeof(*values));

	for (size_t i = 0; i < width; i++) {
		__auto_type column = &profile->extra_values.items[i].columns[which];

		for (size_t row = 0; row < column->len; row++)
			values[row * width + i] = column->items[row];
		column->len = 0;
	}
	*table = (total_table){ 0 };
	for (size_t row = 0; row < old.len; row++) {
		struct profile_total total = old.items[row];

		total.key.thread = threads[total.key.thread];
		total.key.stack = stacks[total.key.stack];
		profile_add_total_with(profile, total, &values[row * width]);
	}
	INTERNED_FREE(&old);
}

void profile_rekey(struct profile *profile, const thread_id *threads, const stack_id *stacks)
{
	VEC_EACH(sample, &profile->samples) {
		sample->key.thread = threads[sample->key.thread];
		sample->key.stack = stacks[sample->key.stack];
	}
	rekey_totals(profile, ENTRIES_TOTALS, threads, stacks);
	rekey_totals(profile, ENTRIES_WEIGHTLESS, threads, stacks);
}
