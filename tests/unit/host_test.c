/* Kernel versions, CPU lists, event names and CPU time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/cpu_time.h"
#include "host/events.h"
#include "host/kernel.h"

static void kernels_that_can_freeze(void **state)
{
	static const struct {
		const char *release, *build, *signature;
		bool freezes;
	} cases[] = {
		{ "5.15.0-91-generic", "#101-Ubuntu SMP", "Ubuntu 5.15.0-91.101-generic 5.15.131\n", false },
		{ "5.18.19", "#1 SMP", "", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP", "Ubuntu 5.19.0-50.50-generic 5.19.17\n", true },
		{ "6.0.12-300.fc37.x86_64", "#1 SMP", "", true },
		{ "6.1.35", "#1 SMP", "", true },
		{ "6.1.36", "#1 SMP", "", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "", true },
		{ "6.1.0-18-cloud-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", "", false },
		{ "6.1.0-0.deb11.17-amd64", "#1 SMP Debian 6.1.69-1~bpo11+1 (2024-01-05)", "", false },
		{ "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)", "", false },
		{ "6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.73\n", false },
		{ "6.1.0-custom", "#1 SMP Tue Jun 6 16:1:40 UTC 2023", "", true },
		{ "6.1.19-30.43.amzn2023.x86_64", "#1 SMP", "", true },
		{ "6.2.0-26-generic", "#26~22.04.1-Ubuntu", "Ubuntu 6.2.0-26.26~22.04.1-generic 6.2.13\n",
		  true },
		{ "6.3.9-arch1-1", "#1 SMP", "", true },
		{ "6.3.10", "#1 SMP", "", false },
		{ "6.4.0", "#1 SMP", "", false },
		{ "6.12.9+bpo-amd64", "#1 SMP Debian 6.12.9-1~bpo12+1", "", false },
		{ "7.0", "", "", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		if (kernel_can_freeze(kernel_true_version(cases[i].release, cases[i].build,
							  cases[i].signature)) != cases[i].freezes)
			fail_msg("wrong for %s", cases[i].release);
	}
}

static void cpu_lists(void **state)
{
	static const char *const bad[] = {
		"", "a", "1,", ",1", "3-1", "1-", "-1", "8192", "0-99999999999999999999", "1;2"
	};
	struct cpu_set set;

	(void)state;
	assert_null(cpus_parse(&set, "8191, 63-65,0,2 - 3\n"));
	assert_int_equal(cpus_count(&set), 7);
	assert_int_equal(cpus_limit(&set), 8192);

	AUTO_FREE char *list = cpus_format(&set);

	assert_string_equal(list, "0,2-3,63-65,8191");
	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		struct error *error = cpus_parse(&set, bad[i]);

		assert_true(error && error->is_usage);
		error_free(error);
	}
}

static void cpu_sets_survive_their_notation(void **state)
{
	unsigned int seed = 1;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct cpu_set set = { .words = { 1 } };
		struct cpu_set parsed;

		for (int i = 0; i < round; i++)
			set.words[rand_r(&seed) % 4] |= 1ULL << rand_r(&seed) % 64;

		AUTO_FREE char *list = cpus_format(&set);

		assert_null(cpus_parse(&parsed, list));
		assert_memory_equal(&parsed, &set, sizeof(set));
	}
}

static void event_names(void **state)
{
	static const struct {
		const char *typed, *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cpu-clock", "cpu-clock", PERF_TYPE_SOFTWARE, 0 },
		{ "faults", "page-faults", PERF_TYPE_SOFTWARE, 2 },
		{ "cs:k", "context-switches:k", PERF_TYPE_SOFTWARE, 3 },
		{ "major-faults:uk", "major-faults", PERF_TYPE_SOFTWARE, 6 },
		{ "cpu-cycles:u", "cycles:u", PERF_TYPE_HARDWARE, 0 },
		{ "branch-misses", "branch-misses", PERF_TYPE_HARDWARE, 5 },
		{ "ref-cycles", "ref-cycles", PERF_TYPE_HARDWARE, 9 },
		{ "L1-dcache-load-misses", "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000 },
		{ "llc-stores", "LLC-stores", PERF_TYPE_HW_CACHE, 0x102 },
		{ "dTLB-misses", "dTLB-load-misses", PERF_TYPE_HW_CACHE, 0x10003 },
		{ "branch-loads", "branch-loads", PERF_TYPE_HW_CACHE, 5 },
		{ "node-prefetch-misses", "node-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10206 },
		{ "r01c2:u", "r01c2:u", PERF_TYPE_RAW, 0x1c2 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct event_spec event;

		assert_null(event_parse(&event, cases[i].typed));
		assert_string_equal(event.name, cases[i].name);
		assert_int_equal(event.type, cases[i].type);
		assert_int_equal(event.config, cases[i].config);
		assert_int_equal(event.is_clock, i == 0);
		assert_int_equal(event.needs_pmu, cases[i].type != PERF_TYPE_SOFTWARE);
		assert_int_equal(event.exclude_kernel, strstr(event.name, ":u") != NULL);
		assert_int_equal(event.exclude_user, strstr(event.name, ":k") != NULL);
	}
}

static void wrong_event_names(void **state)
{
	static const char *const cases[][2] = {
		{ "page-fault", "did you mean page-faults?" },
		{ "context_switches", "did you mean context-switches?" },
		{ "LLC-load-mises", "did you mean LLC-load-misses?" },
		{ "switches-of-any-kind:u", "try cpu-clock" },
		{ "sched:", "try cpu-clock" },
		{ "sched:sched_switch:k", "block:block_rq_issue" },
		{ "kprobe:", "kprobe:vfs_read" },
		{ "r11112222333344445", "try cpu-clock" },
		{ "cycles:x", "use :u" },
		{ "cycles,instructions", "one event at a time" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct event_spec event;
		struct error *error = event_parse(&event, cases[i][0]);

		assert_true(error && error->is_usage && strstr(error->hint, cases[i][1]));
		error_free(error);
	}
}

static void a_missing_counter_is_explained(void **state)
{
	struct event_spec event;

	(void)state;
	assert_null(event_parse(&event, "cycles"));

	struct error *error = event_explain_refusal(&event, NULL, ENOENT);

	assert_non_null(
		strstr(error->message, kernel_has_pmu() ? "does not count it" : "no hardware counters"));
	error_free(error);
}

static void cpu_time_counts_reaped_children(void **state)
{
	uint64_t own_ns;
	uint64_t all_ns;
	pid_t child = fork();

	(void)state;
	if (child == 0) {
		while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < 100 * NS_PER_MS)
			continue;
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	prctl(PR_SET_NAME, "a) 1 2 (b");
	assert_true(cpu_time_of_process(getpid(), false, &own_ns));
	assert_true(cpu_time_of_process(getpid(), true, &all_ns));
	assert_in_range(all_ns - own_ns, 75 * NS_PER_MS, 200 * NS_PER_MS);
	assert_false(cpu_time_of_process(child, false, &own_ns));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_can_freeze),
		cmocka_unit_test(cpu_lists),
		cmocka_unit_test(cpu_sets_survive_their_notation),
		cmocka_unit_test(event_names),
		cmocka_unit_test(wrong_event_names),
		cmocka_unit_test(a_missing_counter_is_explained),
		cmocka_unit_test(cpu_time_counts_reaped_children),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
