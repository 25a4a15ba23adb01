#include "record/async/reading.h"

#define MAX_TRIES 4
#define SKETCHES_PER_CLOCK_READ 256

static void forget_pages(struct reading *reading)
{
	target_memory_expire(reading->memory, 0, SIZE_MAX);
}

static void read_once(struct reading *reading, size_t slot, struct found_task *found)
{
	struct async_task *task = &found->task;

	*task = (struct async_task){ .addresses = task->addresses };
	task->addresses.len = 0;
	found->given_up_bytes = found->attachments.len;
	found->result =
		reading->instance->file->runtime->tasks->read(reading->instance, reading->host, slot, task);
	runtime_flush(reading->host);
	if (reading->host->attachments.len)
		buffer_append(&found->attachments, reading->host->attachments.data,
			      reading->host->attachments.len);
	buffer_truncate(&reading->host->attachments, 0);
	if (found->result == TASK_READ && task->creator)
		found->creator_label = xasprintf(TASK_CREATOR_PREFIX "%s]", task->creator);
	task->creator = NULL;
}

static void read_task(struct reading *reading, const struct chosen_slot *chosen, struct found_task *found)
{
	found->stands_for = chosen->stands_for;
	free(TAKE(found->creator_label));
	buffer_truncate(&found->attachments, 0);
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		read_once(reading, chosen->slot, found);
		if (found->result != TASK_CHANGED)
			return;
		reading->changes++;
		forget_pages(reading);
	}
}

static void survey(struct reading *reading)
{
	const struct task_reader *reader = reading->instance->file->runtime->tasks;
	struct choice *choice = reading->choice;
	size_t slots = reading->list.slots;
	uint64_t until_ns = host_thread_cpu_ns(reading->memory->host) + reading->survey_ns;
	double tasks = 0;

	for (size_t i = 0; i < reading->found_count; i++)
		if (reading->found.items[i].result != TASK_ABSENT)
			tasks += reading->found.items[i].stands_for;
	choice_note_tasks(choice, tasks);
	if (!choice_wants_survey(choice, slots, reading->max_reads, reader->sketches_places))
		return;
	choice->sketches.len = MIN(choice->sketches.len, slots - 1);
	while (choice_add_sketch(choice, slots,
				 reader->sketch(reading->instance, reading->host, choice->sketches.len)))
		if (choice->sketches.len % SKETCHES_PER_CLOCK_READ == 0 &&
		    host_thread_cpu_ns(reading->memory->host) >= until_ns)
			break;
}

static void read_round(void *context)
{
	struct reading *reading = context;
	uint64_t start_ns = host_thread_cpu_ns(reading->memory->host);

	reading->list = reading->instance->file->runtime->tasks->list(reading->instance, reading->host);
	choice_draw(reading->choice, reading->list.slots, reading->max_reads, &reading->chosen);
	if (reading->found.len < reading->chosen.len)
		VEC_RESIZE(&reading->found, reading->chosen.len);

	uint64_t listed_ns = host_thread_cpu_ns(reading->memory->host);

	VEC_EACH(chosen, &reading->chosen)
		read_task(reading, chosen, &reading->found.items[reading->found_count++]);
	reading->read_cpu_ns = host_thread_cpu_ns(reading->memory->host) - listed_ns;
	survey(reading);
	reading->cpu_ns = host_thread_cpu_ns(reading->memory->host) - start_ns;
}

bool reading_run(struct reading *reading)
{
	const struct task_reader *reader = reading->instance->file->runtime->tasks;

	if (reader->open)
		reader->open(reading->instance);
	if (!reading->host)
		reading->host = NEW(runtime_host);
	reading->host->memory = reading->memory;
	reading->host->runtime.description = reading->instance->description;
	runtime_walk_begin(&reading->host->runtime, reading->record);
	buffer_truncate(&reading->host->attachments, 0);
	reading->list = (struct task_list){ 0 };
	reading->found_count = reading->changes = reading->cpu_ns = reading->read_cpu_ns = 0;
	forget_pages(reading);
	return !target_memory_has_stalled(reading->memory) &&
	       target_memory_batch(reading->memory, read_round, reading);
}

void reading_free(struct reading *reading)
{
	VEC_EACH(found, &reading->found) {
		VEC_FREE(&found->task.addresses);
		free(found->creator_label);
		buffer_free(&found->attachments);
	}
	VEC_FREE(&reading->found);
	VEC_FREE(&reading->chosen);
	if (reading->host)
		buffer_free(&reading->host->attachments);
	free(reading->host);
}
