/*
 * Finds the tasks. Until 3.13 they are in a set, whose table can be sampled as it is. From 3.14 they are in
 * linked lists, which cannot, so the addresses that the lists have had are kept from round to round.
 */
#include "runtimes/python/asyncio_parts.h"

#define MAX_INTERPRETERS 64
#define MAX_DICT_ENTRIES 32768
#define MAX_SET_SLOTS (1U << 26)
#define MAX_FAILURES 50
#define MAX_STATE_WORDS 32
#define MAX_LISTED (1U << 19)

#define NEWEST_TASKS 512 /* each round looks at so many from the end of a list, */
#define KNOWN_RUN 128    /* and goes on until so many in a row were known */
#define WHOLE_WALK_ROUNDS 50
/* A new task soon takes an ended one's address. Keeping it lets a round count tasks that begin during it. */
#define KEPT_ROUNDS 4

#define TOO_OLD "ebprof cannot read the asyncio tasks of this Python; --async needs CPython 3.11 or later"
#define UNKNOWN_BUILD "this Python's asyncio tasks have a layout that ebprof does not know; try --wall alone"
#define PYTHON_TASKS "ebprof cannot read tasks of asyncio's pure Python class, which nest_asyncio installs"
#define TOO_MANY "a process has over 500,000 asyncio tasks, and only so many are counted"

/* The oldest, which is the last in the list. */
static uint64_t main_interpreter(struct asyncio *asyncio)
{
	uint64_t interpreter = python_first_interpreter(asyncio->host);

	for (size_t i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		uint64_t next = runtime_word(asyncio->host, interpreter + asyncio->layout.interpreter_next);

		if (!next)
			return interpreter;
		interpreter = next;
	}
	return 0;
}

/* The module's state points to the table of offsets that it keeps for debuggers. */
static bool take_stated_offsets(struct asyncio *asyncio, uint64_t module, uint64_t task_size)
{
	struct {
		uint64_t task_size, name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
		uint64_t interpreter_size, interpreter_list;
		uint64_t thread_size, running_loop, running_task, thread_list;
	} stated;
	runtime_host *host = asyncio->host;
	uint64_t state = runtime_word(host, module + asyncio->awaits->module_state);

	for (size_t i = 0; i < MAX_STATE_WORDS; i++) {
		host_read(host, &stated, sizeof(stated), runtime_word(host, state + i * WORD));
		if (stated.task_size != task_size || stated.coroutine != asyncio->tasks.coroutine ||
		    stated.node >= task_size)
			continue;
		asyncio->tasks.node = stated.node;
		asyncio->tasks.thread_list = stated.thread_list;
		asyncio->tasks.interpreter_list = stated.interpreter_list;
		return true;
	}
	return false;
}

/* False if the module has an unknown layout, or is still being imported. */
static bool examine_module(struct asyncio *asyncio, struct python_reader *reader, uint64_t module)
{
	const struct python_layout *layout = &asyncio->layout;
	uint64_t globals = runtime_word(asyncio->host, module + layout->module_dict);
	uint64_t task_type = python_dict_item(reader, globals, "Task");
	uint64_t task_size = runtime_word(asyncio->host, task_type + layout->type_basic_size);

	if (!task_type)
		return false;
	if (layout->minor >= 14)
		return take_stated_offsets(asyncio, module, task_size);

	uint64_t weak_set =
		python_dict_item(reader, globals, layout->minor == 11 ? "_all_tasks" : "_scheduled_tasks");

	asyncio->set = asyncio_attribute(asyncio, weak_set, "data");
	return task_size == asyncio->tasks.size && asyncio_kind(asyncio, asyncio->set) == OBJECT_SET;
}

/* Searching sys.modules is costly, so it is seldom done again unless that has changed. */
static void find_module(struct asyncio *asyncio)
{
	const struct python_layout *layout = &asyncio->layout;
	runtime_host *host = asyncio->host;
	struct python_reader reader = { layout, host->memory, MAX_DICT_ENTRIES, NULL };

	asyncio->interpreter = main_interpreter(asyncio);

	uint64_t modules = runtime_word(host, asyncio->interpreter + layout->interpreter_modules);
	uint64_t count =
		runtime_word(host, runtime_word(host, modules + layout->dict_keys) + layout->keys_count);

	if (count != asyncio->modules_seen)
		asyncio->failures = 0;
	else if (!asyncio->failures && asyncio->round % WHOLE_WALK_ROUNDS)
		return;
	asyncio->modules_seen = count;

	uint64_t module = python_dict_item(&reader, modules, "_asyncio");

	if (!module)
		asyncio->failures = 0;
	else if (layout->minor < 11)
		asyncio->problem = TOO_OLD;
	else if (examine_module(asyncio, &reader, module))
		asyncio->is_imported = true;
	else if (++asyncio->failures == MAX_FAILURES)
		asyncio->problem = UNKNOWN_BUILD;
}

static size_t list_set(struct asyncio *asyncio)
{
	uint64_t mask = runtime_word(asyncio->host, asyncio->set + asyncio->awaits->set_mask);

	asyncio->set_table = runtime_word(asyncio->host, asyncio->set + asyncio->awaits->set_table);
	return mask < MAX_SET_SLOTS ? mask + 1 : 0;
}

/* NULL if there is no room. */
static struct listed_task *listed_task(struct asyncio *asyncio, uint64_t runtime_addr)
{
	size_t position = hashmap_get(&asyncio->listed_at, runtime_addr);

	if (position)
		return &asyncio->listed.items[position - 1];
	if (asyncio->listed.len == MAX_LISTED)
		return NULL;
	VEC_PUSH(&asyncio->listed, (struct listed_task){ .runtime_addr = runtime_addr });
	hashmap_put(&asyncio->listed_at, runtime_addr, asyncio->listed.len);
	return &VEC_LAST(&asyncio->listed);
}

/*
 * New tasks are at a list's end. A walk breaks off at a task that has just ended, and may then miss others,
 * so now and then the whole list is walked from its start, where tasks seldom end. A walk only suggests
 * addresses: reading a task proves that it is one. False if it broke off.
 */
static bool walk_list(struct asyncio *asyncio, uint64_t head, bool is_whole)
{
	size_t link = is_whole ? 0 : WORD;
	uint64_t node = runtime_word(asyncio->host, head + link);

	for (size_t steps = 0, known = 0; node != head; steps++) {
		struct listed_task *task = node ? listed_task(asyncio, node - asyncio->tasks.node) : NULL;

		if (!task || task->walk == asyncio->walks)
			return false;
		known = task->walk && !task->has_ended ? known + 1 : 0;
		if (!is_whole && steps >= NEWEST_TASKS && known >= KNOWN_RUN)
			break;
		*task = (struct listed_task){ task->runtime_addr, asyncio->walks, asyncio->round, false };
		node = runtime_word(asyncio->host, node + link);
	}
	return true;
}

static bool walk_lists(struct asyncio *asyncio, bool is_whole)
{
	const struct python_layout *layout = &asyncio->layout;
	uint64_t thread = runtime_word(asyncio->host, asyncio->interpreter + layout->interpreter_threads);

	asyncio->walks++;

	bool is_complete =
		walk_list(asyncio, asyncio->interpreter + asyncio->tasks.interpreter_list, is_whole);

	for (size_t i = 0; thread && i < MAX_PYTHON_THREADS; i++) {
		is_complete &= walk_list(asyncio, thread + asyncio->tasks.thread_list, is_whole);
		thread = runtime_word(asyncio->host, thread + layout->thread_next);
	}
	return is_complete;
}

static void forget_ended(struct asyncio *asyncio)
{
	for (size_t i = asyncio->listed.len; i-- > 0;) {
		struct listed_task *task = &asyncio->listed.items[i];
		uint64_t runtime_addr = task->runtime_addr;

		if (!task->has_ended || task->round + KEPT_ROUNDS > asyncio->round)
			continue;
		*task = asyncio->listed.items[--asyncio->listed.len];
		hashmap_put(&asyncio->listed_at, task->runtime_addr, i + 1);
		hashmap_remove(&asyncio->listed_at, runtime_addr);
	}
}

static size_t list_linked(struct asyncio *asyncio)
{
	forget_ended(asyncio);

	bool is_complete = asyncio->walks && walk_lists(asyncio, false);

	if (!is_complete || asyncio->round % WHOLE_WALK_ROUNDS == 0)
		walk_lists(asyncio, true);
	return asyncio->listed.len;
}

struct task_list asyncio_list(struct asyncio *asyncio, runtime_host *host)
{
	asyncio->host = host;
	asyncio->round++;
	/* A class may be freed, but that is rare. */
	if (asyncio->round % WHOLE_WALK_ROUNDS == 0)
		hashmap_free(&asyncio->kinds);
	if (!asyncio->is_imported && !asyncio->problem)
		find_module(asyncio);
	if (!asyncio->is_imported)
		return (struct task_list){ .problem = asyncio->problem };

	size_t slots = asyncio->set ? list_set(asyncio) : list_linked(asyncio);

	if (asyncio->has_python_tasks)
		return (struct task_list){ slots, PYTHON_TASKS };
	return (struct task_list){ slots, asyncio->listed.len == MAX_LISTED ? TOO_MANY : NULL };
}

/* A deleted entry has the hash -1. Most slots are empty, and proving that would cost too much. */
static bool is_occupied(struct asyncio *asyncio, uint64_t entry)
{
	uint64_t words[2];

	host_read(asyncio->host, words, sizeof(words), entry);
	return words[0] && words[1] != UINT64_MAX;
}

uint64_t asyncio_task_in(struct asyncio *asyncio, size_t slot)
{
	if (!asyncio->set) {
		struct listed_task *task = &asyncio->listed.items[slot];

		task->has_ended = false;
		return asyncio_word(asyncio, task->runtime_addr + asyncio->tasks.node) ? task->runtime_addr
										       : 0;
	}

	uint64_t entry = asyncio->set_table + slot * SET_ENTRY_SIZE;

	if (!is_occupied(asyncio, entry))
		return 0;
	return asyncio_word(asyncio, asyncio_word(asyncio, entry) + asyncio->awaits->weak_object);
}

/*
 * A set keeps its table when tasks leave, and has those that are done for as long as anything refers to them.
 */
uint64_t asyncio_sketch(struct asyncio *asyncio, runtime_host *host, size_t slot)
{
	asyncio->host = host;
	asyncio->witness.len = 0;
	return asyncio->set && !asyncio_is_pending(asyncio, asyncio_task_in(asyncio, slot)) ? SKETCH_EMPTY
											    : !SKETCH_EMPTY;
}

void asyncio_note_ended(struct asyncio *asyncio, size_t slot)
{
	if (!asyncio->set)
		asyncio->listed.items[slot].has_ended = true;
}
