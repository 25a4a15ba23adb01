/* Finds the widest mount of each cgroup hierarchy, and our cgroup namespace's place in it. */
#include "host/cgroup/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"

static int count_components(const char *path)
{
	int count = 0;

	for (; *path; path++)
		count += path[0] == '/' && path[1] != '\0';
	return count;
}

/* How many levels a mount's top lies above our cgroup namespace's root. */
static int height_of(const char *top)
{
	int ups = (int)cgroup_take_ups(&top);

	return ups - count_components(top);
}

static void take_if_wider(struct cgroup_hierarchy *hierarchy, const struct cgroup_mount *mount,
			  const char *root)
{
	if (mount->is_v2 != (hierarchy->number == CGROUP_V2))
		return;
	if (!mount->is_v2 && !cgroup_list_has(mount->options, hierarchy->controllers))
		return;
	if (hierarchy->top && height_of(mount->top) <= height_of(hierarchy->top))
		return;

	AUTO_FREE char *path = xasprintf("%s%s", root, mount->mount_point);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const char *top = mount->top;
	struct stat status;

	/* Another mount may cover this one. */
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_dev != mount->device)
		return;
	close_indirect(&hierarchy->top_fd);
	free(hierarchy->top);
	free(hierarchy->top_path);
	hierarchy->top_fd = take_fd(&fd);
	hierarchy->device = mount->device;
	hierarchy->top = xstrdup(top);
	hierarchy->top_path = xstrdup(cgroup_take_ups(&top) ? "/" : top);
}

static void scan_mounts(struct cgroups *cgroups, const char *table_path, const char *root)
{
	AUTO_FREE char *table = kernel_file_read_at(AT_FDCWD, table_path);
	struct cgroup_mount mount;

	for (char *rest = table; cgroup_next_mount(&rest, &mount);) {
		VEC_EACH(hierarchy, &cgroups->hierarchies)
			take_if_wider(hierarchy, &mount, root);
	}
}

struct root_search {
	struct cgroup_hierarchy *hierarchy;
	const char *own_cgroup; /* as in /proc/self/cgroup, so relative to that root */
	int depth;
};

static bool lists_us(const char *pids)
{
	for (char *end; *pids; pids = end + 1) {
		if (strtol(pids, &end, 10) == getpid())
			return true;
		if (!*end)
			break;
	}
	return false;
}

static bool is_other_root(void *context, const char *path, uint64_t id)
{
	struct root_search *search = context;

	(void)id;
	if (count_components(path) != search->depth)
		return true;

	AUTO_FREE char *own_path = xasprintf("%s%s", path, search->own_cgroup);
	AUTO_FREE char *pids = cgroup_read(search->hierarchy, own_path, "cgroup.procs");

	if (!pids || !lists_us(pids))
		return true;
	search->hierarchy->namespace_root = xstrdup(path);
	return false;
}

/* The kernel tells only how deep that root lies. It is the cgroup at that depth below which we find
 * ourselves. */
static void find_namespace_root(struct cgroup_hierarchy *hierarchy, const char *own_cgroup)
{
	struct root_search search = { hierarchy, own_cgroup, height_of(hierarchy->top) };

	if (search.depth > 0)
		cgroup_walk(hierarchy, NULL, is_other_root, &search);
}

static void hierarchy_free(struct cgroup_hierarchy *hierarchy)
{
	close_indirect(&hierarchy->top_fd);
	free(hierarchy->controllers);
	free(hierarchy->top);
	free(hierarchy->top_path);
	free(hierarchy->namespace_root);
}

static const struct cgroup_hierarchy *with_controller(const struct cgroups *cgroups, const char *controller)
{
	VEC_EACH(hierarchy, &cgroups->hierarchies) {
		if (cgroup_list_has(hierarchy->controllers, controller))
			return hierarchy;
	}
	return NULL;
}

struct cgroups *cgroups_open(void)
{
	AUTO_FREE char *table = kernel_file_read("/proc/self/cgroup");
	struct cgroups *cgroups = NEW(struct cgroups);
	VEC(const char *) own_cgroups = { 0 };
	struct cgroup_membership own;
	size_t mounted = 0;

	for (char *rest = table; cgroup_next_membership(&rest, &own);) {
		VEC_PUSH(&own_cgroups, own.spelled);
		VEC_PUSH(&cgroups->hierarchies,
			 (struct cgroup_hierarchy){ .number = own.hierarchy,
						    .controllers = xstrdup(own.controllers),
						    .top_fd = -1 });
	}
	scan_mounts(cgroups, "/proc/self/mountinfo", "");
	scan_mounts(cgroups, "/proc/1/mountinfo", "/proc/1/root");
	for (size_t i = 0; i < own_cgroups.len; i++) {
		struct cgroup_hierarchy *hierarchy = &cgroups->hierarchies.items[i];

		if (!hierarchy->top) {
			hierarchy_free(hierarchy);
			continue;
		}
		find_namespace_root(hierarchy, own_cgroups.items[i]);
		cgroups->hierarchies.items[mounted++] = *hierarchy;
	}
	VEC_FREE(&own_cgroups);
	cgroups->hierarchies.len = mounted;
	cgroups->v2 = cgroups_hierarchy(cgroups, CGROUP_V2);
	cgroups->v1_cpu = with_controller(cgroups, "cpu");
	cgroups->v1_cpuacct = with_controller(cgroups, "cpuacct");
	cgroups->v1_memory = with_controller(cgroups, "memory");
	return cgroups;
}

void cgroups_close(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	VEC_EACH(hierarchy, &cgroups->hierarchies)
		hierarchy_free(hierarchy);
	VEC_FREE(&cgroups->hierarchies);
	free(cgroups);
}

const struct cgroup_hierarchy *cgroups_hierarchy(const struct cgroups *cgroups, uint32_t number)
{
	VEC_EACH(hierarchy, &cgroups->hierarchies) {
		if (hierarchy->number == number)
			return hierarchy;
	}
	return NULL;
}
