/*
 * The perf events of a recording with copied stacks. Each CPU has one ring, which takes the samples and the
 * task events of any number of events: a copy is too large to give each thread a ring of its own.
 */
#pragma once

#include "capture/capture.h"
#include "capture/perf/access.h"

struct copy_ring {
	int fd;                            /* of an event that only owns the ring */
	struct perf_event_mmap_page *page; /* NULL if the CPU has none */
	VEC(int) event_fds;
};

/* Set the first three fields; the rest starts as zero. */
struct copy_events {
	const struct capture_settings *settings;
	struct perf_access access;
	int epoll_fd; /* gets an edge-triggered entry for each ring */

	struct perf_event_attr sampler;
	size_t ring_bytes;
	VEC(struct copy_ring) by_cpu;
};

/* Whether the kernel accepts the event at all. */
struct error *copy_events_check(const struct copy_events *events, int cpu);

/*
 * Maps a ring for each of `cpus`, and chooses how much of a stack to copy. The events will fire
 * `oversampling` times as often as the settings say.
 */
struct error *copy_events_open(struct copy_events *events, const struct cpu_set *cpus,
			       unsigned int oversampling);

/* For a CPU that has come online. Closes any events that it had, and leaves its ring as it is. */
struct error *copy_events_reset_cpu(struct copy_events *events, int cpu);

enum event_role {
	EVENT_SAMPLES = 1,
	EVENT_REPORTS_TASKS = 2,
};

/*
 * Each adds an event, which is not enabled yet, to a CPU that has a ring. An event of a thread is inherited
 * by the threads and processes that it starts. The error's code is the errno.
 */
struct error *copy_events_watch_thread(struct copy_events *events, int cpu, uint32_t tid,
				       enum event_role role);
struct error *copy_events_watch_cpu(struct copy_events *events, int cpu, enum event_role role);
struct error *copy_events_watch_cgroup(struct copy_events *events, int cpu, int cgroup_fd);

void copy_events_enable(struct copy_events *events, int cpu);

/* Makes the kernel write to a CPU's ring. It tells of lost records only along with the next one. */
void copy_events_force_record(struct copy_events *events, int cpu);

/* Closes the events of a CPU, and keeps its ring. */
void copy_events_remove(struct copy_events *events, int cpu);
void copy_events_close(struct copy_events *events);
