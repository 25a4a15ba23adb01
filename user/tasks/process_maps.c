#include "tasks/process_maps.h"

#include "tasks/copied_text.h"
#include "tasks/known_mappings.h"

/* The last read proves that the name is that of `program`, and not of a later one. */
static bool has_same_name(const struct host *host, const struct process *process, uint32_t tid,
			  const char *program)
{
	struct task_status status;

	if (!program || !host->task_status(host, process->pid, &status) ||
	    strncmp(status.name, process->name, sizeof(process->name)) != 0)
		return false;

	AUTO_FREE char *program_now = host->read_task_link(host, tid, "exe");

	return program_now && !strcmp(program_now, program);
}

/* False if /proc no longer shows this program, whose stack holds `start_stack`. */
static bool read_maps(struct processes *processes, struct process *process, uint32_t tid,
		      uint64_t start_stack)
{
	const struct host *host = processes->host;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (process->is_replaced || !host->read_task_file(host, tid, "maps", &text))
		return false;

	AUTO_FREE char *program = host->read_task_link(host, tid, "exe");
	struct maps_snapshot snapshot = { .program = program };

	proc_maps_parse(text.data, &snapshot.lines);

	bool is_same_program = processes_confirm(processes, process) &&
			       (!start_stack || proc_maps_find(&snapshot.lines, start_stack));

	snapshot.has_same_name = processes->gaps.len && has_same_name(host, process, tid, program);
	if (is_same_program)
		known_mappings_fill(process, &processes->gaps, &snapshot);
	VEC_FREE(&snapshot.lines);
	return is_same_program;
}

static bool complete(struct processes *processes, struct process *process, uint64_t start_stack,
		     int generations)
{
	if (process->is_fully_known || process->has_unreadable_maps)
		return process->is_fully_known;
	if (read_maps(processes, process, process->pid, start_stack) ||
	    (process->sampled_tid && read_maps(processes, process, process->sampled_tid, start_stack)))
		return true;

	/* A child that has already gone, or has run another program, had the old mappings of its parent. */
	struct process *parent =
		process->began_ns == process->forked_ns ? processes_parent(processes, process) : NULL;

	if (!parent || process->known_since_ns > process->forked_ns || !generations)
		return false;
	known_mappings_check(parent, &processes->gaps, process->forked_ns, 0, false);
	if (!complete(processes, parent, start_stack, generations - 1))
		return false;
	address_space_fill_from(&process->space, &parent->space, process->forked_ns);
	process->is_fully_known = true;
	return true;
}

bool process_maps_complete(struct processes *processes, struct process *process)
{
	if (process->is_fully_known || process->has_unreadable_maps)
		return false;
	/* Only the sampled thread may have gone, so a living process gets another try. */
	if (!complete(processes, process, process->start_stack, MAX_GENERATIONS))
		process->has_unreadable_maps =
			process->is_replaced || !host_process_lives(processes->host, process->pid);
	return true;
}

void process_maps_check_copy(struct processes *processes, struct process *process, uint64_t runtime_addr)
{
	const struct host *host = processes->host;
	uint32_t tid = process->sampled_tid ?: process->pid;
	AUTO_FREE char *program = host->read_task_link(host, tid, "exe");
	CLEANUP(buffer_free) struct buffer text = { 0 };
	maps_lines lines = { 0 };
	struct mapping_report original;

	if (host->read_task_file(host, tid, "maps", &text))
		proc_maps_parse(text.data, &lines);

	bool is_copy = copied_text_find(host, tid, &lines, program, runtime_addr, &original) &&
		       processes_confirm(processes, process);

	address_space_settle_copy(&process->space, runtime_addr, is_copy ? &original : NULL);
	VEC_FREE(&lines);
}
