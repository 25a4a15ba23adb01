#include "record/tracker/runtime_walker.h"

#include "runtimes/walk.h"

/*
 * Generated code is read as it is now. The older the sample, the more likely other code has taken its place.
 */
#define MAX_SAMPLE_AGE_NS NS_PER_SECOND

void runtime_walker_begin(struct runtime_walker *walker, const struct sample_record *record,
			  struct target_memory *target, struct stack_memory *stack)
{
	*walker = (struct runtime_walker){ record, target, stack, .frames = walker->frames,
					   .host = walker->host };
	walker->frames.len = 0;
}

void runtime_walker_pass(struct runtime_walker *walker, const struct process_runtimes *runtimes,
			 const struct runtime_instance *owner, const struct unwind_state *state)
{
	struct walked_frame frame = { unwind_lookup_addr(state), finish_stack_pointer(state) };

	VEC_PUSH(&walker->frames, frame);
	VEC_EACH(attached, &runtimes->all) {
		const struct runtime_description *description = &attached->instance.description;
		uint64_t offset = frame.runtime_addr - description->code_start - description->watched_offset;

		if (!description->watched_size)
			continue;
		if (!walker->native.watched_kind &&
		    (offset < description->watched_size || owner == &attached->instance)) {
			walker->native.watched_kind = description->kind + 1;
			walker->native.watched = *state;
		}
		break;
	}
}

static runtime_host *host_for(struct runtime_walker *walker, const struct runtime_instance *instance)
{
	if (!walker->host)
		walker->host = NEW(runtime_host);

	runtime_host *host = walker->host;

	if (!walker->has_walked) {
		walker->has_walked = true;
		host->memory = walker->target;
		host->stack = walker->stack;
		buffer_truncate(&host->attachments, 0);
		runtime_walk_begin(&host->runtime, walker->record);
	}
	host->runtime.description = instance->description;
	host->runtime.native = walker->native;
	host->frames = walker->frames.items;
	host->frame_count = walker->frames.len;
	return host;
}

/* Code that is on a sleeping thread's stack cannot be freed, however long ago the thread was found. */
static bool can_read_code(const struct runtime_walker *walker, uint64_t runtime_addr)
{
	uint8_t byte;

	/* A walk that has begun goes on, so that one stack does not get names for only some of its frames. */
	return (walker->stack->live || walker->has_walked ||
		host_now_ns(walker->target->host) < walker->record->time_ns + MAX_SAMPLE_AGE_NS) &&
	       target_memory_read(walker->target, runtime_addr, &byte, sizeof(byte));
}

enum walk_stop runtime_walker_find_rule(struct runtime_walker *walker,
					const struct runtime_instance *instance,
					const struct unwind_state *state, size_t native_frame,
					struct unwind_rule *rule)
{
	uint64_t runtime_addr = unwind_lookup_addr(state);

	if (!instance->is_ready)
		return STOP_RUNTIME_FRAME;
	if (!rule->runtime && !instance->file->runtime->proves_late_reads &&
	    !can_read_code(walker, runtime_addr)) {
		*rule = (struct unwind_rule){ .kind = UNWIND_FRAME_POINTER };
		return runtime_keeps_frame_pointer(instance, runtime_addr) ? STOP_NOT_YET
									   : STOP_RUNTIME_FRAME;
	}

	runtime_host *host = host_for(walker, instance);

	host->state = *state;
	host->runtime.rule = *rule;
	host->runtime.native_frame = native_frame;

	enum walk_stop stop = instance->file->runtime->find_rule(host);

	*rule = host->runtime.rule;
	return stop;
}

struct cursor runtime_walker_finish(struct runtime_walker *walker, const struct process_runtimes *runtimes,
				    bool is_asleep)
{
	VEC_EACH(attached, &runtimes->all)
		if (is_asleep && attached->instance.file->runtime->add_frames)
			attached->instance.file->runtime->add_frames(host_for(walker, &attached->instance));
	if (!walker->has_walked)
		return cursor_over(NULL, 0);
	runtime_flush(walker->host);
	return cursor_over(walker->host->attachments.data, walker->host->attachments.len);
}

void runtime_walker_free(struct runtime_walker *walker)
{
	if (walker->host)
		buffer_free(&walker->host->attachments);
	free(walker->host);
	VEC_FREE(&walker->frames);
}
