/* Keeps a meter for each container, through restarts and exits. */
#include "containers/meters.h"

#include "base/clock.h"
#include "host/cgroup/tree.h"

#define READINGS_PER_POLL 8

static bool is_alive(const struct metered_container *container)
{
	return !container->is_replaced &&
	       cgroup_id_of_path(container->hierarchy, container->path) == container->cgroup_id;
}

static void take_full_reading(const struct container_meters *meters, struct metered_container *container)
{
	cgroup_meter_find_limits(&container->meter, meters->cgroups, container->path);
	cgroup_meter_read(&container->meter, meters->cgroups, container->path);
	cgroup_memory_read(&container->memory, meters->cgroups, container->path,
			   container->meter.counts_from_birth);
}

static struct metered_container *find(const struct container_meters *meters, const char *path)
{
	VEC_EACH(container, &meters->containers) {
		if (!(*container)->is_replaced && strcmp((*container)->path, path) == 0)
			return *container;
	}
	return NULL;
}

/* A container that restarts gets a new cgroup at the same path, and stays one container. */
static bool follow_restart(const struct container_meters *meters, struct metered_container *container,
			   const struct container_identity *identity)
{
	uint64_t id = cgroup_id_of_path(container->hierarchy, container->path);

	if (!id || id == container->cgroup_id)
		return true;
	if (strcmp(container->identity.name, identity->name) != 0 ||
	    strcmp(container->identity.id, identity->id) != 0) {
		container->is_replaced = true;
		return false;
	}
	container->cgroup_id = id;
	cgroup_meter_note_rebirth(&container->meter, container->path);
	cgroup_memory_note_rebirth(&container->memory);
	take_full_reading(meters, container);
	return true;
}

struct metered_container *container_meters_get(struct container_meters *meters,
					       const struct cgroup_hierarchy *hierarchy, const char *path,
					       const struct container_identity *identity)
{
	AUTO_FREE char *own_path = xstrndup(path, identity->path_len);
	struct metered_container *container = find(meters, own_path);

	if (container && follow_restart(meters, container, identity)) {
		if (identity->kind > container->identity.kind)
			container->identity = *identity;
		return container;
	}

	uint64_t id = cgroup_id_of_path(hierarchy, own_path);

	container = NEW(struct metered_container);
	*container = (struct metered_container){
		.identity = *identity, .path = TAKE(own_path), .hierarchy = hierarchy, .cgroup_id = id
	};
	container->meter.counts_from_birth =
		(hierarchy == meters->cgroups->v2 && id > meters->newest_v2_id) ||
		(hierarchy == meters->cgroups->v1_cpu && id > meters->newest_v1_id);
	take_full_reading(meters, container);
	VEC_PUSH(&meters->containers, container);
	return container;
}

void container_meters_poll(struct container_meters *meters)
{
	size_t readings = 0;

	for (size_t i = 0; i < meters->containers.len && readings < READINGS_PER_POLL; i++) {
		struct metered_container *container =
			meters->containers.items[meters->next_to_poll++ % meters->containers.len];

		if (!container->has_run && !container->is_watched)
			continue;
		readings++;
		if (!is_alive(container)) {
			container->has_run = container->is_watched = false;
			continue;
		}
		if (container->has_run)
			cgroup_meter_read(&container->meter, meters->cgroups, container->path);
		cgroup_memory_poll(&container->memory, meters->cgroups, container->path,
				   container->meter.counts_from_birth);
	}
}

void container_meters_read_all(struct container_meters *meters)
{
	VEC_EACH(container, &meters->containers) {
		if (is_alive(*container))
			take_full_reading(meters, *container);
	}
}

static struct container_memory memory_of(const struct cgroup_memory_meter *meter)
{
	uint64_t taken = meter->used_bytes + meter->others_bytes;

	if (!meter->read_ns)
		return (struct container_memory){ 0 };
	return (struct container_memory){
		.read_unix_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - meter->read_ns),
		.used_bytes = meter->used_bytes,
		.limit_bytes = meter->limit_bytes,
		.free_bytes = meter->limit_bytes - MIN(taken, meter->limit_bytes),
		.growth_per_minute = memory_steady_growth(meter->history, meter->history_len),
		.oom_kills = meter->oom_kills.gained,
		.pressure_ns = meter->pressure_ns.gained,
		.io_pressure_ns = meter->io_pressure_ns.gained,
		.has_pressure = meter->pressure_ns.has_last,
	};
}

static struct container_figures figures_of(const struct metered_container *container)
{
	const struct cgroup_meter *meter = &container->meter;
	const struct cgroup_limit *limit = cgroup_meter_limit(meter);
	struct container_figures figures = { .usage_ns = meter->usage_ns.gained,
					     .pressure_ns = meter->pressure_ns.gained,
					     .has_cpu_figures = meter->usage_ns.has_last || limit,
					     .has_pressure = meter->pressure_ns.has_last,
					     .memory = memory_of(&container->memory) };

	if (limit) {
		figures.quota_millicores = limit->quota_millicores;
		figures.periods = limit->periods.gained;
		figures.throttled_periods = limit->throttled_periods.gained;
		figures.throttled_ns = limit->throttled_ns.gained;
	}
	return figures;
}

void container_meters_report(struct container_meters *meters, struct container_window *window)
{
	VEC_EACH(entry, &meters->containers) {
		struct metered_container *container = *entry;
		const struct container_identity *identity = &container->identity;
		struct container_report report = { identity->name,          identity->id,
						   identity->runtime,       identity->pod,
						   identity->pod_namespace, figures_of(container) };

		if (container->is_referenced || container->is_listed)
			container->report =
				container_window_add_container(window, &report, container->is_listed);
	}
}

static bool note_newest(void *context, const char *path, uint64_t id)
{
	uint64_t *newest = context;

	(void)path;
	*newest = MAX(*newest, id);
	return true;
}

static void container_free(struct metered_container *container)
{
	free(container->path);
	free(container);
}

void container_meters_start_window(struct container_meters *meters)
{
	size_t kept = 0;

	VEC_EACH(entry, &meters->containers) {
		struct metered_container *container = *entry;

		if (!container->is_referenced && !is_alive(container)) {
			container_free(container);
			continue;
		}
		container->has_run = container->is_referenced = container->is_listed = false;
		container->report = NULL;
		cgroup_meter_start_window(&container->meter);
		cgroup_memory_start_window(&container->memory);
		meters->containers.items[kept++] = container;
	}
	meters->containers.len = kept;
	cgroup_walk(meters->cgroups->v2, NULL, note_newest, &meters->newest_v2_id);
	cgroup_walk(meters->cgroups->v1_cpu, NULL, note_newest, &meters->newest_v1_id);
}

void container_meters_free(struct container_meters *meters)
{
	VEC_EACH(container, &meters->containers)
		container_free(*container);
	VEC_FREE(&meters->containers);
}
