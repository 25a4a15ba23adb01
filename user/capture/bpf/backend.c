#include "capture/bpf/backend.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf/resident.h"
#include "capture/bpf/rings.h"
#include "capture/perf/events.h"
#include "host/kernel.h"
#include "host/memory_layout.h"

#define HOTPLUG_INTERVAL_NS NS_PER_SECOND
#define FIRST_LISTING_PAUSE_NS (15 * NS_PER_MS)

struct backend {
	struct capture capture;
	struct programs *programs;
	struct rings *rings;
	struct perf_events *events;
	struct probes *probes; /* or NULL */
	int epoll_fd;
	int wake_fd;
	bool has_waits;
	bool follows_pages;
	struct resident_hooks page_hooks;
	uint64_t next_hotplug_check_ns;
	uint64_t next_listing_ns; /* these two are for probes */
	uint64_t listing_pause_ns;
};

static struct backend *backend_of(struct capture *capture)
{
	return (struct backend *)capture;
}

static struct bpf_config configure(const struct capture_settings *settings)
{
	struct bpf_config config = {
		.cgroup_count = settings->cgroup.id_count,
		.cgroup_hierarchy = settings->cgroup.hierarchy,
		.named_v1_hierarchy = settings->named_v1_hierarchy,
		.command_pid = settings->command_pid,
		.own_pid = getpid(),
		.resident_group_bytes = settings->resident_sample_bytes,
		.filter = settings->filter,
		.in_pid_namespace = settings->in_pid_namespace,
		.follow_children = settings->follows_children,
		.keep_idle = settings->keeps_idle,
		.kernel_stacks = settings->kernel_stacks,
		.user_stacks = settings->user_stacks,
		.frame_pointers_only = settings->frame_pointers_only,
		.wakers = settings->wakers,
		.probe = settings->event.probe,
		.reads_page_tables = memory_has_inaccessible_pages(),
	};

	_Static_assert(sizeof(config.cgroup_ids) == sizeof(settings->cgroup.ids),
		       "BPF takes every id of a target");
	memcpy(config.cgroup_ids, settings->cgroup.ids, sizeof(config.cgroup_ids));
	return config;
}

static struct error *load_programs(struct backend *backend, const struct capture_settings *settings,
				   const struct cpu_set *online)
{
	struct program_settings program = {
		.config = configure(settings),
		.cpu_limit = settings->cpu_limit,
		.max_ring_bytes = settings->max_ring_bytes,
		.samples = settings->samples && !settings->event.probe,
		.claims_slots = settings->event.probe || settings->resident_sample_bytes,
		.online_cpus = *online,
		/* An NMI cannot wait for a ring's lock. Under PREEMPT_RT that lock sleeps on older kernels,
		 * which an interrupt must not do. */
		.needs_own_rings = settings->event.needs_pmu || kernel_is_realtime(),
		.waits = settings->waits,
		.runtimes = settings->runtimes,
		.log = settings->log,
	};

	TRY(programs_load(&program, &backend->programs));
	for (size_t i = 0; i < ARRAY_LEN(settings->cpus.words); i++)
		programs_control(backend->programs)->cpus[i] = settings->cpus.words[i];
	return NULL;
}

static struct error *watch(struct backend *backend, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (fd < 0 || backend->epoll_fd < 0 || epoll_ctl(backend->epoll_fd, EPOLL_CTL_ADD, fd, &wanted))
		return error_errno(errno, "cannot wait for samples");
	return NULL;
}

static struct error *backend_open(struct capture *capture, const struct capture_settings *settings)
{
	struct backend *backend = backend_of(capture);
	struct cpu_set online;

	backend->has_waits = settings->waits;
	backend->follows_pages = settings->resident_sample_bytes;
	TRY(cpus_online(&online));
	TRY(load_programs(backend, settings, &online));
	backend->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	backend->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	TRY(watch(backend, backend->wake_fd));
	backend->rings = rings_new(backend->programs, backend->epoll_fd);
	TRY(rings_cover_cpus(backend->rings, &online));

	struct perf_settings perf = {
		.event = settings->event,
		.frequency = settings->frequency,
		.period = settings->period,
		.sampler_fd = programs_sampler_fd(backend->programs),
		.sampled_cpus = settings->cpus,
		.wants_idle = settings->filter == FILTER_NONE,
		.epoll_fd = backend->epoll_fd,
	};

	TRY(perf_events_open(&perf, &backend->events));
	if (settings->event.probe) {
		struct probe_object object = programs_probe_object(backend->programs);

		backend->probes = probes_new(settings, &object);
	}
	return programs_follow_forks(backend->programs);
}

static bool backend_add_target(struct capture *capture, uint32_t id)
{
	return programs_add_target(backend_of(capture)->programs, id);
}

/* A command takes a moment to start its runtime. The pauses grow, because a listing visits every task of the
 * host. */
static void list_targets(struct backend *backend)
{
	if (rings_list_targets(backend->rings))
		backend->capture.wake(&backend->capture);
	backend->next_listing_ns = monotonic_ns() + backend->listing_pause_ns;
	backend->listing_pause_ns *= 2;
}

static struct error *backend_start(struct capture *capture)
{
	struct backend *backend = backend_of(capture);

	if (backend->has_waits)
		TRY(programs_follow_scheduler(backend->programs));
	if (backend->follows_pages)
		TRY(programs_follow_pages(backend->programs, &backend->page_hooks));
	programs_control(backend->programs)->wake_on_copy = 1;
	perf_events_enable(backend->events);
	backend->next_hotplug_check_ns = monotonic_ns() + HOTPLUG_INTERVAL_NS;
	if (!backend->probes)
		return NULL;
	TRY(probes_start(backend->probes));
	backend->listing_pause_ns = FIRST_LISTING_PAUSE_NS;
	list_targets(backend);
	return NULL;
}

static void backend_close(struct capture *capture)
{
	struct backend *backend = backend_of(capture);

	probes_close(backend->probes);
	resident_detach(&backend->page_hooks);
	perf_events_close(backend->events);
	rings_close(backend->rings);
	close_indirect(&backend->epoll_fd);
	close_indirect(&backend->wake_fd);
	programs_free(backend->programs);
	free(backend);
}

static void backend_wait(struct capture *capture, uint64_t until_ns, bool wakes_on_copy)
{
	struct backend *backend = backend_of(capture);
	struct epoll_event ready[16];
	uint64_t now_ns = monotonic_ns();

	programs_control(backend->programs)->wake_on_copy = wakes_on_copy;
	if (until_ns > now_ns)
		epoll_wait(backend->epoll_fd, ready, ARRAY_LEN(ready),
			   (int)((until_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));
}

/* Gives new CPUs their rings and scratch space. False if their events should wait for that. */
static bool prepare_for_new_cpus(struct backend *backend)
{
	struct cpu_set online = { 0 };

	/* After a failure their samples count as lost, and the next check tries again. */
	error_free(cpus_online(&online) ?: rings_cover_cpus(backend->rings, &online));
	return programs_cover_cpus(backend->programs, &online);
}

static void backend_drain_events(struct capture *capture, struct batch *batch)
{
	struct backend *backend = backend_of(capture);

	perf_events_drain(backend->events, batch);
	if (backend->probes)
		probes_follow(backend->probes, batch);
}

static struct batch *backend_drain(struct capture *capture, uint64_t horizon_ns,
				   enum backpressure backpressure)
{
	struct backend *backend = backend_of(capture);
	struct batch *batch = rings_drain(backend->rings, horizon_ns, backpressure);

	batch->runtimes_refused = programs_refused_runtimes(backend->programs);
	backend_drain_events(capture, batch);
	if (backend->probes && horizon_ns >= backend->next_listing_ns)
		list_targets(backend);
	if (horizon_ns >= backend->next_hotplug_check_ns && prepare_for_new_cpus(backend)) {
		perf_events_follow_hotplug(backend->events, batch);
		backend->next_hotplug_check_ns = horizon_ns + HOTPLUG_INTERVAL_NS;
	}
	return batch;
}

static void backend_stop_samples(struct capture *capture)
{
	struct backend *backend = backend_of(capture);

	perf_events_stop_sampling(backend->events);
	if (backend->probes)
		probes_stop(backend->probes);
	resident_detach(&backend->page_hooks);
	wait_channel_stop(programs_wait_channel(backend->programs));
	backend->next_hotplug_check_ns = UINT64_MAX;
}

static void backend_bind(struct capture *capture, uint32_t pid, const struct process_binding *binding)
{
	programs_bind(backend_of(capture)->programs, pid, binding);
}

static void backend_load_runtime(struct capture *capture, unsigned int kind)
{
	programs_add_runtime(backend_of(capture)->programs, kind);
}

static bool backend_wants_scan(struct capture *capture)
{
	return programs_control(backend_of(capture)->programs)->scan_wanted;
}

static void backend_scan_sleepers(struct capture *capture, struct buffer *found)
{
	struct programs *programs = backend_of(capture)->programs;

	programs_control(programs)->scan_wanted = 0;
	programs_scan_sleepers(programs, found);
}

static bool backend_is_waiting(struct capture *capture, struct wait_facts *wait)
{
	return wait_channel_find(programs_wait_channel(backend_of(capture)->programs), wait);
}

static void backend_stop_waits(struct capture *capture)
{
	programs_detach(backend_of(capture)->programs);
}

static const char *backend_describe_kernel_address(struct capture *capture, uint64_t runtime_addr)
{
	return programs_describe_address(backend_of(capture)->programs, runtime_addr);
}

static char *backend_take_notice(struct capture *capture)
{
	struct probes *probes = backend_of(capture)->probes;

	return probes ? probes_take_notice(probes) : NULL;
}

static void backend_wake(struct capture *capture)
{
	eventfd_write(backend_of(capture)->wake_fd, 1);
}

static uint8_t *backend_add_chunk(struct capture *capture, uint32_t index)
{
	return programs_add_chunk(backend_of(capture)->programs, index);
}

static uint64_t backend_memory_bytes(struct capture *capture)
{
	return programs_bytes(backend_of(capture)->programs);
}

struct capture *capture_bpf_new(void)
{
	struct backend *backend = NEW(struct backend);

	backend->epoll_fd = backend->wake_fd = -1;
	backend->capture = (struct capture){
		.open = backend_open,
		.add_target = backend_add_target,
		.start = backend_start,
		.close = backend_close,
		.wait = backend_wait,
		.drain = backend_drain,
		.drain_events = backend_drain_events,
		.stop_samples = backend_stop_samples,
		.bind = backend_bind,
		.load_runtime = backend_load_runtime,
		.wants_scan = backend_wants_scan,
		.scan_sleepers = backend_scan_sleepers,
		.is_waiting = backend_is_waiting,
		.stop_waits = backend_stop_waits,
		.describe_kernel_address = backend_describe_kernel_address,
		.wake = backend_wake,
		.take_notice = backend_take_notice,
		.add_chunk = backend_add_chunk,
		.memory_bytes = backend_memory_bytes,
	};
	return &backend->capture;
}
