#include "record/symbolize/window.h"

#include <stdatomic.h>

#include "profile/classify/task_reasons.h"
#include "profile/values.h"
#include "record/hint.h"
#include "record/symbolize/frames.h"
#include "record/symbolize/hidden_inlines.h"
#include "record/symbolize/hidden_tasks.h"
#include "record/symbolize/module_findings.h"

#define SMALL_TREE_BYTES (1u << 20)

/* Counts the frames of all samples, and returns those of each module. */
static struct module_share *count_frames(struct window *window, const struct window_frames *found)
{
	const struct profile *profile = window->profile;
	struct module_share *shares = xcalloc(window->modules.len, sizeof(*shares));
	AUTO_FREE uint64_t *passing = xcalloc(window->nodes.len, sizeof(*passing));

	for (size_t i = 0; i < profile->samples.len; i++)
		passing[profile->samples.items[i].key.stack] += profile->samples.items[i].count;
	VEC_EACH(total, &profile->totals)
		passing[total->key.stack] += total->count;
	for (node_id id = window->nodes.len - 1; id > 0; id--) {
		const struct window_node *node = &window->nodes.items[id];
		const struct named_location *named = &found->by_location[node->location];

		passing[node->parent] += passing[id];
		if (node->location == window->truncated_location)
			window->stats.memory.truncated_stacks += passing[id];
		if (!named->count)
			continue;

		const struct profile_frame *frame = &profile->frames.items[found->frames.items[named->first]];
		const struct profile_function *function = &profile->functions.items[frame->function];
		struct module_share *share = &shares[window->locations.items[node->location].module];

		if (function->kind == KIND_LABEL || (function->flags & FUNCTION_DISPATCH))
			continue;
		share->frames += passing[id];
		window->stats.frames += passing[id];
		if (function->flags & FUNCTION_UNNAMED)
			share->unnamed += passing[id];
		else
			window->stats.named_frames += passing[id];
	}
	return shares;
}

static bool is_waker_label(const struct window *window, uint32_t location)
{
	struct place place = window_place(window, location);

	return place.module->kind == MODULE_LABEL &&
	       text_starts_with(profile_text(window->profile, place.label), "[woken by ");
}

/* Each inlined call is a node of the profile's tree, which can make that several times the window's size. */
static void drop_inlines_unless_they_fit(struct window *window, struct window_frames *found,
					 struct memory_budget *memory)
{
	uint64_t inlined = 0;

	for (node_id id = 1; id < window->nodes.len; id++)
		inlined += MAX(found->by_location[window->nodes.items[id].location].count, 1) - 1;
	memory_budget_measure(memory);

	uint64_t cost = window_cost(window) - window->locations.len * WINDOW_LOCATION_BYTES;

	if (inlined * WINDOW_NODE_BYTES < SMALL_TREE_BYTES ||
	    memory_budget_room(memory, MEMORY_STACKS) > (int64_t)(cost + inlined * WINDOW_NODE_BYTES))
		return;
	for (size_t i = 0; i < window->locations.len; i++)
		found->by_location[i].count = MIN(found->by_location[i].count, 1);
	window->stats.memory.shed |= 1u << MEMORY_INLINES;
}

/* By node. A waker's frames run from its leaf to its root, and so do the calls that are inlined in them. */
static stack_id *name_stacks(struct window *window, const struct window_frames *found)
{
	stack_id *stacks = xcalloc(window->nodes.len, sizeof(*stacks));
	AUTO_FREE bool *is_waker = xcalloc(window->nodes.len, sizeof(*is_waker));

	for (node_id id = 1; id < window->nodes.len; id++) {
		const struct window_node *node = &window->nodes.items[id];
		const struct named_location *named = &found->by_location[node->location];

		is_waker[id] = is_waker[node->parent] || is_waker_label(window, node->location);
		stacks[id] = stacks[node->parent];
		for (uint32_t i = 0; i < named->count; i++) {
			uint32_t depth = is_waker[id] ? named->count - 1 - i : i;

			stacks[id] = profile_stack(window->profile, stacks[id],
						   found->frames.items[named->first + depth]);
		}
	}
	return stacks;
}

static container_id add_container(struct profile *profile, const struct container_report *report,
				  string_id host)
{
	const struct container_figures *figures = &report->figures;
	struct profile_container container = {
		.name = profile_string(profile, report->name),
		.id = profile_string(profile, report->id),
		.runtime = profile_string(profile, report->runtime),
		.pod = profile_string(profile, report->pod),
		.pod_namespace = profile_string(profile, report->pod_namespace),
		.host = host,
		.usage_ns = figures->usage_ns,
		.quota_millicores = figures->quota_millicores,
		.periods = figures->periods,
		.throttled_periods = figures->throttled_periods,
		.throttled_ns = figures->throttled_ns,
		.pressure_ns = figures->pressure_ns,
		.has_cpu_figures = figures->has_cpu_figures,
		.has_pressure = figures->has_pressure,
		.memory = figures->memory,
	};

	return profile_container(profile, container);
}

/* By window thread. */
static thread_id *name_threads(struct window *window, const char *host_name)
{
	struct profile *profile = window->profile;
	string_id host = profile_string(profile, host_name);
	AUTO_FREE process_id *processes = xcalloc(window->processes.len, sizeof(*processes));
	thread_id *threads = xcalloc(window->threads.len, sizeof(*threads));

	for (size_t i = 0; i < container_window_count(window->containers); i++)
		add_container(profile, container_window_at(window->containers, i), host);
	for (size_t i = 0; i < window->processes.len; i++) {
		const struct window_process *seen = &window->processes.items[i];
		struct placement placement = container_window_find(window->containers, seen->placement);
		struct profile_process process = {
			.start_ns = seen->start_ns,
			.pid = seen->pid,
			.name = seen->name,
			.cmdline = seen->command_line,
			.host = host,
			.cgroup = profile_string(profile, placement.cgroup),
			.container =
				placement.container ? add_container(profile, placement.container, host) : 0,
		};

		processes[i] = profile_process(profile, process);
	}
	for (size_t i = 0; i < window->threads.len; i++) {
		const struct window_thread *seen = &window->threads.items[i];

		threads[i] =
			profile_thread(profile, (struct profile_thread){ processes[seen->process], seen->tid,
									 seen->full_name ?: seen->name });
	}
	return threads;
}

static void describe(struct profile *profile, const struct plan *plan, const struct stats *stats)
{
	const char *event = plan->event.name;

	if (plan->settings->reads_tasks) {
		profile->unit = UNIT_MICROSECONDS;
		event = plan->settings->mode == MODE_WALL ? TASK_WALL_EVENT : TASK_OFF_CPU_EVENT;
	} else if (plan->settings->memory) {
		profile->unit = UNIT_EVENTS;
		event = VALUE_INUSE_SPACE VALUE_UNIT_SEPARATOR "bytes";
	} else if (plan_has_waits(plan)) {
		profile->unit = UNIT_MICROSECONDS;
		event = plan_samples(plan) ? "wall" : "off-cpu";
	} else {
		profile->unit = plan->period_ns ? UNIT_SAMPLES : UNIT_EVENTS;
	}
	profile->event = profile_string(profile, event);
	profile->period_ns = plan_samples(plan) && !plan->settings->reads_tasks ? plan->period_ns : 0;
	profile->duration_ns = stats->duration_ns;
	profile->target = profile_string(profile, plan->description);
	profile->system = profile_string(profile, plan->facts.kernel.system);
	profile->arch = profile_string(profile, plan->facts.kernel.arch);
	profile->stats = (struct profile_stats){
		.samples = stats->samples,
		.lost = stats_lost(stats),
		.incomplete = stats_incomplete(stats),
		.frames = stats->frames,
		.named_frames = stats->named_frames,
		.queued_ns = stats->queued_ns,
		.hint = profile_string(profile, stats->hint),
	};
}

void symbolize_window(struct window *window, const struct plan *plan, struct kernel_symbols *kernel)
{
	/* Nothing more is added, and the profile's own tree is about to need the memory. */
	id_index_free(&window->nodes.index);
	id_index_free(&window->locations.index);
	if (window->is_last)
		plan->memory->reserved = 0;

	CLEANUP(window_frames_free)
	struct window_frames found = window_frames_find(window, kernel, plan->memory);

	drop_inlines_unless_they_fit(window, &found, plan->memory);

	AUTO_FREE struct module_share *shares = count_frames(window, &found);
	AUTO_FREE stack_id *stacks = name_stacks(window, &found);
	AUTO_FREE thread_id *threads = name_threads(window, plan->facts.kernel.host_name);

	profile_rekey(window->profile, threads, stacks);
	/* The modules have told which names are missing: a refused symbol table need not cost any. */
	window->stats.memory.shed |=
		atomic_exchange(&plan->memory->shed, 0) & ~(1u << MEMORY_SYMBOLS | 1u << MEMORY_INLINES);
	module_findings_note(window, shares, kernel);
	if (plan->settings->symbols.wants_lines && !(window->stats.memory.shed >> MEMORY_INLINES & 1))
		hidden_inlines_note(window->profile, &window->stats.findings);
	if (plan_has_waits(plan))
		hidden_tasks_note(window->profile, plan, &window->stats.findings);
	hint_choose(&window->stats);
	describe(window->profile, plan, &window->stats);
}
