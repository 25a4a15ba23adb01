#include "record/tracker/jit_module.h"

#include "record/tracker/mapping_lists.h"

void jit_module_start(struct module *module, const struct plan *plan, struct processes *processes,
		      struct process *process, uint64_t time_ns)
{
	const struct task_root *root = processes_root(processes, process);

	if (!root)
		return;

	struct task_status status = { .inner_pid = process->pid };
	/* Another program may have come and gone among lost events. */
	uint64_t lost_ns = process->began_ns ? event_gaps_end_before(&processes->gaps, time_ns) : 0;

	plan->host->task_status(plan->host, process->pid, &status);

	struct jit_writer writer = {
		.inner_pid = status.inner_pid,
		.owner = status.owner,
		.start_ns = MAX(process->start_ns, process->began_ns),
		.earlier_jit_ns = MAX(process->earlier_jit_ns, lost_ns),
		.clock_offset_ns = clock_offset_ns((pid_t)process->pid, CLOCK_MONOTONIC),
	};
	struct jit_settings settings = { .root_fd = root->fd,
					 .keeps_parameters = plan->settings->symbols.keeps_parameters,
					 .first_sample_ns = time_ns,
					 .memory = plan->memory };

	VEC_EACH(mapping, &process->space.live) {
		uint32_t dump_pid = mapping->file ? jit_dump_path_pid(mapping->file->path) : 0;
		bool is_inherited = dump_pid != status.inner_pid && mapping->born_ns <= process->began_ns;

		if (dump_pid && (!settings.dump_path || (settings.is_dump_inherited && !is_inherited))) {
			settings.dump_path = mapping->file->path;
			settings.is_dump_inherited = is_inherited;
		}
	}
	module->use.has_file = true;
	module->names.jit = jit_symbols_new(&writer, &settings);
}

/* Only this thread writes it. */
static void note_alive(struct jit_writer *writer, uint64_t time_ns)
{
	if (time_ns > writer->alive_ns)
		atomic_store_explicit(&writer->alive_ns, time_ns, memory_order_relaxed);
}

uint32_t jit_module_time_slot(const struct module *module, const struct sample_record *record)
{
	if (!module || !module->names.jit)
		return 0;

	struct jit_writer *writer = jit_symbols_writer(module->names.jit);

	note_alive(writer, record->time_ns);
	return jit_symbols_time_slot(module->names.jit, record->time_ns);
}

void jit_module_note_lifetime(const struct processes *processes, const struct process *process)
{
	const struct process_extras *extras = process->owner_data;

	if (!extras || !extras->jit || !extras->jit->names.jit)
		return;

	struct jit_writer *writer = jit_symbols_writer(extras->jit->names.jit);
	uint64_t until_ns = process->seen_end_ns ?: (process->ended_ns ? 0 : processes->horizon_ns);

	if (process->is_replaced)
		writer->replaced_ns = process->ended_ns;
	if (process->seen_end_ns &&
	    event_gaps_end_before(&processes->gaps, until_ns + MAX_FILE_TIME_LAG_NS) > until_ns)
		writer->replaced_ns = until_ns;
	/* Its exit or exec may be among events that were lost since it last ran for certain. */
	if (event_gaps_end_before(&processes->gaps, until_ns) > writer->alive_ns)
		return;
	if (process->seen_end_ns)
		writer->ended_ns = until_ns;
	else
		note_alive(writer, until_ns);
}

void jit_modules_note_lifetimes(const struct processes *processes)
{
	HASHMAP_EACH(entry, &processes->by_pid)
		jit_module_note_lifetime(processes, entry->pointer);
}
