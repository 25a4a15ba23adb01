#include "record/async/slices.h"

#include <math.h>

#define RUNNING_FRAME_NAME "[running]"

static enum walk_stop add_addresses(struct stacks *stacks, struct process *process,
				    const struct reading *reading, const struct async_task *task)
{
	struct frames *frames = &stacks->frames;
	struct place place;

	VEC_EACH(address, &task->addresses) {
		if (!frames_locate(frames, process, reading->record, *address, &place))
			return STOP_NO_MAPPING;
		VEC_PUSH(&frames->places, place);
	}
	if (!task->is_incomplete)
		return STOP_ROOT;
	return frames->places.len >= MAX_TASK_FRAMES ? STOP_TOO_DEEP : STOP_BAD_FRAME;
}

/* The functions of a read that was given up are named too, because their text comes only once. */
static void add_entries(struct stacks *stacks, const struct reading *reading, const struct found_task *found)
{
	struct runtime_codes *codes = &stacks->runtime_frames.codes;
	struct cursor attachments = cursor_over(found->attachments.data, found->attachments.len);
	struct module *named = module_cache_fixed(stacks->frames.modules, MODULE_RUNTIME);
	const struct attachment_record *attachment;

	runtime_codes_begin(codes, reading->record, attachments);
	while ((attachment = attachment_next(&attachments, ATTACHMENT_RUNTIME_FRAMES))) {
		const struct runtime_entry *entries = (const struct runtime_entry *)(attachment + 1);
		bool counts = found->result == TASK_READ &&
			      (const char *)attachment >= found->attachments.data + found->given_up_bytes;

		for (size_t i = 0; i < attachment->size / sizeof(*entries); i++) {
			struct known_code *known =
				runtime_codes_find(codes, reading->instance, &entries[i], reading->memory);

			if (!counts)
				continue;

			frame_id frame = known ? 0
					       : runtime_unknown_frame(reading->instance->file->runtime,
								       stacks->window);

			if (!known || runtime_code_frame(known, entries[i].position, stacks->window, &frame))
				VEC_PUSH(&stacks->frames.places, (struct place){ named, .frame = frame });
		}
	}
}

static node_id add_state(struct stacks *stacks, node_id node, const struct async_task *task)
{
	if (task->state == STATE_RUNNING)
		return task->entry_end ? stacks_add_label(stacks, node, RUNNING_FRAME_NAME) : node;
	if (task->state == STATE_RUNNABLE)
		return stacks_add_label(stacks, node, "[runnable]");
	node = stacks_add_label(stacks, node, task_reason_frame(task->reason));
	return stacks_add_label(stacks, node, "[sleeping]");
}

/* Its frames so far are in stacks->frames.places. */
static struct slice_entry entry_of(struct stacks *stacks, struct process *process,
				   const struct reading *reading, const struct found_task *found)
{
	const struct async_task *task = &found->task;
	const place_list *places = &stacks->frames.places;
	struct cursor attachments = cursor_over(found->attachments.data, found->attachments.len);
	struct slice_entry entry = { .state = task->state };
	enum walk_stop stop = add_addresses(stacks, process, reading, task);

	stacks->window->stats.samples++;
	stacks->window->stats.stops[stop]++;
	cursor_take(&attachments, found->given_up_bytes);
	entry.labels = program_labels_add(&stacks->labels, stacks->window, attachments);
	if (found->creator_label)
		entry.stack = entry.creator = stacks_add_label(stacks, 0, found->creator_label);
	if (stop != STOP_ROOT)
		entry.stack = stacks_add_label(stacks, 0, INCOMPLETE_FRAME_NAME);
	for (size_t i = places->len; i > 0; i--)
		entry.stack = window_push(stacks->window, entry.stack, places->items[i - 1]);
	entry.stack = add_state(stacks, entry.stack, task);
	if (task->state == STATE_RUNNING && task->entry_end) {
		entry.entry_start = task->entry_start - reading->instance->bias;
		entry.entry_end = task->entry_end - reading->instance->bias;
	}
	return entry;
}

void slices_charge(struct slices *slices, struct stacks *stacks, struct process *process,
		   const struct reading *reading, bool counts_running)
{
	struct task_stats *stats = &stacks->window->stats.tasks;
	uint64_t now_ns = MAX(reading->record->time_ns, slices->charged_ns);
	double microseconds = (double)(now_ns - slices->charged_ns) / NS_PER_US;

	slices->charged_ns = now_ns;
	stats->rounds++;
	stats->changed += reading->changes;
	for (size_t i = 0; i < reading->found_count; i++) {
		const struct found_task *found = &reading->found.items[i];

		stacks->frames.places.len = 0;
		if (found->attachments.len)
			add_entries(stacks, reading, found);
		stats->read += found->result == TASK_READ;
		stats->dropped += found->result == TASK_CHANGED || found->result == TASK_UNREADABLE;
		if (found->result != TASK_READ || (found->task.state == STATE_RUNNING && !counts_running))
			continue;

		struct slice_entry entry = entry_of(stacks, process, reading, found);
		uint32_t id = INTERN_BY_PREFIX(&slices->slice, &entry, offsetof(struct slice_entry, creator));

		slices->slice.items[id].weight += microseconds * found->stands_for;
	}
}

void slices_note_cpu_sample(struct slices *slices, struct cpu_sample sample)
{
	if (slices->cpu_samples.len == 2 * (size_t)RECENT_CPU_SAMPLES) {
		slices->cpu_samples.len = RECENT_CPU_SAMPLES;
		memcpy(slices->cpu_samples.items, slices->cpu_samples.items + RECENT_CPU_SAMPLES,
		       RECENT_CPU_SAMPLES * sizeof(*slices->cpu_samples.items));
	}
	VEC_PUSH(&slices->cpu_samples, sample);
}

/* Whether the frame just inside the stack's root is in the function that the task began with. */
static bool is_sample_of(const struct window *window, node_id stack, const struct slice_entry *entry)
{
	const struct window_node *nodes = window->nodes.items;

	while (nodes[nodes[stack].parent].parent)
		stack = nodes[stack].parent;
	if (!nodes[stack].parent ||
	    window_place(window, nodes[nodes[stack].parent].location).module->kind != MODULE_FILE)
		return false;

	struct place place = window_place(window, nodes[stack].location);

	return place.module->kind == MODULE_FILE && place.addr >= entry->entry_start &&
	       place.addr < entry->entry_end;
}

static node_id copy_under(struct window *window, node_id root, node_id stack)
{
	VEC(uint32_t) locations = { 0 };

	for (; stack; stack = window->nodes.items[stack].parent)
		VEC_PUSH(&locations, window->nodes.items[stack].location);
	while (locations.len)
		root = window_push(window, root, window_place(window, locations.items[--locations.len]));
	VEC_FREE(&locations);
	return root;
}

/* A sample stands for as many tasks as it takes to fit its weight into the slice. */
static void add_sample(const struct slices *slices, struct window *window, struct sample_key key,
		       label_id labels, double weight)
{
	double slice_us = (double)(slices->charged_ns - slices->slice_start_ns) / NS_PER_US;
	struct profile_sample sample = { key, .time_ns = slices->slice_start_ns, .weight = round(weight) };

	if (sample.weight < 1)
		return;
	sample.count = (uint32_t)MIN(ceil((sample.weight - 1) / slice_us), UINT32_MAX);
	window_add_sample_with(window, sample, labels);
}

/* Shares a running task's time among the slice's CPU samples of such tasks, or gives it to the latest one. */
static void add_entry(const struct slices *slices, struct window *window, thread_id thread,
		      const struct slice_entry *entry)
{
	struct sample_key key = { thread, entry->stack, NO_CPU, entry->state, 0 };
	VEC(struct cpu_sample) matching = { 0 };

	for (size_t i = slices->cpu_samples.len; entry->entry_end && i > 0; i--) {
		const struct cpu_sample *sample = &slices->cpu_samples.items[i - 1];

		if (matching.len && sample->time_ns < slices->slice_start_ns)
			break;
		if (is_sample_of(window, sample->stack, entry))
			VEC_PUSH(&matching, *sample);
	}
	if (!matching.len)
		add_sample(slices, window, key, entry->labels, entry->weight);
	VEC_EACH(sample, &matching) {
		key.stack = copy_under(window, entry->creator, sample->stack);
		add_sample(slices, window, key, sample->labels, entry->weight / (double)matching.len);
	}
	VEC_FREE(&matching);
}

void slices_end_slice(struct slices *slices, struct stacks *stacks, const struct sample_record *record,
		      const char *command_line)
{
	thread_id thread = slices->slice.len ? stacks_thread(stacks, record, command_line) : 0;

	VEC_EACH(entry, &slices->slice)
		add_entry(slices, stacks->window, thread, entry);
	INTERNED_FREE(&slices->slice);
	slices->slice_start_ns = slices->charged_ns;
}

void slices_free(struct slices *slices)
{
	INTERNED_FREE(&slices->slice);
	VEC_FREE(&slices->cpu_samples);
}
