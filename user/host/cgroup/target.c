/* Turns a cgroup that the user names, by path or by a member, into the ids that BPF filters on. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/cgroup/cgroup.h"
#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"

#define MAX_CANDIDATES 8

static void set_target(struct cgroup_target *target, const struct cgroup_hierarchy *hierarchy,
		       const char *path, uint64_t id)
{
	*target = (struct cgroup_target){ .hierarchy = hierarchy->number, .id_count = 1, .ids = { id } };
	snprintf(target->description, sizeof(target->description), "cgroup %s%s%s", hierarchy->controllers,
		 *hierarchy->controllers ? ":" : "", path);
}

/* Where a path could mean several hierarchies, those that tell most about CPU use come first. */
static int preference(const struct cgroups *cgroups, const struct cgroup_hierarchy *hierarchy)
{
	if (hierarchy == cgroups->v2)
		return 3;
	if (hierarchy == cgroups->v1_cpu)
		return 2;
	return hierarchy == cgroups->v1_cpuacct || cgroup_list_has(hierarchy->controllers, "name=systemd");
}

static bool take_directory(struct cgroup_target *target, const struct cgroups *cgroups, const char *name)
{
	struct stat status;

	if (stat(name, &status) != 0 || !S_ISDIR(status.st_mode))
		return false;
	VEC_EACH(hierarchy, &cgroups->hierarchies) {
		if (hierarchy->device != status.st_dev)
			continue;

		AUTO_FREE char *path = cgroup_path_of_id(hierarchy, status.st_ino);

		set_target(target, hierarchy, path ? path : name, status.st_ino);
		return true;
	}
	return false;
}

/* Whether the start of "0::/a", "4:memory:/a" or "memory:/a" allows the hierarchy. */
static bool prefix_allows(const char *prefix, const struct cgroup_hierarchy *hierarchy)
{
	char *rest;
	unsigned long number = strtoul(prefix, &rest, 10);

	if (rest != prefix)
		return number == hierarchy->number;
	return !*prefix || cgroup_list_has(hierarchy->controllers, prefix);
}

/* With one slash before each component, and none after the last. */
static char *tidy_path(const char *text)
{
	struct buffer path = { 0 };

	for (text += strspn(text, "/"); *text; text += strspn(text, "/")) {
		size_t len = strcspn(text, "/");

		buffer_putc(&path, '/');
		buffer_append(&path, text, len);
		text += len;
	}
	if (!path.len)
		buffer_putc(&path, '/');
	return buffer_take(&path);
}

/* Inside a cgroup namespace a path may be from its root, or from the top, as our own output gives it. */
static char *existing_path(const struct cgroup_hierarchy *hierarchy, const char *spelled)
{
	AUTO_FREE char *path = cgroup_path_of_spelled(hierarchy, spelled);

	if (path && cgroup_id_of_path(hierarchy, path))
		return TAKE(path);
	return cgroup_id_of_path(hierarchy, spelled) ? xstrdup(spelled) : NULL;
}

static bool take_spelled(struct cgroup_target *target, const struct cgroups *cgroups, const char *text)
{
	const char *colon = *text == '/' ? NULL : strstr(text, ":/");
	AUTO_FREE char *prefix = xstrndup(text, colon ? colon - text : 0);
	AUTO_FREE char *spelled = tidy_path(colon ? colon + 1 : text);
	int best = -1;

	VEC_EACH(hierarchy, &cgroups->hierarchies) {
		AUTO_FREE char *path =
			prefix_allows(prefix, hierarchy) ? existing_path(hierarchy, spelled) : NULL;

		if (!path)
			continue;

		int rank = preference(cgroups, hierarchy) + (cgroup_is_populated(hierarchy, path) ? 4 : 0);

		if (rank > best) {
			best = rank;
			set_target(target, hierarchy, path, cgroup_id_of_path(hierarchy, path));
		}
	}
	return best >= 0;
}

struct candidates {
	const char *leaf; /* of the path that was not found */
	struct buffer list;
	size_t count;
};

static bool offer_candidate(void *context, const char *path, uint64_t id)
{
	struct candidates *candidates = context;
	const char *leaf = basename(path);

	(void)id;
	if (!*leaf || (!strstr(leaf, candidates->leaf) && text_distance(leaf, candidates->leaf) > 2))
		return true;

	AUTO_FREE char *item = xasprintf(" %s,", path);

	if (!strstr(buffer_text(&candidates->list), item)) {
		buffer_puts(&candidates->list, item);
		candidates->count++;
	}
	return candidates->count < MAX_CANDIDATES;
}

static struct error *unknown_cgroup(const struct cgroups *cgroups, const char *text)
{
	struct error *error = error_new("no such cgroup: %s", text);
	AUTO_FREE char *path = tidy_path(text);
	struct candidates candidates = { .leaf = basename(path) };

	if (!cgroups->hierarchies.len)
		return error_hint(error,
				  "no cgroup file system is mounted: mount -t cgroup2 none /sys/fs/cgroup");
	if (cgroup_walk(cgroups->v2, NULL, offer_candidate, &candidates))
		cgroup_walk(cgroups->v1_cpu, NULL, offer_candidate, &candidates);
	if (!candidates.count)
		return error_hint(error,
				  "give a cgroup's directory, such as /sys/fs/cgroup/system.slice, or a path "
				  "from /proc/PID/cgroup; or use --cgroup-of PID");
	buffer_truncate(&candidates.list, candidates.list.len - 1);
	error = error_hint(error, "similar ones:%s", candidates.list.data);
	buffer_free(&candidates.list);
	return error;
}

struct error *cgroup_target_of_path(struct cgroup_target *target, const struct cgroups *cgroups,
				    const char *path)
{
	if (!*path)
		return error_usage("the cgroup's path is empty");
	if (take_directory(target, cgroups, path) || take_spelled(target, cgroups, path))
		return NULL;
	return unknown_cgroup(cgroups, path);
}

/*
 * Under hybrid cgroups a process is in several cgroups. A service manager makes deeper ones in v2 than in
 * v1, below the same path. If the paths differ, a container runtime has moved the process in v1 only, and v2
 * still has the cgroup of the runtime's daemon.
 */
static bool is_better_cgroup(const struct cgroups *cgroups, const struct cgroup_hierarchy *hierarchy,
			     const char *path, const struct cgroup_hierarchy *other, const char *other_path)
{
	bool is_preferred = preference(cgroups, hierarchy) > preference(cgroups, other);
	bool is_within = cgroup_path_within(path, other_path);

	if (is_within != cgroup_path_within(other_path, path))
		return is_within;
	if (!is_within && (hierarchy == cgroups->v1_cpu || other == cgroups->v1_cpu))
		return hierarchy == cgroups->v1_cpu;
	return is_preferred;
}

struct error *cgroup_target_of_process(struct cgroup_target *target, const struct cgroups *cgroups, pid_t pid)
{
	AUTO_FREE char *in_proc = xasprintf("/proc/%d", pid);
	const struct cgroup_hierarchy *best = NULL;
	AUTO_FREE char *best_path = NULL;

	if (access(in_proc, F_OK) != 0)
		return error_hint(error_new("no such process: %d", pid), "find its pid with pgrep or ps");
	VEC_EACH(hierarchy, &cgroups->hierarchies) {
		AUTO_FREE char *path = cgroup_path_of_process(hierarchy, pid);
		uint64_t id = path ? cgroup_id_of_path(hierarchy, path) : 0;

		if (id <= CGROUP_ROOT_ID ||
		    (best && !is_better_cgroup(cgroups, hierarchy, path, best, best_path)))
			continue;
		set_target(target, hierarchy, path, id);
		free(best_path);
		best_path = TAKE(path);
		best = hierarchy;
	}
	if (best)
		return NULL;
	return error_hint(error_new("process %d is in the root cgroup, or in none that is mounted here", pid),
			  "use -p %d for the process and its descendants, or -a for everything", pid);
}

bool cgroup_target_exists(const struct cgroup_target *target, const struct cgroups *cgroups)
{
	for (uint32_t i = 0; i < target->id_count; i++) {
		AUTO_FREE char *path =
			cgroup_path_of_id(cgroups_hierarchy(cgroups, target->hierarchy), target->ids[i]);

		if (path)
			return true;
	}
	return false;
}

struct process_search {
	const struct cgroup_hierarchy *hierarchy;
	size_t enough;
	number_list *pids;
};

static bool add_processes(void *context, const char *path, uint64_t id __attribute__((unused)))
{
	const struct process_search *search = context;
	AUTO_FREE char *text = cgroup_read(search->hierarchy, path, "cgroup.procs");

	/* A process of another pid namespace is listed as 0. */
	for (char *rest = text, *line; search->pids->len < search->enough && (line = strsep(&rest, "\n"));)
		if (strtoul(line, NULL, 10))
			VEC_PUSH(search->pids, strtoul(line, NULL, 10));
	return search->pids->len < search->enough;
}

void cgroup_target_add_processes(const struct cgroup_target *target, const struct cgroups *cgroups,
				 size_t enough, number_list *pids)
{
	struct process_search search = { cgroups_hierarchy(cgroups, target->hierarchy), enough, pids };

	for (size_t i = 0; i < target->id_count; i++) {
		AUTO_FREE char *path = cgroup_path_of_id(search.hierarchy, target->ids[i]);

		if (path)
			cgroup_walk(search.hierarchy, path, add_processes, &search);
	}
}
