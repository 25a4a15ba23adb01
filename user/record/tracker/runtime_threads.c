#include "record/tracker/runtime_threads.h"

static bool names_threads(const struct runtime_instance *instance)
{
	const struct runtime *runtime = instance->file->runtime;

	return runtime->pthread_name || (runtime->thread_name && instance->is_ready);
}

struct question {
	const struct process_runtimes *runtimes;
	struct target_memory *memory;
	uint64_t thread_pointer;
	struct task_status status;
	char *name;
};

static void ask_runtimes(void *argument)
{
	struct question *question = argument;

	VEC_EACH(attached, &question->runtimes->all) {
		struct runtime_instance *instance = &attached->instance;
		const struct runtime *runtime = instance->file->runtime;

		if (question->name || !names_threads(instance))
			continue;
		if (runtime->thread_name)
			question->name = runtime->thread_name(instance, question->status.inner_tid,
							      question->status.name, question->memory);
		else if (question->thread_pointer)
			question->name =
				runtime->pthread_name(instance, question->thread_pointer, question->memory);
	}
}

static char *ask(struct frames *frames, const struct sample_record *record,
		 const struct process_runtimes *runtimes)
{
	struct question question = { runtimes, &frames->target, .thread_pointer = record->thread_pointer };
	struct task_status *status = &question.status;

	/* A thread that has renamed itself since the record would give the record its later name. One that
	 * has ended may have left its thread pointer to another. */
	if (!frames->host->task_status(frames->host, record->tid, status) || status->pid != record->pid ||
	    strncmp(status->name, record->thread_name, TASK_NAME_SIZE) != 0)
		return NULL;
	target_memory_select(&frames->target, record->pid, record->tid, record->time_ns);
	target_memory_batch(&frames->target, ask_runtimes, &question);
	return question.name;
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
