#include "capture/copies/events.h"

#include <errno.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/copies/sample.h"
#include "capture/perf/counter.h"
#include "capture/perf/side_band.h"

/* A sample takes the room of a whole copy, however little of it the stack fills. */
#define WANTED_RING_MS 120
#define MIN_RING_MS 8
#define MIN_SAMPLES_PER_RING 4
#define USUAL_RING_BYTES (1ULL << 20)
#define MIN_RING_BYTES (64ULL << 10)
#define MAX_RING_BYTES (32ULL << 20)
#define MAX_BYTES_OF_ALL_RINGS (256ULL << 20)
#define MIN_STACK_COPY_BYTES 8192
/* A software event with a period, such as each page fault, comes in bursts of about this rate. */
#define BURST_RATE 64000
#define USUAL_RATE 999

static const struct counter_kernel pmus = { .devices = PMU_DEVICES };

static struct perf_event_attr silent_event(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.sample_type = IDENTITY_SAMPLE_TYPE,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static struct perf_event_attr sampling_event(const struct copy_events *events, unsigned int oversampling)
{
	const struct capture_settings *settings = events->settings;
	struct perf_event_attr attr = silent_event();

	attr.type = settings->event.type;
	attr.config = settings->event.config;
	attr.exclude_user = settings->event.exclude_user;
	attr.exclude_kernel = settings->event.exclude_kernel || !events->access.kernel;
	attr.exclude_idle = settings->event.is_clock && !settings->keeps_idle;
	attr.freq = !settings->period && !settings->event.is_clock;
	attr.sample_period = settings->period ?: settings->frequency;
	if (settings->event.is_clock)
		attr.sample_period = (settings->period ?: NS_PER_SECOND / settings->frequency) / oversampling;
	return attr;
}

static int open_sampler(struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	if (attr->type == PERF_TYPE_RAW)
		attr->type = counter_raw_type(&pmus, cpu);

	int fd = perf_open(attr, pid, cpu, flags);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	/* As in counter_open(). */
	attr->exclude_guest = 1;
	return perf_open(attr, pid, cpu, flags);
}

static struct error *explain_refusal(const struct copy_events *events, int cpu, int code)
{
	const struct event_spec *event = &events->settings->event;
	AUTO_FREE char *pmu = event->needs_pmu ? counter_pmu_of(&pmus, cpu) : NULL;
	struct error *error = event_explain_refusal(event, pmu, code);

	error->code = code;
	return error;
}

struct error *copy_events_check(const struct copy_events *events, int cpu)
{
	struct perf_event_attr attr = sampling_event(events, 1);

	perf_sample_request(&attr, false, MIN_STACK_COPY_BYTES);

	AUTO_CLOSE int fd = open_sampler(&attr, 0, cpu, 0);

	return fd < 0 ? explain_refusal(events, cpu, errno) : NULL;
}

static size_t mapped_bytes(const struct copy_events *events)
{
	return events->ring_bytes + sysconf(_SC_PAGESIZE);
}

/* The owner is an event of our own thread, so it outlasts any target, and a CPU that goes offline. */
static struct error *map_ring(struct copy_events *events, int cpu)
{
	struct perf_event_attr attr = silent_event();
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	attr.watermark = 1;
	attr.wakeup_watermark = events->ring_bytes / 4;

	AUTO_CLOSE int fd = perf_open(&attr, getpid(), cpu, 0);

	if (fd < 0)
		return explain_refusal(events, cpu, errno);

	void *page = mmap(NULL, mapped_bytes(events), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return error_hint(error_errno(errno, "cannot map the perf ring of CPU %d", cpu),
				  "raise ulimit -l or kernel.perf_event_mlock_kb, or run it with sudo");
	/* Without the entry the ring is still drained, on the timer. */
	epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, fd, &wanted);
	if ((size_t)cpu >= events->by_cpu.len)
		VEC_RESIZE(&events->by_cpu, cpu + 1);
	events->by_cpu.items[cpu] = (struct copy_ring){ .fd = take_fd(&fd), .page = page };
	return NULL;
}

static struct error *map_rings(struct copy_events *events, const struct cpu_set *cpus)
{
	for (CPUS_EACH(cpu, cpus))
		TRY(map_ring(events, cpu));
	return NULL;
}

static uint64_t expected_rate(const struct copy_events *events)
{
	const struct event_spec *event = &events->settings->event;

	if (event->is_clock)
		return NS_PER_SECOND / events->sampler.sample_period;
	if (events->sampler.freq)
		return events->sampler.sample_freq;
	return MAX(BURST_RATE / events->sampler.sample_period, USUAL_RATE);
}

static size_t choose_ring_bytes(const struct copy_events *events, uint64_t rate, unsigned int cpu_count)
{
	const struct capture_settings *settings = events->settings;
	uint64_t wanted =
		settings->event.is_clock ? rate * WANTED_RING_MS / 1000 * MAX_STACK_COPY_BYTES : UINT64_MAX;
	uint64_t share = MIN(settings->max_ring_bytes ?: UINT64_MAX, MAX_BYTES_OF_ALL_RINGS) / cpu_count;
	size_t bytes = USUAL_RING_BYTES;

	while (settings->user_stacks && bytes < wanted && bytes < MAX_RING_BYTES)
		bytes *= 2;
	while (bytes > share && bytes > MIN_SAMPLES_PER_RING * MIN_RING_BYTES)
		bytes /= 2;
	return bytes;
}

/* In a small ring, a shorter copy loses less than a full ring would. */
static uint32_t choose_copy_bytes(size_t ring_bytes, uint64_t rate)
{
	uint64_t bytes = ring_bytes / MAX(rate * MIN_RING_MS / 1000, MIN_SAMPLES_PER_RING) & ~7ULL;

	return MIN(MAX(bytes, MIN_STACK_COPY_BYTES), MAX_STACK_COPY_BYTES);
}

struct error *copy_events_open(struct copy_events *events, const struct cpu_set *cpus,
			       unsigned int oversampling)
{
	const struct capture_settings *settings = events->settings;

	events->sampler = sampling_event(events, oversampling);

	uint64_t rate = expected_rate(events);
	struct error *error;

	/* What is left of the allowance for locked memory depends on the user's other recordings too. */
	events->ring_bytes = choose_ring_bytes(events, rate, cpus_count(cpus));
	while ((error = map_rings(events, cpus))) {
		if ((error->code != EPERM && error->code != ENOMEM) || events->ring_bytes == MIN_RING_BYTES)
			return error;
		error_free(error);
		copy_events_close(events);
		events->ring_bytes /= 2;
	}
	perf_sample_request(&events->sampler, settings->kernel_stacks && events->access.kernel,
			    settings->user_stacks ? choose_copy_bytes(events->ring_bytes, rate) : 0);
	return NULL;
}

struct error *copy_events_reset_cpu(struct copy_events *events, int cpu)
{
	if ((size_t)cpu >= events->by_cpu.len || !events->by_cpu.items[cpu].page)
		return map_ring(events, cpu);
	copy_events_remove(events, cpu);
	return NULL;
}

static struct perf_event_attr event_for(const struct copy_events *events, int cpu, enum event_role role)
{
	bool samples = (role & EVENT_SAMPLES) && cpus_has(&events->settings->cpus, cpu);
	struct perf_event_attr attr = samples ? events->sampler : silent_event();
	uint64_t sample_type = attr.sample_type;

	if (role & EVENT_REPORTS_TASKS)
		side_band_request(&attr);
	attr.sample_type = sample_type;
	attr.ksymbol &= events->access.kernel_symbols && events->access.kernel;
	return attr;
}

static struct error *add_event(struct copy_events *events, int cpu, struct perf_event_attr attr, int pid,
			       unsigned long flags)
{
	struct copy_ring *ring = &events->by_cpu.items[cpu];
	AUTO_CLOSE int fd = open_sampler(&attr, pid, cpu, flags);

	if (fd < 0)
		return explain_refusal(events, cpu, errno);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return error_errno(errno, "cannot direct %s to the ring of CPU %d",
				   events->settings->event.name, cpu);
	VEC_PUSH(&ring->event_fds, take_fd(&fd));
	return NULL;
}

struct error *copy_events_watch_thread(struct copy_events *events, int cpu, uint32_t tid,
				       enum event_role role)
{
	struct perf_event_attr attr = event_for(events, cpu, role);

	attr.inherit = 1;
	return add_event(events, cpu, attr, (int)tid, 0);
}

struct error *copy_events_watch_cpu(struct copy_events *events, int cpu, enum event_role role)
{
	return add_event(events, cpu, event_for(events, cpu, role), -1, 0);
}

struct error *copy_events_watch_cgroup(struct copy_events *events, int cpu, int cgroup_fd)
{
	return add_event(events, cpu, event_for(events, cpu, EVENT_SAMPLES), cgroup_fd, PERF_FLAG_PID_CGROUP);
}

void copy_events_enable(struct copy_events *events, int cpu)
{
	VEC_EACH(fd, &events->by_cpu.items[cpu].event_fds)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* This thread moves to the CPU and renames itself, under an event that reports that. */
void copy_events_force_record(struct copy_events *events, int cpu)
{
	struct perf_event_attr attr = silent_event();
	cpu_set_t before[MAX_CPUS / CPU_SETSIZE], there[MAX_CPUS / CPU_SETSIZE] = { 0 };
	char name[TASK_NAME_SIZE];

	attr.disabled = 0;
	attr.comm = 1;
	CPU_SET_S(cpu, sizeof(there), there);

	AUTO_CLOSE int fd = perf_open(&attr, 0, cpu, 0);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, events->by_cpu.items[cpu].fd) ||
	    sched_getaffinity(0, sizeof(before), before) || sched_setaffinity(0, sizeof(there), there))
		return;
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	sched_setaffinity(0, sizeof(before), before);
}

void copy_events_remove(struct copy_events *events, int cpu)
{
	struct copy_ring *ring = &events->by_cpu.items[cpu];

	VEC_EACH(fd, &ring->event_fds)
		close(*fd);
	VEC_FREE(&ring->event_fds);
}

void copy_events_close(struct copy_events *events)
{
	VEC_EACH(ring, &events->by_cpu) {
		if (!ring->page)
			continue;
		copy_events_remove(events, (int)(ring - events->by_cpu.items));
		munmap(ring->page, mapped_bytes(events));
		close(ring->fd);
	}
	VEC_FREE(&events->by_cpu);
}
