#include "capture/bpf/walkers.h"

#include <bpf/bpf.h>
#include <errno.h>

static const struct hook {
	const char *name;
	const char *walker;
	const char *array;
} hooks[] = {
	{ "on_sample", "take_sample", "take_sample_now" },
	{ "on_switch", "take_switch", "take_switch_now" },
	{ "on_waking", "take_waking", "take_waking_now" },
};

static bool is_hooked(const struct bpf_object *object, const struct hook *hook)
{
	return bpf_program__autoload(bpf_object__find_program_by_name(object, hook->name));
}

static void choose_like(struct bpf_object *object, const struct bpf_object *with_hooks)
{
	for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, hook->walker),
					  is_hooked(with_hooks, hook));
}

void walkers_choose(struct bpf_object *object)
{
	choose_like(object, object);
}

/* An array keeps its program alive, so `object` may be closed afterwards. */
static struct error *install(const struct walkers *walkers, const struct bpf_object *object)
{
	for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++) {
		int array_fd = bpf_object__find_map_fd_by_name(walkers->first, hook->array);
		int walker_fd = bpf_program__fd(bpf_object__find_program_by_name(object, hook->walker));
		uint32_t index = 0;

		if (is_hooked(walkers->first, hook) &&
		    bpf_map_update_elem(array_fd, &index, &walker_fd, BPF_ANY))
			return load_refusal(errno, "to chain two BPF programs");
	}
	return NULL;
}

struct error *walkers_open(struct walkers *walkers, const struct bpf_object *first, uint32_t runtimes)
{
	*walkers = (struct walkers){ .first = first, .loaded = runtimes, .wanted = runtimes };
	queue_init(&walkers->requests);
	return install(walkers, first);
}

static struct error *reuse_maps(void *context, struct bpf_object *object)
{
	const struct walkers *walkers = context;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, object) bpf_program__set_autoload(program, false);
	choose_like(object, walkers->first);
	bpf_object__for_each_map(map, object)
	{
		int code = bpf_map__reuse_fd(
			map, bpf_object__find_map_fd_by_name(walkers->first, bpf_map__name(map)));

		if (code)
			return load_refusal(-code, "to share a BPF map");
	}
	return NULL;
}

static void *run_loader(void *context)
{
	struct walkers *walkers = context;

	while (queue_pop(&walkers->requests)) {
		struct load_request request = { .runtimes = walkers->wanted & ~walkers->refused,
						.configure = reuse_maps,
						.context = walkers };
		struct bpf_object *object = NULL;

		if (request.runtimes == walkers->loaded)
			continue;

		struct error *error = load_object(&request, &object) ?: install(walkers, object);

		if (error)
			walkers->refused |= request.runtimes & ~walkers->loaded;
		else
			walkers->loaded = request.runtimes;
		error_free(error);
		bpf_object__close(object);
	}
	return NULL;
}

void walkers_add_runtime(struct walkers *walkers, unsigned int kind)
{
	if (walkers->wanted >> kind & 1)
		return;
	walkers->wanted |= 1U << kind;
	queue_push(&walkers->requests, walkers);
	if (walkers->loader.is_running)
		return;

	struct error *error = worker_start(&walkers->loader, "ebprof-loader", run_loader, walkers);

	if (error)
		walkers->refused |= 1U << kind;
	error_free(error);
}

void walkers_close(struct walkers *walkers)
{
	if (!walkers->first)
		return;
	queue_close(&walkers->requests);
	worker_join(&walkers->loader);
	queue_destroy(&walkers->requests);
}
