#include "record/recorder.h"

#include <malloc.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/worker.h"
#include "capture/bpf/backend.h"
#include "capture/copies/backend.h"
#include "host/priority.h"
#include "record/drain.h"
#include "record/likely_runtimes.h"
#include "record/memory_limit.h"
#include "record/plan_backend.h"
#include "record/queue_meter.h"
#include "record/target.h"
#include "record/tracker/tracker.h"

#define LARGE_BLOCK_BYTES (256 << 10)
#define MIN_GAUGED_NS (180 * NS_PER_MS) /* a little less than the longest time between two batches */

struct recorder {
	struct record_settings settings; /* fitted to the memory limit */
	struct plan plan;
	struct memory_limit memory;
	bool has_raised_priority;
	size_t warnings_taken;
	struct capture *capture;
	struct tables *tables;
	struct symbol_thread *symbol_thread;
	struct drain drain;
	struct tracker tracker;
	struct queue_meter queue_meter;
	struct worker tracking;
	_Atomic bool has_tracker_begun;
	uint64_t own_cpu_ns; /* up to the last window that was taken */

	/* For recorder_take_peak_cores(). */
	uint64_t gauged_until_ns;
	uint64_t gauged_cpu_ns; /* since then */
	_Atomic uint64_t last_millicores;
	_Atomic uint64_t peak_millicores;

	/* For the progress line. */
	_Atomic uint64_t samples;
	_Atomic uint64_t lost;
	_Atomic bool target_has_gone;
};

/* Tables and names can take seconds of CPU time, and can wait. They must not stop the target that is
 * measured. */
static struct error *start_background_threads(struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;

	if (recorder->has_raised_priority)
		priority_restore();
	TRY(tables_open(recorder->capture, plan->host, recorder->settings.table_budget, &recorder->tables));
	TRY(symbol_thread_start(plan, recorder->capture, &recorder->symbol_thread));
	if (recorder->has_raised_priority)
		priority_raise();
	return NULL;
}

static number_list list_targets(const void *plan, size_t max_count)
{
	return target_processes(plan, max_count);
}

static struct error *open_capture(struct recorder *recorder)
{
	const struct plan *plan = &recorder->plan;
	struct capture_settings wanted = plan_capture_settings(plan);

	wanted.probes.list_targets = list_targets;
	wanted.probes.context = plan;
	wanted.max_ring_bytes = memory_limit_ring_bytes(&recorder->memory);
	if (!plan_copies_stacks(plan))
		wanted.runtimes = likely_runtimes(plan);
	if (!recorder->capture)
		recorder->capture = plan_copies_stacks(plan)
					    ? capture_perf_new(plan->backend.access, plan->cgroups)
					    : capture_bpf_new();
	return recorder->capture->open(recorder->capture, &wanted);
}

static struct error *prepare(struct recorder *recorder)
{
	struct record_settings *settings = &recorder->settings;
	struct plan *plan = &recorder->plan;

	TRY(plan_make(plan, settings));
	TRY(plan_choose_backend(plan));
	memory_limit_open(&recorder->memory, plan, settings);
	plan->memory = &recorder->memory.budget;

	struct error *refusal = open_capture(recorder);

	if (refusal) {
		TRY(plan_fall_back(plan, refusal));
		recorder->capture->close(recorder->capture);
		recorder->capture = NULL;
		TRY(open_capture(recorder));
	}
	plan_warn(plan, memory_limit_add_capture(&recorder->memory, recorder->capture));
	drain_init(&recorder->drain, plan, recorder->capture);
	target_mark(plan, recorder->capture);
	return start_background_threads(recorder);
}

struct error *recorder_open(const struct record_settings *settings, struct recorder **recorder)
{
	/*
	 * By default glibc raises this threshold at the first large free, and each thread then keeps its
	 * peak memory.
	 */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	*recorder = NEW(struct recorder);
	(*recorder)->settings = *settings;
	(*recorder)->has_raised_priority = !settings->host && priority_raise();
	(*recorder)->capture = settings->capture;

	struct error *error = prepare(*recorder);

	if (error)
		recorder_close(TAKE(*recorder));
	return error;
}

struct error *recorder_take_warning(struct recorder *recorder)
{
	if (recorder->warnings_taken == recorder->plan.warnings.len)
		return NULL;
	recorder->warnings_taken++;
	return TAKE(recorder->plan.warnings.items[recorder->warnings_taken - 1]);
}

char *recorder_take_notice(struct recorder *recorder)
{
	return recorder->capture->take_notice ? recorder->capture->take_notice(recorder->capture) : NULL;
}

const struct backend_choice *recorder_backend(const struct recorder *recorder)
{
	return &recorder->plan.backend;
}

const struct plan *recorder_plan(const struct recorder *recorder)
{
	return &recorder->plan;
}

static void gauge_cpu(struct recorder *recorder, uint64_t cpu_ns, uint64_t now_ns)
{
	uint64_t since_ns = recorder->gauged_until_ns ?: recorder->drain.start_ns;

	recorder->gauged_cpu_ns += cpu_ns;
	if (now_ns < since_ns + MIN_GAUGED_NS)
		return;
	recorder->last_millicores = 1000 * recorder->gauged_cpu_ns / (now_ns - since_ns);
	if (recorder->last_millicores > recorder->peak_millicores)
		recorder->peak_millicores = recorder->last_millicores;
	recorder->gauged_until_ns = now_ns;
	recorder->gauged_cpu_ns = 0;
}

double recorder_take_peak_cores(struct recorder *recorder)
{
	uint64_t peak = atomic_exchange(&recorder->peak_millicores, 0);

	return (double)(peak ?: recorder->last_millicores) / 1000;
}

/* A command runs on, at full speed. */
static void note_detached(struct recorder *recorder, const struct batch *batch)
{
	struct window *window = recorder->tracker.stacks.window;
	struct time_range covered = { 0, MAX(batch->detached_ns, window->start_ns + 1) - window->start_ns };

	window->stats.detached_after_ns = batch->detached_ns - recorder->drain.start_ns;
	if (!window->profile->recorded.len)
		VEC_PUSH(&window->profile->recorded, covered);
	if (!recorder->settings.target.command_pid)
		drain_stop(&recorder->drain);
}

static void take_batch(struct recorder *recorder, struct batch *batch)
{
	struct stats *stats = tracker_stats(&recorder->tracker);
	uint64_t samples_before = stats->samples;
	uint64_t lost_before = stats_lost(stats);
	uint64_t cpu_before_ns = stats->sampled_cpu_ns;

	memory_limit_apply(&recorder->memory, recorder->tracker.stacks.window, batch->horizon_ns);
	if (tracker_take(&recorder->tracker, batch) && !recorder->drain.end_ns) {
		recorder->target_has_gone = true;
		drain_stop(&recorder->drain);
	}
	if (batch->detached_ns)
		note_detached(recorder, batch);
	recorder->samples += stats->samples - samples_before;
	recorder->lost += stats_lost(stats) - lost_before;
	gauge_cpu(recorder, stats->sampled_cpu_ns - cpu_before_ns, batch->horizon_ns);
	queue_meter_take(&recorder->queue_meter, batch, recorder->tracker.stacks.window);
	if (!batch->ends_window)
		return;
	if (!plan_copies_stacks(&recorder->plan))
		stats->bpf_bytes = recorder->capture->memory_bytes(recorder->capture);
	if (batch->is_last && recorder->has_raised_priority)
		priority_raise_all();
	if (batch->is_last) {
		stats->target_cpu_ns = recorder->drain.target_cpu_ns;
		stats->has_target_cpu = recorder->drain.has_target_cpu;
	}
	tracker_end_window(&recorder->tracker, batch->horizon_ns, batch->is_last);
}

static void *track(void *context)
{
	struct recorder *recorder = context;

	tracker_begin(&recorder->tracker, recorder->drain.start_ns);
	recorder->has_tracker_begun = true;
	for (struct batch *batch; (batch = queue_pop(&recorder->drain.batches));) {
		take_batch(recorder, batch);
		drain_release(&recorder->drain, batch);
	}
	return NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
	tracker_init(&recorder->tracker, &recorder->drain, recorder->tables, recorder->symbol_thread);
	queue_meter_start(&recorder->queue_meter, &recorder->plan);
	TRY(drain_start(&recorder->drain));
	return worker_start(&recorder->tracking, "ebprof-track", track, recorder);
}

void recorder_cut(struct recorder *recorder)
{
	drain_cut(&recorder->drain);
}

void recorder_stop(struct recorder *recorder)
{
	drain_stop(&recorder->drain);
}

int recorder_fd(const struct recorder *recorder)
{
	return symbol_thread_fd(recorder->symbol_thread);
}

bool recorder_take(struct recorder *recorder, bool waits, struct recorded_window *window)
{
	if (!symbol_thread_take(recorder->symbol_thread, waits, window))
		return false;

	uint64_t own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	window->profile->stats.own_cpu_ns = own_cpu_ns - recorder->own_cpu_ns;
	recorder->own_cpu_ns = own_cpu_ns;
	recorder->drain.windows_out--;
	return true;
}

bool recorder_is_idle(const struct recorder *recorder)
{
	/* The tracker comes first, because it gives the other two their work. */
	return recorder->has_tracker_begun && !recorder->drain.queued_batches &&
	       tables_are_idle(recorder->tables) && symbol_thread_is_idle(recorder->symbol_thread);
}

struct record_progress recorder_progress(const struct recorder *recorder)
{
	uint64_t end_ns = recorder->drain.end_ns;

	return (struct record_progress){
		.target = recorder->plan.description,
		.elapsed_ns = (end_ns ?: host_now_ns(recorder->plan.host)) - recorder->drain.start_ns,
		.samples = recorder->samples,
		.lost = recorder->lost,
		.has_stopped = end_ns,
		.target_has_gone = recorder->target_has_gone,
	};
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->tracking.is_running)
		recorder_stop(recorder);
	worker_join(&recorder->tracking);
	if (recorder->tables)
		tables_stop(recorder->tables);
	symbol_thread_close(recorder->symbol_thread);
	drain_close(&recorder->drain);
	tracker_free(&recorder->tracker);
	queue_meter_free(&recorder->queue_meter);
	tables_close(recorder->tables);
	if (recorder->capture)
		recorder->capture->close(recorder->capture);
	memory_limit_close(&recorder->memory);
	plan_free(&recorder->plan);
	if (recorder->has_raised_priority)
		priority_restore();
	free(recorder);
}
