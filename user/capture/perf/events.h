/*
 * One perf event on each online CPU. It triggers the sampling program, and its ring delivers the side-band
 * records: mappings, forks, execs and exits.
 */
#pragma once

#include "capture/batch.h"
#include "host/cpus.h"
#include "host/events.h"

struct perf_settings {
	struct event_spec event;
	uint64_t frequency; /* one of these two */
	uint64_t period;
	int sampler_fd;              /* -1: side-band only */
	struct cpu_set sampled_cpus; /* the other CPUs give only side-band records */
	bool wants_idle;
	int epoll_fd; /* gets an edge-triggered entry for each ring */
};

struct perf_events;

struct error *perf_events_open(const struct perf_settings *settings, struct perf_events **events);
void perf_events_close(struct perf_events *events);
void perf_events_enable(struct perf_events *events);

/* The side-band goes on. */
void perf_events_stop_sampling(struct perf_events *events);

/* Adds the side-band up to the batch's horizon, and scales the periods of a multiplexed counter's samples. */
void perf_events_drain(struct perf_events *events, struct batch *batch);

/* Gives an event to each CPU that has come online, or has been offline since the last call. */
void perf_events_follow_hotplug(struct perf_events *events, struct batch *batch);
