#include "profile/values.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/measure.h"

char *value_event_name(const char *type, const char *unit)
{
	return *unit && strcmp(unit, "count") != 0 ? xasprintf("%s" VALUE_UNIT_SEPARATOR "%s", type, unit)
						   : xstrdup(type);
}

double value_ns_per_unit(const char *unit)
{
	static const struct {
		const char *names[2];
		double ns;
	} units[] = {
		{ { "nanoseconds", "ns" }, 1 },
		{ { "microseconds", "us" }, NS_PER_US },
		{ { "milliseconds", "ms" }, NS_PER_MS },
		{ { "seconds", "s" }, NS_PER_SECOND },
	};

	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		if (!strcmp(unit, units[i].names[0]) || !strcmp(unit, units[i].names[1]))
			return units[i].ns;
	return 0;
}

/* Takes a type, or the event that is named after it. */
static bool value_is_live(const char *type)
{
	return text_starts_with(type, "inuse_");
}

char *profile_weight_type(const struct profile *profile)
{
	const char *event = profile_unit_name(profile), *separator = strstr(event, VALUE_UNIT_SEPARATOR);

	if (profile->unit == UNIT_EVENTS)
		return xstrndup(event, separator ? (size_t)(separator - event) : strlen(event));
	if (profile->unit == UNIT_SAMPLES && !profile->period_ns)
		return xstrdup("samples");
	if (profile->unit == UNIT_SAMPLES && !profile->lacks_states)
		return xstrdup("cpu");
	return xstrdup(profile->event ? profile_text(profile, profile->event) : "time");
}

const char *profile_weight_unit(const struct profile *profile)
{
	const char *separator = strstr(profile_unit_name(profile), VALUE_UNIT_SEPARATOR);

	if (separator)
		return separator + strlen(VALUE_UNIT_SEPARATOR);
	return profile_ns_per_weight(profile) ? "nanoseconds" : "count";
}

bool profile_weighs(const struct profile *profile, const char *type)
{
	AUTO_FREE char *own = profile_weight_type(profile);

	return !strcmp(type, own) || (profile->unit == UNIT_SAMPLES && !strcmp(type, "samples"));
}

static const char *type_of(const struct profile *profile, size_t value)
{
	return profile_text(profile, profile->extra_values.items[value].type);
}

bool profile_weight_is_live(const struct profile *profile)
{
	return value_is_live(profile_unit_name(profile));
}

bool profile_has_live_values(const struct profile *profile)
{
	for (size_t i = 0; i < profile->extra_values.len; i++)
		if (value_is_live(type_of(profile, i)))
			return true;
	return profile_weight_is_live(profile);
}

size_t profile_find_value(const struct profile *profile, const char *type)
{
	size_t value = 0;

	while (value < profile->extra_values.len && strcmp(type_of(profile, value), type) != 0)
		value++;
	return value;
}

static struct error *check_sign(const struct profile *profile, size_t value)
{
	for (size_t i = 0; i < profile_entry_count(profile); i++)
		if (profile_value_at(profile, i, value) < 0)
			return error_hint(
				error_new("a sample's %.200s is negative, so it cannot be the weight",
					  type_of(profile, value)),
				"to compare two profiles, use: ebprof diff BEFORE AFTER");
	return NULL;
}

struct error *profile_check_value(const struct profile *profile, const char *type)
{
	size_t value = profile_find_value(profile, type);
	CLEANUP(buffer_free) struct buffer known = { 0 };
	AUTO_FREE char *weight = profile_weight_type(profile);

	if (profile_weighs(profile, type))
		return NULL;
	if (value < profile->extra_values.len)
		return check_sign(profile, value);
	for (size_t i = 0; i < profile->extra_values.len; i++)
		buffer_printf(&known, ", %.60s", type_of(profile, i));
	return error_hint(error_usage("--value: the profile has no value '%.200s'", type), "it has %s%.60s%s",
			  known.len ? "" : "only ", weight, buffer_text(&known));
}

/* Returns the weight that 1 of the value stands for. */
static double take_unit(struct profile *profile, struct extra_value value)
{
	const char *type = profile_text(profile, value.type), *unit = profile_text(profile, value.unit);
	double ns = value_ns_per_unit(unit);
	AUTO_FREE char *event = ns > 0 ? xstrdup(type) : value_event_name(type, unit);

	profile->unit = ns > 0 ? UNIT_MICROSECONDS : UNIT_EVENTS;
	profile->event = profile_string(profile, event);
	profile->period_ns = 0;
	profile->lacks_states = ns > 0 && !event_is_cpu_time(event);
	return ns > 0 ? ns / NS_PER_US : 1;
}

struct error *profile_weigh_by(const struct profile *profile, size_t value, struct profile **weighed)
{
	TRY(check_sign(profile, value));

	AUTO_FREE char *old_type = profile_weight_type(profile);
	struct profile *copy = *weighed = profile_new();
	CLEANUP(copier_free) struct copier copier;

	copier_init(&copier, copy, profile);
	copier_facts(&copier);
	copier_all_values(&copier);

	double factor = take_unit(copy, copy->extra_values.items[value]);

	copy->extra_values.items[value].type = profile_string(copy, old_type);
	copy->extra_values.items[value].unit = profile_string(copy, profile_weight_unit(profile));
	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		double values[MAX_EXTRA_VALUES];
		struct profile_total entry = copier_entry(&copier, i, values);
		double weight = values[value] * factor;

		values[value] = entry.weight * (double)MAX(profile_ns_per_weight(profile), 1);
		entry.key.state = STATE_RUNNING;
		entry.count = weight > 0 ? MAX(entry.count, 1) : 0;
		entry.weight = weight;
		entry.longest = weight / (double)MAX(entry.count, 1);
		profile_add_total_with(copy, entry, values);
	}
	return NULL;
}

/* A sample of small objects stands for `sample_bytes`, and so for as many objects as fit in them. */
double profile_sample_step(const struct profile *profile, size_t index)
{
	double step = (double)profile->memory.sample_bytes;

	if (step == 0 || profile_weighs_bytes(profile))
		return step;

	size_t space = profile_find_value(profile, profile_weight_is_live(profile) ? VALUE_INUSE_SPACE
										   : VALUE_ALLOC_SPACE);
	double bytes = space < profile->extra_values.len ? profile_value_at(profile, index, space) : 0;

	return bytes >= 1 ? step * profile_weight_at(profile, index).weight / bytes : 0;
}

void profile_clear_live(const struct profile *profile, struct profile_total *entry, double *values)
{
	if (profile_weight_is_live(profile))
		*entry = (struct profile_total){ .key = entry->key, .labels = entry->labels };
	for (size_t i = 0; i < profile->extra_values.len; i++)
		if (value_is_live(type_of(profile, i)))
			values[i] = 0;
}

#define MOVE(to, from) ((to) = (from), (from) = (typeof(from)){ 0 })

/* Moves all samples out of the profile. The result has no names, and its extra values have no types. */
static struct profile *take_samples(struct profile *profile)
{
	struct profile *taken = profile_new();

	MOVE(taken->samples, profile->samples);
	MOVE(taken->sample_labels, profile->sample_labels);
	MOVE(taken->totals, profile->totals);
	MOVE(taken->weightless, profile->weightless);
	VEC_EACH(value, &profile->extra_values) {
		VEC_PUSH(&taken->extra_values, *value);
		*value = (struct extra_value){ .type = value->type, .unit = value->unit };
	}
	return taken;
}

void profile_drop_live(struct profile *profile, const bool *by_process)
{
	CLEANUP(profile_free_indirect) struct profile *old = take_samples(profile);

	for (size_t i = 0; i < profile_entry_count(old); i++) {
		struct profile_total entry = profile_weight_at(old, i);
		bool drops = by_process[profile->threads.items[entry.key.thread].process];
		double values[MAX_EXTRA_VALUES];

		for (size_t value = 0; value < old->extra_values.len; value++)
			values[value] = profile_value_at(old, i, value);
		if (drops)
			profile_clear_live(profile, &entry, values);
		if (drops || i >= old->samples.len)
			profile_add_total_with(profile, entry, values);
		else
			profile_add_sample_with(profile, old->samples.items[i], entry.labels, values);
	}
}
