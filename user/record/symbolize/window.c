#include "record/symbolize/window.h"

#include "record/symbolize/hint.h"
#include "record/symbolize/location.h"

struct naming {
	struct window *window;
	frame_list frames;
	uint32_t *first_frame; /* by location, with one more entry for the end */
};

static void name_locations(struct naming *naming, struct kernel_symbols *kernel)
{
	struct window *window = naming->window;

	VEC_EACH(used, &window->sources)
		if (used->source->names.jit)
			jit_symbols_refresh(used->source->names.jit);
	VEC_RESERVE(&naming->frames, window->locations.len);
	naming->first_frame = xcalloc(window->locations.len + 1, sizeof(*naming->first_frame));
	for (size_t i = 0; i < window->locations.len; i++) {
		location_add_frames(window, kernel, &window->locations.items[i], &naming->frames);
		naming->first_frame[i + 1] = naming->frames.len;
	}
}

/* Counts the frames of all samples, and returns those of each source. */
static struct source_share *count_frames(struct naming *naming)
{
	struct window *window = naming->window;
	const struct profile *profile = window->profile;
	struct source_share *shares = xcalloc(window->sources.len, sizeof(*shares));
	AUTO_FREE uint64_t *passing = xcalloc(window->nodes.len, sizeof(*passing));

	for (size_t i = 0; i < profile->samples.len; i++)
		passing[profile->samples.items[i].key.stack] += profile->samples.items[i].count;
	VEC_EACH(total, &profile->totals)
		passing[total->key.stack] += total->count;
	for (node_id id = window->nodes.len - 1; id > 0; id--) {
		const struct window_node *node = &window->nodes.items[id];
		uint32_t first = naming->first_frame[node->location];

		passing[node->parent] += passing[id];
		if (first == naming->first_frame[node->location + 1])
			continue;

		const struct profile_frame *frame = &profile->frames.items[naming->frames.items[first]];
		const struct profile_function *function = &profile->functions.items[frame->function];
		struct source_share *share = &shares[window->locations.items[node->location].source];

		if (function->kind == KIND_LABEL || (function->flags & FUNCTION_DISPATCH))
			continue;
		share->frames += passing[id];
		window->accounts.frames += passing[id];
		if (function->flags & FUNCTION_UNNAMED)
			share->unnamed += passing[id];
		else
			window->accounts.named_frames += passing[id];
	}
	return shares;
}

/* By node. */
static stack_id *name_stacks(struct naming *naming)
{
	struct window *window = naming->window;
	stack_id *stacks = xcalloc(window->nodes.len, sizeof(*stacks));

	for (node_id id = 1; id < window->nodes.len; id++) {
		const struct window_node *node = &window->nodes.items[id];

		stacks[id] = stacks[node->parent];
		for (uint32_t i = naming->first_frame[node->location];
		     i < naming->first_frame[node->location + 1]; i++)
			stacks[id] = profile_stack(window->profile, stacks[id], naming->frames.items[i]);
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

		threads[i] = profile_thread(
			profile, (struct profile_thread){ processes[seen->process], seen->tid, seen->name });
	}
	return threads;
}

static void rekey_samples(struct profile *profile, const thread_id *threads, const stack_id *stacks)
{
	__typeof__(profile->totals) totals = profile->totals;

	VEC_EACH(sample, &profile->samples) {
		sample->key.thread = threads[sample->key.thread];
		sample->key.stack = stacks[sample->key.stack];
	}
	memset(&profile->totals, 0, sizeof(profile->totals));
	VEC_EACH(total, &totals) {
		total->key.thread = threads[total->key.thread];
		total->key.stack = stacks[total->key.stack];
		profile_add_total(profile, *total);
	}
	INTERNED_FREE(&totals);
}

static void describe(struct profile *profile, const struct plan *plan, const struct accounts *accounts)
{
	const char *event = plan->event.name;

	if (plan_has_waits(plan)) {
		profile->unit = UNIT_MICROSECONDS;
		event = plan_samples(plan) ? "wall" : "off-cpu";
	} else {
		profile->unit = plan->period_ns ? UNIT_SAMPLES : UNIT_EVENTS;
	}
	profile->event = profile_string(profile, event);
	profile->period_ns = plan_samples(plan) ? plan->period_ns : 0;
	profile->duration_ns = accounts->duration_ns;
	profile->target = profile_string(profile, plan->description);
	profile->system = profile_string(profile, plan->kernel.system);
	profile->arch = profile_string(profile, plan->kernel.arch);
	profile->accounts = (struct profile_accounts){
		.samples = accounts->samples,
		.lost = accounts_lost(accounts),
		.incomplete = accounts_incomplete(accounts),
		.frames = accounts->frames,
		.named_frames = accounts->named_frames,
		.queued_ns = accounts->queued_ns,
		.hint = profile_string(profile, accounts->hint),
	};
}

void name_window(struct window *window, const struct plan *plan, struct kernel_symbols *kernel)
{
	struct naming naming = { .window = window };

	/* Nothing more is added, and the profile's own tree is about to need the memory. */
	id_index_free(&window->nodes.index);
	id_index_free(&window->locations.index);
	name_locations(&naming, kernel);

	AUTO_FREE struct source_share *shares = count_frames(&naming);
	AUTO_FREE stack_id *stacks = name_stacks(&naming);
	AUTO_FREE thread_id *threads = name_threads(window, plan->kernel.host_name);

	rekey_samples(window->profile, threads, stacks);
	hint_choose(window, shares, kernel);
	describe(window->profile, plan, &window->accounts);
	VEC_FREE(&naming.frames);
	free(naming.first_frame);
}
