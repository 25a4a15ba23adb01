#include "record/tracker/priming.h"

#include "tasks/process_maps.h"

#define MAX_OPENED_FILES 64

void priming_take(struct stacks *stacks, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	struct frames *frames = &stacks->frames;
	struct process *process = stacks_process(stacks, sample);
	struct place place;

	process_maps_complete(frames->modules->processes, process);
	/* Opening a file may apply later events, which move the mappings. */
	for (size_t i = 0, opened = 0; i < process->space.live.len && opened < MAX_OPENED_FILES; i++)
		if (process->space.live.items[i].file)
			opened += frames_locate(frames, process, record, process->space.live.items[i].start,
						&place);
	target_memory_select(&frames->target, record->pid, record->tid, record->time_ns);
	frames_search_runtimes(frames, process);
	frames_prepare_interpreters(frames, process);
	mapping_lists_want(frames->lists, process);
}
