#include "capture/perf/counter.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "host/cpus.h"
#include "host/kernel_file.h"

/* Only a core PMU has the file "cpus". The others have "cpumask". */
static bool serves(const struct counter_kernel *kernel, const char *pmu, int cpu)
{
	AUTO_FREE char *list = kernel_file_read("%s/%s/cpus", kernel->devices, pmu);
	struct cpu_set cpus;

	if (!list)
		return false;
	list[strcspn(list, "\n")] = '\0';

	struct error *error = cpus_parse(&cpus, list);
	bool is_listed = !error && cpus_has(&cpus, cpu);

	error_free(error);
	return is_listed;
}

char *counter_pmu_of(const struct counter_kernel *kernel, int cpu)
{
	DIR *devices = opendir(kernel->devices);
	char *pmu = NULL;

	if (!devices)
		return NULL;
	for (const struct dirent *entry; !pmu && (entry = readdir(devices));)
		if (serves(kernel, entry->d_name, cpu))
			pmu = xstrdup(entry->d_name);
	closedir(devices);
	return pmu;
}

/*
 * The kernel offers a named event to each PMU in turn. But on a hybrid Intel processor, PERF_TYPE_RAW is the
 * number of one PMU, cpu_core, which refuses the other cores.
 */
uint32_t counter_raw_type(const struct counter_kernel *kernel, int cpu)
{
	AUTO_FREE char *pmu = counter_pmu_of(kernel, cpu);
	AUTO_FREE char *type = pmu ? kernel_file_read("%s/%s/type", kernel->devices, pmu) : NULL;

	return type ? strtoul(type, NULL, 10) : PERF_TYPE_RAW;
}

int counter_open(const struct counter_kernel *kernel, struct perf_event_attr attr, int cpu)
{
	if (attr.type == PERF_TYPE_RAW)
		attr.type = counter_raw_type(kernel, cpu);

	int fd = kernel->open(&attr, cpu);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	/* Apple's PMU cannot count while a virtual machine runs. Elsewhere, that time should be counted. */
	attr.exclude_guest = 1;
	return kernel->open(&attr, cpu);
}

/* The kernel writes the times whenever the event gets a counter or loses it. `lock` is odd meanwhile. */
void multiplexing_update(struct multiplexing *multiplexing, const struct perf_event_mmap_page *page)
{
	uint32_t sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
	uint64_t enabled_ns = __atomic_load_n(&page->time_enabled, __ATOMIC_ACQUIRE);
	uint64_t running_ns = __atomic_load_n(&page->time_running, __ATOMIC_ACQUIRE);

	/* Without new times the old ratio stays, and the next update covers this span too. */
	if (sequence % 2 || sequence != __atomic_load_n(&page->lock, __ATOMIC_RELAXED) ||
	    running_ns <= multiplexing->running_ns)
		return;

	double counted_ns = (double)(running_ns - multiplexing->running_ns);
	double missed_ns = (double)(int64_t)(enabled_ns - multiplexing->enabled_ns) - counted_ns;

	multiplexing->missed_per_counted = MAX(missed_ns, 0) / counted_ns;
	multiplexing->enabled_ns = enabled_ns;
	multiplexing->running_ns = running_ns;
}

uint64_t multiplexing_scale(struct multiplexing *multiplexing, uint64_t period)
{
	double missed = (double)period * multiplexing->missed_per_counted + multiplexing->remainder;
	uint64_t whole = (uint64_t)MIN(missed, 0x1p62);

	multiplexing->remainder = MIN(missed - (double)whole, 1);
	return period + whole;
}
