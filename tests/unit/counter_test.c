/* Hardware counters, on models of the kernel's PMU drivers. */
#include "seeded.h"

#include <errno.h>

#include "capture/perf/counter.h"
#include "fake_root.h"
#include "host/events.h"

#define ATOM_TYPE 10
#define FIRST_ATOM 4

static int refuse(int code)
{
	errno = code;
	return -1;
}

/* In these models, the "descriptor" tells whether guests are excluded. */
static int open_on_plain(const struct perf_event_attr *attr, int cpu)
{
	(void)cpu;
	return attr->type <= PERF_TYPE_RAW ? (int)attr->exclude_guest : refuse(ENOENT);
}

/* A named event finds its PMU. Any other type is the number of one PMU, which must serve the CPU. */
static int open_on_hybrid_intel(const struct perf_event_attr *attr, int cpu)
{
	if (attr->type != PERF_TYPE_HARDWARE && attr->type != (cpu < FIRST_ATOM ? PERF_TYPE_RAW : ATOM_TYPE))
		return refuse(ENOENT);
	return attr->exclude_guest;
}

static int open_on_apple(const struct perf_event_attr *attr, int cpu)
{
	(void)cpu;
	return attr->exclude_guest ? 1 : refuse(EOPNOTSUPP);
}

static const struct perf_event_attr raw = { .type = PERF_TYPE_RAW, .config = 0x1c2 };
static const struct perf_event_attr cycles = { .type = PERF_TYPE_HARDWARE };

static void a_raw_event_goes_to_the_pmu_of_each_core(void **state)
{
	CLEANUP(fake_root_free) char *devices = fake_root_new();
	struct counter_kernel kernel = { devices, open_on_plain };
	struct event_spec event;

	(void)state;
	fake_root_write(devices, "/uncore_imc/type", "17\n");
	fake_root_write(devices, "/uncore_imc/cpumask", "0,4\n");
	assert_int_equal(counter_open(&kernel, raw, FIRST_ATOM), 0);

	kernel.open = open_on_hybrid_intel;
	fake_root_write(devices, "/cpu_core/type", "%d\n", PERF_TYPE_RAW);
	fake_root_write(devices, "/cpu_core/cpus", "0-3\n");
	fake_root_write(devices, "/cpu_atom/type", "%d\n", ATOM_TYPE);
	fake_root_write(devices, "/cpu_atom/cpus", "4-5,7\n");
	fake_root_write(devices, "/cpu_lowpower/cpus", "\n");
	for (int cpu = 0; cpu < 6; cpu++) {
		assert_int_equal(counter_open(&kernel, raw, cpu), 0);
		assert_int_equal(counter_open(&kernel, cycles, cpu), 0);
	}

	AUTO_FREE char *pmu = counter_pmu_of(&kernel, 7);

	assert_null(event_parse(&event, "LLC-stores"));

	struct error *error = event_explain_refusal(&event, pmu, ENOENT);

	assert_string_equal(error->message,
			    "cannot sample LLC-stores: the cores of the PMU cpu_atom do not count it");
	error_free(error);
}

static void guests_are_excluded_only_where_they_must_be(void **state)
{
	(void)state;
	assert_int_equal(counter_open(&(struct counter_kernel){ "/nonexistent", open_on_apple }, cycles, 0),
			 1);
	assert_int_equal(counter_open(&(struct counter_kernel){ "/nonexistent", open_on_plain }, cycles, 0),
			 0);
}

/* An event happens each microsecond, and each one that is counted is sampled. Returns the samples' weight. */
static uint64_t run_span(struct multiplexing *multiplexing, struct perf_event_mmap_page *page,
			 uint64_t span_us, uint64_t counted_us)
{
	uint64_t weight = 0;

	page->time_enabled += span_us * 1000;
	page->time_running += counted_us * 1000;
	multiplexing_update(multiplexing, page);
	while (counted_us--)
		weight += multiplexing_scale(multiplexing, 1);
	return weight;
}

static void a_multiplexed_counter_gives_the_whole_count(void **state)
{
	struct multiplexing multiplexing = { 0 };
	struct perf_event_mmap_page page = { 0 };
	uint64_t seed = 1;

	(void)state;
	assert_int_equal(multiplexing_scale(&multiplexing, 1000003), 1000003);
	assert_int_equal(run_span(&multiplexing, &page, 5000, 5000), 5000);
	for (int span = 0; span < 200; span++) {
		uint64_t weight = run_span(&multiplexing, &page, 5000, 1 + seeded_below(&seed, 5000));

		assert_in_range(weight, 4999, 5001);
	}

	/* A span without a counter is made up for by the next. */
	assert_int_equal(run_span(&multiplexing, &page, 5000, 0), 0);
	assert_in_range(run_span(&multiplexing, &page, 5000, 2500), 9999, 10001);

	/* Times that the kernel is still writing are not used. */
	page.lock++;
	assert_in_range(run_span(&multiplexing, &page, 5000, 100), 399, 401);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_raw_event_goes_to_the_pmu_of_each_core),
		cmocka_unit_test(guests_are_excluded_only_where_they_must_be),
		cmocka_unit_test(a_multiplexed_counter_gives_the_whole_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
