#include "record/symbolize/debug_wait.h"

#define BRIEF_WAIT_NS (300 * NS_PER_MS)

static bool has_symbolizer(const struct window_module *used)
{
	return used->module->kind == MODULE_FILE && !used->is_retired;
}

/* A lookup starts the work that it needs. */
static void look_up_all(const struct window *window, const struct window_module *used)
{
	struct module *module = used->module;

	pthread_mutex_lock(&module->names.lock);
	VEC_EACH(location, &used->locations)
		module_names_lookup(&module->names, module->object, module->unwinder,
				    window_place(window, *location).addr);
	pthread_mutex_unlock(&module->names.lock);
}

static bool wait_for_news(struct module *module, uint64_t until_ns)
{
	pthread_mutex_lock(&module->names.lock);
	bool has_news = symbolizer_wait(module->names.symbolizer, until_ns);

	pthread_mutex_unlock(&module->names.lock);
	return has_news;
}

void window_await_debug_files(struct window *window)
{
	uint64_t until_ns = window->is_last ? UINT64_MAX : monotonic_ns() + BRIEF_WAIT_NS;

	VEC_EACH(used, &window->modules)
		if (has_symbolizer(used))
			look_up_all(window, used);
	/* A debug file can name another, which dwz has shared out of it. */
	VEC_EACH(used, &window->modules)
		while (has_symbolizer(used) && used->locations.len && wait_for_news(used->module, until_ns))
			look_up_all(window, used);
}
