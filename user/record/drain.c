#include "record/drain.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "record/target.h"

/* A round brings about this many samples of a CPU: it is what a replaced library can cost in cut stacks. */
#define PERIODS_PER_ROUND 20
#define MAX_ROUND_NS (200 * NS_PER_MS)
#define USUAL_ROUND_NS (20 * NS_PER_MS)
/* Once nothing has been loaded for this long, fewer rounds are worth more than that. */
#define CALM_AFTER_NS (3 * NS_PER_SECOND)
#define CALM_ROUND_NS (100 * NS_PER_MS)
/* While copies keep coming, the thread rests between rounds in place of being woken by each. */
#define BUSY_ROUND_NS (5 * NS_PER_MS)
#define HOTPLUG_INTERVAL_NS NS_PER_SECOND
#define BACKLOG_WITHOUT_COPIES (32 << 20)
#define MAX_BACKLOG (96 << 20)
/* Behind a stuck output, the current window grows longer, and finished ones do not pile up. */
#define MAX_WINDOWS_OUT 32

static struct error *watch(struct drain *drain, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (fd < 0 || drain->epoll_fd < 0 || epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &wanted))
		return error_errno(errno, "cannot wait for samples");
	return NULL;
}

struct error *drain_open(struct drain *drain, const struct plan *plan, struct programs *programs)
{
	drain->plan = plan;
	drain->programs = programs;
	drain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	drain->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	queue_init(&drain->batches);
	TRY(watch(drain, drain->request_fd));
	for (size_t i = 0; i < programs_ring_count(programs); i++)
		TRY(watch(drain, programs_ring_fd(programs, i)));
	TRY(rings_open(programs, &drain->rings));

	struct perf_settings settings = {
		.event = plan->event,
		.frequency = plan->frequency,
		.period = plan->period,
		.sampler_fd = programs_sampler_fd(programs),
		.sampled_cpus = plan->cpus,
		.wants_idle = plan->filter == FILTER_NONE,
		.epoll_fd = drain->epoll_fd,
	};

	return perf_events_open(&settings, &drain->events);
}

static uint64_t round_ns(const struct drain *drain)
{
	const struct plan *plan = drain->plan;
	bool is_calm = monotonic_ns() > drain->last_copy_ns + CALM_AFTER_NS;

	if (plan_has_waits(plan))
		return USUAL_ROUND_NS;
	return MAX(MIN(plan->period_ns * PERIODS_PER_ROUND, MAX_ROUND_NS),
		   is_calm ? CALM_ROUND_NS : USUAL_ROUND_NS);
}

static void sleep_until(struct drain *drain, uint64_t until_ns)
{
	struct epoll_event ready[16];
	uint64_t now_ns = monotonic_ns();

	if (until_ns > now_ns)
		epoll_wait(drain->epoll_fd, ready, ARRAY_LEN(ready),
			   (int)((until_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));
}

static struct batch *collect(struct drain *drain, uint64_t horizon_ns)
{
	size_t backlog = drain->queued_bytes;
	enum backpressure backpressure =
		backlog > BACKLOG_WITHOUT_COPIES ? BACKPRESSURE_DROP_COPIES : BACKPRESSURE_NONE;
	struct batch *batch = rings_drain(drain->rings, horizon_ns,
					  backlog > MAX_BACKLOG ? BACKPRESSURE_DROP_ALL : backpressure);

	perf_events_drain(drain->events, batch);
	if (backlog > MAX_BACKLOG && batch->events.len) {
		VEC_FREE(&batch->events);
		arena_free(&batch->names);
		batch->name_bytes = 0;
		batch_note_lost_events(batch);
	}
	drain->queued_bytes += batch_size(batch);
	return batch;
}

static void finish(struct drain *drain)
{
	uint64_t before_ns = drain->target_cpu_ns;

	perf_events_disable(drain->events);
	drain->end_ns = monotonic_ns();
	drain->has_target_cpu = drain->has_target_cpu &&
				target_cpu_time(drain->plan, &drain->target_cpu_ns) &&
				drain->target_cpu_ns >= before_ns;
	drain->target_cpu_ns -= before_ns;

	struct batch *batch = collect(drain, drain->end_ns);

	batch->ends_window = batch->is_last = true;
	queue_push(&drain->batches, batch);
	queue_close(&drain->batches);
}

/* Waits for the next round. Returns false once the recording is over. */
static bool rest(struct drain *drain, bool is_busy, uint64_t cut_ns, uint64_t end_ns)
{
	programs_control(drain->programs)->wake_on_copy = !is_busy;

	uint64_t round_end_ns = monotonic_ns() + (is_busy ? BUSY_ROUND_NS : round_ns(drain));

	if (!drain->wants_stop)
		sleep_until(drain, MIN(round_end_ns, MIN(cut_ns, end_ns)));
	return !drain->wants_stop && monotonic_ns() < end_ns;
}

static void *run(void *context)
{
	struct drain *drain = context;
	const struct record_settings *settings = drain->plan->settings;
	uint64_t end_ns = settings->duration_ns ? drain->start_ns + settings->duration_ns : UINT64_MAX;
	uint64_t cut_ns = settings->window_ns ? drain->start_ns + settings->window_ns : UINT64_MAX;
	uint64_t hotplug_ns = drain->start_ns + HOTPLUG_INTERVAL_NS;

	for (bool is_busy = false; rest(drain, is_busy, cut_ns, end_ns);) {
		bool wants_cut = atomic_exchange(&drain->wants_cut, false);
		uint64_t now_ns = monotonic_ns();
		struct batch *batch = collect(drain, now_ns);

		if (now_ns >= hotplug_ns) {
			size_t size = batch_size(batch);

			perf_events_follow_hotplug(drain->events, batch);
			drain->queued_bytes += batch_size(batch) - size;
			hotplug_ns = now_ns + HOTPLUG_INTERVAL_NS;
		}
		/* A window that is due with the end is the last, and no sliver follows it. */
		batch->ends_window = wants_cut || (now_ns >= cut_ns && cut_ns < end_ns &&
						   drain->windows_out < MAX_WINDOWS_OUT);
		drain->windows_out += batch->ends_window;
		while (cut_ns <= now_ns)
			cut_ns += settings->window_ns;
		is_busy = batch->copy_count;
		if (is_busy)
			drain->last_copy_ns = now_ns;
		queue_push(&drain->batches, batch);
	}
	finish(drain);
	return NULL;
}

struct error *drain_start(struct drain *drain)
{
	if (plan_has_waits(drain->plan))
		TRY(programs_follow_scheduler(drain->programs));
	drain->has_target_cpu = target_cpu_time(drain->plan, &drain->target_cpu_ns);
	programs_control(drain->programs)->wake_on_copy = 1;
	perf_events_enable(drain->events);
	drain->start_ns = monotonic_ns();
	return worker_start(&drain->worker, "ebprof-drain", run, drain);
}

void drain_cut(struct drain *drain)
{
	drain->wants_cut = true;
	eventfd_write(drain->request_fd, 1);
}

void drain_stop(struct drain *drain)
{
	drain->wants_stop = true;
	eventfd_write(drain->request_fd, 1);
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
	perf_events_close(drain->events);
	rings_close(drain->rings);
	close_indirect(&drain->epoll_fd);
	close_indirect(&drain->request_fd);
}
