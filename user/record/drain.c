#include "record/drain.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "record/async/pause.h"
#include "record/target.h"

/*
 * The rings are drained after about this many sampling periods, which limits how many stacks
 * a replaced library can cut short before its new mapping is known.
 */
#define PERIODS_PER_DRAIN 20
#define MAX_INTERVAL_NS (200 * NS_PER_MS)
#define USUAL_INTERVAL_NS (20 * NS_PER_MS)
/* When no copied stack has come for this long, drains are less frequent, to save CPU time. */
#define QUIET_AFTER_NS (3 * NS_PER_SECOND)
#define QUIET_INTERVAL_NS (100 * NS_PER_MS)
/* While copied stacks keep coming, the thread drains at this interval, and is not woken by each one. */
#define BUSY_INTERVAL_NS (5 * NS_PER_MS)
/*
 * If the user has not taken this many windows, the current window grows longer, so that finished ones do not
 * pile up in memory.
 */
#define MAX_WINDOWS_OUT 32
#define MAX_WINDOWS_OUT_NEAR_LIMIT 2
/* A target's CPU time cannot be read after its exit. So it is read this often, or less if that is costly. */
#define READING_INTERVAL_NS (100 * NS_PER_MS)
#define INTERVAL_PER_READING_COST 500

void drain_init(struct drain *drain, const struct plan *plan, struct capture *capture)
{
	drain->plan = plan;
	drain->capture = capture;
	pthread_mutex_init(&drain->lock, NULL);
	queue_init(&drain->batches);
}

static uint64_t interval_ns(const struct drain *drain)
{
	const struct plan *plan = drain->plan;
	bool is_quiet = host_now_ns(drain->plan->host) > drain->last_copy_ns + QUIET_AFTER_NS;

	if (plan_has_waits(plan))
		return USUAL_INTERVAL_NS;
	return MAX(MIN(plan->period_ns * PERIODS_PER_DRAIN, MAX_INTERVAL_NS),
		   is_quiet ? QUIET_INTERVAL_NS : USUAL_INTERVAL_NS);
}

/* Copied stacks are large, so they go first: the sample then keeps the frames that the kernel walked. */
static enum backpressure choose_backpressure(const struct drain *drain)
{
	uint64_t limit = drain->plan->settings->max_backlog_bytes;
	size_t backlog = drain->queued_bytes;

	if (backlog > limit)
		return BACKPRESSURE_DROP_ALL;
	return backlog > limit / 3 ? BACKPRESSURE_DROP_COPIES : BACKPRESSURE_NONE;
}

static struct batch *collect(struct drain *drain, uint64_t horizon_ns)
{
	enum backpressure backpressure = choose_backpressure(drain);

	pthread_mutex_lock(&drain->lock);

	struct batch *batch = drain->capture->drain(drain->capture, horizon_ns, backpressure);

	if (backpressure == BACKPRESSURE_DROP_ALL)
		batch_drop_events(batch);
	VEC_PUSH(&drain->unreleased, batch);
	pthread_mutex_unlock(&drain->lock);
	drain->queued_batches++;
	drain->queued_bytes += batch_size(batch);
	return batch;
}

/* Time that several threads or processes have used must not pass for that of one of them. */
static void describe_target(struct drain *drain, struct sample_record *task)
{
	uint32_t tid = task->tid;

	snprintf(task->process_name, TASK_NAME_SIZE, "[all processes]");
	if (task->pid) {
		task->tid = tid ?: task->pid;
		pthread_mutex_lock(&drain->lock);
		drain->capture->describe_task(drain->capture, task);
		pthread_mutex_unlock(&drain->lock);
		task->tid = tid;
	}
	if (!tid)
		strncpy(task->thread_name, "[all threads]", TASK_NAME_SIZE);
}

static void add_reading_if_due(struct drain *drain, struct batch *batch)
{
	const struct host *host = drain->plan->host;
	/* A command stays readable until the recording has ended. */
	bool is_due =
		batch->horizon_ns >= drain->next_reading_ns && !drain->plan->settings->target.command_pid;

	if (!drain->meter.plan || !(is_due || batch->ends_window))
		return;

	uint64_t before_ns = host_thread_cpu_ns(host);

	batch->target = target_meter_read(&drain->meter);
	if (!batch->target)
		return;
	batch->target->task.type = RECORD_SAMPLE;
	batch->target->task.time_ns = batch->horizon_ns;
	describe_target(drain, &batch->target->task);

	uint64_t cost_ns = host_thread_cpu_ns(host) - before_ns;

	drain->next_reading_ns =
		batch->horizon_ns + MAX(READING_INTERVAL_NS, INTERVAL_PER_READING_COST * cost_ns);
}

static void finish(struct drain *drain)
{
	uint64_t cpu_ns = 0;

	drain->capture->stop_samples(drain->capture);
	drain->end_ns = host_now_ns(drain->plan->host);
	drain->has_target_cpu = drain->has_target_cpu && target_cpu_time(drain->plan, &cpu_ns) &&
				cpu_ns >= drain->start_cpu_ns;
	drain->target_cpu_ns = cpu_ns - drain->start_cpu_ns;

	struct batch *batch = collect(drain, drain->end_ns);

	batch->ends_window = batch->is_last = true;
	add_reading_if_due(drain, batch);
	queue_push(&drain->batches, batch);
	queue_close(&drain->batches);
}

/* Returns at `deadline_ns` at the latest. */
static void wait_for_drain(struct drain *drain, bool is_busy, uint64_t deadline_ns)
{
	uint64_t due_ns = host_now_ns(drain->plan->host) + (is_busy ? BUSY_INTERVAL_NS : interval_ns(drain));

	drain->capture->wait(drain->capture, MIN(due_ns, deadline_ns), !is_busy);
}

static bool may_end_window(const struct drain *drain)
{
	bool is_near_limit = memory_budget_room(drain->plan->memory, MEMORY_TIMELINE) < 0;

	return drain->windows_out < (is_near_limit ? MAX_WINDOWS_OUT_NEAR_LIMIT : MAX_WINDOWS_OUT);
}

static void *run(void *context)
{
	struct drain *drain = context;
	const struct record_settings *settings = drain->plan->settings;
	uint64_t end_ns = settings->duration_ns ? drain->start_ns + settings->duration_ns : UINT64_MAX;
	uint64_t cut_ns = settings->window_ns ? drain->start_ns + settings->window_ns : UINT64_MAX;
	uint64_t tasks_ns = settings->reads_tasks ? drain->start_ns : UINT64_MAX;

	/* Without BPF no copy wakes this thread, and a target's mappings must be read before it changes them.
	 */
	bool is_busy = plan_copies_stacks(drain->plan);

	if (is_busy)
		drain->last_copy_ns = drain->start_ns;
	while (!drain->wants_stop) {
		wait_for_drain(drain, is_busy, MIN(MIN(cut_ns, tasks_ns), end_ns));

		bool wants_cut = atomic_exchange(&drain->wants_cut, false);
		uint64_t now_ns = host_now_ns(drain->plan->host);

		/* A window that is due together with the end becomes the last one. */
		if (drain->wants_stop || now_ns >= end_ns)
			break;

		struct batch *batch = collect(drain, now_ns);

		batch->ends_window = wants_cut || (now_ns >= cut_ns && may_end_window(drain));
		batch->is_round = now_ns >= tasks_ns;
		if (batch->is_round)
			tasks_ns = now_ns + rounds_pause_ns(now_ns);
		drain->windows_out += batch->ends_window;
		add_reading_if_due(drain, batch);
		while (cut_ns <= now_ns)
			cut_ns += settings->window_ns;
		is_busy = batch->urgent_count;
		if (is_busy)
			drain->last_copy_ns = now_ns;
		queue_push(&drain->batches, batch);
	}
	finish(drain);
	return NULL;
}

struct error *drain_start(struct drain *drain)
{
	const struct plan *plan = drain->plan;

	TRY(drain->capture->start(drain->capture));
	drain->start_ns = host_now_ns(plan->host);
	drain->has_target_cpu = target_cpu_time(plan, &drain->start_cpu_ns);
	if (plan_copies_stacks(plan) && plan->ids.len && drain->has_target_cpu)
		target_meter_start(&drain->meter, plan);
	return worker_start(&drain->worker, "ebprof-drain", run, drain);
}

void drain_look_ahead(struct drain *drain, void (*apply)(void *context, struct batch *batch), void *context)
{
	VEC(struct batch *) earlier = { 0 };
	struct batch *latest = NEW(struct batch);

	pthread_mutex_lock(&drain->lock);
	latest->horizon_ns = host_now_ns(drain->plan->host);
	drain->capture->drain_events(drain->capture, latest);
	VEC_EACH(batch, &drain->unreleased)
		VEC_PUSH(&earlier, *batch);
	pthread_mutex_unlock(&drain->lock);

	VEC_EACH(batch, &earlier)
		apply(context, *batch);
	apply(context, latest);
	VEC_FREE(&earlier);
	batch_free(latest);
}

void drain_release(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	memmove(drain->unreleased.items, drain->unreleased.items + 1,
		--drain->unreleased.len * sizeof(struct batch *));
	pthread_mutex_unlock(&drain->lock);
	drain->queued_bytes -= batch_size(batch);
	batch_free(batch);
	drain->queued_batches--;
}

void drain_cut(struct drain *drain)
{
	drain->wants_cut = true;
	drain->capture->wake(drain->capture);
}

void drain_stop(struct drain *drain)
{
	drain->wants_stop = true;
	drain->capture->wake(drain->capture);
}

void drain_close(struct drain *drain)
{
	if (!drain->plan)
		return;
	drain_stop(drain);
	worker_join(&drain->worker);
	for (struct batch *batch; (batch = queue_try_pop(&drain->batches));)
		batch_free(batch);
	queue_destroy(&drain->batches);
	VEC_FREE(&drain->unreleased);
	pthread_mutex_destroy(&drain->lock);
}
