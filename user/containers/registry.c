/* Caches, for each pair of cgroup ids, its paths and the container that its samples are charged to. */
#include "containers/registry.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "containers/meters.h"
#include "containers/names.h"
#include "host/cgroup/tree.h"

/* A runtime writes its state after the container has begun to run, so look again, at doubling intervals. */
#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define LAST_RETRY_NS (3 * NS_PER_SECOND)
#define RETRIES_PER_POLL 8

struct cgroup_location {
	const struct cgroup_hierarchy *hierarchy;
	char *path;    /* NULL if unknown */
	bool was_lost; /* it had an id, but no cgroup had that id by the time we looked */
};

struct site {
	uint64_t key;
	placement_id id;
	struct cgroup_location v2;
	struct cgroup_location v1;
	struct metered_container *container; /* or NULL */
	struct metered_container *limiter; /* a cgroup with a quota that the container's figures would miss */
	uint64_t last_window;              /* in which it was sampled */
	uint64_t retry_at_ns;              /* 0 once settled */
	uint64_t retry_delay_ns;
};

struct container_registry {
	const struct cgroups *cgroups;
	struct container_names names;
	struct container_meters meters;
	struct hashmap sites;
	placement_id last_id;
	uint64_t window;
};

struct container_registry *container_registry_new(const struct cgroups *cgroups)
{
	struct container_registry *registry = NEW(struct container_registry);

	registry->cgroups = registry->meters.cgroups = cgroups;
	registry->names = container_names_of_host();
	container_meters_start_window(&registry->meters);
	return registry;
}

static void site_free_paths(struct site *site)
{
	free(site->v2.path);
	free(site->v1.path);
}

void container_registry_free(struct container_registry *registry)
{
	if (!registry)
		return;
	HASHMAP_EACH(entry, &registry->sites) {
		site_free_paths(entry->pointer);
		free(entry->pointer);
	}
	hashmap_free(&registry->sites);
	container_meters_free(&registry->meters);
	container_names_free(&registry->names);
	free(registry);
}

static struct metered_container *plain_cgroup(struct container_registry *registry,
					      const struct cgroup_hierarchy *hierarchy, const char *path)
{
	struct container_identity identity = {
		CONTAINER_PLAIN_CGROUP, strlen(path), "cgroup", "", "", "", ""
	};
	size_t too_long_by = identity.path_len - MIN(identity.path_len, sizeof(identity.name) - 1);

	snprintf(identity.name, sizeof(identity.name), "%s", path + too_long_by);
	return container_meters_get(&registry->meters, hierarchy, path, &identity);
}

static struct metered_container *container_at(struct container_registry *registry,
					      struct cgroup_location location)
{
	if (!location.path)
		return NULL;

	struct container_identity identity = container_names_identify(&registry->names, location.path);

	if (identity.kind == CONTAINER_NONE)
		return NULL;
	return container_meters_get(&registry->meters, location.hierarchy, location.path, &identity);
}

/* The innermost cgroup with a quota, short of `container` and its ancestors, which its own meter follows. */
static struct metered_container *find_limiter(struct container_registry *registry, struct cgroup_location cpu,
					      const struct metered_container *container)
{
	AUTO_FREE char *level = cpu.path ? xstrdup(cpu.path) : NULL;

	while (level && !(container && cgroup_path_within(container->path, level))) {
		if (cgroup_cpu_quota_millicores(registry->cgroups, level))
			return plain_cgroup(registry, cpu.hierarchy, level);
		if (!cgroup_path_up(level))
			break;
	}
	return NULL;
}

static struct metered_container *find_memory_limiter(struct container_registry *registry,
						     struct cgroup_location location)
{
	AUTO_FREE char *level = location.path ? xstrdup(location.path) : NULL;

	for (; level && strcmp(level, "/") != 0; cgroup_path_up(level))
		if (cgroup_memory_limit(registry->cgroups, level))
			return plain_cgroup(registry, location.hierarchy, level);
	return NULL;
}

static struct metered_container *find_target(const struct container_registry *registry, const char *path)
{
	VEC_EACH(container, &registry->meters.containers) {
		if (path && (*container)->is_target && cgroup_path_within(path, (*container)->path))
			return *container;
	}
	return NULL;
}

/*
 * systemd makes deeper cgroups in v2, below the same path. If the paths differ, a runtime has used v1 only.
 */
static struct cgroup_location main_location(const struct site *site)
{
	if (!site->v1.path || (site->v2.path && cgroup_path_within(site->v2.path, site->v1.path)))
		return site->v2;
	return site->v1;
}

static void resolve(struct container_registry *registry, struct site *site)
{
	struct cgroup_location location = main_location(site);
	struct metered_container *container = container_at(registry, location);

	if (!container && location.path != site->v2.path)
		container = container_at(registry, site->v2);
	site->limiter = find_limiter(registry, registry->cgroups->v1_cpu ? site->v1 : site->v2, container);
	if (site->limiter && !(container && container_is_real(&container->identity)))
		container = TAKE(site->limiter);

	struct metered_container *target = find_target(registry, location.path);

	if (!target)
		target = find_target(registry, site->v2.path);
	site->container = container;
	if (target && (!container || (container->identity.kind == CONTAINER_UNIT &&
				      cgroup_path_within(target->path, container->path))))
		site->container = target;
	if (!site->container)
		site->container = find_memory_limiter(registry, location);
}

static void resolve_and_schedule(struct container_registry *registry, struct site *site)
{
	struct cgroup_location location = main_location(site);
	bool exists = location.path && cgroup_id_of_path(location.hierarchy, location.path);

	/* Once the cgroup has been removed, a new lookup would find less than is already known. */
	if (exists || !site->container)
		resolve(registry, site);

	bool is_settled = !exists || strcmp(location.path, "/") == 0 ||
			  (site->container && site->container->identity.kind == CONTAINER_NAMED);

	site->retry_delay_ns = MAX(2 * site->retry_delay_ns, FIRST_RETRY_NS);
	site->retry_at_ns = is_settled || site->retry_delay_ns > LAST_RETRY_NS
				    ? 0
				    : monotonic_ns() + site->retry_delay_ns;
}

static bool is_due_a_retry(const struct site *site)
{
	return site->retry_at_ns && monotonic_ns() >= site->retry_at_ns;
}

static void note_running(const struct container_registry *registry, struct site *site)
{
	site->last_window = registry->window;
	if (site->container)
		site->container->has_run = true;
	if (site->limiter)
		site->limiter->has_run = true;
}

static struct cgroup_location locate(const struct cgroup_hierarchy *hierarchy, uint64_t id, pid_t pid)
{
	AUTO_FREE char *hinted = id && pid ? cgroup_path_of_process(hierarchy, pid) : NULL;

	if (hinted && cgroup_id_of_path(hierarchy, hinted) == id)
		return (struct cgroup_location){ hierarchy, TAKE(hinted), false };

	char *path = cgroup_path_of_id(hierarchy, id);

	return (struct cgroup_location){ hierarchy, path, hierarchy && id && !path };
}

placement_id container_registry_place(struct container_registry *registry, uint64_t v2_id, uint64_t v1_id,
				      pid_t pid)
{
	uint64_t key = hash_word(v2_id) + v1_id;
	struct site *site = hashmap_get_pointer(&registry->sites, key);

	if (!site) {
		site = NEW(struct site);
		*site = (struct site){ .key = key,
				       .id = ++registry->last_id,
				       .v2 = locate(registry->cgroups->v2, v2_id, pid),
				       .v1 = locate(registry->cgroups->v1_cpu, v1_id, pid) };
		hashmap_put_pointer(&registry->sites, key, site);
		resolve_and_schedule(registry, site);
	} else if (is_due_a_retry(site)) {
		resolve_and_schedule(registry, site);
	}
	note_running(registry, site);
	return site->id;
}

struct watch {
	struct container_registry *registry;
	const struct cgroup_hierarchy *hierarchy;
};

static bool watch_cgroup(void *context, const char *path, uint64_t id)
{
	const struct watch *watch = context;
	const struct cgroups *cgroups = watch->registry->cgroups;
	struct cgroup_location location = { watch->hierarchy, (char *)path, false };

	(void)id;
	container_at(watch->registry, location);
	if (watch->hierarchy == cgroup_cpu_hierarchy(cgroups) && cgroup_cpu_quota_millicores(cgroups, path))
		plain_cgroup(watch->registry, watch->hierarchy, path);
	return true;
}

static void watch_below(struct container_registry *registry, const char *path)
{
	const struct cgroups *cgroups = registry->cgroups;

	cgroup_walk(cgroups->v2, path, watch_cgroup, &(struct watch){ registry, cgroups->v2 });
	cgroup_walk(cgroups->v1_cpu, path, watch_cgroup, &(struct watch){ registry, cgroups->v1_cpu });
}

/* Naming many containers takes a while, so their windows start only once all are known. */
static void take_baselines(struct container_registry *registry)
{
	VEC_EACH(container, &registry->meters.containers) {
		cgroup_meter_read(&(*container)->meter, registry->cgroups, (*container)->path);
		cgroup_meter_start_window(&(*container)->meter);
		cgroup_memory_start_window(&(*container)->memory);
	}
}

void container_registry_watch_all(struct container_registry *registry)
{
	watch_below(registry, NULL);
	take_baselines(registry);
}

void container_registry_watch_target(struct container_registry *registry, const struct cgroup_target *target)
{
	const struct cgroup_hierarchy *hierarchy = cgroups_hierarchy(registry->cgroups, target->hierarchy);

	for (uint32_t i = 0; i < target->id_count; i++) {
		AUTO_FREE char *path = cgroup_path_of_id(hierarchy, target->ids[i]);

		if (!path)
			continue;
		watch_below(registry, path);

		struct metered_container *container = plain_cgroup(registry, hierarchy, path);

		container->is_target = container->is_watched = true;
	}
	take_baselines(registry);
}

void container_registry_watch_process(struct container_registry *registry, pid_t pid)
{
	const struct cgroups *cgroups = registry->cgroups;
	struct site site = { .v2 = { cgroups->v2, cgroup_path_of_process(cgroups->v2, pid), false },
			     .v1 = { cgroups->v1_cpu, cgroup_path_of_process(cgroups->v1_cpu, pid), false } };

	resolve(registry, &site);
	if (site.container)
		site.container->is_watched = true;
	site_free_paths(&site);
}

void container_registry_poll(struct container_registry *registry)
{
	size_t retries = 0;

	HASHMAP_EACH(entry, &registry->sites) {
		struct site *site = entry->pointer;

		if (site->last_window != registry->window || !is_due_a_retry(site))
			continue;
		resolve_and_schedule(registry, site);
		note_running(registry, site);
		if (++retries == RETRIES_PER_POLL)
			break;
	}
	container_meters_poll(&registry->meters);
}

/* Forgets the sites that have long been idle. Those in no container may have been given a quota meanwhile. */
static void refresh_sites(struct container_registry *registry)
{
	VEC(struct site *) stale = { 0 };

	HASHMAP_EACH(entry, &registry->sites) {
		struct site *site = entry->pointer;

		if (site->last_window + 1 < registry->window)
			VEC_PUSH(&stale, site);
		else if (!site->container)
			resolve(registry, site);
	}
	VEC_EACH(site, &stale) {
		hashmap_remove(&registry->sites, (*site)->key);
		site_free_paths(*site);
		free(*site);
	}
	VEC_FREE(&stale);
}

static bool was_throttled(const struct metered_container *container)
{
	const struct cgroup_limit *limit = cgroup_meter_limit(&container->meter);

	return limit && limit->throttled_periods.gained;
}

static void choose_containers(struct container_registry *registry)
{
	bool any_is_listed = false;

	HASHMAP_EACH(entry, &registry->sites) {
		const struct site *site = entry->pointer;
		bool was_sampled = site->last_window == registry->window;

		if (site->container) {
			site->container->is_referenced = true;
			site->container->is_listed |= was_sampled;
			any_is_listed |= was_sampled;
		}
		if (site->limiter) {
			site->limiter->is_referenced = true;
			site->limiter->is_listed |= was_sampled && was_throttled(site->limiter);
		}
	}
	VEC_EACH(container, &registry->meters.containers)
		(*container)->is_listed |= (*container)->is_target && !any_is_listed;
}

static struct placement placement_of(const struct site *site)
{
	if (!site->container && (site->v2.was_lost || site->v1.was_lost))
		return (struct placement){ UNKNOWN_CGROUP_NAME, NULL };
	return (struct placement){ main_location(site).path ?: "",
				   site->container ? site->container->report : NULL };
}

struct container_window *container_registry_end_window(struct container_registry *registry)
{
	struct container_window *window = container_window_new();

	refresh_sites(registry);
	container_meters_read_all(&registry->meters);
	choose_containers(registry);
	container_meters_report(&registry->meters, window);
	HASHMAP_EACH(entry, &registry->sites) {
		const struct site *site = entry->pointer;

		container_window_add_placement(window, site->id, placement_of(site));
	}
	container_meters_start_window(&registry->meters);
	registry->window++;
	return window;
}
