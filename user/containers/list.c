/* Finds the containers by walking the cgroups, which cannot be stale as state files can. */
#include "containers/list.h"

#include "host/cgroup/tree.h"

struct listing {
	container_list list;
	struct container_names *names;
	const struct cgroup_hierarchy *hierarchy;
};

static bool is_listed(const container_list *list, const char *path, const char *id)
{
	VEC_EACH(container, list) {
		if (strcmp(container->path, path) == 0 ||
		    (id && *id && strcmp(container->identity.id, id) == 0))
			return true;
	}
	return false;
}

static bool list_cgroup(void *context, const char *path, uint64_t id)
{
	struct listing *listing = context;

	if (is_listed(&listing->list, path, NULL))
		return true;

	struct container_identity identity = container_names_identify(listing->names, path);

	if (identity.kind != CONTAINER_NONE && identity.path_len == strlen(path) &&
	    !is_listed(&listing->list, path, identity.id) && cgroup_is_populated(listing->hierarchy, path))
		VEC_PUSH(&listing->list,
			 (struct running_container){ identity, listing->hierarchy, xstrdup(path), id });
	return true;
}

static int compare_names(const void *left, const void *right)
{
	const struct container_identity *a = &((const struct running_container *)left)->identity;
	const struct container_identity *b = &((const struct running_container *)right)->identity;
	int order = strcmp(a->pod_namespace, b->pod_namespace);

	if (order == 0)
		order = strcmp(a->pod, b->pod);
	return order ? order : strcmp(a->name, b->name);
}

container_list container_list_running(const struct cgroups *cgroups, struct container_names *names)
{
	const struct cgroup_hierarchy *hierarchies[] = { cgroups->v2, cgroups->v1_cpu };
	struct listing listing = { .names = names };

	for (size_t i = 0; i < ARRAY_LEN(hierarchies); i++) {
		listing.hierarchy = hierarchies[i];
		cgroup_walk(listing.hierarchy, NULL, list_cgroup, &listing);
	}
	VEC_SORT(&listing.list, compare_names);
	return listing.list;
}

void container_list_free(container_list *list)
{
	VEC_EACH(container, list)
		free(container->path);
	VEC_FREE(list);
}
