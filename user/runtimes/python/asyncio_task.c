/* Reads one task of asyncio, under the tasks that await it. */
#include "runtimes/python/asyncio_parts.h"

#define MAX_AWAITERS 32
#define MAX_TASK_STEPS 1000000

/* Each offset counts from the end of the object's header. */
static struct task_layout task_layout_of(const struct python_layout *layout)
{
	static const struct {
		uint8_t state, waiter, size;
	} by_minor[] = { [11] = { 72, 112, 160 },
			 [12] = { 72, 112, 160 },
			 [13] = { 80, 96, 128 },
			 [14] = { 88, 104, 0 } };
	uint16_t header = layout->object_size;
	size_t row = MIN(layout->minor, ARRAY_LEN(by_minor) - 1);

	return (struct task_layout){
		.first_callback = header + WORD,
		.other_callbacks = header + 3 * WORD,
		.state = header + by_minor[row].state,
		.waiter = header + by_minor[row].waiter,
		.coroutine = header + by_minor[row].waiter + WORD,
		.size = header + by_minor[row].size,
	};
}

struct asyncio *asyncio_new(const struct python_facts *facts)
{
	struct asyncio *asyncio = NEW(struct asyncio);
	const struct python_version *version = python_version(facts->layout.minor, false);

	if (facts->layout.object_type != version->layout.object_type)
		version = python_version(facts->layout.minor, true);
	asyncio->layout = facts->layout;
	asyncio->awaits = &version->awaits;
	asyncio->calling_operations = version->calling_operations;
	asyncio->tasks = task_layout_of(&facts->layout);
	return asyncio;
}

void asyncio_free(struct asyncio *asyncio)
{
	if (!asyncio)
		return;
	VEC_FREE(&asyncio->listed);
	hashmap_free(&asyncio->listed_at);
	hashmap_free(&asyncio->kinds);
	hashmap_free(&asyncio->rules);
	hashmap_free(&asyncio->bookmarks);
	VEC_FREE(&asyncio->witness);
	VEC_FREE(&asyncio->frames);
	free(asyncio);
}

/* The tasks above one task, the nearest first. */
struct awaiters {
	uint64_t tasks[MAX_AWAITERS];
	size_t count;
	bool is_cut;
	bool is_deadlocked; /* the task is its own awaiter, so there are none */
};

static struct awaiters find_awaiters(struct asyncio *asyncio, uint64_t task)
{
	struct awaiters found = { 0 };

	for (uint64_t above = asyncio_awaiter(asyncio, task); above;
	     above = asyncio_awaiter(asyncio, above)) {
		if (above == task)
			return (struct awaiters){ .is_deadlocked = true };
		found.is_cut = found.count == MAX_AWAITERS;
		if (found.is_cut)
			break;
		found.tasks[found.count++] = above;
	}
	return found;
}

static bool add_awaiters(struct asyncio *asyncio, const struct awaiters *awaiters)
{
	for (size_t i = awaiters->count; i-- > 0;) {
		if (asyncio_add_suspended(asyncio, awaiters->tasks[i]) != CHAIN_SUSPENDED)
			return false;
		VEC_PUSH(&asyncio->frames, (struct chain_frame){ .kind = PYTHON_AWAITED_TASK });
	}
	return true;
}

/* Keeps the innermost. Returns whether it dropped any. */
static bool cut_frames(struct asyncio *asyncio)
{
	if (asyncio->frames.len <= MAX_TASK_FRAMES)
		return false;
	memmove(asyncio->frames.items, asyncio->frames.items + asyncio->frames.len - MAX_TASK_FRAMES,
		MAX_TASK_FRAMES * sizeof(*asyncio->frames.items));
	asyncio->frames.len = MAX_TASK_FRAMES;
	return true;
}

/* Reports the frames, and fills in all but the state of a suspended task. False if they are broken. */
static bool read_frames(struct asyncio *asyncio, uint64_t address, const struct awaiters *awaiters,
			struct async_task *task)
{
	if (!add_awaiters(asyncio, awaiters))
		return false;

	enum chain_result chain = asyncio_add_suspended(asyncio, address);

	if (chain == CHAIN_BROKEN)
		return false;
	if (chain == CHAIN_RUNNING) {
		asyncio_add_running(asyncio, address);
		task->state = STATE_RUNNING;
	}
	task->is_incomplete = cut_frames(asyncio) || awaiters->is_cut;
	return asyncio_report_frames(asyncio, &task->reason);
}

/*
 * A task that only awaits others is absent: they have its frames, so its time would count their waits again.
 */
static enum task_result read_pending(struct asyncio *asyncio, uint64_t address, struct async_task *task)
{
	struct awaiters awaiters = find_awaiters(asyncio, address);
	uint64_t future = asyncio_word(asyncio, address + asyncio->tasks.waiter);
	bool is_pending = asyncio_is_pending(asyncio, future);
	enum task_reason stated = is_pending ? asyncio_future_reason(asyncio, future) : REASON_OTHER;

	if (stated == REASON_TASKS && !awaiters.is_deadlocked &&
	    asyncio_awaits_through_future(asyncio, address, future))
		return TASK_ABSENT;
	/* Some libraries have futures of their own, which cannot be asked whether they are done. */
	task->state = is_pending || (future && asyncio_kind(asyncio, future) == OBJECT_OTHER)
			      ? STATE_SLEEPING
			      : STATE_RUNNABLE;
	if (!read_frames(asyncio, address, &awaiters, task))
		return TASK_UNREADABLE;
	if (is_pending && asyncio->is_in_join && !awaiters.is_deadlocked &&
	    asyncio_awaits_through_frame(asyncio, address, VEC_LAST(&asyncio->frames).runtime_addr))
		return TASK_ABSENT;
	if (task->reason == REASON_OTHER || stated == REASON_THREAD)
		task->reason = stated;
	return TASK_READ;
}

/* The pure Python class of tasks, which nest_asyncio installs, has no fields in fixed places. */
static bool is_python_task(struct asyncio *asyncio, uint64_t object)
{
	return asyncio->set && asyncio_attribute(asyncio, object, "_coro");
}

enum task_result asyncio_read(struct asyncio *asyncio, runtime_host *host, size_t slot,
			      struct async_task *task)
{
	asyncio->host = host;
	asyncio->witness.len = 0;
	asyncio->frames.len = 0;
	asyncio->is_cut = false;
	target_memory_limit(host->memory, MAX_TASK_STEPS);

	uint64_t address = asyncio_task_in(asyncio, slot);
	enum object_kind kind = asyncio_kind(asyncio, address);
	enum task_result result = TASK_ABSENT;

	if (kind == OBJECT_TASK && asyncio_is_pending(asyncio, address) &&
	    asyncio_word(asyncio, address + asyncio->tasks.coroutine))
		result = read_pending(asyncio, address, task);
	else if (kind == OBJECT_OTHER && is_python_task(asyncio, address))
		result = TASK_UNREADABLE;
	else
		asyncio_note_ended(asyncio, slot);
	asyncio->is_cut |= target_memory_is_spent(host->memory);
	target_memory_end_limit(host->memory);
	if (asyncio->is_cut)
		return TASK_UNREADABLE;
	if (!witness_holds(&asyncio->witness, host->memory, 0))
		return TASK_CHANGED;
	asyncio->has_python_tasks |= result == TASK_UNREADABLE && kind == OBJECT_OTHER;
	return result;
}
