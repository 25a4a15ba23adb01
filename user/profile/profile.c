#include "profile/profile.h"

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->max_samples = SIZE_MAX;
	profile_string(profile, "");
	profile_module(profile, (struct profile_module){ 0 });
	profile_container(profile, (struct profile_container){ 0 });
	profile_stack(profile, 0, UINT32_MAX);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	interner_free(&profile->strings);
	INTERNED_FREE(&profile->modules);
	INTERNED_FREE(&profile->functions);
	INTERNED_FREE(&profile->frames);
	INTERNED_FREE(&profile->stacks);
	INTERNED_FREE(&profile->containers);
	INTERNED_FREE(&profile->processes);
	INTERNED_FREE(&profile->threads);
	INTERNED_FREE(&profile->totals);
	VEC_FREE(&profile->samples);
	free(profile);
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

function_id profile_function(struct profile *profile, struct profile_function function)
{
	return INTERN(&profile->functions, &function);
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

frame_id profile_label(struct profile *profile, const char *name)
{
	struct profile_function label = { .name = profile_string(profile, name), .kind = KIND_LABEL };
	struct profile_frame frame = { .address = NO_ADDRESS, .function = profile_function(profile, label) };

	return profile_frame(profile, frame);
}

static struct profile_total total_of(const struct profile_sample *sample)
{
	return (struct profile_total){ sample->key, sample->count, sample->weight,
				       sample->weight / sample->count };
}

void profile_add_sample(struct profile *profile, struct profile_sample sample)
{
	sample.count = MAX(sample.count, 1);
	if (profile->samples.len < profile->max_samples)
		VEC_PUSH(&profile->samples, sample);
	else
		profile_add_total(profile, total_of(&sample));
}

void profile_add_total(struct profile *profile, struct profile_total total)
{
	struct profile_total empty = { .key = total.key };
	uint32_t id = INTERN_BY_PREFIX(&profile->totals, &empty, sizeof(struct sample_key));
	struct profile_total *sum = &profile->totals.items[id];

	sum->count += total.count;
	sum->weight += total.weight;
	sum->longest = MAX(sum->longest, total.longest);
}

struct profile_total profile_weight_at(const struct profile *profile, size_t index)
{
	if (index < profile->samples.len)
		return total_of(&profile->samples.items[index]);
	return profile->totals.items[index - profile->samples.len];
}

double profile_total_weight(const struct profile *profile)
{
	double sum = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++)
		sum += profile_weight_at(profile, i).weight;
	return sum;
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = { "running", "sleeping", "io", "runnable",
							"throttled" };

	return names[state];
}
