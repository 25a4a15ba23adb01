/* /proc/PID/cgroup and mountinfo, and what is made of the paths in them. */
#include "containers/names.h"
#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *memberships = xstrndup((const char *)data, size);
	AUTO_FREE char *mounts = xstrdup(memberships);
	struct cgroup_hierarchy hierarchy = { .top = "/../..", .top_path = "/", .namespace_root = "/a/b" };
	struct container_names names = { 0 };
	struct cgroup_membership membership;
	struct cgroup_mount mount;

	for (char *rest = mounts; cgroup_next_mount(&rest, &mount);)
		cgroup_list_has(mount.options, "cpu");
	for (char *rest = memberships; cgroup_next_membership(&rest, &membership);) {
		AUTO_FREE char *path = cgroup_path_of_spelled(&hierarchy, membership.spelled);

		if (!path)
			continue;

		struct container_identity identity = container_names_identify(&names, path);

		container_path_owner(path);
		if (*path != '/' || identity.path_len > strlen(path) ||
		    strlen(identity.name) >= sizeof(identity.name))
			abort();
	}
	return 0;
}
