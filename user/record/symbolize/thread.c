#include "record/symbolize/thread.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/queue.h"
#include "record/symbolize/window.h"

struct namer {
	const struct plan *plan;
	struct kernel_symbols *kernel;
	struct queue jobs;
	struct queue finished;
	int ready_fd; /* counts the finished windows */
	struct worker worker;
};

struct job {
	void (*run)(struct namer *namer, struct job *job);
	struct code_source *source;
	struct object *twin;
	int root_fd;
	place_list places;
	struct window *window;
	uint64_t runtime_addr;
	uint32_t size;
	char *name;
};

static void give(struct namer *namer, struct job job)
{
	queue_push(&namer->jobs, xmemdup(&job, sizeof(job)));
}

static void prepare(struct namer *namer, struct job *job)
{
	struct kernel_symbol symbol;

	VEC_EACH(place, &job->places) {
		if (place->source->kind == SOURCE_FILE)
			source_lookup(place->source, place->addr);
		else if (place->source->kind == SOURCE_KERNEL || place->source->kind == SOURCE_TRACED_KERNEL)
			kernel_symbols_lookup(namer->kernel, place->addr, &symbol);
	}
	VEC_FREE(&job->places);
}

void namer_prepare(struct namer *namer, place_list *places)
{
	give(namer, (struct job){ prepare, .places = *places });
}

static void add_kernel_symbol(struct namer *namer, struct job *job)
{
	kernel_symbols_add(namer->kernel, job->runtime_addr, job->size, job->name);
	free(job->name);
}

void namer_add_kernel_symbol(struct namer *namer, uint64_t runtime_addr, uint32_t size, const char *name)
{
	give(namer, (struct job){ add_kernel_symbol, .runtime_addr = runtime_addr, .size = size,
				  .name = xstrdup(name) });
}

static void release_files(struct namer *namer __attribute__((unused)), struct job *job)
{
	source_release_files(job->source);
}

void namer_release_files(struct namer *namer, struct code_source *source)
{
	give(namer, (struct job){ release_files, .source = source });
}

static void adopt_file(struct namer *namer __attribute__((unused)), struct job *job)
{
	source_adopt_file(job->source, job->twin, job->root_fd);
}

void namer_adopt_file(struct namer *namer, struct code_source *source, struct object *twin, int root_fd)
{
	give(namer, (struct job){ adopt_file, .source = source, .twin = twin, .root_fd = root_fd });
}

static void free_source(struct namer *namer __attribute__((unused)), struct job *job)
{
	source_free(job->source);
}

void namer_free_source(struct namer *namer, struct code_source *source)
{
	give(namer, (struct job){ free_source, .source = source });
}

static void finish(struct namer *namer, struct job *job)
{
	struct window *window = job->window;

	name_window(window, namer->plan, namer->kernel);

	struct recorded_window result = { TAKE(window->profile), window->accounts, window->is_last };

	window_free(window);
	eventfd_write(namer->ready_fd, 1);
	queue_push(&namer->finished, xmemdup(&result, sizeof(result)));
	if (result.is_last)
		queue_close(&namer->finished);
}

void namer_finish(struct namer *namer, struct window *window)
{
	give(namer, (struct job){ finish, .window = window });
}

static void *run(void *context)
{
	struct namer *namer = context;

	for (struct job *job; (job = queue_pop(&namer->jobs)); free(job))
		job->run(namer, job);
	return NULL;
}

struct error *namer_start(const struct plan *plan, struct programs *programs, struct namer **namer)
{
	int ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);

	if (ready_fd < 0)
		return error_errno(errno, "cannot make an eventfd");
	*namer = NEW(struct namer);
	**namer = (struct namer){ .plan = plan, .kernel = kernel_symbols_new(""), .ready_fd = ready_fd };
	kernel_symbols_set_describer((*namer)->kernel, programs_describe_address, programs);
	queue_init(&(*namer)->jobs);
	queue_init(&(*namer)->finished);
	return worker_start(&(*namer)->worker, "ebprof-names", run, *namer);
}

int namer_fd(const struct namer *namer)
{
	return namer->ready_fd;
}

bool namer_take(struct namer *namer, bool waits, struct recorded_window *window)
{
	eventfd_t count;
	bool is_counted = !eventfd_read(namer->ready_fd, &count);
	AUTO_FREE struct recorded_window *result = waits || is_counted ? queue_pop(&namer->finished) : NULL;

	if (!result)
		return false;
	if (!is_counted)
		eventfd_read(namer->ready_fd, &count);
	*window = *result;
	return true;
}

void namer_close(struct namer *namer)
{
	struct recorded_window window;

	if (!namer)
		return;
	queue_close(&namer->jobs);
	worker_join(&namer->worker);
	while (namer_take(namer, false, &window))
		profile_free(window.profile);
	queue_destroy(&namer->jobs);
	queue_destroy(&namer->finished);
	kernel_symbols_free(namer->kernel);
	close_indirect(&namer->ready_fd);
	free(namer);
}
