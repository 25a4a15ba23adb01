#include "memory/meter.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"

/* Our code, which would be read again and again if it were evicted; page tables; the kernel's stacks. */
#define FIXED_BYTES (6u << 20)

/* cgroup v1 writes "no limit" as a number just below 2^63. */
#define NO_LIMIT_FROM (1ULL << 62)

struct resident_bytes {
	uint64_t all;
	uint64_t anonymous;
};

void memory_meter_open(struct memory_meter *meter, const char *root, const struct cgroups *cgroups)
{
	AUTO_FREE char *statm = xasprintf("%s/proc/self/statm", root);
	AUTO_FREE char *table = kernel_file_read("%s/proc/self/cgroup", root);
	struct cgroup_membership own;

	*meter = (struct memory_meter){ .statm_fd = open(statm, O_RDONLY | O_CLOEXEC),
					.hierarchy = cgroups->v2 };
	VEC_EACH(hierarchy, &cgroups->hierarchies)
		if (cgroup_list_has(hierarchy->controllers, "memory"))
			meter->hierarchy = hierarchy;
	for (char *rest = table;
	     meter->hierarchy && !meter->own_cgroup && cgroup_next_membership(&rest, &own);)
		if (own.hierarchy == meter->hierarchy->number)
			meter->own_cgroup = cgroup_path_of_spelled(meter->hierarchy, own.spelled);
}

void memory_meter_close(struct memory_meter *meter)
{
	close_indirect(&meter->statm_fd);
	free(TAKE(meter->own_cgroup));
}

/* statm counts pages: all that are mapped, the resident ones, and the resident ones that a file backs. */
static struct resident_bytes read_resident(const struct memory_meter *meter)
{
	uint64_t page_size = sysconf(_SC_PAGESIZE);
	char text[128] = { 0 };

	if (pread(meter->statm_fd, text, sizeof(text) - 1, 0) <= 0)
		return (struct resident_bytes){ 0 };

	char *rest = text + strcspn(text, " ");
	uint64_t resident = strtoull(rest, &rest, 10);
	uint64_t shared = strtoull(rest, NULL, 10);

	return (struct resident_bytes){ resident * page_size,
					(resident - MIN(shared, resident)) * page_size };
}

struct memory_usage memory_meter_usage(const struct memory_meter *meter, uint64_t bpf_bytes)
{
	struct resident_bytes resident = read_resident(meter);

	return (struct memory_usage){ resident.anonymous + bpf_bytes + FIXED_BYTES, resident.all };
}

/* UINT64_MAX for none. */
static uint64_t read_limit(const struct memory_meter *meter, const char *path, const char *file)
{
	AUTO_FREE char *text = cgroup_read(meter->hierarchy, path, file);
	uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

	return limit && limit < NO_LIMIT_FROM ? limit : UINT64_MAX;
}

/* Above memory.high a process is not killed, but without swap it is slowed to a standstill. */
static uint64_t limit_of(const struct memory_meter *meter, const char *path)
{
	if (meter->hierarchy->number != CGROUP_V2)
		return read_limit(meter, path, "memory.limit_in_bytes");

	uint64_t max = read_limit(meter, path, "memory.max");
	uint64_t high = read_limit(meter, path, "memory.high");

	return MIN(max, high);
}

/*
 * The kernel kills the largest process of a full cgroup, which may well be the one that is profiled. So the
 * others keep room to double, or half of what is free if that is less. The page cache counts as free.
 */
static uint64_t fair_share(const struct memory_meter *meter, const char *path, uint64_t limit)
{
	AUTO_FREE char *stat = cgroup_read(meter->hierarchy, path, "memory.stat");
	bool is_v2 = meter->hierarchy->number == CGROUP_V2;
	uint64_t own = read_resident(meter).anonymous, anonymous = 0, shared = 0;

	kernel_file_number(stat, is_v2 ? "anon" : "total_rss", &anonymous);
	kernel_file_number(stat, is_v2 ? "shmem" : "total_shmem", &shared);

	uint64_t others = MIN(anonymous - MIN(own, anonymous) + shared, limit);

	return MAX(limit - others - MIN(others, (limit - others) / 2), 1);
}

/* Above our cgroup namespace, or above a partial mount, v1 still tells the lowest limit. */
static uint64_t limit_out_of_sight(const struct memory_meter *meter)
{
	uint64_t limit = UINT64_MAX;

	if (meter->hierarchy->number != CGROUP_V2) {
		AUTO_FREE char *stat = cgroup_read(meter->hierarchy, meter->own_cgroup, "memory.stat");

		kernel_file_number(stat, "hierarchical_memory_limit", &limit);
	}
	return limit < NO_LIMIT_FROM ? limit : UINT64_MAX;
}

struct memory_limits memory_meter_limits(const struct memory_meter *meter)
{
	if (!meter->own_cgroup)
		return (struct memory_limits){ 0 };

	AUTO_FREE char *path = xstrdup(meter->own_cgroup);
	uint64_t hard = limit_out_of_sight(meter), fair = hard;

	do {
		uint64_t limit = limit_of(meter, path);
		uint64_t share = limit == UINT64_MAX ? limit : fair_share(meter, path, limit);

		hard = MIN(hard, limit);
		fair = MIN(fair, share);
	} while (cgroup_path_up(path));
	return hard == UINT64_MAX ? (struct memory_limits){ 0 } : (struct memory_limits){ hard, fair };
}
