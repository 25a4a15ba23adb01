#include "record/tracker/tracker.h"

#include "base/clock.h"
#include "record/target.h"
#include "record/tracker/jit_module.h"
#include "record/tracker/module_retirement.h"
#include "record/tracker/priming.h"

#define CLEANUP_INTERVAL_NS (150 * NS_PER_MS)
#define JUST_SAMPLED_NS (25 * NS_PER_MS)

static void watch_containers(const struct plan *plan, struct container_registry *containers)
{
	if (plan->filter == FILTER_NONE)
		container_registry_watch_all(containers);
	if (plan->filter == FILTER_CGROUPS)
		container_registry_watch_target(containers, &plan->cgroup);
	VEC_EACH(id, &plan->ids)
		container_registry_watch_process(containers, (pid_t)*id);
}

static bool keeps_cpus(const struct plan *plan)
{
	return plan->settings->keeps_cpus || plan->settings->max_samples;
}

static void apply_mapping(struct tracker *tracker, const struct task_event *event)
{
	struct mapping_report report = {
		.start = event->start,
		.end = event->start + event->size,
		.file_offset = event->file_offset,
		.inode = event->inode,
		.path = event->name,
		.inode_generation = event->inode_generation,
	};
	struct process *process = processes_map(&tracker->processes, event->pid, &report, event->time_ns);

	if (process->start_stack && process->space.last_death_ns == event->time_ns)
		mapping_lists_want(&tracker->lists, process);
}

static void apply(struct tracker *tracker, const struct task_event *event)
{
	switch (event->type) {
	case EVENT_MAP:
		apply_mapping(tracker, event);
		break;
	case EVENT_FORK:
		processes_fork(&tracker->processes, event->pid, event->parent_pid, event->time_ns);
		break;
	case EVENT_EXEC:
		processes_exec(&tracker->processes, event->pid, event->time_ns);
		break;
	case EVENT_EXIT:
		processes_exit(&tracker->processes, event->pid, event->time_ns);
		break;
	case EVENT_KERNEL_SYMBOL:
		symbol_thread_add_kernel_symbol(tracker->symbol_thread, event->start, event->size,
						event->name);
		break;
	case EVENT_LOST:
		tracker_stats(tracker)->event_losses++;
		processes_lose_events(&tracker->processes, event->time_ns, event->until_ns);
		break;
	}
}

static void apply_events(void *context, struct batch *batch)
{
	struct tracker *tracker = context;

	if (batch->are_events_applied)
		return;
	batch->are_events_applied = true;
	VEC_EACH(event, &batch->events) {
		apply(tracker, event);
		if (tracker->plan->settings->memory)
			allocations_note_event(&tracker->allocations, event);
	}
	tracker->processes.horizon_ns = MAX(tracker->processes.horizon_ns, batch->horizon_ns);
	tracker_stats(tracker)->throttles += batch->throttles;
}

static void look_ahead(void *context)
{
	struct tracker *tracker = context;

	drain_look_ahead(tracker->drain, apply_events, tracker);
}

static void detach_process(void *context, struct process *process)
{
	struct tracker *tracker = context;

	jit_module_note_lifetime(&tracker->processes, process);
	mapping_lists_detach(&tracker->lists, process);
}

void tracker_init(struct tracker *tracker, struct drain *drain, struct tables *tables,
		  struct symbol_thread *symbol_thread)
{
	const struct plan *plan = drain->plan;
	struct capture *capture = drain->capture;

	*tracker = (struct tracker){
		.plan = plan,
		.drain = drain,
		.symbol_thread = symbol_thread,
		.processes = { .host = plan->host, .detach = detach_process, .look_ahead = look_ahead,
			       .note_end = jit_module_note_lifetime, .context = tracker },
		.modules = {
			.plan = plan,
			.processes = &tracker->processes,
			.tables = tables,
			.symbol_thread = symbol_thread,
		},
		.lists = { .modules = &tracker->modules },
		.stacks = {
			.frames = {
				.host = plan->host,
				.target.host = plan->host,
				.capture = capture,
				.modules = &tracker->modules,
				.lists = &tracker->lists,
			},
			.containers = container_registry_new(plan->cgroups),
			.reads_command_lines = plan->settings->kernel_only,
		},
		.waits = {
			.capture = capture,
			.host = plan->host,
			.time = { .stacks = &tracker->stacks, .keeps_cpus = keeps_cpus(plan) },
		},
		.allocations = { .plan = plan, .stacks = &tracker->stacks },
	};
	watch_containers(plan, tracker->stacks.containers);
	if (plan->settings->memory)
		allocations_start(&tracker->allocations);
}

void tracker_begin(struct tracker *tracker, uint64_t start_ns)
{
	tracker->stacks.window =
		window_new(tracker->plan->host, 1, start_ns, tracker->plan->settings->max_samples);
	tracker->stacks.settled_ns = start_ns + NS_PER_SECOND;
	tracker->processes.exits_checked_ns = start_ns;
	rounds_begin(&tracker->rounds, &tracker->stacks, start_ns);
	if (tracker->plan->settings->memory)
		allocations_begin_window(&tracker->allocations, tracker->stacks.window);
	if (plan_has_waits(tracker->plan))
		waits_scan_if_due(&tracker->waits);
}

static double weight_of(const struct plan *plan, const struct sample_record *record)
{
	if (plan_has_waits(plan))
		return (double)plan->period_ns / NS_PER_US;
	if (plan->period_ns)
		return 1;
	/* A hardware counter that shares its PMU has a scaled period in each record. */
	return (double)(plan->period && !plan->event.needs_pmu ? plan->period : record->period);
}

static void take_sample(struct tracker *tracker, const struct sample *sample)
{
	const struct sample_record *record = sample->record;
	struct stacks *stacks = &tracker->stacks;

	if (record->type == RECORD_TARGET) {
		priming_take(stacks, sample);
		return;
	}
	if (tracker->plan->settings->memory) {
		allocations_take(&tracker->allocations, sample);
		return;
	}
	if (record->type != RECORD_SAMPLE) {
		waits_take(&tracker->waits, sample);
		return;
	}

	struct process *process = stacks_process(stacks, sample);

	if (tracker->plan->settings->reads_tasks) {
		rounds_take_sample(&tracker->rounds, process, sample);
		return;
	}

	struct profile_sample added = {
		.key.thread = stacks_thread(stacks, record, process->command_line),
		.key.stack = stacks_add(stacks, process, sample, NULL),
		.key.cpu = keeps_cpus(tracker->plan) ? record->cpu : NO_CPU,
		.time_ns = record->time_ns,
		.weight = weight_of(tracker->plan, record),
	};

	window_add_sample_with(stacks->window, added,
			       program_labels_add(&stacks->labels, stacks->window, sample->attachments));
	stacks->window->stats.sampled_cpu_ns += tracker->plan->period_ns;
}

static int by_time(const void *a, const void *b)
{
	const struct sample_record *first = ((const struct sample *)a)->record;
	const struct sample_record *second = ((const struct sample *)b)->record;

	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first, second);
}

static void take_samples(struct tracker *tracker, const struct batch *batch)
{
	struct cursor records = cursor_over(batch->records.data, batch->records.len);
	struct sample sample;

	tracker->ordered.len = 0;
	while (batch_next(&records, &sample))
		VEC_PUSH(&tracker->ordered, sample);
	/* A wait or an allocation may begin on one CPU and end on another. */
	if (plan_has_waits(tracker->plan) || tracker->plan->settings->memory)
		VEC_SORT(&tracker->ordered, by_time);
	VEC_EACH(next, &tracker->ordered)
		take_sample(tracker, next);
}

static void count_losses(struct tracker *tracker, const struct batch *batch)
{
	struct stats *stats = tracker_stats(tracker);

	stats->lost_to_full_ring += batch->lost_to_full_ring;
	stats->lost_to_full_thread_table += batch->lost_to_full_thread_table;
	stats->lost_to_backlog += batch->lost_to_backlog;
	stats->lost_at_probes += batch->lost_at_probes;
	stats->lost_waits += batch->lost_waits;
	stats->runtimes_refused |= batch->runtimes_refused;
	stats->sampled_cpu_ns += (batch->lost_to_full_ring + batch->lost_to_backlog - batch->lost_waits) *
				 tracker->plan->period_ns;
}

/* Gives the symbol thread the new locations, so that their names are ready when the window ends. */
static void prepare_names(struct tracker *tracker)
{
	const struct window *window = tracker->stacks.window;
	place_list places = { 0 };

	for (; tracker->prepared_locations < window->locations.len; tracker->prepared_locations++)
		VEC_PUSH(&places, window_place(window, tracker->prepared_locations));
	if (places.len)
		symbol_thread_prepare(tracker->symbol_thread, &places);
}

/* A target that was just sampled is alive, which saves a read from /proc. */
static bool was_just_sampled(const struct tracker *tracker, uint64_t now_ns)
{
	const struct plan *plan = tracker->plan;

	if (!tracker->ordered.len || !plan->ids.len)
		return false;

	const struct sample_record *last = VEC_LAST(&tracker->ordered).record;

	return last->type != RECORD_FREE && last->time_ns + JUST_SAMPLED_NS > now_ns &&
	       (plan->filter == FILTER_TIDS ? last->tid : last->pid) == plan->ids.items[0];
}

bool tracker_take(struct tracker *tracker, struct batch *batch)
{
	uint64_t last_module = tracker->modules.last_serial;

	apply_events(tracker, batch);
	take_samples(tracker, batch);
	count_losses(tracker, batch);
	unsampled_note(&tracker->unsampled, tracker->plan, batch, tracker->stacks.window);
	waits_end_batch(&tracker->waits, batch);
	if (tracker->plan->settings->reads_tasks)
		rounds_end_batch(&tracker->rounds, batch);
	if (tracker->plan->settings->memory)
		allocations_end_batch(&tracker->allocations, batch);
	if (batch->is_last)
		return false;
	mapping_lists_publish(&tracker->lists, batch->horizon_ns);
	if (plan_has_waits(tracker->plan))
		waits_scan_if_due(&tracker->waits);
	/* A new file is best read while its process lives: later it may be overwritten. */
	if (tracker->modules.last_serial != last_module)
		prepare_names(tracker);
	if (batch->horizon_ns - tracker->cleanup_ns < CLEANUP_INTERVAL_NS)
		return false;

	tracker->cleanup_ns = batch->horizon_ns;
	prepare_names(tracker);
	processes_retire(&tracker->processes, batch->horizon_ns);
	modules_retire(&tracker->modules, batch->horizon_ns, tracker->stacks.window);
	container_registry_poll(tracker->stacks.containers);
	return !was_just_sampled(tracker, batch->horizon_ns) && !target_lives(tracker->plan);
}

void tracker_end_window(struct tracker *tracker, uint64_t end_ns, bool is_last)
{
	struct window *window = tracker->stacks.window;
	struct window *next = is_last ? NULL
				      : window_new(tracker->plan->host, window->serial + 1, end_ns,
						   tracker->plan->settings->max_samples);

	unsampled_end_window(&tracker->unsampled, tracker->plan, &tracker->stacks);
	waits_end_window(&tracker->waits, end_ns, next);
	if (tracker->plan->settings->memory)
		allocations_end_window(&tracker->allocations, end_ns, next);
	/* The last window waits for its downloads, and no mount should stay busy meanwhile. */
	if (is_last && tracker->plan->settings->symbols.debuginfod) {
		prepare_names(tracker);
		module_cache_release_all(&tracker->modules);
	}
	jit_modules_note_lifetimes(&tracker->processes);
	window->is_last = is_last;
	window->containers = container_registry_end_window(tracker->stacks.containers);
	window->stats.duration_ns = MAX(end_ns, window->start_ns) - window->start_ns;
	window->stats.probe = tracker->plan->settings->memory == MEMORY_RESIDENT ? PROBE_TRACEPOINT
										 : tracker->plan->event.probe;
	window->stats.backend = tracker->plan->backend;
	window->stats.period_ns = tracker->plan->period_ns;
	window->stats.tables_built = tracker->stacks.frames.tables_requested;
	tracker->stacks.frames.tables_requested = 0;
	VEC_EACH(used, &window->modules)
		window->stats.tables_refused += used->module->table.state == TABLE_REFUSED;
	tracker->stacks.window = next;
	tracker->prepared_locations = 0;
	symbol_thread_finish(tracker->symbol_thread, window);
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker->plan)
		return;
	window_free(tracker->stacks.window);
	waits_free(&tracker->waits);
	rounds_free(&tracker->rounds);
	allocations_free(&tracker->allocations);
	processes_free(&tracker->processes);
	mapping_lists_free(&tracker->lists);
	module_cache_free(&tracker->modules);
	container_registry_free(tracker->stacks.containers);
	stacks_free(&tracker->stacks);
	VEC_FREE(&tracker->ordered);
}
