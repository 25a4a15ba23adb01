#include "record/symbolize/thread.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/queue.h"
#include "base/worker.h"
#include "record/symbolize/debug_wait.h"
#include "record/symbolize/frames.h"
#include "record/symbolize/window.h"

#define MAX_EARLY_PACKAGE_LISTS 1000
#define TRIM_INTERVAL_NS (10 * NS_PER_SECOND)
#define TIGHT_TRIM_INTERVAL_NS NS_PER_SECOND

/*
 * WINDOW_LOCATION_BYTES covers shorter names. A long name also reserves one copy for the profile and one for
 * its writer.
 */
#define LONG_NAME_BYTES 64
#define COPIES_OF_A_NAME 2

struct symbol_thread {
	const struct plan *plan;
	struct kernel_symbols *kernel;
	struct queue jobs;
	_Atomic size_t unfinished_jobs;
	_Atomic bool is_trim_queued;
	bool wants_trim; /* these two are the tracker's */
	uint64_t trimmed_ns;
	struct hashmap long_names; /* the hashes of those in the open window */
	size_t package_lists;      /* how many may still be read for hints that may never be given */
	struct queue finished;
	int ready_fd; /* counts the finished windows */
	struct worker worker;
};

struct job {
	void (*run)(struct symbol_thread *symbol_thread, struct job *job);
	struct module *module;
	struct object *reopened;
	int root_fd;
	place_list places;
	located_places located;
	struct window *window;
	uint64_t runtime_addr;
	uint32_t size;
	char *name;
};

static void add_job(struct symbol_thread *symbol_thread, struct job job)
{
	symbol_thread->unfinished_jobs++;
	queue_push(&symbol_thread->jobs, xmemdup(&job, sizeof(job)));
}

/* The names of C++ templates can outweigh all the rest of a window. */
static void reserve_for_name(struct symbol_thread *symbol_thread, const char *name)
{
	size_t len = strlen(name);
	uint64_t hash = len < LONG_NAME_BYTES ? 0 : hash_bytes(name, len, 0);

	if (!hash || hashmap_get(&symbol_thread->long_names, hash))
		return;
	hashmap_put(&symbol_thread->long_names, hash, true);
	symbol_thread->plan->memory->reserved_for_names += COPIES_OF_A_NAME * len;
}

static void look_up(struct symbol_thread *symbol_thread, struct module *module, uint64_t elf_addr)
{
	pthread_mutex_lock(&module->names.lock);
	struct named_address named =
		module_names_lookup(&module->names, module->object, module->unwinder, elf_addr);

	for (uint32_t i = 0; symbol_thread->plan->memory->limit && i < named.count; i++)
		reserve_for_name(symbol_thread, module->names.frames.items[named.first + i].name);
	pthread_mutex_unlock(&module->names.lock);
}

static void prepare(struct symbol_thread *symbol_thread, struct job *job)
{
	struct kernel_symbol symbol;

	VEC_EACH(place, &job->places) {
		if (place->module->kind == MODULE_FILE)
			look_up(symbol_thread, place->module, place->addr);
		else if (place->module->names.jit)
			jit_symbols_poll(place->module->names.jit);
		else if (place->module->kind == MODULE_KERNEL || place->module->kind == MODULE_TRACED_KERNEL)
			kernel_symbols_lookup(symbol_thread->kernel, place->addr, &symbol);
	}
	VEC_FREE(&job->places);
}

void symbol_thread_prepare(struct symbol_thread *symbol_thread, place_list *places)
{
	add_job(symbol_thread, (struct job){ prepare, .places = *places });
}

static void add_kernel_symbol(struct symbol_thread *symbol_thread, struct job *job)
{
	kernel_symbols_add(symbol_thread->kernel, job->runtime_addr, job->size, job->name);
	free(job->name);
}

void symbol_thread_add_kernel_symbol(struct symbol_thread *symbol_thread, uint64_t runtime_addr,
				     uint32_t size, const char *name)
{
	add_job(symbol_thread, (struct job){ add_kernel_symbol, .runtime_addr = runtime_addr, .size = size,
					     .name = xstrdup(name) });
}

static void release_files(struct symbol_thread *symbol_thread, struct job *job)
{
	struct module *module = job->module;

	pthread_mutex_lock(&module->names.lock);
	module_names_retry(&module->names, module->object, module->unwinder);
	module_find_package_early(module, &symbol_thread->package_lists);
	module_release_files(module);
	pthread_mutex_unlock(&module->names.lock);
}

void symbol_thread_release_files(struct symbol_thread *symbol_thread, struct module *module)
{
	add_job(symbol_thread, (struct job){ release_files, .module = module });
}

static void adopt_file(struct symbol_thread *symbol_thread __attribute__((unused)), struct job *job)
{
	pthread_mutex_lock(&job->module->names.lock);
	module_adopt_file(job->module, job->reopened, job->root_fd);
	pthread_mutex_unlock(&job->module->names.lock);
}

void symbol_thread_adopt_file(struct symbol_thread *symbol_thread, struct module *module,
			      struct object *reopened, int root_fd)
{
	add_job(symbol_thread,
		(struct job){ adopt_file, .module = module, .reopened = reopened, .root_fd = root_fd });
}

static void free_module(struct symbol_thread *symbol_thread __attribute__((unused)), struct job *job)
{
	module_free(job->module);
}

void symbol_thread_free_module(struct symbol_thread *symbol_thread, struct module *module)
{
	add_job(symbol_thread, (struct job){ free_module, .module = module });
}

static void retire_module(struct symbol_thread *symbol_thread __attribute__((unused)), struct job *job)
{
	window_frames_retire(&job->window->retired, job->module, &job->located);
	VEC_FREE(&job->located);
	module_names_retire(&job->module->names, job->module->name);
	module_free_contents(job->module);
}

void symbol_thread_retire_module(struct symbol_thread *symbol_thread, struct module *module,
				 struct window *window)
{
	struct window_module *used = window_module(window, module);
	struct job job = { retire_module, .module = module, .window = window };

	VEC_EACH(location, &used->locations)
		VEC_PUSH(&job.located, (struct located_place){ *location, window_place(window, *location) });
	VEC_FREE(&used->locations);
	used->is_retired = true;
	add_job(symbol_thread, job);
}

static void trim_heap(struct symbol_thread *symbol_thread, struct job *job __attribute__((unused)))
{
	symbol_thread->is_trim_queued = false;
	malloc_trim(0);
	memory_budget_measure(symbol_thread->plan->memory);
}

void symbol_thread_trim_heap(struct symbol_thread *symbol_thread, bool has_freed, uint64_t now_ns)
{
	bool is_tight = memory_budget_room(symbol_thread->plan->memory, MEMORY_OLD_SYMBOLS) < 0;
	uint64_t waited_ns = now_ns - symbol_thread->trimmed_ns;

	symbol_thread->wants_trim |= has_freed;

	bool is_due = is_tight ? has_freed || waited_ns >= TIGHT_TRIM_INTERVAL_NS
			       : symbol_thread->wants_trim && waited_ns >= TRIM_INTERVAL_NS;

	if (!is_due || atomic_exchange(&symbol_thread->is_trim_queued, true))
		return;
	symbol_thread->wants_trim = false;
	symbol_thread->trimmed_ns = now_ns;
	add_job(symbol_thread, (struct job){ .run = trim_heap });
}

static void finish(struct symbol_thread *symbol_thread, struct job *job)
{
	struct window *window = job->window;

	window_await_debug_files(window);
	symbolize_window(window, symbol_thread->plan, symbol_thread->kernel);

	struct recorded_window result = { TAKE(window->profile), window->stats, window->is_last };

	window_free(window);
	hashmap_free(&symbol_thread->long_names);
	symbol_thread->plan->memory->reserved_for_names = 0;
	eventfd_write(symbol_thread->ready_fd, 1);
	queue_push(&symbol_thread->finished, xmemdup(&result, sizeof(result)));
	if (result.is_last)
		queue_close(&symbol_thread->finished);
}

void symbol_thread_finish(struct symbol_thread *symbol_thread, struct window *window)
{
	add_job(symbol_thread, (struct job){ finish, .window = window });
}

static void *run(void *context)
{
	struct symbol_thread *symbol_thread = context;

	for (struct job *job; (job = queue_pop(&symbol_thread->jobs)); free(job)) {
		job->run(symbol_thread, job);
		symbol_thread->unfinished_jobs--;
	}
	return NULL;
}

static const char *describe_kernel_address(void *context, uint64_t runtime_addr)
{
	struct capture *capture = context;

	return capture->describe_kernel_address(capture, runtime_addr);
}

struct error *symbol_thread_start(const struct plan *plan, struct capture *capture,
				  struct symbol_thread **symbol_thread)
{
	int ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);

	if (ready_fd < 0)
		return error_errno(errno, "cannot make an eventfd");
	*symbol_thread = NEW(struct symbol_thread);
	**symbol_thread = (struct symbol_thread){ .plan = plan,
						  .package_lists = MAX_EARLY_PACKAGE_LISTS,
						  .kernel = kernel_symbols_new(plan->facts.kernel_files_root),
						  .ready_fd = ready_fd };
	kernel_symbols_set_describer((*symbol_thread)->kernel, describe_kernel_address, capture);
	queue_init(&(*symbol_thread)->jobs);
	queue_init(&(*symbol_thread)->finished);
	return worker_start(&(*symbol_thread)->worker, "ebprof-names", run, *symbol_thread);
}

bool symbol_thread_is_idle(const struct symbol_thread *symbol_thread)
{
	return !symbol_thread->unfinished_jobs;
}

int symbol_thread_fd(const struct symbol_thread *symbol_thread)
{
	return symbol_thread->ready_fd;
}

bool symbol_thread_take(struct symbol_thread *symbol_thread, bool waits, struct recorded_window *window)
{
	eventfd_t count;
	bool is_counted = !eventfd_read(symbol_thread->ready_fd, &count);
	AUTO_FREE struct recorded_window *result =
		waits || is_counted ? queue_pop(&symbol_thread->finished) : NULL;

	if (!result)
		return false;
	if (!is_counted)
		eventfd_read(symbol_thread->ready_fd, &count);
	*window = *result;
	return true;
}

void symbol_thread_close(struct symbol_thread *symbol_thread)
{
	struct recorded_window window;

	if (!symbol_thread)
		return;
	queue_close(&symbol_thread->jobs);
	worker_join(&symbol_thread->worker);
	while (symbol_thread_take(symbol_thread, false, &window))
		profile_free(window.profile);
	hashmap_free(&symbol_thread->long_names);
	queue_destroy(&symbol_thread->jobs);
	queue_destroy(&symbol_thread->finished);
	kernel_symbols_free(symbol_thread->kernel);
	close_indirect(&symbol_thread->ready_fd);
	free(symbol_thread);
}
