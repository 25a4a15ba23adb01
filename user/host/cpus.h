/* Sets of CPUs, and the kernel's notation for them: "0-3,8". */
#pragma once

#include "base/error.h"

#define MAX_CPUS 8192 /* the kernel's own largest NR_CPUS */

/* A plain value. Zero is empty. */
struct cpu_set {
	uint64_t words[MAX_CPUS / 64];
};

static inline bool cpus_has(const struct cpu_set *set, unsigned int cpu)
{
	return cpu < MAX_CPUS && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* The lowest member that is at least `from`, or -1. */
int cpus_next(const struct cpu_set *set, int from);

/* for (CPUS_EACH(cpu, &set)) */
#define CPUS_EACH(cpu, set)          \
	int cpu = cpus_next(set, 0); \
	(cpu) >= 0;                  \
	(cpu) = cpus_next(set, (cpu) + 1)

unsigned int cpus_count(const struct cpu_set *set);

/* The highest member plus one: the length of an array that is indexed by CPU. */
unsigned int cpus_limit(const struct cpu_set *set);

/* Removes from `set` what is not in `other`. */
void cpus_intersect(struct cpu_set *set, const struct cpu_set *other);

/* A bad or empty list is a usage error. */
struct error *cpus_parse(struct cpu_set *set, const char *list);

/* The set as a list. The caller frees it. */
NEVER_NULL char *cpus_format(const struct cpu_set *set);

struct error *cpus_online(struct cpu_set *set);
struct error *cpus_possible(struct cpu_set *set);
