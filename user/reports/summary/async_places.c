/* Adds the time of tasks up by place. */
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "reports/summary/async.h"

/* What is known of a stack's frames, without its labels. */
struct route {
	uint64_t own_path;     /* of the program's own functions */
	uint64_t path;         /* with what the last of them called; of all functions if there is none */
	enum code_owner owner; /* of its site */
};

static uint64_t extend(uint64_t path, string_id name)
{
	return hash_word(path + name);
}

/* A site is the innermost frame of those nearest to the user. Without any of the program's or a library's,
 * the outermost says most, such as net/http.(*conn).serve. */
static struct route *find_routes(const struct summary *summary, struct task_summary *tasks)
{
	stack_id *sites = tasks->sites;
	const struct profile *profile = summary->profile;
	struct route *routes = xcalloc(profile->stacks.len, sizeof(*routes));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		const struct profile_function *function = profile_leaf(profile, id);
		enum code_owner owner = summary_link(summary, id).owner;
		struct route *route = &routes[id];

		*route = routes[parent];
		sites[id] = sites[parent];
		if ((tasks->doings[id].is_plumbing && owner != OWNER_PROGRAM) ||
		    function_is_startup(profile, function))
			continue;
		if (owner == OWNER_PROGRAM)
			route->path = route->own_path = extend(route->own_path, function->name);
		else if (!route->own_path || route->path == route->own_path)
			route->path = extend(route->path, function->name);
		if (owner > route->owner || (owner == route->owner && owner >= OWNER_LIBRARY)) {
			route->owner = owner;
			sites[id] = id;
		}
	}
	return routes;
}

static int by_weight(const void *left, const void *right)
{
	const struct task_place *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack);
}

struct task_summary *task_summary_new(const struct summary *summary)
{
	const struct profile *profile = summary->profile;

	if (!profile_measures_tasks(profile))
		return NULL;

	struct task_summary *tasks = NEW(struct task_summary);

	tasks->doings = task_roles_find(profile, summary->owners);
	tasks->sites = xcalloc(profile->stacks.len, sizeof(*tasks->sites));

	AUTO_FREE struct route *routes = find_routes(summary, tasks);

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		stack_id stack = total.key.stack;
		struct task_place new = {
			.path = routes[stack].path,
			.program = profile->processes.items[profile->threads.items[total.key.thread].process]
					   .name,
			.state = total.key.state,
			.doing = tasks->doings[stack],
			.stack = stack,
			.site = tasks->sites[stack],
		};
		uint32_t id = INTERN_BY_PREFIX(&tasks->places, &new, offsetof(struct task_place, stack));

		tasks->places.items[id].weight += total.weight;
		tasks->has_programs |= new.program != tasks->places.items[0].program;
	}
	VEC_SORT(&tasks->places, by_weight);
	return tasks;
}

void task_summary_free(struct task_summary *tasks)
{
	if (!tasks)
		return;
	free(tasks->doings);
	free(tasks->sites);
	INTERNED_FREE(&tasks->places);
	free(tasks);
}

double task_summary_count(const struct summary *summary, double weight)
{
	return summary->seconds > 0 ? weight * summary->seconds_per_weight / summary->seconds : 0;
}

struct figure task_summary_figure(const struct summary *summary, double weight)
{
	double count = task_summary_count(summary, weight);
	struct figure figure;

	if (summary->seconds <= 0)
		return readable_weight(summary->profile, weight);
	if (count >= 99.95)
		return readable_count(round(count));
	snprintf(figure.text, sizeof(figure.text), "%.*f", count < 0.095 ? 2 : 1, count);
	return figure;
}

struct figure task_place_state(const struct task_place *place)
{
	struct figure figure;

	if (place->doing.reason == REASON_COUNT) {
		snprintf(figure.text, sizeof(figure.text), "%s", thread_state_name(place->state));
		return figure;
	}

	const char *frame = place->doing.reason == REASON_COLLECTOR ? "[collector]"
								    : task_reason_frame(place->doing.reason);

	snprintf(figure.text, sizeof(figure.text), "%.*s", (int)strlen(frame) - 2, frame + 1);
	return figure;
}
