#include "capture/copies/backend.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/copies/scope.h"
#include "capture/perf/side_band.h"

#define ANY_CAPTURE struct capture *capture __attribute__((unused))

#define HOTPLUG_INTERVAL_NS NS_PER_SECOND
/* A runtime's code is read after the sample, and may be moved or freed at any time. */
#define RUNTIME_INTERVAL_NS (10 * NS_PER_MS)

/* A record that is still in its ring. */
struct ring_entry {
	uint64_t order_ns; /* its time, or that of the record before it if that is later */
	uint64_t position;
	int cpu;
};

struct cpu_reader {
	struct ring_pass pass;
	uint64_t samples; /* of the target, before thinning */
	uint64_t lost;
	bool was_full;
};

struct backend {
	struct capture capture;
	struct capture_settings settings;
	struct copy_events events;
	struct known_tasks tasks;
	struct scope scope;
	int wake_fd;
	_Atomic bool has_runtime;
	_Atomic uint64_t ring_bytes;
	_Atomic uint64_t stopped_ns; /* 0 until then */
	uint64_t started_ns;
	uint64_t next_hotplug_check_ns;
	enum backpressure backpressure;

	struct batch *next; /* the samples that were read along with task events, ahead of their drain */
	VEC(struct cpu_reader) readers;
	VEC(struct ring_entry) entries;
	struct buffer spare;
};

static struct backend *backend_of(struct capture *capture)
{
	return (struct backend *)capture;
}

static struct error *backend_open(struct capture *capture, const struct capture_settings *settings)
{
	struct backend *backend = backend_of(capture);
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	struct cpu_set cpus;

	backend->settings = *settings;
	backend->tasks.children_are_targets = settings->filter == FILTER_PIDS && settings->follows_children;
	TRY(cpus_online(&cpus));
	cpus_intersect(&cpus, &settings->cpus);
	TRY(copy_events_check(&backend->events, cpus_next(&cpus, 0)));
	backend->events.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	backend->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (backend->wake_fd < 0 || backend->events.epoll_fd < 0 ||
	    epoll_ctl(backend->events.epoll_fd, EPOLL_CTL_ADD, backend->wake_fd, &wanted))
		return error_errno(errno, "cannot wait for samples");
	return NULL;
}

static bool backend_add_target(struct capture *capture, uint32_t id)
{
	struct backend *backend = backend_of(capture);
	struct known_task *task = known_tasks_get(&backend->tasks, id, monotonic_ns());

	if (task->is_target)
		return false;
	task->is_target = true;
	task->is_kept = backend->scope.ids.len < backend->settings.named_count;
	task->awaits_exec = id == backend->settings.command_pid;
	VEC_PUSH(&backend->scope.ids, id);
	return true;
}

static struct error *backend_start(struct capture *capture)
{
	struct backend *backend = backend_of(capture);

	TRY(scope_start(&backend->scope));
	backend->ring_bytes = backend->events.ring_bytes * cpus_count(&backend->scope.online);
	backend->started_ns = monotonic_ns();
	backend->next_hotplug_check_ns = backend->started_ns + HOTPLUG_INTERVAL_NS;
	return NULL;
}

static void backend_close(struct capture *capture)
{
	struct backend *backend = backend_of(capture);

	copy_events_close(&backend->events);
	close_indirect(&backend->events.epoll_fd);
	close_indirect(&backend->wake_fd);
	known_tasks_free(&backend->tasks);
	batch_free(backend->next);
	VEC_FREE(&backend->scope.ids);
	VEC_FREE(&backend->readers);
	VEC_FREE(&backend->entries);
	buffer_free(&backend->spare);
	free(backend);
}

static void backend_wait(struct capture *capture, uint64_t until_ns,
			 bool wakes_on_copy __attribute__((unused)))
{
	struct backend *backend = backend_of(capture);
	struct epoll_event ready[16];
	uint64_t now_ns = monotonic_ns();

	if (backend->has_runtime)
		until_ns = MIN(until_ns, now_ns + RUNTIME_INTERVAL_NS);
	if (until_ns > now_ns)
		epoll_wait(backend->events.epoll_fd, ready, ARRAY_LEN(ready),
			   (int)((until_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS));
}

static bool is_during_recording(const struct backend *backend, uint64_t time_ns)
{
	return time_ns >= backend->started_ns && (!backend->stopped_ns || time_ns <= backend->stopped_ns);
}

static const struct perf_event_header *record_of(struct backend *backend, const struct ring_entry *entry)
{
	const struct perf_event_mmap_page *ring = backend->events.by_cpu.items[entry->cpu].page;

	return ring_bytes_at(ring, entry->position, ring_header_at(ring, entry->position)->size,
			     &backend->spare);
}

static void take_sample(struct backend *backend, const struct ring_entry *entry,
			struct record_identity identity)
{
	struct batch *batch = backend->next;
	struct perf_sample sample;

	/* A task gives up its numbers shortly before its end. */
	if (identity.tid == UINT32_MAX || !identity.tid)
		identity.tid = identity.pid;
	if (identity.pid == UINT32_MAX || !is_during_recording(backend, identity.time_ns) ||
	    !scope_includes(&backend->scope, &identity, entry->cpu) ||
	    backend->readers.items[entry->cpu].samples++ % backend->scope.oversampling)
		return;
	if (backend->backpressure == BACKPRESSURE_DROP_ALL ||
	    !perf_sample_parse(record_of(backend, entry), &backend->events.sampler, &sample)) {
		batch->lost_to_backlog++;
		return;
	}

	struct sample_record record = {
		.time_ns = identity.time_ns, .cpu = entry->cpu, .pid = identity.pid, .tid = identity.tid
	};

	/* Only a new program is urgent: its files must be opened while it runs. */
	if (sample.registers && identity.pid)
		batch->urgent_count += known_tasks_note_stack(
			&backend->tasks, identity.pid, perf_sample_stack_pointer(&sample), identity.time_ns);
	known_tasks_describe(&backend->tasks, &record);
	perf_sample_add(batch, record, &sample);
}

/* The kernel does not say how many of the lost records were samples, but those fill a ring first. */
static void count_lost(struct backend *backend, int cpu, uint64_t position)
{
	struct cpu_reader *reader = &backend->readers.items[cpu];
	struct {
		struct perf_event_header header;
		uint64_t event_id;
		uint64_t count;
	} record;

	ring_copy(reader->pass.ring, position, &record, sizeof(record));
	reader->lost += record.count;
	backend->next->lost_to_full_ring += reader->lost / backend->scope.oversampling;
	reader->lost %= backend->scope.oversampling;
}

static void take_event(struct backend *backend, const struct ring_entry *entry, uint64_t time_ns,
		       struct batch *batch)
{
	const struct perf_event_header *header = record_of(backend, entry);
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));

	side_band_add(header, time_ns, batch);
	if (header->type == PERF_RECORD_FORK) {
		const struct task_fork *fork = (const void *)cursor_take(&body, sizeof(*fork));

		if (fork && fork->tid)
			known_tasks_fork(&backend->tasks, *fork, time_ns);
	} else if (header->type == PERF_RECORD_COMM) {
		uint32_t tid = cursor_u64(&body) >> 32;

		if (tid)
			known_tasks_rename(&backend->tasks, tid, cursor_string(&body),
					   header->misc & PERF_RECORD_MISC_COMM_EXEC, time_ns);
	} else if (header->type == PERF_RECORD_LOST) {
		count_lost(backend, entry->cpu, entry->position);
	}
}

static void list_entries(struct backend *backend, int cpu, uint64_t horizon_ns)
{
	struct ring_pass *pass = &backend->readers.items[cpu].pass;
	uint64_t order_ns = 0;

	*pass = ring_begin(backend->events.by_cpu.items[cpu].page);
	while (pass->position < pass->head) {
		uint64_t time_ns = record_identity_at(pass->ring, pass->position).time_ns;

		if (time_ns > horizon_ns)
			break;
		order_ns = MAX(order_ns, time_ns);
		VEC_PUSH(&backend->entries, (struct ring_entry){ order_ns, pass->position, cpu });
		ring_step(pass, time_ns);
	}
}

/* At the end, for the losses that the kernel has not reported yet. */
static void count_last_lost(struct backend *backend, int cpu)
{
	copy_events_force_record(&backend->events, cpu);
	for (struct ring_pass pass = ring_begin(backend->events.by_cpu.items[cpu].page);
	     pass.position < pass.head; ring_step(&pass, 0))
		if (ring_header_at(pass.ring, pass.position)->type == PERF_RECORD_LOST)
			count_lost(backend, cpu, pass.position);
}

static int by_time(const void *a, const void *b)
{
	const struct ring_entry *first = a;
	const struct ring_entry *second = b;

	return COMPARE(first->order_ns, second->order_ns) ?: COMPARE(first->position, second->position);
}

/* From when on a ring that has been listed may have dropped events. The others go on with their samples. */
static uint64_t gap_start_ns(const struct backend *backend)
{
	uint64_t start_ns = UINT64_MAX;

	VEC_EACH(reader, &backend->readers)
		if (reader->pass.position > reader->pass.crowded_from)
			start_ns = MIN(start_ns, reader->pass.roomy_ns);
	return start_ns;
}

/* Task events go to `batch`, and samples to the next batch. A sample's names depend on the events of all
 * CPUs. */
static void read_rings(struct backend *backend, struct batch *batch)
{
	VEC_RESIZE(&backend->readers, backend->events.by_cpu.len);
	backend->entries.len = 0;
	for (size_t cpu = 0; cpu < backend->readers.len; cpu++)
		if (backend->events.by_cpu.items[cpu].page)
			list_entries(backend, (int)cpu, batch->horizon_ns);
	VEC_SORT(&backend->entries, by_time);

	uint64_t gap_ns = gap_start_ns(backend);

	VEC_EACH(entry, &backend->entries) {
		const struct perf_event_mmap_page *ring = backend->events.by_cpu.items[entry->cpu].page;
		struct record_identity identity = record_identity_at(ring, entry->position);

		if (entry->order_ns > gap_ns)
			backend->tasks.lost_ns = MAX(backend->tasks.lost_ns, batch->horizon_ns);
		if (ring_header_at(ring, entry->position)->type == PERF_RECORD_SAMPLE)
			take_sample(backend, entry, identity);
		else
			take_event(backend, entry, identity.time_ns, batch);
	}
	VEC_EACH(reader, &backend->readers) {
		const struct perf_event_mmap_page *ring = reader->pass.ring;

		if (!ring)
			continue;
		reader->was_full |=
			ring_begin(reader->pass.ring).head - ring->data_tail + UINT16_MAX >= ring->data_size;
		if (ring_end(&reader->pass, batch))
			backend->tasks.lost_ns = monotonic_ns();
	}
	side_band_sort(batch);
}

static struct batch *backend_drain(struct capture *capture, uint64_t horizon_ns,
				   enum backpressure backpressure)
{
	struct backend *backend = backend_of(capture);
	struct batch *batch = backend->next;

	backend->backpressure = backpressure;
	batch->horizon_ns = horizon_ns;
	read_rings(backend, batch);
	for (size_t cpu = 0; backend->stopped_ns && cpu < backend->readers.len; cpu++)
		if (backend->readers.items[cpu].was_full)
			count_last_lost(backend, (int)cpu);
	backend->next = NEW(struct batch);
	known_tasks_sweep(&backend->tasks, horizon_ns);
	if (horizon_ns < backend->next_hotplug_check_ns || backend->stopped_ns)
		return batch;
	backend->next_hotplug_check_ns = horizon_ns + HOTPLUG_INTERVAL_NS;
	if (scope_follow_hotplug(&backend->scope)) {
		batch_note_lost_events(batch);
		backend->tasks.lost_ns = MAX(backend->tasks.lost_ns, horizon_ns);
	}
	return batch;
}

static void backend_drain_events(struct capture *capture, struct batch *batch)
{
	read_rings(backend_of(capture), batch);
}

static void backend_describe_task(struct capture *capture, struct sample_record *record)
{
	known_tasks_describe(&backend_of(capture)->tasks, record);
}

/* The same events report the tasks, so they go on, and their samples are dropped. */
static void backend_stop_samples(struct capture *capture)
{
	backend_of(capture)->stopped_ns = monotonic_ns();
}

static void backend_bind(ANY_CAPTURE, uint32_t pid __attribute__((unused)),
			 const struct process_binding *binding __attribute__((unused)))
{
}

static uint8_t *backend_add_chunk(ANY_CAPTURE, uint32_t index __attribute__((unused)))
{
	return NULL;
}

static void backend_load_runtime(struct capture *capture, unsigned int kind __attribute__((unused)))
{
	backend_of(capture)->has_runtime = true;
}

static void backend_stop_waits(ANY_CAPTURE)
{
}

static const char *backend_describe_kernel_address(ANY_CAPTURE, uint64_t runtime_addr __attribute__((unused)))
{
	return NULL;
}

static void backend_wake(struct capture *capture)
{
	eventfd_write(backend_of(capture)->wake_fd, 1);
}

static uint64_t backend_memory_bytes(struct capture *capture)
{
	return backend_of(capture)->ring_bytes;
}

struct capture *capture_perf_new(struct perf_access access, const struct cgroups *cgroups)
{
	struct backend *backend = NEW(struct backend);

	backend->wake_fd = -1;
	backend->next = NEW(struct batch);
	backend->events =
		(struct copy_events){ .settings = &backend->settings, .access = access, .epoll_fd = -1 };
	backend->tasks.cgroups = cgroups;
	backend->scope = (struct scope){ .events = &backend->events, .tasks = &backend->tasks };
	backend->capture = (struct capture){
		.open = backend_open,
		.add_target = backend_add_target,
		.start = backend_start,
		.close = backend_close,
		.wait = backend_wait,
		.drain = backend_drain,
		.drain_events = backend_drain_events,
		.describe_task = backend_describe_task,
		.stop_samples = backend_stop_samples,
		.bind = backend_bind,
		.add_chunk = backend_add_chunk,
		.load_runtime = backend_load_runtime,
		.stop_waits = backend_stop_waits,
		.describe_kernel_address = backend_describe_kernel_address,
		.wake = backend_wake,
		.memory_bytes = backend_memory_bytes,
	};
	return &backend->capture;
}
