/* Matches what the user typed against the running containers. */
#include "containers/target.h"

#include <stdio.h>

#include "base/text.h"
#include "host/cgroup/tree.h"

#define MAX_CANDIDATES 30

/* Only the best kind of match counts. */
enum match {
	MATCH_NONE,
	MATCH_UNIT,
	MATCH_ID_PREFIX,
	MATCH_NAME,
};

typedef VEC(const struct running_container *) selection;

/* NAMESPACE/POD/NAME, without the parts that it lacks. The caller frees it. */
static char *full_name(const struct container_identity *identity, bool pod_only)
{
	return xasprintf("%s%s%s%s%s", identity->pod_namespace, *identity->pod_namespace ? "/" : "",
			 identity->pod, *identity->pod && !pod_only ? "/" : "",
			 pod_only ? "" : identity->name);
}

/* Whether `typed` is the whole of the full name, or its last parts. */
static bool is_called(const struct container_identity *identity, const char *typed, bool pod_only)
{
	AUTO_FREE char *full = full_name(identity, pod_only);

	if (!text_ends_with(full, typed))
		return false;

	size_t start = strlen(full) - strlen(typed);

	return start == 0 || full[start - 1] == '/';
}

static enum match match_container(const struct container_identity *identity, const char *typed)
{
	const char *scheme_end = strstr(typed, "://"); /* kubectl shows ids as containerd://ID */

	if (!container_is_real(identity)) {
		AUTO_FREE char *service = xasprintf("%s.service", typed);

		return strcmp(identity->name, typed) == 0 || strcmp(identity->name, service) == 0
			       ? MATCH_UNIT
			       : MATCH_NONE;
	}
	if (is_called(identity, typed + (*typed == '/'), false)) /* docker inspect shows names as /NAME */
		return MATCH_NAME;
	if (scheme_end && scheme_end[strlen("://")])
		typed = scheme_end + strlen("://");
	/* Where the id is a name, as with runc, "web" must not pick "web2". */
	return container_starts_with_id(identity->id) && text_starts_with(identity->id, typed)
		       ? MATCH_ID_PREFIX
		       : MATCH_NONE;
}

static char *describe_candidate(const struct container_identity *identity, bool pod_only)
{
	AUTO_FREE char *full = full_name(identity, pod_only);

	if (pod_only || identity->kind != CONTAINER_NAMED || !container_starts_with_id(identity->id))
		return TAKE(full);
	return xasprintf("%s (%.12s)", full, identity->id);
}

/* With too many to show, those that resemble what was typed come first. */
static struct error *with_candidates(struct error *error, const char *lead, const selection *candidates,
				     const char *typed, bool pod_only)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	size_t count = 0;

	for (int pass = 0; pass < 2; pass++) {
		VEC_EACH(candidate, candidates) {
			AUTO_FREE char *text = describe_candidate(&(*candidate)->identity, pod_only);
			bool resembles = strcasestr(text, typed) ||
					 text_distance((*candidate)->identity.name, typed) <= 2;

			if (resembles != (pass == 0) || ++count > MAX_CANDIDATES)
				continue;
			buffer_puts(&list, list.len ? ", " : "");
			text_append_clean(&list, text);
		}
	}
	if (count > MAX_CANDIDATES)
		buffer_printf(&list, " and %zu more", count - MAX_CANDIDATES);
	return error_hint(error, "%s: %s", lead, buffer_text(&list));
}

static void selection_free(selection *chosen)
{
	VEC_FREE(chosen);
}

static struct error *unknown_container(const container_list *list, const char *name)
{
	struct error *error = error_new("no running container is called '%s'", name);
	CLEANUP(selection_free) selection all = { 0 };

	VEC_EACH(container, list) {
		if (container_is_real(&container->identity))
			VEC_PUSH(&all, container);
	}
	if (!all.len)
		return error_hint(
			error, "none is running, as far as can be seen from here; from inside a container, "
			       "share the host's pid namespace, or use --cgroup-of PID");
	return with_candidates(error, "running", &all, name, false);
}

struct error *container_target_pick(struct cgroup_target *target, const container_list *list,
				    const char *name)
{
	CLEANUP(selection_free) selection chosen = { 0 };
	enum match best = MATCH_UNIT;

	if (!*name)
		return error_usage("the container's name is empty");
	VEC_EACH(container, list) {
		enum match match = match_container(&container->identity, name);

		if (match > best)
			chosen.len = 0;
		if (match >= best)
			VEC_PUSH(&chosen, container);
		best = MAX(best, match);
	}
	if (!chosen.len)
		return unknown_container(list, name);
	if (chosen.len > 1)
		return with_candidates(error_new("'%s' matches %zu containers", name, chosen.len),
				       "name one of", &chosen, name, false);

	const struct running_container *found = chosen.items[0];
	AUTO_FREE char *full = full_name(&found->identity, false);
	const char *runtime = found->identity.runtime;

	*target = (struct cgroup_target){ found->hierarchy->number, 1, { found->cgroup_id }, "" };
	snprintf(target->description, sizeof(target->description), "%s %s%s%s%s",
		 container_is_real(&found->identity) ? "container" : "unit", full, *runtime ? " (" : "",
		 runtime, *runtime ? ")" : "");
	return NULL;
}

static bool share_pod(const struct container_identity *a, const struct container_identity *b)
{
	return strcmp(a->pod, b->pod) == 0 && strcmp(a->pod_namespace, b->pod_namespace) == 0;
}

/* One container of each pod with this name; of every pod, if `name` is NULL. */
static selection select_pods(const container_list *list, const char *name)
{
	selection pods = { 0 };

	VEC_EACH(container, list) {
		const struct container_identity *identity = &container->identity;

		if (*identity->pod && (!name || is_called(identity, name, true)) &&
		    !(pods.len && share_pod(identity, &VEC_LAST(&pods)->identity)))
			VEC_PUSH(&pods, container);
	}
	return pods;
}

/* The kubelet's cgroup for the pod, "podUID" or "kubepods-...-podUID.slice", also holds containers yet to
 * start. */
static uint64_t pod_cgroup_id(const struct running_container *member)
{
	AUTO_FREE char *parent = xstrdup(member->path);

	if (!cgroup_path_up(parent))
		return 0;

	const char *leaf = strrchr(parent, '/');

	return text_starts_with(leaf, "/pod") || strstr(leaf, "-pod")
		       ? cgroup_id_of_path(member->hierarchy, parent)
		       : 0;
}

static struct error *set_pod_target(struct cgroup_target *target, const container_list *list,
				    const struct running_container *first)
{
	AUTO_FREE char *full = full_name(&first->identity, true);

	*target = (struct cgroup_target){ .hierarchy = first->hierarchy->number };
	snprintf(target->description, sizeof(target->description), "pod %s", full);
	VEC_EACH(container, list) {
		if (!share_pod(&container->identity, &first->identity))
			continue;

		uint64_t pod_id = pod_cgroup_id(container);

		if (target->id_count && target->ids[target->id_count - 1] == pod_id)
			continue;
		if (target->id_count == CGROUP_TARGET_MAX_IDS || container->hierarchy != first->hierarchy)
			return error_hint(error_new("the containers of %s have no cgroup in common",
						    target->description),
					  "pick one with --container, or use -a --group-by container");
		target->ids[target->id_count++] = pod_id ? pod_id : container->cgroup_id;
	}
	return NULL;
}

struct error *container_target_pick_pod(struct cgroup_target *target, const container_list *list,
					const char *name)
{
	CLEANUP(selection_free) selection chosen = select_pods(list, name);
	CLEANUP(selection_free) selection all = select_pods(list, NULL);

	if (chosen.len == 1)
		return set_pod_target(target, list, chosen.items[0]);
	if (chosen.len)
		return with_candidates(error_new("'%s' matches %zu pods", name, chosen.len), "name one of",
				       &chosen, name, true);

	struct error *error = error_new("no running pod is called '%s'", name);

	if (!all.len)
		return error_hint(error,
				  "no Kubernetes pod is running here; run ebprof on the pod's node, in the "
				  "host's pid namespace");
	return with_candidates(error, "running", &all, name, true);
}

typedef struct error *picker(struct cgroup_target *target, const container_list *list, const char *name);

static struct error *pick_running(struct cgroup_target *target, const struct cgroups *cgroups,
				  const char *name, picker *pick)
{
	CLEANUP(container_names_free) struct container_names names = container_names_of_host();
	CLEANUP(container_list_free) container_list list = container_list_running(cgroups, &names);

	return pick(target, &list, name);
}

struct error *container_target_of_name(struct cgroup_target *target, const struct cgroups *cgroups,
				       const char *name)
{
	return pick_running(target, cgroups, name, container_target_pick);
}

struct error *container_target_of_pod(struct cgroup_target *target, const struct cgroups *cgroups,
				      const char *name)
{
	return pick_running(target, cgroups, name, container_target_pick_pod);
}
