#include "record/allocations/allocations.h"

#include "profile/values.h"
#include "record/target.h"

/* A large process takes this long to exit, and a window may end meanwhile. */
#define LONGEST_EXIT_NS (5 * NS_PER_SECOND)

/* No page has a key with this bit, because the key of a page is a shifted address. */
#define MOVED_KEY (1ULL << 63)
#define MAX_BLOCKS_WITH_MOVED 262144 /* nothing else bounds them in an endless recording */

/* The extra values of a window. Pages have only the first. */
enum {
	ALLOC_SPACE,
	ALLOC_OBJECTS,
	INUSE_OBJECTS,
	VALUE_COUNT,
};

/* A sampled allocation, with the bytes and objects that it stands for. */
struct block {
	uint64_t time_ns;
	uint64_t bytes;
	double objects;
	node_id stack;
	uint32_t task;
	bool is_counted; /* as allocated. That waits, because a page may turn out to be page cache */
};

static bool follows_pages(const struct allocations *allocations)
{
	return allocations->plan->settings->memory == MEMORY_RESIDENT;
}

void allocations_start(struct allocations *allocations)
{
	allocations->start_ns = host_now_ns(allocations->plan->host);
	if (follows_pages(allocations))
		resident_meter_start(&allocations->meter, allocations->plan);
}

static uint32_t pid_of(const struct allocations *allocations, const struct block *block)
{
	return allocations->tasks.items[block->task].record.pid;
}

static void add_to_window(struct allocations *allocations, struct block *block, bool is_live)
{
	struct window *window = allocations->stacks->window;
	const struct allocating_task *task = &allocations->tasks.items[block->task];
	const double values[VALUE_COUNT] = {
		[ALLOC_SPACE] = block->is_counted ? 0 : (double)block->bytes,
		[ALLOC_OBJECTS] = block->is_counted ? 0 : block->objects,
		[INUSE_OBJECTS] = is_live ? block->objects : 0,
	};
	struct profile_sample sample = {
		.key = { .stack = block->stack, .cpu = NO_CPU },
		.time_ns = block->time_ns,
		.weight = is_live ? (double)block->bytes : 0,
	};

	if (block->is_counted && !is_live)
		return;
	if (!window_find_thread(window, &task->record, &sample.key.thread))
		sample.key.thread = stacks_thread(allocations->stacks, &task->record, task->command_line);
	window_add_values(window, sample, values);
	block->is_counted = true;
}

static void forget_exit(struct largest_exit *exit)
{
	VEC_EACH(block, &exit->freed)
		free(*block);
	VEC_FREE(&exit->freed);
	*exit = (struct largest_exit){ 0 };
}

/* Call before the process's blocks are released. */
static void note_exit(struct allocations *allocations, uint32_t pid, uint64_t time_ns, bool was_killed)
{
	uint64_t bytes = hashmap_get(&allocations->bytes_by_pid, pid);

	/* The report of an exit may come before the first page that it frees, and does not say why. */
	if (pid == allocations->exit.pid)
		allocations->exit.was_killed |= was_killed;
	if (bytes <= allocations->exit.bytes)
		return;
	forget_exit(&allocations->exit);
	allocations->exit =
		(struct largest_exit){ time_ns, bytes, pid, was_killed,
				       .reading = resident_meter_before(&allocations->meter, time_ns) };
}

static void add_bytes(struct allocations *allocations, uint32_t pid, int64_t bytes)
{
	hashmap_put(&allocations->bytes_by_pid, pid, hashmap_get(&allocations->bytes_by_pid, pid) + bytes);
}

static void release(struct allocations *allocations, uint64_t key, enum free_cause cause, uint64_t time_ns)
{
	struct block *block = hashmap_get_pointer(&allocations->blocks, key);

	if (!block)
		return;
	if (cause == FREE_AT_EXIT || cause == FREE_AT_KILL)
		note_exit(allocations, pid_of(allocations, block), time_ns, cause == FREE_AT_KILL);
	hashmap_remove(&allocations->blocks, key);
	add_bytes(allocations, pid_of(allocations, block), -(int64_t)block->bytes);
	if (cause != FREE_PAGE_CACHE)
		add_to_window(allocations, block, false);
	if (block->time_ns < allocations->exit.time_ns && cause != FREE_PAGE_CACHE)
		VEC_PUSH(&allocations->exit.freed, block);
	else
		free(block);
}

/* Nothing says where the page went, so it counts as live until its process ends. */
static void note_move(struct allocations *allocations, uint64_t key)
{
	struct block *block = hashmap_get_pointer(&allocations->blocks, key);

	if (!block || allocations->blocks.len > MAX_BLOCKS_WITH_MOVED) {
		release(allocations, key, FREE_ORDINARY, 0);
		return;
	}
	add_to_window(allocations, block, false);
	block->stack = stacks_add_label(allocations->stacks, block->stack, MOVED_FRAME_NAME);
	hashmap_remove(&allocations->blocks, key);
	hashmap_put_pointer(&allocations->blocks, MOVED_KEY | ++allocations->moved_count, block);
}

/* The blocks that no record will free: a heap's, and the pages that were moved. */
static void end_process(struct allocations *allocations, struct process_ending ending)
{
	VEC(uint64_t) keys = { 0 };

	if (!hashmap_get(&allocations->bytes_by_pid, ending.pid))
		return;
	/* If another process is reading this one's memory, the pages are freed later, and by that process. */
	if (!ending.is_exec)
		note_exit(allocations, ending.pid, ending.time_ns, false);
	HASHMAP_EACH(entry, &allocations->blocks)
		if (pid_of(allocations, entry->pointer) == ending.pid &&
		    (!follows_pages(allocations) || entry->key & MOVED_KEY))
			VEC_PUSH(&keys, entry->key);
	VEC_EACH(key, &keys)
		release(allocations, *key, FREE_ORDINARY, ending.time_ns);
	VEC_FREE(&keys);
}

void allocations_note_event(struct allocations *allocations, const struct task_event *event)
{
	if (event->type == EVENT_EXIT || event->type == EVENT_EXEC)
		VEC_PUSH(&allocations->endings,
			 (struct process_ending){ event->time_ns, event->pid, event->type == EVENT_EXEC });
}

static void end_processes_until(struct allocations *allocations, uint64_t time_ns)
{
	size_t done = 0;

	for (; done < allocations->endings.len && allocations->endings.items[done].time_ns <= time_ns; done++)
		end_process(allocations, allocations->endings.items[done]);
	if (!done)
		return;
	allocations->endings.len -= done;
	memmove(allocations->endings.items, allocations->endings.items + done,
		allocations->endings.len * sizeof(*allocations->endings.items));
}

static uint32_t task_of(struct allocations *allocations, const struct sample_record *record,
			const char *command_line)
{
	uint64_t key = pack_pair(stacks_thread(allocations->stacks, record, command_line), record->pid);

	if (!hashmap_get(&allocations->task_by_thread, key)) {
		VEC_PUSH(&allocations->tasks,
			 (struct allocating_task){ *record, xstrdup(command_line ?: "") });
		hashmap_put(&allocations->task_by_thread, key, allocations->tasks.len);
	}
	return hashmap_get(&allocations->task_by_thread, key) - 1;
}

static uint64_t key_of(const struct allocations *allocations, const struct sample_record *record)
{
	return record->allocation.address + (follows_pages(allocations) ? 0 : hash_word(record->pid));
}

static void add_block(struct allocations *allocations, uint64_t key, struct block block)
{
	/* The record that freed the address was lost. */
	release(allocations, key, FREE_ORDINARY, block.time_ns);
	hashmap_put_pointer(&allocations->blocks, key, xmemdup(&block, sizeof(block)));
	add_bytes(allocations, pid_of(allocations, &block), (int64_t)block.bytes);
}

static void take_allocation(struct allocations *allocations, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	const struct allocation_facts *facts = &record->allocation;
	struct process *process = stacks_process(allocations->stacks, sample);
	struct block block = { .time_ns = record->time_ns,
			       .task = task_of(allocations, record, process->command_line),
			       .stack = stacks_add(allocations->stacks, process, sample, NULL) };

	allocations->mean_bytes = MAX(allocations->mean_bytes, facts->mean_bytes);
	if (follows_pages(allocations)) {
		/* The parts of a huge page can be freed one by one. */
		block.bytes = facts->mean_bytes;
		for (uint64_t i = 0; i * facts->mean_bytes < facts->size; i++)
			add_block(allocations, key_of(allocations, record) + i, block);
		resident_meter_note(&allocations->meter, process, facts->size);
		return;
	}
	block.bytes = MAX(facts->size, facts->mean_bytes);
	block.objects = (double)block.bytes / (double)MAX(facts->size, 1);
	if (facts->address)
		add_block(allocations, key_of(allocations, record), block);
	else
		add_to_window(allocations, &block, false);
}

void allocations_take(struct allocations *allocations, const struct sample *sample)
{
	const struct sample_record *record = sample->record;

	end_processes_until(allocations, record->time_ns);
	if (record->type == RECORD_ALLOCATION)
		take_allocation(allocations, sample);
	else if (record->allocation.cause == FREE_MOVED)
		note_move(allocations, key_of(allocations, record));
	else
		release(allocations, key_of(allocations, record), record->allocation.cause, record->time_ns);
}

void allocations_end_batch(struct allocations *allocations, const struct batch *batch)
{
	if (batch->detached_ns) {
		allocations->detached_ns = batch->detached_ns;
		end_processes_until(allocations, batch->detached_ns);
		allocations->endings.len = 0;
		forget_exit(&allocations->exit);
	}
	end_processes_until(allocations, batch->horizon_ns);
	if (follows_pages(allocations))
		resident_meter_poll(&allocations->meter);
}

static bool has_target_ended(const struct plan *plan)
{
	if (plan->settings->target.command_pid)
		return !host_process_lives(plan->host, plan->settings->target.command_pid);
	if (plan->filter != FILTER_CGROUPS)
		return !target_lives(plan);

	number_list pids = target_processes(plan, 1);
	bool is_empty = !pids.len;

	VEC_FREE(&pids);
	return is_empty;
}

/* A process that was killed with more than all that is left, as for lack of memory, is what to look at. */
static bool shows_exit(const struct allocations *allocations, bool has_ended)
{
	uint64_t live = 0;

	HASHMAP_EACH(entry, &allocations->bytes_by_pid)
		live += entry->number;
	return allocations->exit.time_ns &&
	       (has_ended || (allocations->exit.was_killed && allocations->exit.bytes > live));
}

static void describe(struct allocations *allocations, uint64_t moment_ns, bool is_at_exit)
{
	struct profile_memory *memory = &allocations->stacks->window->profile->memory;
	struct resident_reading reading = allocations->exit.reading;

	if (follows_pages(allocations) && !is_at_exit)
		reading = resident_meter_read(&allocations->meter);
	*memory = (struct profile_memory){
		.kind = allocations->plan->settings->memory,
		.sample_bytes = allocations->mean_bytes,
		.gathered_ns = moment_ns - MIN(allocations->start_ns, moment_ns),
		.is_at_exit = is_at_exit,
		.was_killed = is_at_exit && allocations->exit.was_killed,
		.has_kernel_figures = reading.time_ns,
		.kernel_before = reading.before,
		.kernel_after = reading.now,
		.kernel_age_ns = reading.time_ns ? moment_ns - MIN(reading.time_ns, moment_ns) : 0,
		.file_growth = reading.file_growth,
	};
}

struct carrier {
	struct window *next;
	struct hashmap stacks; /* both by the old id: one more than the new one */
	struct hashmap tasks;
	allocating_tasks kept_tasks;
};

static void carry(struct allocations *allocations, struct carrier *carrier, struct block *block)
{
	if (!hashmap_get(&carrier->stacks, block->stack))
		hashmap_put(&carrier->stacks, block->stack,
			    window_import(carrier->next, allocations->stacks->window, block->stack) + 1ULL);
	if (!hashmap_get(&carrier->tasks, block->task)) {
		VEC_PUSH(&carrier->kept_tasks, allocations->tasks.items[block->task]);
		allocations->tasks.items[block->task].command_line = NULL;
		hashmap_put(&carrier->tasks, block->task, carrier->kept_tasks.len);
	}
	block->stack = hashmap_get(&carrier->stacks, block->stack) - 1;
	block->task = hashmap_get(&carrier->tasks, block->task) - 1;
}

static void free_tasks(struct allocations *allocations)
{
	VEC_EACH(task, &allocations->tasks)
		free(task->command_line);
	VEC_FREE(&allocations->tasks);
	hashmap_free(&allocations->task_by_thread);
}

static void carry_all(struct allocations *allocations, struct window *next)
{
	struct carrier carrier = { .next = next };

	HASHMAP_EACH(entry, &allocations->blocks)
		carry(allocations, &carrier, entry->pointer);
	VEC_EACH(block, &allocations->exit.freed)
		carry(allocations, &carrier, *block);
	free_tasks(allocations);
	allocations->tasks = carrier.kept_tasks;
	hashmap_free(&carrier.stacks);
	hashmap_free(&carrier.tasks);
}

void allocations_begin_window(const struct allocations *allocations, struct window *window)
{
	static const char *const types[VALUE_COUNT] = { [ALLOC_SPACE] = VALUE_ALLOC_SPACE,
							[ALLOC_OBJECTS] = VALUE_ALLOC_OBJECTS,
							[INUSE_OBJECTS] = VALUE_INUSE_OBJECTS };

	for (size_t i = 0; i < (follows_pages(allocations) ? 1 : VALUE_COUNT); i++)
		profile_add_extra_value(
			window->profile, profile_string(window->profile, types[i]),
			profile_string(window->profile, i == ALLOC_SPACE ? "bytes" : "count"));
}

void allocations_end_window(struct allocations *allocations, uint64_t end_ns, struct window *next)
{
	struct largest_exit *exit = &allocations->exit;
	bool has_ended = exit->time_ns && has_target_ended(allocations->plan);
	bool is_at_exit = shows_exit(allocations, has_ended);

	HASHMAP_EACH(entry, &allocations->blocks) {
		struct block *block = entry->pointer;

		add_to_window(allocations, block, !is_at_exit || block->time_ns < exit->time_ns);
	}
	for (size_t i = 0; is_at_exit && i < exit->freed.len; i++)
		add_to_window(allocations, exit->freed.items[i], true);
	describe(allocations, is_at_exit ? exit->time_ns : allocations->detached_ns ?: end_ns, is_at_exit);
	if (!next)
		return;
	if (!has_ended && end_ns > exit->time_ns + LONGEST_EXIT_NS)
		forget_exit(exit);
	allocations_begin_window(allocations, next);
	/* This comes last, because a module belongs to one window at a time. */
	carry_all(allocations, next);
}

void allocations_free(struct allocations *allocations)
{
	HASHMAP_EACH(entry, &allocations->blocks)
		free(entry->pointer);
	hashmap_free(&allocations->blocks);
	hashmap_free(&allocations->bytes_by_pid);
	free_tasks(allocations);
	VEC_FREE(&allocations->endings);
	forget_exit(&allocations->exit);
	resident_meter_free(&allocations->meter);
}
