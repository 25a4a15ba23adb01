/*
 * Live values in a merge. A later window of a target holds all of an earlier one's memory that is still live,
 * so it replaces the earlier one. Different targets and hosts are added.
 */
#include "base/hashmap.h"
#include "profile/copier.h"
#include "profile/merge.h"
#include "profile/values.h"

static uint64_t moment_in(const struct merge_input *input, uint64_t divisor)
{
	return input->start_unix_ns + input->duration_ns / divisor;
}

/* Two commands of one name that run side by side are two targets. A window without samples names no host. */
static bool follows(const struct merge_input *later, const struct merge_input *earlier)
{
	bool is_same_host = (later->host && later->host == earlier->host) || !later->processes.len ||
			    !earlier->processes.len;

	return is_same_host && later->target && later->target == earlier->target &&
	       later->start_unix_ns > moment_in(earlier, 2);
}

/* As in a recording, a process that was killed with more than is left later is what to look at. */
static bool replaces(const struct merge_input *input, const struct merge_input *other)
{
	bool is_later = moment_in(input, 1) >= moment_in(other, 1);
	const struct merge_input *earlier = is_later ? other : input, *later = is_later ? input : other;

	return is_later != (earlier->memory.was_killed && earlier->weight > later->weight);
}

static bool has_any(const struct merge_input *input, const struct hashmap *processes)
{
	VEC_EACH(id, &input->processes)
		if (hashmap_get(processes, *id))
			return true;
	return false;
}

/* The timeline is about to lose that input's samples, and the later inputs move up. */
static void outdate(struct merger *merger, struct merge_input *old)
{
	struct profile *sum = merger->sum;
	AUTO_FREE bool *drops = xcalloc(sum->processes.len + 1, sizeof(*drops));
	size_t sample = 0, kept = 0;

	VEC_EACH(id, &old->processes)
		drops[*id] = true;
	VEC_EACH(input, &merger->inputs) {
		for (; sample < input->end_sample; sample++)
			kept += !drops[sum->threads.items[sum->samples.items[sample].key.thread].process];
		input->end_sample = kept;
	}
	profile_drop_live(sum, drops);
	old->is_outdated = true;
}

void merger_place_live(struct merger *merger, struct merge_input *input, struct copier *copier)
{
	const struct profile *from = copier ? copier->from : merger->sum;
	CLEANUP(hashmap_free) struct hashmap known = { 0 };

	input->memory = from->memory;
	input->weight = profile_weight_is_live(from) ? profile_total_weight(from) : 0;
	for (process_id id = 0; id < from->processes.len; id++) {
		VEC_PUSH(&input->processes, copier ? copier_process(copier, id) : id);
		if (from->processes.items[id].pid)
			hashmap_put(&known, VEC_LAST(&input->processes), true);
	}
	merger->unplaced_inputs += input->processes.len && !known.len;
	VEC_EACH(other, &merger->inputs) {
		if (other->is_outdated || input->is_outdated ||
		    !(follows(input, other) || follows(other, input) || has_any(other, &known)))
			continue;
		merger->outdated_inputs++;
		if (replaces(input, other))
			outdate(merger, other);
		else
			input->is_outdated = true;
	}
}

void merger_finish_live(struct merger *merger)
{
	struct profile_memory *sum = &merger->sum->memory;
	struct profile_memory all = { sum->kind, sum->sample_bytes, .is_at_exit = true, .was_killed = true,
				      .has_kernel_figures = true };

	VEC_EACH(input, &merger->inputs) {
		const struct profile_memory *part = &input->memory;

		if (input->is_outdated)
			continue;
		all.gathered_ns = MAX(all.gathered_ns, part->gathered_ns);
		all.is_at_exit &= part->is_at_exit;
		all.was_killed &= part->was_killed;
		all.has_kernel_figures &= part->has_kernel_figures;
		all.kernel_before += part->kernel_before;
		all.kernel_after += part->kernel_after;
		all.kernel_age_ns = MAX(all.kernel_age_ns, part->kernel_age_ns);
		all.file_growth += part->file_growth;
	}
	*sum = all;
}
