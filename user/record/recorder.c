#include "record/recorder.h"

#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/privileges.h"
#include "record/drain.h"
#include "record/queue_meter.h"
#include "record/target.h"
#include "record/tracker/tracker.h"

#define LARGE_BLOCK_BYTES (256 << 10)

struct recorder {
	struct plan plan;
	size_t warnings_taken;
	struct programs *programs;
	struct tables *tables;
	struct symbol_thread *symbol_thread;
	struct drain drain;
	struct tracker tracker;
	struct queue_meter queue_meter;
	struct worker tracking;
	uint64_t own_cpu_ns; /* up to the last window that was taken */

	/* For the progress line. */
	_Atomic uint64_t samples;
	_Atomic uint64_t lost;
	_Atomic bool target_has_gone;
};

static struct bpf_config configure(const struct plan *plan)
{
	const struct record_settings *settings = plan->settings;
	struct bpf_config config = {
		.cgroup_count = plan->cgroup.id_count,
		.cgroup_hierarchy = plan->cgroup.hierarchy,
		.named_v1_hierarchy = plan->cgroups->v1_cpu ? plan->cgroups->v1_cpu->number : 0,
		.command_pid = settings->target.command_pid,
		.own_pid = getpid(),
		.filter = plan->filter,
		.in_pid_namespace = !privileges_in_initial_pid_namespace(),
		.follow_children = !settings->target.no_children,
		.keep_idle = settings->keeps_idle,
		.kernel_stacks = !settings->user_only,
		.user_stacks = !settings->kernel_only,
		.frame_pointers_only = plan->frame_pointers_only,
		.wakers = settings->wakers,
	};

	_Static_assert(sizeof(config.cgroup_ids) == sizeof(plan->cgroup.ids),
		       "BPF takes every id of a target");
	memcpy(config.cgroup_ids, plan->cgroup.ids, sizeof(config.cgroup_ids));
	return config;
}

static struct error *prepare(struct recorder *recorder, const struct record_settings *settings)
{
	const struct plan *plan = &recorder->plan;

	TRY(plan_make(&recorder->plan, settings));

	struct program_settings program = {
		.config = configure(plan),
		.cpu_limit = plan->cpu_limit,
		.samples = plan_samples(plan),
		.samples_in_nmi = plan->event.needs_pmu,
		.waits = plan_has_waits(plan),
		.log = settings->kernel_log,
	};

	TRY(programs_load(&program, &recorder->programs));
	for (size_t i = 0; i < ARRAY_LEN(plan->cpus.words); i++)
		programs_control(recorder->programs)->cpus[i] = plan->cpus.words[i];
	TRY(drain_open(&recorder->drain, plan, recorder->programs));
	TRY(programs_follow_forks(recorder->programs));
	target_mark(plan, recorder->programs);
	TRY(tables_open(recorder->programs, settings->table_budget ?: DEFAULT_TABLE_BUDGET,
			&recorder->tables));
	return symbol_thread_start(plan, recorder->programs, &recorder->symbol_thread);
}

struct error *recorder_open(const struct record_settings *settings, struct recorder **recorder)
{
	/* Left alone, glibc raises this at the first large free, and each thread then keeps its high-water
	 * mark. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	*recorder = NEW(struct recorder);

	struct error *error = prepare(*recorder, settings);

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

static void take_batch(struct recorder *recorder, const struct batch *batch)
{
	struct stats *stats = tracker_stats(&recorder->tracker);
	uint64_t samples_before = stats->samples;
	uint64_t lost_before = stats_lost(stats);

	if (tracker_take(&recorder->tracker, batch) && !recorder->drain.end_ns) {
		recorder->target_has_gone = true;
		drain_stop(&recorder->drain);
	}
	recorder->samples += stats->samples - samples_before;
	recorder->lost += stats_lost(stats) - lost_before;
	if (!batch->ends_window)
		return;
	stats->bpf_bytes = programs_bytes(recorder->programs);
	stats->queued_ns = queue_meter_advance(&recorder->queue_meter);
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
	for (struct batch *batch; (batch = queue_pop(&recorder->drain.batches)); batch_free(batch)) {
		take_batch(recorder, batch);
		recorder->drain.queued_bytes -= batch_size(batch);
	}
	return NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
	tracker_init(&recorder->tracker, &recorder->plan, recorder->programs, recorder->tables,
		     recorder->symbol_thread);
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

struct record_progress recorder_progress(const struct recorder *recorder)
{
	uint64_t end_ns = recorder->drain.end_ns;

	return (struct record_progress){
		.target = recorder->plan.description,
		.elapsed_ns = (end_ns ?: monotonic_ns()) - recorder->drain.start_ns,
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
	programs_free(recorder->programs);
	plan_free(&recorder->plan);
	free(recorder);
}
