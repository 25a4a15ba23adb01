/* What hardware counters need beyond other events: the right PMU, and weights that allow for multiplexing. */
#pragma once

#include <linux/perf_event.h>

#include "base/alloc.h"

#define PMU_DEVICES "/sys/bus/event_source/devices"

/* The kernel's side, which tests replace. */
struct counter_kernel {
	const char *devices;                                      /* PMU_DEVICES */
	int (*open)(const struct perf_event_attr *attr, int cpu); /* a descriptor, or -1 with errno set */
};

/*
 * On a processor with several kinds of core, the name of the PMU that serves this CPU, such as "cpu_atom".
 * The caller frees it. NULL if one PMU serves all CPUs without listing them.
 */
char *counter_pmu_of(const struct counter_kernel *kernel, int cpu);

/* What stands for PERF_TYPE_RAW on this CPU. */
uint32_t counter_raw_type(const struct counter_kernel *kernel, int cpu);

/* Opens a hardware, cache or raw event on one CPU. Returns as `kernel->open` does. */
int counter_open(const struct counter_kernel *kernel, struct perf_event_attr attr, int cpu);

/*
 * When more events are open than there are counters, the kernel counts each for only a part of the time. Zero
 * is an event that has counted all the time.
 */
struct multiplexing {
	uint64_t enabled_ns; /* at the last update */
	uint64_t running_ns;
	double missed_per_counted; /* between the last two updates */
	double remainder;          /* of the events that were missed, the fraction that no sample has yet */
};

/* Reads the times from the event's ring, which costs no system call and interrupts no CPU. */
void multiplexing_update(struct multiplexing *multiplexing, const struct perf_event_mmap_page *page);

/* The events that a sample stands for, including its share of those that were missed. */
uint64_t multiplexing_scale(struct multiplexing *multiplexing, uint64_t period);
