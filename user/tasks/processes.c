#include "tasks/processes.h"

#include "base/clock.h"
#include "tasks/known_mappings.h"

/* A task still runs for a moment after its exit is reported, and a record may be written late. */
#define EXIT_GRACE_NS (100 * NS_PER_MS)
#define EXIT_CHECK_INTERVAL_NS (5 * NS_PER_SECOND)

static struct process *latest(const struct processes *processes, uint32_t pid)
{
	return hashmap_get_pointer(&processes->by_pid, pid);
}

static struct process *at_time(struct process *process, uint64_t time_ns)
{
	while (process && process->earlier && process->began_ns > time_ns)
		process = process->earlier;
	return process;
}

struct process *processes_parent(const struct processes *processes, const struct process *process)
{
	return process->parent_pid ? at_time(latest(processes, process->parent_pid), process->forked_ns)
				   : NULL;
}

static void report_end(const struct processes *processes, const struct process *process)
{
	if (processes->note_end)
		processes->note_end(processes, process);
}

static uint64_t last_jit_ns(const struct process *process, uint64_t now_ns)
{
	VEC_EACH(mapping, &process->space.live)
		if (!mapping->file)
			return now_ns;
	return process->earlier_jit_ns;
}

static struct process *begin(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = NEW(struct process);

	process->serial = ++processes->last_serial;
	process->pid = pid;
	process->began_ns = process->checked_ns = time_ns;
	process->earlier = latest(processes, pid);
	if (process->earlier) {
		process->earlier_jit_ns = last_jit_ns(process->earlier, time_ns);
		process->earlier->ended_ns = time_ns;
		process->earlier->is_replaced = true;
		report_end(processes, process->earlier);
		VEC_PUSH(&processes->changed_pids, pid);
	}
	hashmap_put_pointer(&processes->by_pid, pid, process);
	return process;
}

static struct process *latest_or_new(struct processes *processes, uint32_t pid)
{
	return latest(processes, pid) ?: begin(processes, pid, 0);
}

void processes_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid, uint64_t time_ns)
{
	const struct process *parent = parent_pid ? latest_or_new(processes, parent_pid) : NULL;
	struct process *child = begin(processes, pid, time_ns);

	child->parent_pid = parent_pid;
	child->forked_ns = time_ns;
	if (!parent)
		return;
	address_space_fork(&child->space, &parent->space);
	child->is_fully_known = parent->is_fully_known;
	child->program_key = parent->program_key;
	child->checked_ns = MIN(parent->checked_ns, time_ns);
	child->known_since_ns = parent->known_since_ns;
	child->lost_ns = parent->lost_ns;
	child->joined_count = parent->joined_count;
	child->read_count = parent->read_count;
	child->root = task_root_retain(parent->root);
	child->command_line = parent->command_line ? xstrdup(parent->command_line) : NULL;
}

void processes_exec(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = begin(processes, pid, time_ns);

	process->is_fully_known = process->awaits_program = true;
	if (!process->earlier)
		return;
	process->earlier->seen_end_ns = process->earlier->seen_end_ns ?: time_ns;
	report_end(processes, process->earlier);
	process->parent_pid = process->earlier->parent_pid;
	process->forked_ns = process->earlier->forked_ns;
	process->root = task_root_retain(process->earlier->root);
}

static void end(struct processes *processes, struct process *process, uint64_t time_ns)
{
	process->ended_ns = time_ns;
	report_end(processes, process);
	VEC_PUSH(&processes->changed_pids, process->pid);
}

void processes_exit(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest(processes, pid);

	if (!process)
		return;
	process->seen_end_ns = process->seen_end_ns ?: time_ns;
	end(processes, process, time_ns);
}

struct process *processes_map(struct processes *processes, uint32_t pid, const struct mapping_report *report,
			      uint64_t time_ns)
{
	struct process *process = latest_or_new(processes, pid);
	bool had_dead = process->space.dead.len;

	if (!processes->is_looking_ahead)
		known_mappings_make_room(process, time_ns);
	else
		VEC_PUSH(&processes->changed_pids, pid);
	known_mappings_add(process, *report, time_ns);
	if (!had_dead && process->space.dead.len)
		VEC_PUSH(&processes->changed_pids, pid);
	return process;
}

void processes_lose_events(struct processes *processes, uint64_t start_ns, uint64_t end_ns)
{
	event_gaps_add(&processes->gaps, start_ns, end_ns);
	processes->exits_checked_ns = 0;
}

static bool belongs_to(const struct sample_record *record, const struct process *process)
{
	if (process->start_ns && process->start_ns != record->start_ns)
		return false;
	return !record->user_frames || !process->start_stack || process->exec_id == record->exec_id;
}

/* What had the pid before `later`, of which no event has told. */
static struct process *add_predecessor(struct processes *processes, struct process *later)
{
	later->earlier = NEW(struct process);
	*later->earlier = (struct process){
		.serial = ++processes->last_serial,
		.pid = later->pid,
		.ended_ns = later->began_ns,
		.is_replaced = true,
	};
	VEC_PUSH(&processes->changed_pids, later->pid);
	return later->earlier;
}

/* For a fork or exec that was lost. The events since then went to `earlier`, so its mappings move over. */
static struct process *add_successor(struct processes *processes, struct process *earlier, uint64_t time_ns)
{
	struct process *process = NEW(struct process);
	struct process *later = latest(processes, earlier->pid);

	*process = (struct process){
		.serial = ++processes->last_serial,
		.pid = earlier->pid,
		.began_ns = time_ns,
		.ended_ns = earlier->ended_ns > time_ns ? earlier->ended_ns : 0,
		.earlier = earlier,
		.is_replaced = earlier->is_replaced,
		.space = earlier->space,
		.known_since_ns = earlier->known_since_ns,
	};
	known_mappings_distrust(process, time_ns, false);
	earlier->space = (struct address_space){ 0 };
	known_mappings_distrust(earlier, time_ns, false);
	earlier->is_replaced = true;
	earlier->seen_end_ns = 0;
	end(processes, earlier, time_ns);
	if (later == earlier)
		hashmap_put_pointer(&processes->by_pid, process->pid, process);
	for (; later != earlier; later = later->earlier) {
		if (later->earlier == earlier) {
			later->earlier = process;
			break;
		}
	}
	return process;
}

struct process *processes_of_record(struct processes *processes, const struct sample_record *record)
{
	/* A scan sees the present, which may be ahead of the events and of their gaps. */
	if (record->time_ns > processes->horizon_ns && (record->flags & RECORD_SCANNED))
		processes_confirm(processes, latest_or_new(processes, record->pid));

	struct process *process = at_time(latest_or_new(processes, record->pid), record->time_ns);

	if (process->began_ns > record->time_ns)
		process = add_predecessor(processes, process);
	if (!belongs_to(record, process))
		process = add_successor(processes, process, record->time_ns);
	process->start_ns = record->start_ns;
	if (!record->user_frames)
		return process;

	known_mappings_check(process, &processes->gaps, record->time_ns, record->layout_mark,
			     process->start_stack);
	process->sampled_tid = record->tid;
	memcpy(process->name, record->process_name, sizeof(process->name));
	if (!process->start_stack) {
		process->start_stack = record->start_stack;
		process->exec_id = record->exec_id;
		/* Open its root now, while the process is likely to be alive. */
		processes_root(processes, process);
	}
	return process;
}

struct process *processes_of_pid(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest_or_new(processes, pid);

	known_mappings_check(process, &processes->gaps, time_ns, 0, false);
	return process;
}

bool processes_confirm(struct processes *processes, const struct process *process)
{
	processes->is_looking_ahead = true;
	processes->look_ahead(processes->context);
	processes->is_looking_ahead = false;
	return !process->is_replaced;
}

uint64_t processes_ran_until_ns(const struct processes *processes, const struct process *process)
{
	uint64_t until_ns = process->seen_end_ns ?: (process->ended_ns ? 0 : processes->horizon_ns);

	return event_gaps_end_before(&processes->gaps, until_ns) > process->began_ns ? 0 : until_ns;
}

struct task_root *processes_root(struct processes *processes, struct process *process)
{
	/* A process may change its root at any time, so a fresh answer comes first. */
	struct task_root *root =
		roots_of_task(&processes->roots, processes->host, process->sampled_tid ?: process->pid);
	const struct process *ancestor = process;

	for (int i = 0; !root && !process->root && i < MAX_GENERATIONS; i++) {
		ancestor = processes_parent(processes, ancestor);
		if (!ancestor)
			break;
		root = roots_of_task(&processes->roots, processes->host, ancestor->pid)
			       ?: task_root_retain(ancestor->root);
	}
	if (root) {
		task_root_release(process->root);
		process->root = root;
	}
	return process->root;
}

void process_set_command_line(struct process *process, const char *arguments, size_t size)
{
	size = MIN(size, MAX_ARGUMENT_BYTES);
	while (size && (!arguments[size - 1] || arguments[size - 1] == ' '))
		size--;
	free(process->command_line);
	process->command_line = xcalloc(size + 1, 1);
	for (size_t i = 0; i < size; i++)
		process->command_line[i] = (char)(arguments[i] ?: ' ');
}

/* Frees it and all that are earlier. */
static void free_from(struct processes *processes, struct process *process)
{
	while (process) {
		struct process *earlier = process->earlier;

		if (process->owner_data)
			processes->detach(processes->context, process);
		address_space_free(&process->space);
		task_root_release(process->root);
		free(process->command_line);
		free(process);
		process = earlier;
	}
}

/* Returns whether there is more to do for this pid later. */
static bool clean_up(struct processes *processes, uint32_t pid, uint64_t before_ns)
{
	struct process *process = latest(processes, pid);

	if (!process)
		return false;
	if (process->ended_ns && process->ended_ns < before_ns && !host_process_lives(processes->host, pid)) {
		hashmap_remove(&processes->by_pid, pid);
		free_from(processes, process);
		return false;
	}
	address_space_forget(&process->space, before_ns);
	known_mappings_make_room(process, processes->horizon_ns);
	for (struct process *later = process; later->earlier; later = later->earlier) {
		if (later->earlier->ended_ns < before_ns) {
			free_from(processes, TAKE(later->earlier));
			break;
		}
	}
	return process->ended_ns || process->earlier || process->space.dead.len;
}

/* Finds the processes whose exit was not seen. */
static void find_missed_exits(struct processes *processes, uint64_t horizon_ns)
{
	processes->exits_checked_ns = horizon_ns;
	HASHMAP_EACH(entry, &processes->by_pid) {
		struct process *process = entry->pointer;

		if (process->pid && !process->ended_ns &&
		    !processes->host->task_exists(processes->host, process->pid))
			end(processes, process, host_now_ns(processes->host));
	}
}

void processes_retire(struct processes *processes, uint64_t horizon_ns)
{
	CLEANUP(hashmap_free) struct hashmap seen = { 0 };
	size_t kept = 0;

	if (horizon_ns - processes->exits_checked_ns > EXIT_CHECK_INTERVAL_NS)
		find_missed_exits(processes, horizon_ns);
	event_gaps_join_before(&processes->gaps, horizon_ns - EXIT_GRACE_NS);
	VEC_EACH(pid, &processes->changed_pids) {
		if (hashmap_get(&seen, *pid))
			continue;
		hashmap_put(&seen, *pid, true);
		if (clean_up(processes, *pid, horizon_ns - EXIT_GRACE_NS))
			processes->changed_pids.items[kept++] = *pid;
	}
	processes->changed_pids.len = kept;
}

void processes_free(struct processes *processes)
{
	HASHMAP_EACH(entry, &processes->by_pid)
		free_from(processes, entry->pointer);
	hashmap_free(&processes->by_pid);
	VEC_FREE(&processes->changed_pids);
	VEC_FREE(&processes->gaps);
}
