#include "profile/profile.h"

#define SAMPLES_PER_SPELL 16

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->max_samples = SIZE_MAX;
	profile_string(profile, "");
	profile_module(profile, (struct profile_module){ 0 });
	profile_mapping(profile, (struct profile_mapping){ 0 });
	profile_container(profile, (struct profile_container){ 0 });
	profile_stack(profile, 0, UINT32_MAX);
	profile_sample_label(profile, (struct sample_label){ .rest = UINT32_MAX });
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	interner_free(&profile->strings);
	INTERNED_FREE(&profile->modules);
	INTERNED_FREE(&profile->mappings);
	INTERNED_FREE(&profile->functions);
	INTERNED_FREE(&profile->frames);
	INTERNED_FREE(&profile->stacks);
	INTERNED_FREE(&profile->containers);
	INTERNED_FREE(&profile->processes);
	INTERNED_FREE(&profile->threads);
	INTERNED_FREE(&profile->labels);
	VEC_FREE(&profile->recorded);
	VEC_FREE(&profile->spells);
	VEC_FREE(&profile->samples);
	INTERNED_FREE(&profile->totals);
	INTERNED_FREE(&profile->weightless);
	VEC_FREE(&profile->sample_labels);
	while (profile->extra_values.len)
		profile_remove_extra_value(profile, profile->extra_values.len - 1);
	VEC_FREE(&profile->extra_values);
	free(profile);
}

void profile_add_spell(struct profile *profile, struct queue_spell spell)
{
	if (profile->spells.len < profile->max_samples / SAMPLES_PER_SPELL)
		VEC_PUSH(&profile->spells, spell);
}

void profile_free_indirect(struct profile **profile)
{
	profile_free(*profile);
}

string_id profile_string(struct profile *profile, const char *text)
{
	return interner_add(&profile->strings, text ? text : "");
}

module_id profile_module(struct profile *profile, struct profile_module module)
{
	return INTERN(&profile->modules, &module);
}

mapping_id profile_mapping(struct profile *profile, struct profile_mapping mapping)
{
	return INTERN(&profile->mappings, &mapping);
}

function_id profile_function(struct profile *profile, struct profile_function function)
{
	function_id id =
		INTERN_BY_PREFIX(&profile->functions, &function, offsetof(struct profile_function, language));

	if (!profile->functions.items[id].language)
		profile->functions.items[id].language = function.language;
	return id;
}

frame_id profile_frame(struct profile *profile, struct profile_frame frame)
{
	return INTERN(&profile->frames, &frame);
}

stack_id profile_stack(struct profile *profile, stack_id parent, frame_id frame)
{
	struct profile_stack stack = { parent, frame };

	return INTERN(&profile->stacks, &stack);
}

struct profile_stack *profile_take_stacks(struct profile *profile)
{
	struct profile_stack *taken = TAKE(profile->stacks.items);

	INTERNED_FREE(&profile->stacks);
	profile_stack(profile, 0, UINT32_MAX);
	return taken;
}

container_id profile_container(struct profile *profile, struct profile_container container)
{
	return INTERN_BY_PREFIX(&profile->containers, &container,
				offsetof(struct profile_container, usage_ns));
}

process_id profile_process(struct profile *profile, struct profile_process process)
{
	return INTERN(&profile->processes, &process);
}

thread_id profile_thread(struct profile *profile, struct profile_thread thread)
{
	return INTERN(&profile->threads, &thread);
}

label_id profile_sample_label(struct profile *profile, struct sample_label label)
{
	return INTERN(&profile->labels, &label);
}

frame_id profile_label(struct profile *profile, const char *name)
{
	struct profile_function label = { .name = profile_string(profile, name), .kind = KIND_LABEL };
	struct profile_frame frame = { .address = NO_ADDRESS, .function = profile_function(profile, label) };

	return profile_frame(profile, frame);
}

#define TABLE_BYTES(table) ((table).len * VEC_ITEM_SIZE(&(table)) + (table).index.capacity * sizeof(uint64_t))

size_t profile_table_bytes(const struct profile *profile)
{
	return TABLE_BYTES(profile->functions) + TABLE_BYTES(profile->frames) + TABLE_BYTES(profile->stacks) +
	       TABLE_BYTES(profile->threads) + TABLE_BYTES(profile->labels) + TABLE_BYTES(profile->totals) +
	       TABLE_BYTES(profile->weightless);
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = { "running", "sleeping", "io", "runnable",
							"throttled" };

	return names[state];
}
