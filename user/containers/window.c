/* A window's placements and containers, copied into one arena. */
#include "containers/window.h"

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"

struct container_window {
	struct hashmap placements; /* by id */
	VEC(const struct container_report *) listed;
	struct arena arena;
};

struct container_window *container_window_new(void)
{
	return NEW(struct container_window);
}

static const char *keep(struct container_window *window, const char *text)
{
	return arena_copy(&window->arena, text, strlen(text));
}

const struct container_report *container_window_add_container(struct container_window *window,
							      const struct container_report *report,
							      bool is_listed)
{
	struct container_report *copy = arena_alloc(&window->arena, sizeof(*copy));

	*copy = (struct container_report){ .name = keep(window, report->name),
					   .id = keep(window, report->id),
					   .runtime = keep(window, report->runtime),
					   .pod = keep(window, report->pod),
					   .pod_namespace = keep(window, report->pod_namespace),
					   .figures = report->figures };
	if (is_listed)
		VEC_PUSH(&window->listed, copy);
	return copy;
}

void container_window_add_placement(struct container_window *window, placement_id id,
				    struct placement placement)
{
	struct placement *copy = arena_alloc(&window->arena, sizeof(*copy));

	*copy = (struct placement){ keep(window, placement.cgroup), placement.container };
	hashmap_put_pointer(&window->placements, id, copy);
}

struct placement container_window_find(const struct container_window *window, placement_id id)
{
	const struct placement *placement = hashmap_get_pointer(&window->placements, id);

	return placement ? *placement : (struct placement){ .cgroup = "" };
}

size_t container_window_count(const struct container_window *window)
{
	return window->listed.len;
}

const struct container_report *container_window_at(const struct container_window *window, size_t index)
{
	return window->listed.items[index];
}

void container_window_free(struct container_window *window)
{
	if (!window)
		return;
	hashmap_free(&window->placements);
	VEC_FREE(&window->listed);
	arena_free(&window->arena);
	free(window);
}
