#include "record/tracker/runtime_threads.h"

static char *ask(struct frames *frames, const struct sample_record *record, struct runtime_instance *instance)
{
	struct task_status status;

	/* A thread that has renamed itself since the record would give the record its later name. */
	if (!frames->host->task_status(frames->host, record->tid, &status) || status.pid != record->pid ||
	    strncmp(status.name, record->thread_name, TASK_NAME_SIZE) != 0)
		return NULL;
	target_memory_select(&frames->target, record->pid, record->tid, record->time_ns);
	return instance->file->runtime->thread_name(instance, status.inner_tid, status.name, &frames->target);
}

void runtime_threads_name(struct frames *frames, const struct sample_record *record, struct window *window,
			  thread_id id)
{
	struct window_thread *thread = &window->threads.items[id];
	struct process *process = hashmap_get_pointer(&frames->modules->processes->by_pid, record->pid);
	struct process_extras *extras = process ? process->owner_data : NULL;

	if (thread->full_name || !thread->tid || !extras || process->start_ns != record->start_ns)
		return;
	VEC_EACH(attached, &extras->runtimes.all) {
		if (!attached->instance.file->runtime->thread_name || !attached->instance.is_ready)
			continue;
		/* A name may be unreadable for a moment, but many threads have none. So ask ever less often.
		 */
		thread->unnamed_records++;
		if (thread->unnamed_records & (thread->unnamed_records - 1))
			return;

		AUTO_FREE char *name = ask(frames, record, &attached->instance);

		thread->full_name = profile_string(window->profile, name);
		return;
	}
}
