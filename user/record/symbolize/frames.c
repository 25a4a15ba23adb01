#include "record/symbolize/frames.h"

#include <malloc.h>

#include "profile/copier.h"
#include "record/symbolize/location.h"

/* A module keeps its answers for later windows, until it has this many more than a window needed. */
#define MAX_SPARE_ANSWERS 32768

static struct named_location name_place(struct profile *profile, struct kernel_symbols *kernel,
					struct located_place located, frame_list *frames)
{
	size_t first = frames->len;

	symbolize_location(profile, kernel, located.place, frames);
	return (struct named_location){ located.location, first, frames->len - first };
}

static uint32_t shed_by(const struct module *module)
{
	bool lacks_names = module->names.deferred.len ||
			   (module->names.jit && jit_symbols_lacks_memory(module->names.jit));

	return (module->names.lacks_dwarf ? 1u << MEMORY_INLINES : 0) |
	       (lacks_names ? 1u << MEMORY_SYMBOLS : 0) | (module->is_too_large ? 1u << MEMORY_STACKS : 0);
}

void window_frames_retire(struct retired_names *retired, struct module *module, const located_places *places)
{
	if (!retired->profile)
		retired->profile = profile_new();
	module_names_retry(&module->names, module->object, module->unwinder);
	VEC_EACH(located, places)
		VEC_PUSH(&retired->locations, name_place(retired->profile, NULL, *located, &retired->frames));
	retired->shed |= shed_by(module);
}

static void import_retired(struct window *window, struct window_frames *found)
{
	struct retired_names *retired = &window->retired;
	struct copier copier;

	if (!retired->profile)
		return;
	copier_init(&copier, window->profile, retired->profile);
	VEC_EACH(id, &retired->frames) {
		struct profile_frame frame = retired->profile->frames.items[*id];

		frame.function = copier_function(&copier, frame.function);
		frame.mapping =
			profile_mapping(window->profile, retired->profile->mappings.items[frame.mapping]);
		*id = profile_frame(window->profile, frame);
	}
	copier_free(&copier);
	VEC_EACH(named, &retired->locations)
		found->by_location[named->location] = *named;
	found->frames = retired->frames;
	retired->frames = (frame_list){ 0 };
	window->stats.memory.shed |= retired->shed;
	retired_names_free(retired);
}

/* Answers without inlined calls are not kept either: the next window may have the memory for them. */
static bool should_forget(const struct window *window, const struct window_module *used, bool is_tight)
{
	const struct module_names *names = &used->module->names;

	if (!names->symbolizer)
		return false;
	if (window->is_last)
		return is_tight;
	return object_is_readable(used->module->object) &&
	       (is_tight || names->lacks_dwarf ||
		names->addresses.len > used->locations.len + MAX_SPARE_ANSWERS);
}

static void name_module(struct window *window, struct kernel_symbols *kernel,
			const struct window_module *used, bool is_tight, struct window_frames *found)
{
	struct module_names *names = &used->module->names;

	pthread_mutex_lock(&names->lock);
	if (names->jit)
		jit_symbols_refresh(names->jit);
	module_names_retry(names, used->module->object, used->module->unwinder);
	VEC_EACH(location, &used->locations)
		found->by_location[*location] = name_place(
			window->profile, kernel,
			(struct located_place){ *location, window_place(window, *location) }, &found->frames);
	window->stats.memory.shed |= shed_by(used->module);
	if (should_forget(window, used, is_tight))
		module_names_forget(names);
	pthread_mutex_unlock(&names->lock);
}

struct window_frames window_frames_find(struct window *window, struct kernel_symbols *kernel,
					struct memory_budget *memory)
{
	struct window_frames found = { .by_location =
					       xcalloc(window->locations.len, sizeof(*found.by_location)) };
	bool is_tight = memory_budget_room(memory, MEMORY_INLINES) < (int64_t)window_cost(window);

	import_retired(window, &found);
	VEC_EACH(used, &window->modules)
		if (!used->is_retired)
			name_module(window, kernel, used, is_tight, &found);
	if (is_tight)
		malloc_trim(0);
	return found;
}

void window_frames_free(struct window_frames *frames)
{
	VEC_FREE(&frames->frames);
	free(frames->by_location);
}
