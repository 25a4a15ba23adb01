#include "record/memory_limit.h"

#include <inttypes.h>

/* How often the cgroups are read. A limit can be set or changed at any time, and other processes grow. */
#define LIMITED_INTERVAL_NS NS_PER_SECOND
#define UNLIMITED_INTERVAL_NS (10 * NS_PER_SECOND)

/* Each of these gets at most the limit divided by its number. */
#define TABLE_SPACE_DIVISOR 5
#define RINGS_DIVISOR 8
#define BACKLOG_DIVISOR 8
#define TIMELINE_DIVISOR 7
#define OVERDRAFT_DIVISOR 25

/* Below these a profile would be of no use, so they are taken even if that exceeds the limit. */
#define MIN_BACKLOG_BYTES (4ULL << 20)
#define MIN_WINDOW_BYTES (2LL << 20)
#define MIN_TIMELINE_BYTES (512ULL << 10)

static uint64_t measure(void *context)
{
	struct memory_limit *limit = context;
	struct capture *capture = limit->capture;
	struct memory_usage usage =
		memory_meter_usage(&limit->meter, capture ? capture->memory_bytes(capture) : 0);

	/* A user who gives a limit will compare it with the resident size. */
	return limit->plan->settings->max_memory ? MAX(usage.charged, usage.resident) : usage.charged;
}

/* A limit that the user gave stands in place of our fair share, but the cgroup's own limit still holds. */
static void read_limit(struct memory_limit *limit)
{
	struct memory_limits cgroups = memory_meter_limits(&limit->meter);
	uint64_t given = limit->plan->settings->max_memory;

	limit->budget.limit = given ? MIN(given, cgroups.hard ?: given) : cgroups.fair;
	limit->interval_ns = cgroups.hard && !given ? LIMITED_INTERVAL_NS : UNLIMITED_INTERVAL_NS;
}

void memory_limit_open(struct memory_limit *limit, const struct plan *plan, struct record_settings *settings)
{
	*limit = (struct memory_limit){ .budget = { .measure = measure, .context = limit },
					.plan = plan,
					.checked_ns = host_now_ns(plan->host) };
	memory_meter_open(&limit->meter, plan->facts.kernel_files_root, plan->cgroups);
	read_limit(limit);
	settings->symbols.memory = &limit->budget;

	uint64_t bytes = limit->budget.limit ?: UINT64_MAX;

	if (!settings->table_budget)
		settings->table_budget =
			MIN(DEFAULT_TABLE_BUDGET, MAX(bytes / TABLE_SPACE_DIVISOR, MIN_TABLE_BUDGET));
	if (!settings->max_backlog_bytes)
		settings->max_backlog_bytes =
			MIN(DEFAULT_MAX_BACKLOG_BYTES, MAX(bytes / BACKLOG_DIVISOR, MIN_BACKLOG_BYTES));
}

uint64_t memory_limit_ring_bytes(const struct memory_limit *limit)
{
	uint64_t bytes = limit->budget.limit;

	return bytes ? MAX(bytes / RINGS_DIVISOR, 1) : 0;
}

struct error *memory_limit_add_capture(struct memory_limit *limit, struct capture *capture)
{
	struct memory_budget *budget = &limit->budget;

	limit->capture = capture;
	memory_budget_measure(budget);
	if (memory_budget_room(budget, MEMORY_STACKS) > 0)
		return NULL;
	return error_hint(error_new("ebprof needs %" PRIu64
				    " MB before its first sample, and may use %" PRIu64
				    " MB, so the profile will have little detail",
				    budget->measured >> 20, budget->limit >> 20),
			  "raise --max-memory or the cgroup's memory limit");
}

/* Samples without times are still counted. Once the timeline has ended it stays so: it has no gaps. */
static void limit_timeline(const struct memory_budget *budget, struct window *window)
{
	struct profile *profile = window->profile;
	uint64_t bytes = profile->samples.len * WINDOW_ENTRY_BYTES;

	if (profile->samples.len >= profile->max_samples || bytes < MIN_TIMELINE_BYTES)
		return;
	if (bytes < budget->limit / TIMELINE_DIVISOR && memory_budget_room(budget, MEMORY_TIMELINE) > 0)
		return;
	profile->max_samples = profile->samples.len;
	window->stats.memory.shed |= 1u << MEMORY_TIMELINE;
}

void memory_limit_apply(struct memory_limit *limit, struct window *window, uint64_t now_ns)
{
	struct memory_budget *budget = &limit->budget;

	if (now_ns >= limit->checked_ns + limit->interval_ns) {
		limit->checked_ns = now_ns;
		read_limit(limit);
	}
	if (!budget->limit) {
		window_set_room(window, INT64_MAX, 0);
		return;
	}

	int64_t cost = (int64_t)window_cost(window);

	memory_stats_add(&window->stats.memory, &(struct memory_stats){ .limit_bytes = budget->limit });
	budget->reserved = cost;
	memory_budget_measure(budget);
	limit_timeline(budget, window);

	int64_t room = memory_budget_room(budget, MEMORY_STACKS);

	window_set_room(window, MAX(room, MIN_WINDOW_BYTES - cost),
			MAX((int64_t)budget->limit / OVERDRAFT_DIVISOR, MIN_WINDOW_BYTES / 4));
}

void memory_limit_close(struct memory_limit *limit)
{
	if (limit->plan)
		memory_meter_close(&limit->meter);
}
