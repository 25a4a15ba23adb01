/* Cgroup paths, targets and CPU figures, on a v2 hierarchy made of plain files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <unistd.h>

#include "containers/registry.h"
#include "containers/target.h"
#include "fake_root.h"
#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"
#include "host/cpu_time.h"

#define ID_TAIL "00000000000000000000000000000000000000000000000000000000000e"
#define APP "/kubepods/pod1/abc1" ID_TAIL
#define PROXY "/kubepods/pod1/abc2" ID_TAIL
#define TEST_APP "/kubepods/pod2/def1" ID_TAIL

struct fixture {
	char *root;
	struct cgroup_hierarchy v2;
	struct cgroups cgroups;
};

static int set_up(void **state)
{
	struct fixture *fixture = NEW(struct fixture);
	struct stat status;

	fixture->root = fake_root_new();
	assert_int_equal(stat(fixture->root, &status), 0);
	fixture->v2 = (struct cgroup_hierarchy){ .controllers = "",
						 .top_fd = open(fixture->root, O_RDONLY | O_CLOEXEC),
						 .device = status.st_dev,
						 .top = "/",
						 .top_path = "/" };
	fixture->cgroups = (struct cgroups){ .hierarchies = { &fixture->v2, 1, 1 }, .v2 = &fixture->v2 };
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	close(fixture->v2.top_fd);
	fake_root_free(&fixture->root);
	free(fixture);
	return 0;
}

/* Half of its periods are throttled, for 10 us each. Returns its id. */
static uint64_t set_cgroup(const struct fixture *fixture, const char *path, const char *quota, int usage_us,
			   int periods)
{
	AUTO_FREE char *dir = xasprintf("%s%s", fixture->root, path);
	AUTO_FREE char *events = xasprintf("%s/cgroup.events", path);

	fake_root_write(fixture->root, events, "populated 1\nfrozen 0\n");
	fake_root_write(dir, "/cpu.max", "%s 100000\n", quota);
	fake_root_write(dir, "/cpu.stat",
			"usage_usec %d\nnr_periods %d\nnr_throttled %d\nthrottled_usec %d\n", usage_us,
			periods, periods / 2, periods * 5);
	fake_root_write(dir, "/cpu.pressure", "some avg10=0.00 total=%d\nfull avg10=0.00 total=1\n",
			usage_us * 2);
	return cgroup_id_of_path(&fixture->v2, path);
}

static void assert_hint(struct error *error, const char *hint)
{
	assert_non_null(error);
	assert_string_equal(error->hint, hint);
	error_free(error);
}

static void assert_path(const struct cgroup_hierarchy *hierarchy, const char *spelled, const char *expected)
{
	AUTO_FREE char *path = cgroup_path_of_spelled(hierarchy, spelled);

	assert_string_equal(path ? path : "none", expected);
}

static void paths_are_translated_out_of_namespaces(void **state)
{
	struct cgroup_hierarchy whole = { .top = "/../..", .top_path = "/", .namespace_root = "/a/b" };
	struct cgroup_hierarchy own = { .top = "/", .top_path = "/" };
	struct cgroup_hierarchy part = { .top = "/docker/x", .top_path = "/docker/x" };

	(void)state;
	assert_path(&whole, "/", "/a/b");
	assert_path(&whole, "/c", "/a/b/c");
	assert_path(&whole, "/../..c", "/a/..c");
	assert_path(&whole, "/../..", "/");
	assert_path(&whole, "/../../d/e", "/d/e");
	assert_path(&whole, "/../../../f", "none");
	assert_path(&own, "/", "/");
	assert_path(&own, "/../c", "none");
	assert_path(&part, "/docker/x/y", "/docker/x/y");
	assert_path(&part, "/docker/xy", "none");
}

static void tables_are_split_into_fields(void **state)
{
	char mounts[] =
		"1 0 8:1 / / rw - ext4 cgroup rw\n"
		"7 1 0:300 /a\\040b /my\\040cgroups rw shared:1 master:2 - cgroup none rw,cpuacct,cpu\n";
	char memberships[] = "\n3:cpu,cpuacct:/a.slice:b:c d\n";
	struct cgroup_membership membership;
	struct cgroup_mount mount;
	char *rest = mounts;

	(void)state;
	assert_true(cgroup_next_mount(&rest, &mount));
	assert_string_equal(mount.top, "/a b");
	assert_string_equal(mount.mount_point, "/my cgroups");
	assert_false(cgroup_next_mount(&rest, &(struct cgroup_mount){ 0 }));
	rest = memberships;
	assert_true(cgroup_next_membership(&rest, &membership));
	assert_int_equal(membership.hierarchy, 3);
	assert_string_equal(membership.spelled, "/a.slice:b:c d");
	assert_true(cgroup_list_has(mount.options, membership.controllers));
	assert_false(cgroup_list_has("cpuset,cpuacct", "cpu"));
}

static void a_cgroup_is_found_by_any_spelling(void **state)
{
	const struct fixture *fixture = *state;
	uint64_t id = set_cgroup(fixture, "/jobs/batch", "max", 42, 0);
	AUTO_FREE char *directory = xasprintf("%s/jobs/batch", fixture->root);
	const char *spellings[] = { directory, "/jobs/batch", "jobs//batch/", "0::/jobs/batch" };
	struct cgroup_target target;
	uint64_t usage_ns;

	for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
		assert_null(cgroup_target_of_path(&target, &fixture->cgroups, spellings[i]));
		assert_int_equal(target.ids[0], id);
		assert_string_equal(target.description, "cgroup /jobs/batch");
	}
	assert_true(cpu_time_of_cgroups(&fixture->cgroups, &target, &usage_ns));
	assert_int_equal(usage_ns, 42000);
	assert_true(cgroup_target_exists(&target, &fixture->cgroups));
	assert_hint(cgroup_target_of_path(&target, &fixture->cgroups, "/bacth"), "similar ones: /jobs/batch");
	fake_root_remove(fixture->root, "/jobs");
	assert_false(cgroup_target_exists(&target, &fixture->cgroups));
}

static container_list list_pods(const struct fixture *fixture)
{
	CLEANUP(fake_root_free) char *host = fake_root_new();
	CLEANUP(container_names_free) struct container_names names = { 0 };

	set_cgroup(fixture, APP, "max", 0, 0);
	set_cgroup(fixture, PROXY, "max", 0, 0);
	set_cgroup(fixture, TEST_APP, "max", 0, 0);
	set_cgroup(fixture, "/system.slice/cron.service", "max", 0, 0);
	fake_root_write(fixture->root, "/kubepods/pod1/dead" ID_TAIL "/cgroup.events", "populated 0\n");
	fake_root_write(host, "/var/log/containers/shop_prod_app-dead" ID_TAIL ".log", "\n");
	fake_root_write(host, "/var/log/containers/shop_prod_app-abc1" ID_TAIL ".log", "\n");
	fake_root_write(host, "/var/log/containers/shop_prod_proxy-abc2" ID_TAIL ".log", "\n");
	fake_root_write(host, "/var/log/containers/shop_test_app-def1" ID_TAIL ".log", "\n");
	container_names_add_root(&names, host);
	return container_list_running(&fixture->cgroups, &names);
}

static void containers_are_picked_by_name_or_id(void **state)
{
	static const char *const cases[][2] = {
		{ "proxy", PROXY }, { "shop/proxy", PROXY },        { "test/shop/app", TEST_APP },
		{ "abc1", APP },    { "containerd://d", TEST_APP }, { "cron", "/system.slice/cron.service" },
	};
	const struct fixture *fixture = *state;
	CLEANUP(container_list_free) container_list list = list_pods(fixture);
	struct cgroup_target target;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_null(container_target_pick(&target, &list, cases[i][0]));
		assert_int_equal(target.ids[0], cgroup_id_of_path(&fixture->v2, cases[i][1]));
	}
	assert_hint(container_target_pick(&target, &list, "app"),
		    "name one of: prod/shop/app (abc100000000), test/shop/app (def100000000)");
	assert_hint(container_target_pick(&target, &list, "abc"),
		    "name one of: prod/shop/app (abc100000000), prod/shop/proxy (abc200000000)");
	assert_hint(
		container_target_pick(&target, &list, "roxy"),
		"running: prod/shop/proxy (abc200000000), prod/shop/app (abc100000000), test/shop/app (def100000000)");
}

static void a_pod_is_its_own_cgroup(void **state)
{
	const struct fixture *fixture = *state;
	CLEANUP(container_list_free) container_list list = list_pods(fixture);
	struct cgroup_target target;

	assert_null(container_target_pick_pod(&target, &list, "prod/shop"));
	assert_int_equal(target.id_count, 1);
	assert_int_equal(target.ids[0], cgroup_id_of_path(&fixture->v2, "/kubepods/pod1"));
	assert_string_equal(target.description, "pod prod/shop");
	assert_hint(container_target_pick_pod(&target, &list, "shop"), "name one of: prod/shop, test/shop");
	assert_hint(container_target_pick_pod(&target, &list, "cart"), "running: prod/shop, test/shop");
}

/* Ends the window, whose one container must be that of the placement. */
static struct container_figures end_window(struct container_registry *registry, placement_id id,
					   const char *name)
{
	struct container_window *window = container_registry_end_window(registry);

	assert_int_equal(container_window_count(window), 1);

	const struct container_report *report = container_window_at(window, 0);
	struct container_figures figures = report->figures;

	assert_ptr_equal(container_window_find(window, id).container, report);
	assert_string_equal(report->name, name);
	container_window_free(window);
	return figures;
}

static void figures_are_for_the_window(void **state)
{
	const struct fixture *fixture = *state;
	uint64_t inner = set_cgroup(fixture, APP "/inner", "max", 0, 0);

	set_cgroup(fixture, "/kubepods/pod1", "50000", 0, 100);
	set_cgroup(fixture, APP, "200000", 1000, 8);
	set_cgroup(fixture, PROXY, "max", 0, 0);

	struct container_registry *registry = container_registry_new(&fixture->cgroups);

	container_registry_watch_all(registry);
	set_cgroup(fixture, "/kubepods/pod1", "50000", 0, 120);
	set_cgroup(fixture, APP, "200000", 1700, 8);

	placement_id id = container_registry_place(registry, inner, 0, 0);
	struct container_figures figures = end_window(registry, id, "abc100000000");

	assert_int_equal(figures.usage_ns, 700000);
	assert_int_equal(figures.pressure_ns, 1400000);
	assert_int_equal(figures.quota_millicores, 500); /* the pod's, which did the throttling */
	assert_int_equal(figures.periods, 20);
	assert_int_equal(figures.throttled_periods, 10);
	assert_int_equal(figures.throttled_ns, 100000);

	/* It exits in the second window, and leaves its last reading. */
	set_cgroup(fixture, APP, "200000", 1750, 12);
	assert_int_equal(container_registry_place(registry, inner, 0, 0), id);
	container_registry_poll(registry);
	fake_root_remove(fixture->root, APP);
	figures = end_window(registry, id, "abc100000000");
	assert_int_equal(figures.usage_ns, 50000);
	assert_int_equal(figures.quota_millicores, 2000);
	assert_int_equal(figures.throttled_periods, 2);

	container_window_free(container_registry_end_window(registry));

	struct container_window *window = container_registry_end_window(registry);

	assert_int_equal(container_window_count(window), 0);
	assert_string_equal(container_window_find(window, id).cgroup, "");
	container_window_free(window);
	container_registry_free(registry);
}

static void a_plain_cgroup_counts_if_it_has_a_quota(void **state)
{
	const struct fixture *fixture = *state;
	uint64_t limited = set_cgroup(fixture, "/a.service/limited/inner", "max", 0, 0);
	uint64_t unlimited = set_cgroup(fixture, "/unlimited", "max", 0, 0);

	set_cgroup(fixture, "/a.service/limited", "20000", 0, 0);

	struct container_registry *registry = container_registry_new(&fixture->cgroups);
	placement_id id = container_registry_place(registry, limited, 0, 0);

	container_registry_place(registry, unlimited, 0, 0);
	set_cgroup(fixture, "/a.service/limited", "20000", 5, 62);
	assert_int_equal(end_window(registry, id, "/a.service/limited").throttled_periods, 31);
	container_registry_free(registry);
}

static void a_removed_cgroup_does_not_pass_for_the_host(void **state)
{
	const struct fixture *fixture = *state;
	uint64_t removed = set_cgroup(fixture, "/job.service", "max", 0, 0);
	struct container_registry *registry = container_registry_new(&fixture->cgroups);

	fake_root_remove(fixture->root, "/job.service");

	placement_id late = container_registry_place(registry, removed, 0, 0);
	placement_id unrecorded = container_registry_place(registry, 0, 0, 0);
	struct container_window *window = container_registry_end_window(registry);

	assert_string_equal(container_window_find(window, late).cgroup, "[unknown]");
	assert_string_equal(container_window_find(window, unrecorded).cgroup, "");
	container_window_free(window);
	container_registry_free(registry);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_translated_out_of_namespaces),
		cmocka_unit_test(tables_are_split_into_fields),
		cmocka_unit_test_setup_teardown(a_cgroup_is_found_by_any_spelling, set_up, tear_down),
		cmocka_unit_test_setup_teardown(containers_are_picked_by_name_or_id, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_pod_is_its_own_cgroup, set_up, tear_down),
		cmocka_unit_test_setup_teardown(figures_are_for_the_window, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_plain_cgroup_counts_if_it_has_a_quota, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_removed_cgroup_does_not_pass_for_the_host, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
