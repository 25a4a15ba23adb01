/* Adds profiles together, in one unit. merge_times.c puts them on one clock. */
#include "profile/merge.h"

#include "profile/copier.h"
#include "profile/values.h"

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

	if (into->unit == UNIT_SAMPLES)
		into->event = common_text(copier, into->event, from->event, "cpu-clock");
	else
		into->event = into->event ?: copier_string(copier, from->event);
	into->target = common_text(copier, into->target, from->target, "several targets");
	into->system = common_text(copier, into->system, from->system, "several systems");
	into->arch = common_text(copier, into->arch, from->arch, "mixed");
	into->memory.kind = into->memory.kind ?: from->memory.kind;
	into->memory.sample_bytes = MAX(into->memory.sample_bytes, from->memory.sample_bytes);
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

/* `copier` is NULL for the sum itself. */
static struct merge_input describe_input(struct merger *merger, const struct profile *input,
					 struct copier *copier)
{
	struct merge_input noted = { input->start_unix_ns, input->duration_ns,
				     .target =
					     copier ? copier_string(copier, input->target) : input->target };
	string_id host = input->processes.len ? input->processes.items[0].host : 0;

	VEC_EACH(process, &input->processes)
		host = process->host == host ? host : 0;
	noted.host = profile_string(merger->sum, profile_text(input, host));
	if (profile_has_live_values(input))
		merger_place_live(merger, &noted, copier);
	return noted;
}

static void note_input(struct merger *merger, const struct profile *input, struct merge_input noted)
{
	noted.end_sample = merger->sum->samples.len;
	noted.end_spell = merger->sum->spells.len;
	VEC_EACH(range, &input->recorded)
		VEC_PUSH(&noted.recorded, *range);
	if (!noted.recorded.len)
		VEC_PUSH(&noted.recorded, (struct time_range){ 0, input->duration_ns });
	merger->cut_ns +=
		input->stats.measured_ns - MIN(input->stats.measured_ns, profile_recorded_ns(input));
	merger->has_input_without_duration |= profile_weight_count(input) && !profile_recorded_ns(input);
	VEC_PUSH(&merger->inputs, noted);
}

/* `copier` is NULL for the sum itself. */
static void note_members(struct merger *merger, const struct profile *input, struct copier *copier)
{
	uint32_t index = merger->inputs.len;
	uint64_t recorded_ns = profile_recorded_ns(input);

	for (container_id id = 1; id < input->containers.len; id++)
		VEC_PUSH(&merger->containers,
			 (struct merge_member){ copier ? copier_container(copier, id) : id, index,
						input->containers.items[id].measured_ns ?: recorded_ns });
	for (process_id id = 0; id < input->processes.len; id++) {
		uint32_t id_plus_one = copier ? copier->processes[id] : id + 1;

		if (id_plus_one && input->processes.items[id].pid)
			VEC_PUSH(&merger->processes, (struct merge_member){ id_plus_one - 1, index, 0 });
	}
}

void merger_init(struct merger *merger, struct profile *sum)
{
	*merger = (struct merger){ .sum = sum };
	if (is_blank(sum))
		return;
	merger->measure = profile_measure_name(sum);
	note_members(merger, sum, NULL);
	note_input(merger, sum, describe_input(merger, sum, NULL));
}

/* The sum of a value that some input lacks would be incomplete. */
static void keep_common_values(struct merger *merger, struct copier *copier)
{
	struct profile *sum = merger->sum;
	bool is_kept[MAX_EXTRA_VALUES] = { 0 };

	for (size_t i = 0; i < sum->extra_values.len;) {
		size_t source = copier_find_value(copier, &sum->extra_values.items[i]);

		if (source < copier->from->extra_values.len) {
			copier->value_sources[i++] = source;
			is_kept[source] = true;
		} else {
			INTERN(&merger->dropped_values, &sum->extra_values.items[i].type);
			profile_remove_extra_value(sum, i);
		}
	}
	for (size_t i = 0; i < copier->from->extra_values.len; i++) {
		string_id type = copier_string(copier, copier->from->extra_values.items[i].type);

		if (!is_kept[i])
			INTERN(&merger->dropped_values, &type);
	}
}

static struct error *check_alike(struct merger *merger, const struct profile *from)
{
	const struct profile *sum = merger->sum;
	const char *own = profile_measure_name(from), *common = measure_common_name(merger->measure, own);

	if (sum->unit != from->unit ||
	    (sum->unit == UNIT_EVENTS && strcmp(profile_unit_name(sum), profile_unit_name(from)) != 0))
		return error_hint(error_new("cannot add %.200s to %.200s", profile_unit_name(from),
					    profile_unit_name(sum)),
				  "only profiles of one unit can be merged; report them one by one");
	if (!common)
		return error_hint(error_new("cannot add %.200s to %.200s", own, merger->measure),
				  "only profiles of one kind can be merged; report them one by one");
	merger->has_unclear_kind |= strcmp(own, merger->measure) != 0;
	merger->measure = common;
	return NULL;
}

static void copy_entries(struct copier *copier, double factor, bool is_outdated)
{
	const struct profile *from = copier->from;
	size_t timed = is_outdated ? 0 : from->samples.len;

	for (size_t i = 0; i < timed; i++) {
		struct profile_sample sample = from->samples.items[i];

		sample.weight *= factor;
		copier_add_sample(copier, i, sample);
	}
	for (size_t i = timed; i < profile_entry_count(from); i++) {
		double values[MAX_EXTRA_VALUES];
		struct profile_total total = copier_entry(copier, i, values);

		total.weight *= factor;
		total.longest *= factor;
		if (is_outdated)
			profile_clear_live(copier->into, &total, values);
		profile_add_total_with(copier->into, total, values);
	}
}

struct error *merger_add(struct merger *merger, const struct profile *from)
{
	struct profile *sum = merger->sum;
	CLEANUP(copier_free) struct copier copier;

	copier_init(&copier, sum, from);
	if (is_blank(from))
		return NULL;
	if (merger->inputs.len) {
		TRY(check_alike(merger, from));
		keep_common_values(merger, &copier);
	} else {
		sum->unit = from->unit;
		sum->lacks_states = from->lacks_states;
		sum->event = copier_string(&copier, from->event);
		merger->measure = profile_text(sum, profile_string(sum, profile_measure_name(from)));
		copier_all_values(&copier);
	}

	double factor = align_rates(sum, from);

	merge_facts(&copier);

	struct merge_input noted = describe_input(merger, from, &copier);

	copy_entries(&copier, factor, noted.is_outdated);
	VEC_EACH(spell, &from->spells)
		profile_add_spell(sum, *spell);
	note_members(merger, from, &copier);
	note_input(merger, from, noted);
	return NULL;
}

void merger_free(struct merger *merger)
{
	VEC_EACH(input, &merger->inputs) {
		VEC_FREE(&input->recorded);
		VEC_FREE(&input->processes);
	}
	VEC_FREE(&merger->inputs);
	VEC_FREE(&merger->processes);
	VEC_FREE(&merger->containers);
	INTERNED_FREE(&merger->dropped_values);
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
	CLEANUP(merger_free) struct merger merger;

	merger_init(&merger, into);
	TRY(merger_add(&merger, from));
	merger_finish(&merger);
	return NULL;
}
