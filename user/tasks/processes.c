#include "tasks/processes.h"

#include "base/clock.h"
#include "tasks/proc_maps.h"

/* A task still runs for a moment after its exit is reported, and a record may be written late. */
#define EXIT_GRACE_NS (100 * NS_PER_MS)
#define EXIT_CHECK_INTERVAL_NS (5 * NS_PER_SECOND)
#define MAX_GENERATIONS 16
#define MAX_MAPPINGS 8192
#define MAX_UNSAMPLED_MAPPINGS 512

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

static struct process *parent_of(const struct processes *processes, const struct process *process)
{
	return process->parent_pid ? at_time(latest(processes, process->parent_pid), process->forked_ns)
				   : NULL;
}

static struct process *begin(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = NEW(struct process);

	process->serial = ++processes->last_serial;
	process->pid = pid;
	process->began_ns = time_ns;
	process->earlier = latest(processes, pid);
	if (process->earlier) {
		process->earlier->ended_ns = time_ns;
		process->earlier->is_replaced = true;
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
	child->lost_ns = parent->lost_ns;
	child->root = task_root_retain(parent->root);
	child->command_line = parent->command_line ? xstrdup(parent->command_line) : NULL;
}

void processes_exec(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = begin(processes, pid, time_ns);

	process->is_fully_known = true;
	if (!process->earlier)
		return;
	process->parent_pid = process->earlier->parent_pid;
	process->forked_ns = process->earlier->forked_ns;
	process->root = task_root_retain(process->earlier->root);
}

void processes_exit(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest(processes, pid);

	if (!process)
		return;
	process->ended_ns = time_ns;
	VEC_PUSH(&processes->changed_pids, pid);
}

static void forget_mappings(struct process *process, uint64_t time_ns)
{
	address_space_free(&process->space);
	process->space.last_death_ns = time_ns;
	process->is_fully_known = false;
	process->lost_ns = time_ns;
}

struct process *processes_map(struct processes *processes, uint32_t pid, const struct mapping_report *report,
			      uint64_t time_ns)
{
	struct process *process = latest_or_new(processes, pid);

	/* Unmapping is never reported, so a process that maps without end would fill our memory. */
	if (process->space.live.len + process->space.dead.len >=
	    (process->start_stack ? MAX_MAPPINGS : MAX_UNSAMPLED_MAPPINGS))
		forget_mappings(process, time_ns);

	bool had_dead = process->space.dead.len;

	address_space_map(&process->space, report, time_ns);
	if (!had_dead && process->space.dead.len)
		VEC_PUSH(&processes->changed_pids, pid);
	return process;
}

void processes_lose_events(struct processes *processes, uint64_t time_ns)
{
	HASHMAP_EACH(entry, &processes->by_pid)
		forget_mappings(entry->pointer, time_ns);
	processes->exits_checked_ns = 0;
}

static bool belongs_to(const struct sample_record *record, const struct process *process)
{
	if (process->start_ns && process->start_ns != record->start_ns)
		return false;
	return !record->user_frames || !process->start_stack || process->exec_id == record->exec_id;
}

struct process *processes_of_record(struct processes *processes, const struct sample_record *record)
{
	struct process *process = at_time(latest_or_new(processes, record->pid), record->time_ns);

	/* Its fork or exec was among some lost events. */
	if (!belongs_to(record, process))
		process = begin(processes, record->pid, record->time_ns);
	process->start_ns = record->start_ns;
	if (!record->user_frames)
		return process;

	process->sampled_tid = record->tid;
	if (!process->start_stack) {
		process->start_stack = record->start_stack;
		process->exec_id = record->exec_id;
		/* Open its root now, while the process is likely to be alive. */
		processes_root(processes, process);
	}
	return process;
}

static bool read_maps(const struct host *host, struct process *process, uint32_t tid, uint64_t start_stack)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	return !process->is_replaced && host->read_task_file(host, tid, "maps", &text) &&
	       proc_maps_fill(&process->space, text.data, start_stack);
}

static bool complete(struct processes *processes, struct process *process, uint64_t start_stack,
		     int generations)
{
	if (process->is_fully_known || process->has_unreadable_maps)
		return process->is_fully_known;
	if (read_maps(processes->host, process, process->pid, start_stack) ||
	    (process->sampled_tid &&
	     read_maps(processes->host, process, process->sampled_tid, start_stack))) {
		process->is_fully_known = true;
		return true;
	}

	/* A child that has already gone, or has run another program, had the old mappings of its parent. */
	struct process *parent =
		process->began_ns == process->forked_ns ? parent_of(processes, process) : NULL;

	if (!parent || process->lost_ns || !generations ||
	    !complete(processes, parent, start_stack, generations - 1))
		return false;
	address_space_fill_from(&process->space, &parent->space);
	process->is_fully_known = true;
	return true;
}

bool processes_complete(struct processes *processes, struct process *process)
{
	if (process->is_fully_known || process->has_unreadable_maps)
		return false;
	if (complete(processes, process, process->start_stack, MAX_GENERATIONS))
		return true;
	/* Only the sampled thread may have gone, so a living process gets another try. */
	process->has_unreadable_maps =
		process->is_replaced || !host_process_lives(processes->host, process->pid);
	return false;
}

struct task_root *processes_root(struct processes *processes, struct process *process)
{
	/* A process may change its root at any time, so a fresh answer comes first. */
	struct task_root *root =
		roots_of_task(&processes->roots, processes->host, process->sampled_tid ?: process->pid);
	const struct process *ancestor = process;

	for (int i = 0; !root && !process->root && i < MAX_GENERATIONS; i++) {
		ancestor = parent_of(processes, ancestor);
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
		const struct process *process = entry->pointer;

		if (process->pid && !process->ended_ns &&
		    !processes->host->task_exists(processes->host, process->pid))
			processes_exit(processes, process->pid, host_now_ns(processes->host));
	}
}

void processes_retire(struct processes *processes, uint64_t horizon_ns)
{
	CLEANUP(hashmap_free) struct hashmap seen = { 0 };
	size_t kept = 0;

	if (horizon_ns - processes->exits_checked_ns > EXIT_CHECK_INTERVAL_NS)
		find_missed_exits(processes, horizon_ns);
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
}
