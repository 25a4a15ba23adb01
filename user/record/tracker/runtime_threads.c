#include "record/tracker/runtime_threads.h"

static bool names_threads(const struct runtime_instance *instance)
{
	const struct runtime *runtime = instance->file->runtime;

	return runtime->pthread_name || (runtime->thread_name && instance->is_ready);
}

static char *ask(struct frames *frames, const struct sample_record *record,
		 const struct process_runtimes *runtimes)
{
	struct task_status status;
	char *name = NULL;

	/* A thread that has renamed itself since the record would give the record its later name. One that
	 * has ended may have left its thread pointer to another. */
	if (!frames->host->task_status(frames->host, record->tid, &status) || status.pid != record->pid ||
	    strncmp(status.name, record->thread_name, TASK_NAME_SIZE) != 0)
		return NULL;
	target_memory_select(&frames->target, record->pid, record->tid, record->time_ns);
	VEC_EACH(attached, &runtimes->all) {
		struct runtime_instance *instance = &attached->instance;
		const struct runtime *runtime = instance->file->runtime;

		if (name || !names_threads(instance))
			continue;
		if (runtime->thread_name)
			name = runtime->thread_name(instance, status.inner_tid, status.name, &frames->target);
		else if (record->thread_pointer)
			name = runtime->pthread_name(instance, record->thread_pointer, &frames->target);
	}
	return name;
}

void runtime_threads_name(struct frames *frames, const struct sample_record *record, struct window *window,
			  thread_id id)
{
	struct window_thread *thread = &window->threads.items[id];
	struct process *process = hashmap_get_pointer(&frames->modules->processes->by_pid, record->pid);
	struct process_extras *extras = process ? process->owner_data : NULL;
	bool can_be_named = false;

	if (thread->full_name || !thread->tid || !extras || process->start_ns != record->start_ns)
		return;
	VEC_EACH(attached, &extras->runtimes.all)
		can_be_named |= names_threads(&attached->instance);
	if (!can_be_named)
		return;
	/* A name may be unreadable for a moment, but many threads have none. So ask ever less often. */
	thread->unnamed_records++;
	if (thread->unnamed_records & (thread->unnamed_records - 1))
		return;

	AUTO_FREE char *name = ask(frames, record, &extras->runtimes);

	thread->full_name = profile_string(window->profile, name);
}
