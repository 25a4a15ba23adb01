#include "capture/perf/events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "capture/perf/access.h"
#include "capture/perf/counter.h"
#include "capture/perf/side_band.h"

/* Within what perf_event_mlock_kb allows each CPU by default. */
enum {
	SIDE_BAND_BYTES = 256 * 1024
};

struct cpu_event {
	int fd;
	struct perf_event_mmap_page *ring; /* NULL if the CPU has no event */
	uint64_t enabled_ns;               /* at the last check; it stops rising when the CPU goes offline */
	struct multiplexing multiplexing;
};

struct perf_events {
	struct perf_settings settings;
	VEC(struct cpu_event) by_cpu;
	uint64_t uevent_count;
	unsigned int calls_since_uevent;
};

static size_t ring_bytes(void)
{
	return SIDE_BAND_BYTES + sysconf(_SC_PAGESIZE);
}

static struct perf_event_attr describe(const struct perf_settings *settings, bool samples)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.watermark = 1,
		.wakeup_watermark = SIDE_BAND_BYTES / 4,
	};

	side_band_request(&attr);
	if (!samples)
		return attr;
	attr.type = settings->event.type;
	attr.config = settings->event.config;
	attr.exclude_user = settings->event.exclude_user;
	attr.exclude_kernel = settings->event.exclude_kernel;
	attr.exclude_idle = !settings->wants_idle && settings->event.is_clock;
	attr.freq = !settings->period;
	attr.sample_period = settings->period ?: settings->frequency;
	return attr;
}

static void close_event(struct cpu_event *event)
{
	if (!event->ring)
		return;
	munmap(event->ring, ring_bytes());
	close(event->fd);
	*event = (struct cpu_event){ 0 };
}

static int open_on_cpu(const struct perf_event_attr *attr, int cpu)
{
	return perf_open(attr, -1, cpu, 0);
}

static const struct counter_kernel live_kernel = { PMU_DEVICES, open_on_cpu };

/* Each kind of core has its own events, so the error names the kind. */
static struct error *explain_refusal(const struct perf_events *events, int cpu, int code)
{
	const struct event_spec *event = &events->settings.event;
	AUTO_FREE char *pmu = event->needs_pmu ? counter_pmu_of(&live_kernel, cpu) : NULL;

	return event_explain_refusal(event, pmu, code);
}

static struct error *open_event(struct perf_events *events, int cpu)
{
	const struct perf_settings *settings = &events->settings;
	bool samples = settings->sampler_fd >= 0 && cpus_has(&settings->sampled_cpus, cpu);
	struct perf_event_attr attr = describe(settings, samples);
	bool is_counter = samples && settings->event.needs_pmu;
	AUTO_CLOSE int fd = is_counter ? counter_open(&live_kernel, attr, cpu) : open_on_cpu(&attr, cpu);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (fd < 0 && errno == ENODEV && !settings->event.needs_pmu)
		return NULL; /* it has just gone offline */
	if (fd < 0)
		return explain_refusal(events, cpu, errno);
	if (samples && ioctl(fd, PERF_EVENT_IOC_SET_BPF, settings->sampler_fd))
		return error_errno(errno, "cannot attach the BPF program to %s", settings->event.name);

	void *ring = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return error_hint(error_errno(errno, "cannot map the perf ring of CPU %d", cpu),
				  "raise ulimit -l or kernel.perf_event_mlock_kb, or grant CAP_IPC_LOCK");
	/* Without the entry the ring is still drained, on the timer. */
	epoll_ctl(settings->epoll_fd, EPOLL_CTL_ADD, fd, &wanted);
	if ((size_t)cpu >= events->by_cpu.len)
		VEC_RESIZE(&events->by_cpu, cpu + 1);
	events->by_cpu.items[cpu] = (struct cpu_event){ .fd = take_fd(&fd), .ring = ring };
	return NULL;
}

struct error *perf_events_open(const struct perf_settings *settings, struct perf_events **events)
{
	struct cpu_set online;

	TRY(cpus_online(&online));
	*events = NEW(struct perf_events);
	(*events)->settings = *settings;
	for (CPUS_EACH(cpu, &online)) {
		struct error *error = open_event(*events, cpu);

		if (error) {
			perf_events_close(TAKE(*events));
			return error;
		}
	}
	return NULL;
}

void perf_events_close(struct perf_events *events)
{
	if (!events)
		return;
	VEC_EACH(event, &events->by_cpu)
		close_event(event);
	VEC_FREE(&events->by_cpu);
	free(events);
}

void perf_events_enable(struct perf_events *events)
{
	VEC_EACH(event, &events->by_cpu)
		if (event->ring)
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* A disabled event has no side-band. An event with a frequency refuses this period, and takes 1 as 1 Hz. */
void perf_events_stop_sampling(struct perf_events *events)
{
	const uint64_t endless_period = 1ULL << 60;
	const uint64_t lowest_frequency = 1;

	VEC_EACH(event, &events->by_cpu)
		if (event->ring && ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &endless_period) &&
		    events->settings.frequency && events->settings.event.needs_pmu)
			ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &lowest_frequency);
}

static void scale_periods(struct perf_events *events, struct batch *batch)
{
	struct cursor records = cursor_over(batch->records.data, batch->records.len);
	struct sample sample;

	VEC_EACH(event, &events->by_cpu)
		if (event->ring)
			multiplexing_update(&event->multiplexing, event->ring);
	while (batch_next(&records, &sample)) {
		struct sample_record *record = (struct sample_record *)sample.record;

		if (record->cpu < events->by_cpu.len)
			record->period = multiplexing_scale(&events->by_cpu.items[record->cpu].multiplexing,
							    record->period);
	}
}

void perf_events_drain(struct perf_events *events, struct batch *batch)
{
	VEC_EACH(event, &events->by_cpu)
		if (event->ring)
			side_band_read(event->ring, batch);
	side_band_sort(batch);
	if (events->settings.event.needs_pmu)
		scale_periods(events, batch);
}

static bool is_counting(struct cpu_event *event)
{
	struct {
		uint64_t value;
		uint64_t enabled_ns;
	} reading;

	if (!event->ring || read(event->fd, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.enabled_ns == event->enabled_ns)
		return false;
	event->enabled_ns = reading.enabled_ns;
	return true;
}

/*
 * Reading an event interrupts its CPU and waits for the answer, which takes milliseconds in a virtual
 * machine. So events are checked after a uevent, which hotplug sends, and otherwise rarely. It takes two
 * checks, because the only sign of a dead event is that its enabled time stops rising.
 */
static bool is_check_due(struct perf_events *events)
{
	enum {
		CHECKS = 2,
		CALLS_BETWEEN_CHECKS = 60
	};
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_read_path(&text, "/sys/kernel/uevent_seqnum", 64);

	uint64_t count = strtoull(buffer_text(&text), NULL, 10);

	if (!count || count != events->uevent_count)
		events->calls_since_uevent = 0;
	events->uevent_count = count;
	return events->calls_since_uevent++ % CALLS_BETWEEN_CHECKS < CHECKS;
}

void perf_events_follow_hotplug(struct perf_events *events, struct batch *batch)
{
	struct cpu_set online = { 0 };

	if (!is_check_due(events))
		return;
	error_free(cpus_online(&online));
	for (CPUS_EACH(cpu, &online)) {
		if ((size_t)cpu >= events->by_cpu.len)
			VEC_RESIZE(&events->by_cpu, cpu + 1);

		struct cpu_event *event = &events->by_cpu.items[cpu];

		if (is_counting(event))
			continue;
		close_event(event);
		/* After a failure, the next check tries again. */
		error_free(open_event(events, cpu));
		if (!event->ring)
			continue;
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
		/* The task events of that CPU were missed until now. */
		batch_note_lost_events(batch);
	}
}
