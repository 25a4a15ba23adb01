/* Reads the CPU files of v1 and v2, and sums their counters over a window. */
#include "host/cgroup/cpu.h"

#include "base/clock.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"

const struct cgroup_hierarchy *cgroup_cpu_hierarchy(const struct cgroups *cgroups)
{
	return cgroups->v1_cpu ? cgroups->v1_cpu : cgroups->v2;
}

uint64_t cgroup_cpu_quota_millicores(const struct cgroups *cgroups, const char *path)
{
	const struct cgroup_hierarchy *v1 = cgroups->v1_cpu;
	AUTO_FREE char *quota =
		cgroup_read(cgroup_cpu_hierarchy(cgroups), path, v1 ? "cpu.cfs_quota_us" : "cpu.max");
	char *rest = NULL;
	long long quota_us = quota ? strtoll(quota, &rest, 10) : 0; /* none is "-1" or "max" */

	if (quota_us <= 0)
		return 0;

	AUTO_FREE char *period = cgroup_read(v1, path, "cpu.cfs_period_us");
	long long period_us = strtoll(period ? period : rest, NULL, 10);

	return period_us > 0 ? MAX((quota_us * 1000 + period_us / 2) / period_us, 1) : 0;
}

static bool read_v1_usage(const struct cgroups *cgroups, const char *path, uint64_t *ns)
{
	AUTO_FREE char *usage = cgroup_read(cgroups->v1_cpuacct, path, "cpuacct.usage");

	if (usage)
		*ns = strtoull(usage, NULL, 10);
	return usage != NULL;
}

static bool read_v2_usage(const struct cgroups *cgroups, const char *path, uint64_t *ns)
{
	AUTO_FREE char *stat = cgroup_read(cgroups->v2, path, "cpu.stat");
	uint64_t us;

	if (!kernel_file_number(stat, "usage_usec", &us))
		return false;
	*ns = us * NS_PER_US;
	return true;
}

bool cgroup_cpu_usage(const struct cgroups *cgroups, const struct cgroup_hierarchy *hierarchy,
		      const char *path, uint64_t *ns)
{
	if (hierarchy == cgroups->v2)
		return read_v2_usage(cgroups, path, ns);
	return read_v1_usage(cgroups, path, ns) && (*ns || hierarchy == cgroups->v1_cpuacct);
}

void cgroup_count(struct cgroup_counter *counter, uint64_t value, bool from_birth)
{
	if (counter->has_last || from_birth)
		counter->gained += value - MIN(value, counter->last);
	counter->last = value;
	counter->has_last = true;
}

static struct cgroup_limit *limit_at(struct cgroup_meter *meter, size_t path_len)
{
	for (size_t i = 0; i < meter->limit_count; i++) {
		if (meter->limits[i].path_len == path_len)
			return &meter->limits[i];
	}
	return NULL;
}

void cgroup_meter_find_limits(struct cgroup_meter *meter, const struct cgroups *cgroups, const char *path)
{
	AUTO_FREE char *level = xstrdup(path);

	do {
		uint64_t quota = cgroup_cpu_quota_millicores(cgroups, level);
		struct cgroup_limit *limit = limit_at(meter, strlen(level));

		if (quota && !limit && meter->limit_count < CGROUP_MAX_LIMITS) {
			limit = &meter->limits[meter->limit_count++];
			*limit = (struct cgroup_limit){ .path_len = strlen(level) };
		}
		/* A quota that was lifted still explains the throttling before that. */
		if (limit && (quota || !limit->periods.gained))
			limit->quota_millicores = quota;
	} while (cgroup_path_up(level));
}

static void read_limit(struct cgroup_limit *limit, const struct cgroups *cgroups, const char *path,
		       bool from_birth)
{
	AUTO_FREE char *level = xstrndup(path, limit->path_len);
	AUTO_FREE char *stat = cgroup_read(cgroup_cpu_hierarchy(cgroups), level, "cpu.stat");
	uint64_t value;

	if (kernel_file_number(stat, "nr_periods", &value))
		cgroup_count(&limit->periods, value, from_birth);
	if (kernel_file_number(stat, "nr_throttled", &value))
		cgroup_count(&limit->throttled_periods, value, from_birth);
	if (kernel_file_number(stat, "throttled_usec", &value))
		cgroup_count(&limit->throttled_ns, value * NS_PER_US, from_birth);
	else if (kernel_file_number(stat, "throttled_time", &value))
		cgroup_count(&limit->throttled_ns, value, from_birth);
}

void cgroup_count_pressure(struct cgroup_counter *ns, const struct cgroups *cgroups, const char *path,
			   const char *file, bool from_birth)
{
	AUTO_FREE char *pressure = cgroup_read(cgroups->v2, path, file);
	const char *some = kernel_file_value(pressure, "some");
	const char *total = some ? strstr(some, "total=") : NULL;

	if (total)
		cgroup_count(ns, strtoull(total + strlen("total="), NULL, 10) * NS_PER_US, from_birth);
}

void cgroup_meter_read(struct cgroup_meter *meter, const struct cgroups *cgroups, const char *path)
{
	uint64_t ns = 0;

	cgroup_count_pressure(&meter->pressure_ns, cgroups, path, "cpu.pressure", meter->counts_from_birth);

	/* The directory may be in v2 with its tasks elsewhere, and then it counts nothing. */
	bool has_usage = read_v2_usage(cgroups, path, &ns);

	if (ns == 0 && read_v1_usage(cgroups, path, &ns))
		has_usage = true;
	if (has_usage && ns >= meter->usage_ns.last)
		cgroup_count(&meter->usage_ns, ns, meter->counts_from_birth);

	for (size_t i = 0; i < meter->limit_count; i++) {
		bool is_own = meter->limits[i].path_len == strlen(path);

		read_limit(&meter->limits[i], cgroups, path, is_own && meter->counts_from_birth);
	}
}

const struct cgroup_limit *cgroup_meter_limit(const struct cgroup_meter *meter)
{
	const struct cgroup_limit *worst = NULL;

	for (size_t i = 0; i < meter->limit_count; i++) {
		const struct cgroup_limit *limit = &meter->limits[i];

		if (!limit->quota_millicores)
			continue;
		if (!worst || limit->throttled_periods.gained > worst->throttled_periods.gained ||
		    (limit->throttled_periods.gained == worst->throttled_periods.gained &&
		     limit->quota_millicores < worst->quota_millicores))
			worst = limit;
	}
	return worst;
}

void cgroup_meter_start_window(struct cgroup_meter *meter)
{
	meter->counts_from_birth = false;
	meter->usage_ns.gained = meter->pressure_ns.gained = 0;
	for (size_t i = 0; i < meter->limit_count; i++) {
		struct cgroup_limit *limit = &meter->limits[i];

		limit->periods.gained = limit->throttled_periods.gained = limit->throttled_ns.gained = 0;
	}
}

void cgroup_meter_note_rebirth(struct cgroup_meter *meter, const char *path)
{
	struct cgroup_limit *own = limit_at(meter, strlen(path));

	meter->counts_from_birth = true;
	meter->usage_ns.last = meter->pressure_ns.last = 0;
	if (own)
		own->periods.last = own->throttled_periods.last = own->throttled_ns.last = 0;
}
