/* The end of a merge: one clock for all inputs, and the time that the sum's rates are to be divided by. */
#include "base/hashmap.h"
#include "profile/merge.h"

static uint64_t later(uint64_t ns, uint64_t offset_ns)
{
	return MIN(ns, UINT64_MAX - offset_ns) + offset_ns;
}

/* Moves the samples and ranges of each input to the sum's clock. One without a start begins at 0. */
static void align_inputs(struct merger *merger)
{
	struct profile *sum = merger->sum;
	size_t sample = 0, spell = 0;

	sum->start_unix_ns = sum->duration_ns = 0;
	VEC_EACH(input, &merger->inputs)
		if (input->start_unix_ns &&
		    (!sum->start_unix_ns || input->start_unix_ns < sum->start_unix_ns))
			sum->start_unix_ns = input->start_unix_ns;
	VEC_EACH(input, &merger->inputs) {
		uint64_t offset_ns = input->start_unix_ns ? input->start_unix_ns - sum->start_unix_ns : 0;

		for (; sample < input->end_sample; sample++)
			sum->samples.items[sample].time_ns += offset_ns;
		for (; spell < input->end_spell; spell++) {
			sum->spells.items[spell].start_ns =
				later(sum->spells.items[spell].start_ns, offset_ns);
			sum->spells.items[spell].end_ns = later(sum->spells.items[spell].end_ns, offset_ns);
		}
		VEC_EACH(range, &input->recorded)
			*range = (struct time_range){ later(range->start_ns, offset_ns),
						      later(range->end_ns, offset_ns) };
		sum->duration_ns = MAX(sum->duration_ns, later(input->duration_ns, offset_ns));
	}
}

static void append_ranges(time_ranges *to, const time_ranges *from)
{
	VEC_EACH(range, from)
		VEC_PUSH(to, *range);
}

static int by_process_and_start(const void *left, const void *right, void *context)
{
	const struct merge_input *inputs = context;
	const struct merge_member *a = left, *b = right;

	return COMPARE(a->id, b->id)
		       ?: COMPARE(inputs[a->input].start_unix_ns, inputs[b->input].start_unix_ns)
		       ?: COMPARE(a->input, b->input);
}

static uint64_t end_of(const struct merge_input *input)
{
	return input->start_unix_ns + input->duration_ns;
}

/* For each input, finds the longest time in which an earlier one recorded one of its processes too. */
static void find_overlaps(struct merger *merger, time_ranges *overlaps)
{
	struct merge_input *inputs = merger->inputs.items;
	CLEANUP(hashmap_free) struct hashmap compared = { 0 };
	const struct merge_member *latest = NULL; /* of this process so far, the one that ends last */

	if (merger->processes.len)
		qsort_r(merger->processes.items, merger->processes.len, sizeof(struct merge_member),
			by_process_and_start, inputs);
	VEC_EACH(process, &merger->processes) {
		const struct merge_input *input = &inputs[process->input];
		bool follows = latest && latest->id == process->id;

		if (!input->start_unix_ns)
			continue;
		if (follows && input->start_unix_ns < end_of(&inputs[latest->input]) &&
		    !hashmap_get(&compared, pack_pair(latest->input, process->input))) {
			time_ranges both = { 0 };

			hashmap_put(&compared, pack_pair(latest->input, process->input), true);
			time_ranges_intersect(&inputs[latest->input].recorded, &input->recorded, &both);
			if (time_ranges_length(&both) > time_ranges_length(&overlaps[process->input])) {
				overlaps[process->input].len = 0;
				append_ranges(&overlaps[process->input], &both);
			}
			VEC_FREE(&both);
		}
		if (!follows || end_of(input) > end_of(&inputs[latest->input]))
			latest = process;
	}
}

/* Samples that were taken twice count twice, so their time must too. Hosts run side by side: one counts. */
static void add_overlaps(struct merger *merger, time_ranges *repeats)
{
	AUTO_FREE time_ranges *overlaps = xcalloc(merger->inputs.len, sizeof(*overlaps));
	CLEANUP(hashmap_free) struct hashmap ns_by_host = { 0 };
	string_id host = 0;

	find_overlaps(merger, overlaps);
	for (size_t i = 0; i < merger->inputs.len; i++) {
		string_id own = merger->inputs.items[i].host;
		uint64_t ns = hashmap_get(&ns_by_host, own) + time_ranges_length(&overlaps[i]);

		hashmap_put(&ns_by_host, own, ns);
		if (ns > merger->repeated_ns) {
			merger->repeated_ns = ns;
			host = own;
		}
	}
	for (size_t i = 0; i < merger->inputs.len; i++) {
		if (merger->inputs.items[i].host == host)
			append_ranges(repeats, &overlaps[i]);
		VEC_FREE(&overlaps[i]);
	}
}

/* Nothing says that an input without a start ran beside another, so its time is added. */
static void find_recorded_time(struct merger *merger)
{
	time_ranges *recorded = &merger->sum->recorded, repeats = { 0 };

	recorded->len = 0;
	VEC_EACH(input, &merger->inputs) {
		time_ranges_unite(&input->recorded, &repeats);
		append_ranges(input->start_unix_ns ? recorded : &repeats, &input->recorded);
	}
	time_ranges_unite(recorded, NULL);
	add_overlaps(merger, &repeats);
	append_ranges(recorded, &repeats);
	VEC_FREE(&repeats);
	if (merger->has_input_without_duration) {
		recorded->len = 0;
		VEC_PUSH(recorded, (struct time_range){ 0 });
	}
	if (!merger->sum->duration_ns ||
	    (recorded->len == 1 && time_ranges_length(recorded) == merger->sum->duration_ns))
		recorded->len = 0;
}

/*
 * A container's figures cover the inputs that have it. A window of the same host and target that lacks it
 * counts too, because there the container was idle.
 */
static void measure_containers(struct merger *merger)
{
	struct profile *sum = merger->sum;
	uint64_t recorded_ns = profile_recorded_ns(sum);
	CLEANUP(hashmap_free) struct hashmap ns_by_series = { 0 };

	VEC_EACH(input, &merger->inputs) {
		uint64_t series = pack_pair(input->host, input->target);

		if (input->host && input->target)
			hashmap_put(&ns_by_series, series,
				    hashmap_get(&ns_by_series, series) +
					    time_ranges_length(&input->recorded));
	}
	VEC_EACH(container, &sum->containers)
		container->measured_ns = 0;
	VEC_EACH(member, &merger->containers)
		sum->containers.items[member->id].measured_ns += member->measured_ns;
	VEC_EACH(member, &merger->containers) {
		const struct merge_input *input = &merger->inputs.items[member->input];
		uint64_t series_ns = hashmap_get(&ns_by_series, pack_pair(input->host, input->target));
		uint64_t *measured_ns = &sum->containers.items[member->id].measured_ns;

		*measured_ns = MAX(*measured_ns, MIN(series_ns, recorded_ns));
	}
	VEC_EACH(container, &sum->containers)
		if (container->measured_ns == recorded_ns)
			container->measured_ns = 0;
}

void merger_finish(struct merger *merger)
{
	if (!merger->inputs.len)
		return;
	align_inputs(merger);
	find_recorded_time(merger);
	measure_containers(merger);
	merger_finish_live(merger);
	merger->sum->stats.measured_ns =
		merger->cut_ns ? profile_recorded_ns(merger->sum) + merger->cut_ns : 0;
}
