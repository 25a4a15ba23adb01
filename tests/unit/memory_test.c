/* The memory limit that cgroups give, on hierarchies made of plain files; and the order of the budget's
 * refusals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <unistd.h>

#include "fake_root.h"
#include "memory/meter.h"
#include "memory/stats.h"

#define MB (1LL << 20)
#define OWN_ANONYMOUS (10 * MB)

/* Our cgroup is /slice/unit in hierarchy `number`. */
static struct memory_limits limits_in(const char *root, uint32_t number)
{
	AUTO_CLOSE int top_fd = open(root, O_RDONLY | O_CLOEXEC);
	struct cgroup_hierarchy hierarchy = { number, number ? "memory" : "", top_fd, .top = "/",
					      .top_path = "/" };
	struct cgroups cgroups = { .hierarchies = { &hierarchy, 1, 1 }, .v2 = number ? NULL : &hierarchy };
	long page = sysconf(_SC_PAGESIZE);
	struct memory_meter meter;

	fake_root_write(root, "/proc/self/cgroup", "9:cpu:/elsewhere\n%u:%s:/slice/unit\n", number,
			hierarchy.controllers);
	fake_root_write(root, "/proc/self/statm", "99999 %lld %lld 1 0 1 0\n",
			(OWN_ANONYMOUS + 5 * MB) / page, 5 * MB / page);
	memory_meter_open(&meter, root, &cgroups);

	struct memory_limits limits = memory_meter_limits(&meter);

	assert_int_equal(memory_meter_usage(&meter, 20 * MB).charged, OWN_ANONYMOUS + 20 * MB + 6 * MB);
	memory_meter_close(&meter);
	return limits;
}

#define assert_limits(limits, hard_mb, fair_mb)               \
	do {                                                  \
		struct memory_limits limits_ = (limits);      \
		assert_int_equal(limits_.hard, (hard_mb)*MB); \
		assert_int_equal(limits_.fair, (fair_mb)*MB); \
	} while (0)

static void set_others(const char *root, long long anonymous_mb, long long shared_mb)
{
	fake_root_write(root, "/slice/memory.stat", "anon %lld\nfile %lld\nanon_thp 0\nshmem %lld\n",
			OWN_ANONYMOUS + anonymous_mb * MB, 900 * MB, shared_mb * MB);
}

static void v2_gives_the_lowest_of_max_and_high_in_any_ancestor(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();

	(void)state;
	fake_root_write(root, "/slice/unit/memory.max", "max\n");
	assert_limits(limits_in(root, CGROUP_V2), 0, 0);
	fake_root_write(root, "/slice/unit/memory.max", "%lld\n", 512 * MB);
	assert_limits(limits_in(root, CGROUP_V2), 512, 512);
	fake_root_write(root, "/slice/unit/memory.high", "%lld\n", 400 * MB);
	assert_limits(limits_in(root, CGROUP_V2), 400, 400);
	fake_root_write(root, "/slice/memory.max", "%lld\n", 300 * MB);
	assert_limits(limits_in(root, CGROUP_V2), 300, 300);
}

static void other_processes_keep_room_to_double_or_half_of_what_is_free(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();

	(void)state;
	fake_root_write(root, "/slice/memory.max", "%lld\n", 1000 * MB);
	set_others(root, 0, 0);
	assert_limits(limits_in(root, CGROUP_V2), 1000, 1000);
	set_others(root, 60, 40);
	assert_limits(limits_in(root, CGROUP_V2), 1000, 800);
	set_others(root, 800, 0);
	assert_limits(limits_in(root, CGROUP_V2), 1000, 100);
	set_others(root, 2000, 0);
	assert_int_equal(limits_in(root, CGROUP_V2).fair, 1);
}

static void v1_has_its_own_files_and_tells_of_ancestors_out_of_sight(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();

	(void)state;
	fake_root_write(root, "/slice/unit/memory.limit_in_bytes", "9223372036854771712\n");
	fake_root_write(root, "/slice/unit/memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
	assert_limits(limits_in(root, 4), 0, 0);
	fake_root_write(root, "/slice/unit/memory.stat", "hierarchical_memory_limit %lld\n", 256 * MB);
	assert_limits(limits_in(root, 4), 256, 256);
	fake_root_write(root, "/slice/memory.limit_in_bytes", "%lld\n", 128 * MB);
	fake_root_write(root, "/slice/memory.stat", "rss 0\ntotal_rss %lld\ntotal_shmem 0\n",
			OWN_ANONYMOUS + 20 * MB);
	assert_limits(limits_in(root, 4), 128, 88);
}

static uint64_t read_number(void *number)
{
	return *(uint64_t *)number;
}

static void as_memory_fills_each_use_is_refused_before_the_next(void **state)
{
	uint64_t used = 0;
	struct memory_budget budget = { read_number, &used, .limit = 1000 * MB };

	(void)state;
	for (enum memory_use use = 0; use < MEMORY_USE_COUNT; use++) {
		while (memory_budget_claim(&budget, use, 2 * MB))
			used += 2 * MB;
		assert_int_equal(budget.shed, (2u << use) - 1);
		assert_true(use == MEMORY_STACKS || memory_budget_claim(&budget, use + 1, 2 * MB));
	}
	assert_true(used < 900 * MB);
	assert_false(memory_budget_claim(&budget, MEMORY_SYMBOLS, MB / 10));
	assert_true(memory_budget_claim_for_file(&budget, MEMORY_SYMBOLS, MB / 10));

	used = 0;
	assert_false(memory_budget_claim(&budget, MEMORY_INLINES, 800 * MB));
	assert_true(memory_budget_claim(&budget, MEMORY_INLINES, 600 * MB));
	assert_true(memory_budget_claim(NULL, MEMORY_INLINES, UINT32_MAX));
}

static void the_message_lists_what_was_dropped(void **state)
{
	struct memory_stats sum = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	(void)state;
	memory_stats_add(&sum, &(struct memory_stats){ 64 * MB, 1 << MEMORY_OLD_SYMBOLS, 0 });
	assert_false(memory_stats_lost_detail(&sum));
	memory_stats_add(&sum,
			 &(struct memory_stats){ 99 * MB, 1 << MEMORY_TIMELINE | 1 << MEMORY_STACKS, 7 });
	memory_stats_describe(&sum, &text);
	assert_string_equal(
		text.data, "to stay within 64 MB of memory, ebprof dropped old symbols, part of the timeline "
			   "and parts of some stacks (7 stacks end in [truncated])");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(v2_gives_the_lowest_of_max_and_high_in_any_ancestor),
		cmocka_unit_test(other_processes_keep_room_to_double_or_half_of_what_is_free),
		cmocka_unit_test(v1_has_its_own_files_and_tells_of_ancestors_out_of_sight),
		cmocka_unit_test(as_memory_fills_each_use_is_refused_before_the_next),
		cmocka_unit_test(the_message_lists_what_was_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
