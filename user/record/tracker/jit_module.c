#include "record/tracker/jit_module.h"

#include "record/tracker/mapping_lists.h"

void jit_module_start(struct module *module, const struct plan *plan, const struct process *process,
		      int root_fd, uint64_t time_ns)
{
	struct task_status status = { .inner_pid = process->pid };

	plan->host->task_status(plan->host, process->pid, &status);

	struct jit_writer writer = {
		.host = plan->host,
		.pid = process->pid,
		.inner_pid = status.inner_pid,
		.owner = status.owner,
		.start_stack = process->start_stack,
		.start_ns = MAX(process->start_ns, process->began_ns),
		.earlier_jit_ns = process->earlier_jit_ns,
		.clock_offset_ns = clock_offset_ns((pid_t)process->pid, CLOCK_MONOTONIC),
	};
	struct jit_settings settings = { .root_fd = root_fd,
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
	module->names.jit = jit_symbols_new(&writer, &settings);
}

uint32_t jit_module_time_slot(const struct module *module, const struct sample_record *record)
{
	if (!module || !module->names.jit)
		return 0;

	struct jit_writer *writer = jit_symbols_writer(module->names.jit);

	atomic_store_explicit(&writer->sampled_tid, record->tid, memory_order_relaxed);
	jit_writer_note_alive(writer, record->time_ns);
	return jit_symbols_time_slot(module->names.jit, record->time_ns);
}

void jit_module_note_end(const struct processes *processes, const struct process *process)
{
	const struct process_extras *extras = process->owner_data;

	if (!extras || !extras->jit || !extras->jit->names.jit)
		return;

	struct jit_writer *writer = jit_symbols_writer(extras->jit->names.jit);

	if (process->is_replaced)
		writer->replaced_ns = process->ended_ns;
	writer->ended_ns = processes_ran_until_ns(processes, process);
}
