#include "capture/bpf/walkers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static const struct hook {
	const char *name;
	const char *walker;
	const char *array;
} hooks[] = {
	{ "on_sample", "take_sample", "take_sample_now" },
	{ "on_switch", "take_switch", "take_switch_now" },
	{ "on_waking", "take_waking", "take_waking_now" },
	{ "on_wakeup", "take_wakeup", "take_wakeup_now" },
	{ "on_probe", "take_probe", "take_probe_now" },
	{ "on_tracepoint", "take_tracepoint", "take_tracepoint_now" },
	{ "on_page_alloc", "take_page", "take_page_now" },
};

static bool is_hooked(const struct bpf_object *object, const struct hook *hook)
{
	return bpf_program__autoload(bpf_object__find_program_by_name(object, hook->name));
}

static void choose_like(struct bpf_object *object, const struct bpf_object *with_hooks)
{
	for (const struct hook *hook = hooks; hook < hooks + ARRAY_LEN(hooks); hook++) {
		const struct bpf_program *caller = bpf_object__find_program_by_name(with_hooks, hook->name);
		struct bpf_program *walker = bpf_object__find_program_by_name(object, hook->walker);

		bpf_program__set_autoload(walker, is_hooked(with_hooks, hook));
		bpf_program__set_expected_attach_type(walker, bpf_program__expected_attach_type(caller));
		bpf_map__set_autocreate(bpf_object__find_map_by_name(object, hook->array),
					is_hooked(with_hooks, hook));
	}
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

static const struct bpf_map *scratches_of(const struct bpf_object *object)
{
	return bpf_object__find_map_by_name(object, "scratches");
}

struct error *walkers_open(struct walkers *walkers, const struct bpf_object *first, int types_fd,
			   uint32_t runtimes)
{
	uint32_t slots = bpf_map__max_entries(scratches_of(first));

	*walkers = (struct walkers){
		.first = first,
		.types_fd = types_fd,
		.loaded = runtimes,
		.wanted = runtimes,
		.scratches_fd = fcntl(bpf_map__fd(scratches_of(first)), F_DUPFD_CLOEXEC, 0),
		.slots = slots,
		.wanted_slots = slots,
		.tried_slots = slots,
	};
	queue_init(&walkers->requests);
	return walkers->scratches_fd < 0 ? load_refusal(errno, "to share a BPF map")
					 : install(walkers, first);
}

struct reload {
	struct walkers *walkers;
	uint32_t runtimes;
	uint32_t slots;
};

static struct error *reuse_maps(void *context, struct bpf_object *object)
{
	const struct reload *reload = context;
	const struct walkers *walkers = reload->walkers;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, object) bpf_program__set_autoload(program, false);
	choose_like(object, walkers->first);
	bpf_object__for_each_map(map, object)
	{
		const struct bpf_map *first =
			bpf_object__find_map_by_name(walkers->first, bpf_map__name(map));
		int code;

		if (!bpf_map__autocreate(first))
			code = bpf_map__set_autocreate(map, false);
		else if (map != scratches_of(object))
			code = bpf_map__reuse_fd(map, bpf_map__fd(first));
		else if (reload->slots == walkers->slots)
			code = bpf_map__reuse_fd(map, walkers->scratches_fd);
		else
			code = bpf_map__set_max_entries(map, reload->slots);
		if (code)
			return load_refusal(-code, "to share a BPF map");
	}
	return NULL;
}

static bool load_again(struct reload *reload)
{
	struct walkers *walkers = reload->walkers;
	struct load_request request = { .runtimes = reload->runtimes,
					.types_fd = walkers->types_fd,
					.configure = reuse_maps,
					.context = reload };
	struct bpf_object *object = NULL;
	struct error *error = load_object(&request, &object) ?: install(walkers, object);
	bool is_loaded = !error;

	if (is_loaded && reload->slots != walkers->slots) {
		dup3(bpf_map__fd(scratches_of(object)), walkers->scratches_fd, O_CLOEXEC);
		walkers->slots = reload->slots;
		walkers->added_bytes = (uint64_t)reload->slots * bpf_map__value_size(scratches_of(object));
	}
	error_free(error);
	bpf_object__close(object);
	return is_loaded;
}

static void *run_loader(void *context)
{
	struct walkers *walkers = context;

	while (queue_pop(&walkers->requests)) {
		uint32_t slots = walkers->wanted_slots;
		uint32_t runtimes = walkers->wanted & ~walkers->refused;

		if (slots != walkers->tried_slots)
			load_again(&(struct reload){ walkers, walkers->loaded, slots });
		walkers->tried_slots = slots;
		if (runtimes == walkers->loaded)
			continue;
		if (load_again(&(struct reload){ walkers, runtimes, walkers->slots }))
			walkers->loaded = runtimes;
		else
			walkers->refused |= runtimes & ~walkers->loaded;
	}
	return NULL;
}

/* False if there is no thread to serve the request. */
static bool request_load(struct walkers *walkers)
{
	queue_push(&walkers->requests, walkers);
	if (atomic_flag_test_and_set(&walkers->has_loader))
		return true;

	struct error *error = worker_start(&walkers->loader, "ebprof-loader", run_loader, walkers);

	if (!error)
		return true;
	error_free(error);
	atomic_flag_clear(&walkers->has_loader);
	return false;
}

void walkers_add_runtime(struct walkers *walkers, unsigned int kind)
{
	if (walkers->wanted >> kind & 1)
		return;
	walkers->wanted |= 1U << kind;
	if (!request_load(walkers))
		walkers->refused |= 1U << kind;
}

bool walkers_want_slots(struct walkers *walkers, uint32_t slots)
{
	if (slots > walkers->wanted_slots) {
		walkers->wanted_slots = slots;
		if (!request_load(walkers))
			walkers->tried_slots = slots;
	}
	return slots <= walkers->tried_slots;
}

void walkers_close(struct walkers *walkers)
{
	if (!walkers->first)
		return;
	queue_close(&walkers->requests);
	worker_join(&walkers->loader);
	queue_destroy(&walkers->requests);
	close_indirect(&walkers->scratches_fd);
}
