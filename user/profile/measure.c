#include "profile/measure.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/classify/task_reasons.h"

#define CPU_TIME "CPU time"
#define WALL_TIME "wall time"
#define OFF_CPU_TIME "off-CPU time"
#define WALL_OR_OFF_CPU_TIME "wall or off-CPU time"
#define OF_TASKS " of tasks"

uint64_t profile_ns_per_weight(const struct profile *profile)
{
	if (profile->unit == UNIT_MICROSECONDS)
		return NS_PER_US;
	return profile->unit == UNIT_SAMPLES ? profile->period_ns : 0;
}

const char *profile_unit_name(const struct profile *profile)
{
	if (profile->unit == UNIT_EVENTS)
		return profile->event ? profile_text(profile, profile->event) : "events";
	return profile->unit == UNIT_MICROSECONDS ? "microseconds" : "samples";
}

/* Folded stacks of waits name no event, and their event in pprof is "time". */
static bool has_unnamed_event(const struct profile *profile)
{
	return !profile->event || !strcmp(profile_text(profile, profile->event), "time");
}

bool event_is_cpu_time(const char *event)
{
	return !strcmp(event, "cpu") || !strcmp(event, "cpu-clock") || !strcmp(event, "cpu-time") ||
	       !strcmp(event, "task-clock");
}

bool profile_measures_cpu(const struct profile *profile)
{
	const char *event = profile_text(profile, profile->event);

	if (profile->lacks_states || !profile_ns_per_weight(profile))
		return false;
	return profile->unit == UNIT_SAMPLES || has_unnamed_event(profile) || event_is_cpu_time(event) ||
	       !strcmp(event, "wall") || !strcmp(event, "off-cpu");
}

static bool has_running_time(const struct profile *profile)
{
	for (size_t i = 0; i < profile_weight_count(profile); i++)
		if (profile_weight_at(profile, i).key.state == STATE_RUNNING)
			return true;
	return false;
}

static const char *measure_of_tasks(const struct profile *profile, const char *event)
{
	if (!strcmp(event, TASK_UNNAMED_EVENT) && !has_running_time(profile))
		return WALL_OR_OFF_CPU_TIME OF_TASKS;
	return !strcmp(event, TASK_OFF_CPU_EVENT) ? OFF_CPU_TIME OF_TASKS : WALL_TIME OF_TASKS;
}

const char *profile_measure_name(const struct profile *profile)
{
	const char *event = profile_text(profile, profile->event);

	if (profile->unit == UNIT_EVENTS && profile->memory.kind == MEMORY_RESIDENT)
		return text_starts_with(event, "inuse_") ? "resident memory" : "touched memory";
	if (profile->unit == UNIT_EVENTS)
		return profile_unit_name(profile);
	if (profile_measures_tasks(profile))
		return measure_of_tasks(profile, event);
	if (profile->lacks_states)
		return !strcmp(event, "wall")       ? WALL_TIME " (without thread states)"
		       : has_unnamed_event(profile) ? "elapsed time"
						    : event;
	if (profile->unit == UNIT_SAMPLES || event_is_cpu_time(event))
		return CPU_TIME;
	if (has_unnamed_event(profile))
		return has_running_time(profile) ? WALL_TIME : WALL_OR_OFF_CPU_TIME;
	return !strcmp(event, "wall") ? WALL_TIME : !strcmp(event, "off-cpu") ? OFF_CPU_TIME : event;
}

static bool could_be(const char *name, const char *other)
{
	if (!strcmp(name, WALL_OR_OFF_CPU_TIME OF_TASKS))
		return !strcmp(other, WALL_TIME OF_TASKS) || !strcmp(other, OFF_CPU_TIME OF_TASKS);
	return !strcmp(name, WALL_OR_OFF_CPU_TIME) &&
	       (!strcmp(other, WALL_TIME) || !strcmp(other, OFF_CPU_TIME));
}

const char *measure_common_name(const char *a, const char *b)
{
	return could_be(a, b) ? b : could_be(b, a) || !strcmp(a, b) ? a : NULL;
}

uint64_t profile_recorded_ns(const struct profile *profile)
{
	return profile->recorded.len ? time_ranges_length(&profile->recorded) : profile->duration_ns;
}

double profile_recorded_seconds(const struct profile *profile)
{
	return ns_to_seconds(profile_recorded_ns(profile));
}

uint64_t profile_container_ns(const struct profile *profile, const struct profile_container *container)
{
	return container->measured_ns ?: profile_recorded_ns(profile);
}

double profile_container_share(const struct profile *profile, const struct profile_container *container,
			       uint64_t ns)
{
	uint64_t measured_ns = profile_container_ns(profile, container);

	return measured_ns ? MIN((double)ns / (double)measured_ns, 1) : 0;
}

uint64_t time_ranges_length(const time_ranges *ranges)
{
	uint64_t sum = 0;

	VEC_EACH(range, ranges)
		sum += range->end_ns - range->start_ns;
	return sum;
}

static int by_start(const void *left, const void *right)
{
	const struct time_range *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns);
}

void time_ranges_unite(time_ranges *ranges, time_ranges *repeats)
{
	size_t kept = 0;

	VEC_SORT(ranges, by_start);
	VEC_EACH(range, ranges) {
		if (!kept || range->start_ns > ranges->items[kept - 1].end_ns) {
			ranges->items[kept++] = *range;
			continue;
		}

		struct time_range *last = &ranges->items[kept - 1];

		if (repeats && range->start_ns < last->end_ns)
			VEC_PUSH(repeats,
				 (struct time_range){ range->start_ns, MIN(range->end_ns, last->end_ns) });
		last->end_ns = MAX(last->end_ns, range->end_ns);
	}
	ranges->len = kept;
}

void time_ranges_intersect(const time_ranges *a, const time_ranges *b, time_ranges *both)
{
	for (size_t i = 0, j = 0; i < a->len && j < b->len;) {
		struct time_range common = { MAX(a->items[i].start_ns, b->items[j].start_ns),
					     MIN(a->items[i].end_ns, b->items[j].end_ns) };

		if (common.start_ns < common.end_ns)
			VEC_PUSH(both, common);
		if (a->items[i].end_ns < b->items[j].end_ns)
			i++;
		else
			j++;
	}
}
