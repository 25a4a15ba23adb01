#include "host/cgroup/memory.h"

#include "base/clock.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"

/* cgroup v1 writes "no limit" as a number just below 2^63. */
#define NO_LIMIT_FROM (1ULL << 62)

#define HISTORY_NS (60 * NS_PER_SECOND)
#define POLL_INTERVAL_NS (HISTORY_NS / MEMORY_HISTORY)
#define GROWTH_PARTS 4
#define MIN_GROWTH_BYTES (1 << 20)
#define MIN_GROWTH_NS NS_PER_SECOND
#define MIN_SHARE_OF_RATE 0.3

static const struct cgroup_hierarchy *memory_hierarchy(const struct cgroups *cgroups)
{
	return cgroups->v1_memory ?: cgroups->v2;
}

static uint64_t sum_of(const char *stat, const char *const *keys, size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t bytes = 0;

		kernel_file_number(stat, keys[i], &bytes);
		sum += bytes;
	}
	return sum;
}

/* The kernel's lists count pages that MADV_FREE has given up as cache, which "anon" and "rss" do not. */
bool cgroup_memory_use(const struct cgroups *cgroups, const char *path, struct cgroup_memory_use *use)
{
	static const char *const v1[] = { "total_active_anon", "total_inactive_anon", "total_unevictable" };
	static const char *const v2[] = { "active_anon", "inactive_anon", "unevictable" };
	static const char *const kernel[] = { "slab_unreclaimable", "kernel_stack", "pagetables", "sock" };
	const char *const *anonymous = cgroups->v1_memory ? v1 : v2;
	AUTO_FREE char *stat = cgroup_read(memory_hierarchy(cgroups), path, "memory.stat");

	*use = (struct cgroup_memory_use){ sum_of(stat, anonymous, ARRAY_LEN(v2)),
					   sum_of(stat, kernel, ARRAY_LEN(kernel)) };
	return stat && kernel_file_value(stat, anonymous[0]);
}

static uint64_t read_limit(const struct cgroups *cgroups, const char *path, const char *file)
{
	AUTO_FREE char *text = cgroup_read(memory_hierarchy(cgroups), path, file);
	uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

	return limit < NO_LIMIT_FROM ? limit : 0;
}

/* Above memory.high a process is not killed, but without swap it is slowed to a standstill. */
uint64_t cgroup_memory_limit(const struct cgroups *cgroups, const char *path)
{
	if (cgroups->v1_memory)
		return read_limit(cgroups, path, "memory.limit_in_bytes");

	uint64_t max = read_limit(cgroups, path, "memory.max"),
		 high = read_limit(cgroups, path, "memory.high");

	return max && high ? MIN(max, high) : max + high;
}

/* Each part counts by its lowest point, so memory that comes and goes hides no growth and makes none. */
uint64_t memory_steady_growth(const struct memory_point *points, size_t count)
{
	struct memory_point lows[GROWTH_PARTS];

	if (count < GROWTH_PARTS)
		return 0;
	for (size_t part = 0; part < GROWTH_PARTS; part++) {
		lows[part] = points[part * count / GROWTH_PARTS];
		for (size_t i = part * count / GROWTH_PARTS; i < (part + 1) * count / GROWTH_PARTS; i++)
			lows[part] = points[i].bytes < lows[part].bytes ? points[i] : lows[part];
	}

	double rise = (double)lows[GROWTH_PARTS - 1].bytes - (double)lows[0].bytes;
	uint64_t ns = lows[GROWTH_PARTS - 1].time_ns - lows[0].time_ns;

	if (rise < MIN_GROWTH_BYTES || ns < MIN_GROWTH_NS)
		return 0;
	/* Readings can be far apart on a busy host, so each step is judged by its own length. */
	for (size_t part = 1; part < GROWTH_PARTS; part++)
		if ((double)lows[part].bytes - (double)lows[part - 1].bytes <
		    MIN_SHARE_OF_RATE * rise * (double)(lows[part].time_ns - lows[part - 1].time_ns) /
			    (double)ns)
			return 0;
	return (uint64_t)(rise * 60 * NS_PER_SECOND / (double)ns);
}

/* An idle container is read only when a window ends, so a few points stay however old they are. */
static void remember(struct cgroup_memory_meter *meter, struct memory_point point)
{
	size_t old = meter->history_len == MEMORY_HISTORY;

	if (meter->history_len &&
	    point.time_ns < meter->history[meter->history_len - 1].time_ns + POLL_INTERVAL_NS / 2)
		return;
	while (old + GROWTH_PARTS < meter->history_len &&
	       meter->history[old].time_ns + HISTORY_NS < point.time_ns)
		old++;
	meter->history_len -= old;
	memmove(meter->history, meter->history + old, meter->history_len * sizeof(*meter->history));
	meter->history[meter->history_len++] = point;
}

static void count_kills(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			bool from_birth)
{
	AUTO_FREE char *events = cgroup_read(memory_hierarchy(cgroups), path,
					     cgroups->v1_memory ? "memory.oom_control" : "memory.events");
	uint64_t kills;

	if (kernel_file_number(events, "oom_kill", &kills))
		cgroup_count(&meter->oom_kills, kills, from_birth);
}

static bool take_reading(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			 bool from_birth)
{
	struct cgroup_memory_use use;

	meter->polled_ns = monotonic_ns();
	if (!cgroup_memory_use(cgroups, path, &use))
		return false;
	meter->read_ns = meter->polled_ns;
	meter->used_bytes = use.anonymous + use.kernel;
	remember(meter, (struct memory_point){ meter->read_ns, meter->used_bytes });
	count_kills(meter, cgroups, path, from_birth);
	cgroup_count_pressure(&meter->pressure_ns, cgroups, path, "memory.pressure", from_birth);
	cgroup_count_pressure(&meter->io_pressure_ns, cgroups, path, "io.pressure", from_birth);
	return true;
}

static void find_limit(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path)
{
	AUTO_FREE char *level = xstrdup(path);

	meter->limit_bytes = meter->others_bytes = 0;
	do {
		uint64_t limit = cgroup_memory_limit(cgroups, level), others = 0;
		struct cgroup_memory_use use;

		if (limit && strcmp(level, path) != 0 && cgroup_memory_use(cgroups, level, &use))
			others = MIN(MAX(use.anonymous + use.kernel, meter->used_bytes) - meter->used_bytes,
				     limit);
		if (limit &&
		    (!meter->limit_bytes || limit - others < meter->limit_bytes - meter->others_bytes)) {
			meter->limit_bytes = limit;
			meter->others_bytes = others;
		}
	} while (cgroup_path_up(level));
}

void cgroup_memory_read(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			bool from_birth)
{
	if (take_reading(meter, cgroups, path, from_birth))
		find_limit(meter, cgroups, path);
}

void cgroup_memory_poll(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			bool from_birth)
{
	if (monotonic_ns() >= meter->polled_ns + POLL_INTERVAL_NS)
		take_reading(meter, cgroups, path, from_birth);
	else if (meter->read_ns)
		count_kills(meter, cgroups, path, from_birth);
}

void cgroup_memory_start_window(struct cgroup_memory_meter *meter)
{
	meter->oom_kills.gained = meter->pressure_ns.gained = meter->io_pressure_ns.gained = 0;
}

void cgroup_memory_note_rebirth(struct cgroup_memory_meter *meter)
{
	meter->oom_kills.last = meter->pressure_ns.last = meter->io_pressure_ns.last = 0;
	meter->history_len = 0;
}
