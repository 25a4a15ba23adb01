/*
 * Who awaits a task. Whoever waits for a future has left a callback on it. A task's own callback wakes that
 * task; those of gather() and its like hold another future, whose callbacks lead on.
 */
#include "runtimes/python/asyncio_parts.h"

#define MAX_NESTING 4 /* of futures between two tasks, as in wait_for(shield(gather(...))) */
#define MAX_CALLBACKS 8
#define MAX_CELLS 12
#define MAX_LINKS 1024 /* that one search follows */
#define MAX_BOOKMARKS 4096

struct search {
	struct asyncio *asyncio;
	size_t links_left;
};

static bool take_link(struct search *search)
{
	if (!search->links_left) {
		search->asyncio->is_cut = true;
		return false;
	}
	search->links_left--;
	return true;
}

static uint64_t size_of(struct asyncio *asyncio, uint64_t sequence)
{
	return sequence ? asyncio_word(asyncio, sequence + asyncio->layout.object_size) : 0;
}

static uint64_t tuple_item(struct asyncio *asyncio, uint64_t tuple, size_t index)
{
	return index < size_of(asyncio, tuple)
		       ? asyncio_word(asyncio, tuple + asyncio->awaits->tuple_items + index * WORD)
		       : 0;
}

static uint64_t list_item(struct asyncio *asyncio, uint64_t list, size_t index)
{
	return asyncio_word(asyncio,
			    asyncio_word(asyncio, list + asyncio->awaits->list_items) + index * WORD);
}

/* A future keeps its first callback apart, and the others as a list of pairs. False after the last. */
static bool callback_at(struct asyncio *asyncio, uint64_t future, size_t index, uint64_t *callback)
{
	if (!index) {
		*callback = asyncio_word(asyncio, future + asyncio->tasks.first_callback);
		return true;
	}

	uint64_t others = asyncio_word(asyncio, future + asyncio->tasks.other_callbacks);

	if (index > MIN(size_of(asyncio, others), MAX_CALLBACKS))
		return false;
	*callback = tuple_item(asyncio, list_item(asyncio, others, index - 1), 0);
	return true;
}

static bool is_function(struct asyncio *asyncio, uint64_t object, const char *wanted)
{
	struct python_reader reader = { .layout = &asyncio->layout, .memory = asyncio->host->memory };

	return asyncio_kind(asyncio, object) == OBJECT_FUNCTION &&
	       python_string_equals(&reader, asyncio_word(asyncio, object + asyncio->awaits->function_name),
				    wanted);
}

/* The first pending object of this kind among the variables that a function has captured. */
static uint64_t captured(struct asyncio *asyncio, uint64_t function, enum object_kind kind, uint64_t except)
{
	uint64_t closure = asyncio_word(asyncio, function + asyncio->awaits->function_closure);

	for (size_t i = 0; i < MIN(size_of(asyncio, closure), MAX_CELLS); i++) {
		uint64_t cell = tuple_item(asyncio, closure, i) + asyncio->awaits->cell_value;
		size_t before = asyncio->witness.len;
		uint64_t value = asyncio_word(asyncio, cell);

		if (value != except && asyncio_kind(asyncio, value) == kind &&
		    asyncio_is_pending(asyncio, value))
			return value;
		/* Counters change often, and do not matter. */
		asyncio->witness.len = before;
	}
	return 0;
}

/* The future that this callback of asyncio's will complete; or 0. */
static uint64_t future_behind(struct asyncio *asyncio, uint64_t callback)
{
	/* Both a method and a partial begin with their function. A partial's arguments follow. */
	uint64_t fields = callback + asyncio->layout.object_size;
	enum object_kind kind = asyncio_kind(asyncio, callback);

	if (kind == OBJECT_METHOD &&
	    is_function(asyncio, asyncio_word(asyncio, fields), "TaskGroup._on_task_done"))
		return asyncio_attribute(asyncio,
					 asyncio_word(asyncio, callback + asyncio->awaits->method_self),
					 "_on_completed_fut");
	if (kind == OBJECT_PARTIAL && is_function(asyncio, asyncio_word(asyncio, fields), "_release_waiter"))
		return tuple_item(asyncio, asyncio_word(asyncio, fields + WORD), 0);
	if (is_function(asyncio, callback, "gather.<locals>._done_callback") ||
	    is_function(asyncio, callback, "_wait.<locals>._on_completion") ||
	    is_function(asyncio, callback, "shield.<locals>._inner_done_callback"))
		return captured(asyncio, callback, OBJECT_FUTURE, 0);
	return 0;
}

static uint64_t woken_task(struct asyncio *asyncio, uint64_t future, uint64_t callback)
{
	if (asyncio_kind(asyncio, callback) != OBJECT_BUILTIN)
		return 0;

	uint64_t task = asyncio_word(asyncio, callback + asyncio->awaits->builtin_self);

	return asyncio_kind(asyncio, task) == OBJECT_TASK &&
			       asyncio_word(asyncio, task + asyncio->tasks.waiter) == future
		       ? task
		       : 0;
}

static uint64_t first_awaiter(struct search *search, uint64_t future, size_t nesting)
{
	struct asyncio *asyncio = search->asyncio;
	uint64_t callback, task = 0;

	if (nesting > MAX_NESTING || !asyncio_is_pending(asyncio, future))
		return 0;
	for (size_t i = 0; !task && take_link(search) && callback_at(asyncio, future, i, &callback); i++)
		task = woken_task(asyncio, future, callback)
			       ?: first_awaiter(search, future_behind(asyncio, callback), nesting + 1);
	return task;
}

uint64_t asyncio_awaiter(struct asyncio *asyncio, uint64_t task)
{
	return first_awaiter(&(struct search){ asyncio, MAX_LINKS }, task, 0);
}

/* The way down is only a guess at a task. That task's way up decides, so the two always agree. */
static bool leads_to_awaited(struct search *search, uint64_t future, uint64_t awaiter, size_t nesting);

/* The items of a list, or the entries of a set. */
struct members {
	uint64_t first;
	uint64_t count;
	size_t size;
};

/* 0 for an empty entry, and for a future that is done. That stays done, so it needs no proof. */
static uint64_t pending_member(struct asyncio *asyncio, struct members members, uint64_t index)
{
	uint64_t entry = members.first + index * members.size;
	uint64_t member = runtime_word(asyncio->host, entry);
	size_t before = asyncio->witness.len;
	bool is_pending = asyncio_is_pending(asyncio, member);

	asyncio->witness.len = before;
	return is_pending ? asyncio_word(asyncio, entry) : 0;
}

/*
 * Thousands may be done for one that is not, so a search goes on where the last one stopped. It goes
 * backwards, because the last to start tend to be the last to end.
 */
static bool has_awaited_among(struct search *search, struct members members, uint64_t awaiter, size_t nesting)
{
	struct asyncio *asyncio = search->asyncio;
	uint64_t passed = hashmap_get(&asyncio->bookmarks, members.first);
	bool is_found = false;

	for (uint64_t left = members.first ? members.count : 0; left; left--, passed++) {
		uint64_t member =
			pending_member(asyncio, members, members.count - 1 - passed % members.count);

		is_found = leads_to_awaited(search, member, awaiter, nesting);
		if (is_found || asyncio->is_cut || target_memory_is_spent(asyncio->host->memory))
			break;
	}
	if (asyncio->bookmarks.len >= MAX_BOOKMARKS)
		hashmap_free(&asyncio->bookmarks);
	if (passed)
		hashmap_put(&asyncio->bookmarks, members.first, passed);
	return is_found;
}

static bool has_awaited_child(struct search *search, uint64_t future, uint64_t awaiter, size_t nesting)
{
	struct asyncio *asyncio = search->asyncio;
	uint64_t children = asyncio_attribute(asyncio, future, "_children");

	if (!children)
		return false;

	struct members members = { asyncio_word(asyncio, children + asyncio->awaits->list_items),
				   size_of(asyncio, children), WORD };

	return has_awaited_among(search, members, awaiter, nesting);
}

static bool has_awaited_member(struct search *search, uint64_t set, uint64_t awaiter)
{
	struct asyncio *asyncio = search->asyncio;
	struct members members = { asyncio_word(asyncio, set + asyncio->awaits->set_table),
				   asyncio_word(asyncio, set + asyncio->awaits->set_mask) + 1,
				   SET_ENTRY_SIZE };

	return has_awaited_among(search, members, awaiter, 1);
}

static bool leads_to_awaited(struct search *search, uint64_t future, uint64_t awaiter, size_t nesting)
{
	struct asyncio *asyncio = search->asyncio;
	uint64_t callback;

	if (!future || nesting > MAX_NESTING || !take_link(search) || !asyncio_is_pending(asyncio, future))
		return false;
	if (asyncio_kind(asyncio, future) == OBJECT_TASK)
		return first_awaiter(search, future, 0) == awaiter;
	callback_at(asyncio, future, 0, &callback);
	if (!is_function(asyncio, callback, "shield.<locals>._outer_done_callback"))
		return has_awaited_child(search, future, awaiter, nesting + 1);
	return leads_to_awaited(search,
				captured(asyncio, callback, OBJECT_FUTURE, future)
					?: captured(asyncio, callback, OBJECT_TASK, awaiter),
				awaiter, nesting + 1);
}

bool asyncio_awaits_through_future(struct asyncio *asyncio, uint64_t task, uint64_t future)
{
	return leads_to_awaited(&(struct search){ asyncio, MAX_LINKS }, future, task, 0);
}

/*
 * The first argument of wait_for(), of wait() and of a TaskGroup's methods is a future, a set, or the group.
 */
bool asyncio_awaits_through_frame(struct asyncio *asyncio, uint64_t task, uint64_t frame)
{
	struct search search = { asyncio, MAX_LINKS };
	uint64_t argument = asyncio_word(asyncio, frame + asyncio->awaits->frame_locals) & ~REFERENCE_TAGS;
	enum object_kind kind = asyncio_kind(asyncio, argument);

	if (kind == OBJECT_TASK || kind == OBJECT_FUTURE)
		return leads_to_awaited(&search, argument, task, 1);

	uint64_t set = kind == OBJECT_SET ? argument : asyncio_attribute(asyncio, argument, "_tasks");

	return asyncio_kind(asyncio, set) == OBJECT_SET && has_awaited_member(&search, set, task);
}

enum task_reason asyncio_future_reason(struct asyncio *asyncio, uint64_t future)
{
	uint64_t callback;

	callback_at(asyncio, future, 0, &callback);
	if (is_function(asyncio, callback, "_chain_future.<locals>._call_check_cancel"))
		return REASON_THREAD;
	return asyncio_kind(asyncio, future) == OBJECT_TASK ||
			       asyncio_attribute(asyncio, future, "_children") ||
			       is_function(asyncio, callback, "shield.<locals>._outer_done_callback")
		       ? REASON_TASKS
		       : REASON_OTHER;
}
