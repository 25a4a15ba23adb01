#include "profile/values.h"

#include "profile/copier.h"

char *value_event_name(const char *type, const char *unit)
{
	return *unit && strcmp(unit, "count") != 0 ? xasprintf("%s" VALUE_UNIT_SEPARATOR "%s", type, unit)
						   : xstrdup(type);
}

struct error *profile_weigh_by(const struct profile *profile, size_t value, struct profile **weighed)
{
	const char *type = profile_text(profile, profile->extra_values.items[value].type);
	AUTO_FREE char *event =
		value_event_name(type, profile_text(profile, profile->extra_values.items[value].unit));
	CLEANUP(profile_free_indirect) struct profile *copy = profile_new();
	CLEANUP(copier_free) struct copier copier;

	copier_init(&copier, copy, profile);
	copier_facts(&copier);
	copy->unit = UNIT_EVENTS;
	copy->event = profile_string(copy, event);
	copy->period_ns = 0;
	copy->lacks_states = false;
	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		entry.weight = profile_value_at(profile, i, value);
		entry.count = MAX(entry.count, 1);
		entry.longest = entry.weight / (double)entry.count;
		if (entry.weight < 0)
			return error_new("a sample's %s is negative, so it cannot be the weight", type);
		if (entry.weight > 0)
			copier_add_total(&copier, i, entry);
	}
	*weighed = TAKE(copy);
	return NULL;
}
