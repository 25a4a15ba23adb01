#include "record/tracker/stacks.h"

#include "record/tracker/jit_module.h"
#include "record/tracker/runtime_threads.h"

static struct recent_chain *chain_entry(struct stacks *stacks, uint64_t hash)
{
	if (!stacks->recent_chains)
		stacks->recent_chains = xcalloc(RECENT_CHAINS, sizeof(*stacks->recent_chains));
	return &stacks->recent_chains[hash % RECENT_CHAINS];
}

static bool recall_chain(struct stacks *stacks, uint64_t hash, node_id *node)
{
	const struct recent_chain *recent = chain_entry(stacks, hash);

	if (recent->hash != hash || recent->window_serial != (uint32_t)stacks->window->serial)
		return false;
	*node = recent->node;
	return true;
}

static void remember_chain(struct stacks *stacks, uint64_t hash, node_id node)
{
	*chain_entry(stacks, hash) = (struct recent_chain){ hash, node, stacks->window->serial };
}

static uint64_t hash_callers(const __u64 *frames, size_t count, uint64_t context)
{
	return hash_bytes(frames + 1, (count - 1) * sizeof(*frames), 0) ^ hash_word(context);
}

node_id stacks_add_label(struct stacks *stacks, node_id node, const char *label)
{
	struct place place = { .module = module_cache_fixed(stacks->frames.modules, MODULE_LABEL),
			       .label = profile_string(stacks->window->profile, label) };

	return window_push(stacks->window, node, place);
}

static struct place kernel_place(struct stacks *stacks, const struct sample *sample, size_t index)
{
	const struct sample_record *record = sample->record;
	enum module_kind kind = record->flags & RECORD_TRACED ? MODULE_TRACED_KERNEL : MODULE_KERNEL;
	bool is_return_address = index || record->type != RECORD_SAMPLE;

	return (struct place){ .module = module_cache_fixed(stacks->frames.modules, kind),
			       .addr = sample->kernel_frames[index] - is_return_address };
}

static node_id add_kernel_frames(struct stacks *stacks, node_id node, const struct sample *sample)
{
	size_t count = sample->record->kernel_frames;

	if (!count)
		return node;

	uint64_t hash = hash_callers(sample->kernel_frames, count, pack_pair(node, sample->record->flags));

	if (!recall_chain(stacks, hash, &node)) {
		for (size_t i = count - 1; i > 0; i--)
			node = window_push(stacks->window, node, kernel_place(stacks, sample, i));
		remember_chain(stacks, hash, node);
	}
	return window_push(stacks->window, node, kernel_place(stacks, sample, 0));
}

/* Whether the same addresses must mean the same whole stack as they did before. */
static bool is_repeatable(const struct process *process, const struct sample_record *record)
{
	const struct process_extras *extras = process->owner_data;

	return record->stop == STOP_ROOT && !(extras && process_runtimes_have_frames(&extras->runtimes)) &&
	       process->space.last_death_ns <= MIN(record->time_ns, record->list_time_ns);
}

static void resolve(struct stacks *stacks, struct process *process, const struct sample *sample,
		    const struct unwind_state *asleep)
{
	struct frames *frames = &stacks->frames;
	struct window *window = stacks->window;

	frames_resolve(frames, process, sample, asleep);
	if (frames->places.len && sample->record->type != RECORD_WAIT_WAKE)
		window_module(window, VEC_LAST(&frames->places).module)->stops[frames->stop]++;
	runtime_frames_merge(&stacks->runtime_frames, frames, process, sample, window);
}

static uint64_t hash_place(uint64_t hash, const struct place *place)
{
	return runtime_mix(hash, place->addr ^ hash_word(place->module->serial << 32 | place->detail));
}

/* A new stack mostly starts as the one before it did, and those frames need no search in the tree. */
static node_id push_callers(struct stacks *stacks, node_id node, const struct place *places, size_t count)
{
	/* Inverted, or it would cancel out against a module that has the same number as the window. */
	uint64_t hash = hash_word(~pack_pair(stacks->window->serial, node));

	if (stacks->last_callers.len < count)
		VEC_RESIZE(&stacks->last_callers, count);
	for (size_t i = count - 1; i > 0; i--) {
		struct last_caller *last = &stacks->last_callers.items[count - 1 - i];

		hash = hash_place(hash, &places[i]);
		if (last->hash != hash)
			*last = (struct last_caller){ hash, window_push(stacks->window, node, places[i]) };
		node = last->node;
	}
	return node;
}

/* All places but the leaf, for stacks that their addresses alone do not decide, such as Python's. */
static node_id add_callers(struct stacks *stacks, node_id node, const struct place *places, size_t count)
{
	uint64_t hash = hash_word(~(uint64_t)node);

	for (const struct place *place = places + 1; place < places + count; place++)
		hash = hash_place(hash, place);
	if (recall_chain(stacks, hash, &node))
		return node;
	node = push_callers(stacks, node, places, count);
	remember_chain(stacks, hash, node);
	return node;
}

static node_id add_user_frames(struct stacks *stacks, struct process *process, const struct sample *sample,
			       const struct unwind_state *asleep)
{
	const struct sample_record *record = sample->record;
	struct frames *frames = &stacks->frames;
	struct window *window = stacks->window;
	uint64_t hash = 0;
	node_id node = 0;

	if (is_repeatable(process, record)) {
		const struct process_extras *extras = process->owner_data;
		/* Generated code at the same addresses may be other code in another time slot. */
		uint32_t time_slot = extras ? jit_module_time_slot(extras->jit, record) : 0;
		struct place leaf;

		hash = hash_callers(sample->user_frames, record->user_frames,
				    hash_word(pack_pair(time_slot, process->serial)) +
					    process->space.last_death_ns);
		if (recall_chain(stacks, hash, &node) &&
		    frames_locate(frames, process, record, sample->user_frames[0], &leaf)) {
			frames->stop = STOP_ROOT;
			frames->finished_in_user = false;
			return window_push(window, node, leaf);
		}
	}

	resolve(stacks, process, sample, asleep);
	node = stop_is_complete(frames->stop) ? 0 : stacks_add_label(stacks, 0, INCOMPLETE_FRAME_NAME);
	if (!frames->places.len)
		return node;
	node = add_callers(stacks, node, frames->places.items, frames->places.len);
	if (hash && frames->stop == STOP_ROOT)
		remember_chain(stacks, hash, node);
	return window_push(window, node, frames->places.items[0]);
}

node_id stacks_add(struct stacks *stacks, struct process *process, const struct sample *sample,
		   const struct unwind_state *asleep)
{
	struct stats *stats = &stacks->window->stats;
	node_id node = add_user_frames(stacks, process, sample, asleep);

	stats->samples++;
	stats->stops[stacks->frames.stop]++;
	stats->finished_in_user += stacks->frames.finished_in_user;
	if (sample->record->time_ns >= stacks->settled_ns) {
		stats->settled_samples++;
		stats->settled_finished_in_user += stacks->frames.finished_in_user;
	}
	return add_kernel_frames(stacks, node, sample);
}

node_id stacks_add_waker(struct stacks *stacks, node_id node, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	const char *name = record->pid ? record->thread_name : "an outside task";
	AUTO_FREE char *label = xasprintf("[woken by %.*s]", TASK_NAME_SIZE,
					  record->flags & RECORD_IN_INTERRUPT ? "interrupt" : name);

	node = stacks_add_label(stacks, node, label);
	for (size_t i = 0; i < record->kernel_frames; i++)
		node = window_push(stacks->window, node, kernel_place(stacks, sample, i));
	if (!record->user_frames)
		return node;
	resolve(stacks, stacks_process(stacks, sample), sample, NULL);
	VEC_EACH(place, &stacks->frames.places)
		node = window_push(stacks->window, node, *place);
	return stop_is_complete(stacks->frames.stop) ? node
						     : stacks_add_label(stacks, node, INCOMPLETE_FRAME_NAME);
}

struct process *stacks_process(struct stacks *stacks, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	struct process *process = processes_of_record(stacks->frames.modules->processes, record);
	struct cursor attachments = sample->attachments;
	const struct attachment_record *arguments = attachment_next(&attachments, ATTACHMENT_ARGUMENTS);

	if (arguments) {
		process_set_command_line(process, (const char *)(arguments + 1),
					 MIN(arguments->address, arguments->size));
	} else if (!process->command_line && record->start_stack && !process->ended_ns &&
		   (record->user_frames || stacks->reads_command_lines)) {
		CLEANUP(buffer_free) struct buffer text = { 0 };

		stacks->frames.host->read_task_file(stacks->frames.host, record->tid, "cmdline", &text);
		if (!processes_confirm(stacks->frames.modules->processes, process))
			buffer_truncate(&text, 0);
		process_set_command_line(process, text.data, text.len);
	}
	return process;
}

thread_id stacks_thread(struct stacks *stacks, const struct sample_record *record, const char *command_line)
{
	thread_id thread;

	if (!window_find_thread(stacks->window, record, &thread)) {
		placement_id placement = container_registry_place(stacks->containers, record->cgroup_id,
								  record->cgroup_v1_id, (pid_t)record->pid);

		thread = window_add_thread(stacks->window, record, placement, command_line);
	}
	runtime_threads_name(&stacks->frames, record, stacks->window, thread);
	return thread;
}

void stacks_free(struct stacks *stacks)
{
	frames_free(&stacks->frames);
	runtime_frames_free(&stacks->runtime_frames);
	program_labels_free(&stacks->labels);
	free(stacks->recent_chains);
	VEC_FREE(&stacks->last_callers);
}
