#include "capture/probes/probes.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "capture/probes/live_blocks.h"
#include "capture/probes/overhead.h"

#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
#define NOTABLE_RISE 0.04
#define MAX_METERED_THREADS 32
#define MAX_WAITING_EVENTS 65536

struct probes {
	struct capture_settings settings;
	struct probe_object object;
	struct link_closers closers;
	link_list kernel_links;
	struct queue notices;

	struct worker worker;
	int wake_fd;
	struct queue events;
	_Atomic size_t waiting_events;
	_Atomic bool wants_stop;
	_Atomic uint64_t detached_ns; /* for the budget's sake; or 0 */
	_Atomic bool has_lost_events;

	pthread_mutex_t lock; /* for the next field */
	struct uprobe_gaps gaps;

	/* The thread's. */
	struct uprobe_set uprobes;
	struct live_table live;
	struct overhead_meter meter;
	uint64_t start_ns;
	double notable_share; /* of the time, in probes: the user is told of more than this */
};

struct probes *probes_new(const struct capture_settings *settings, const struct probe_object *object)
{
	struct probes *probes = NEW(struct probes);

	probes->settings = *settings;
	probes->object = *object;
	probes->wake_fd = -1;
	probes->uprobes = (struct uprobe_set){ &probes->settings, &probes->object.programs, object->control,
					       .closers = &probes->closers };
	probes->live.fd = object->live_blocks_fd;
	pthread_mutex_init(&probes->lock, NULL);
	queue_init(&probes->notices);
	queue_init(&probes->events);
	return probes;
}

static bool is_heap(const struct probes *probes)
{
	return probes->settings.event.probe == PROBE_HEAP;
}

static uint64_t now_ns(const struct probes *probes)
{
	return host_now_ns(probes->settings.probes.host);
}

static uint64_t sum_times(const struct host *host, enum task_time which, const number_list *ids,
			  size_t max_count)
{
	uint64_t sum_ns = 0;

	for (size_t i = 0; i < MIN(ids->len, max_count); i++) {
		uint64_t ns = 0;

		if (host->task_time(host, which, ids->items[i], &ns))
			sum_ns += ns;
	}
	return sum_ns;
}

static struct overhead_reading read_overhead(const struct probes *probes)
{
	const struct host *host = probes->settings.probes.host;
	const struct probe_object *object = &probes->object;
	number_list pids = { 0 }, tids = { 0 };

	VEC_EACH(process, &probes->uprobes.processes) {
		VEC_PUSH(&pids, process->pid);
		if (tids.len < MAX_METERED_THREADS)
			host->add_threads(host, process->pid, &tids);
	}

	struct overhead_reading reading = {
		.cpu_ns = sum_times(host, TIME_OF_PROCESS, &pids, SIZE_MAX),
		.queued_ns = sum_times(host, TIME_QUEUED, &tids, MAX_METERED_THREADS),
		.time_ns = now_ns(probes),
		.emulated_hits = object->counter(object->context, COUNT_EMULATED_HITS),
		.stepped_hits = object->counter(object->context, COUNT_STEPPED_HITS),
		.allocations = object->counter(object->context, COUNT_ALLOCATIONS),
		.stacks = object->counter(object->context, COUNT_ALLOCATION_STACKS),
		.most_allocations = object->control->most_allocations,
	};

	object->control->interval++;
	object->control->most_allocations = 0;
	VEC_FREE(&pids);
	VEC_FREE(&tids);
	return reading;
}

/* Returns whether the probes may stay. */
static bool check_overhead(struct probes *probes)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	bool is_within = overhead_meter_take(&probes->meter, read_overhead(probes));

	if (is_within && probes->meter.share <= probes->notable_share)
		return true;
	probes->notable_share = 2 * probes->meter.share + NOTABLE_RISE;
	buffer_puts(&text, is_within ? "--heap: " : "--heap has detached: ");
	overhead_describe(&probes->meter, &text);
	if (!is_within) {
		probes->object.control->is_on = false;
		probes->detached_ns = now_ns(probes);
		buffer_printf(
			&text,
			", and --max-overhead is %g%%. The profile covers the first %.1f s, and shows what was live then. Use --rss, which costs far less, or raise --max-overhead",
			100 * probes->settings.probes.max_overhead,
			ns_to_seconds(probes->detached_ns - probes->start_ns));
	}
	queue_push(&probes->notices, buffer_take(&text));
	return is_within;
}

static void publish_gaps(struct probes *probes)
{
	pthread_mutex_lock(&probes->lock);
	probes->gaps = probes->uprobes.gaps;
	pthread_mutex_unlock(&probes->lock);
}

static void tell_gaps(struct probes *probes)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	pthread_mutex_lock(&probes->lock);

	struct uprobe_gaps gaps = probes->gaps;

	pthread_mutex_unlock(&probes->lock);

	uint64_t missed = MAX(probes->object.control->forks, gaps.followed_forks) - gaps.followed_forks;

	if (gaps.has_inlined_allocator)
		buffer_puts(
			&text,
			"; link-time optimisation has inlined the allocator into the program, so freed blocks may also seem live (use --rss)");
	if (gaps.late_count)
		buffer_printf(&text, "; %" PRIu64 " new %s probed up to %.0f ms late", gaps.late_count,
			      gaps.late_count == 1 ? "process or library was" : "processes or libraries were",
			      MAX((double)gaps.max_delay_ns / NS_PER_MS, 1));
	if (missed)
		buffer_printf(&text, "; %" PRIu64 " %s too soon, or could not be probed", missed,
			      missed == 1 ? "process ended" : "processes ended");
	if (gaps.failed_files)
		buffer_printf(&text, "; %" PRIu64 " %s could not be probed (%s)", gaps.failed_files,
			      gaps.failed_files == 1 ? "file" : "files", gaps.first_failure);
	if (gaps.has_put_off)
		buffer_puts(&text,
			    "; new processes and libraries came too fast, and had to wait for their probes");
	if (gaps.has_overflowed)
		buffer_printf(&text, "; only %d processes are probed at a time", MAX_PROBED_PROCESSES);
	if (probes->has_lost_events)
		buffer_puts(&text, "; ebprof missed some forks and mappings");
	if (text.len && !uprobes_are_for_everyone(&probes->settings))
		queue_push(&probes->notices, xasprintf("some calls may be missing:%s", text.data + 1));
}

static void take_events(struct probes *probes, uint64_t until_ns)
{
	for (struct task_event *event; now_ns(probes) < until_ns && (event = queue_try_pop(&probes->events));
	     free(event)) {
		probes->waiting_events--;
		uprobes_note_event(&probes->uprobes, event);
	}
	uprobes_follow_mappings(&probes->uprobes);
}

static void wait_for_work(struct probes *probes, uint64_t until_ns)
{
	struct pollfd wake = { .fd = probes->wake_fd, .events = POLLIN };
	uint64_t from_ns = now_ns(probes);
	eventfd_t count;

	if (!probes->waiting_events && until_ns > from_ns)
		poll(&wake, 1, (int)((until_ns - from_ns + NS_PER_MS - 1) / NS_PER_MS));
	eventfd_read(probes->wake_fd, &count);
}

static void *run(void *context)
{
	struct probes *probes = context;
	uint64_t check_ns = probes->start_ns + CHECK_INTERVAL_NS;
	uint64_t search_ns = probes->start_ns + NEWCOMER_INTERVAL_NS;

	while (!probes->wants_stop) {
		wait_for_work(probes, check_ns);
		take_events(probes, MAX(check_ns, now_ns(probes) + NS_PER_MS));
		publish_gaps(probes);
		if (probes->wants_stop || now_ns(probes) < check_ns)
			continue;
		if (is_heap(probes) && !check_overhead(probes))
			break;
		check_ns = now_ns(probes) + CHECK_INTERVAL_NS;
		/* A parent must stay listed until its forks have been seen. */
		if (!probes->waiting_events)
			uprobes_drop_ended(&probes->uprobes);
		if (is_heap(probes))
			live_table_make_room(&probes->live, &probes->uprobes);
		if (check_ns > search_ns) {
			uprobes_find_newcomers(&probes->uprobes);
			uprobes_clear_strays(&probes->uprobes);
			search_ns = check_ns + NEWCOMER_INTERVAL_NS;
		}
	}
	uprobes_detach(&probes->uprobes);
	return NULL;
}

static struct error *start_uprobes(struct probes *probes)
{
	const struct probe_request *request = &probes->settings.probes;
	struct hit_costs costs = { 0 };

	probes->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (probes->wake_fd < 0)
		return error_errno(errno, "cannot follow new processes");
	if (is_heap(probes))
		TRY(hit_costs_measure(&probes->object.programs, &probes->closers, &costs));
	TRY(uprobes_attach(&probes->uprobes));
	publish_gaps(probes);
	if (is_heap(probes))
		probes->meter = overhead_meter_new(costs, request->max_overhead, request->command,
						   read_overhead(probes));
	probes->start_ns = now_ns(probes);
	probes->object.control->is_on = true;
	return worker_start(&probes->worker, "ebprof-probes", run, probes);
}

struct error *probes_start(struct probes *probes)
{
	const struct event_spec *event = &probes->settings.event;

	probes->object.control->period = MIN(probes->settings.period, MAX_PROBE_PERIOD);
	if (event->probe >= PROBE_UPROBE)
		return start_uprobes(probes);
	TRY(attach_kernel_probe(event, probes->object.programs.fds[ROLE_EVENT], &probes->kernel_links));
	probes->object.control->is_on = true;
	return NULL;
}

void probes_follow(struct probes *probes, struct batch *batch)
{
	batch->detached_ns = probes->detached_ns;
	if (!probes->worker.is_running || batch->detached_ns || probes->wants_stop)
		return;
	VEC_EACH(event, &batch->events) {
		if (event->type == EVENT_LOST || probes->waiting_events > MAX_WAITING_EVENTS) {
			probes->has_lost_events = true;
		} else if (event->type == EVENT_FORK || (event->type == EVENT_MAP && event->inode)) {
			struct task_event *copy = NEW(struct task_event);

			*copy = *event;
			copy->name = NULL;
			probes->waiting_events++;
			queue_push(&probes->events, copy);
		}
	}
	if (probes->waiting_events)
		eventfd_write(probes->wake_fd, 1);
}

void probes_stop(struct probes *probes)
{
	probes->object.control->is_on = false;
	if (atomic_exchange(&probes->wants_stop, true) || probes->wake_fd < 0)
		return;
	eventfd_write(probes->wake_fd, 1);
	tell_gaps(probes);
}

char *probes_take_notice(struct probes *probes)
{
	return queue_try_pop(&probes->notices);
}

static void empty_queue(struct queue *queue)
{
	for (void *item; (item = queue_try_pop(queue));)
		free(item);
	queue_destroy(queue);
}

void probes_close(struct probes *probes)
{
	if (!probes)
		return;
	probes_stop(probes);
	worker_join(&probes->worker);
	uprobes_detach(&probes->uprobes);
	links_close(&probes->closers, &probes->kernel_links);
	link_closers_finish(&probes->closers);
	close_indirect(&probes->wake_fd);
	empty_queue(&probes->events);
	empty_queue(&probes->notices);
	pthread_mutex_destroy(&probes->lock);
	free(probes);
}
