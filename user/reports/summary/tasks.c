/* The summary's tables of containers and of programs. */
#include <stdio.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "reports/summary/memory.h"

/* A container, or all processes of one name. */
struct group {
	uint32_t key; /* a container_id, or the name's string_id */
	double running;
	double waiting;
	double rank;
	size_t processes;
	string_id hottest; /* the function with the most self time */
	double hottest_weight;
};

typedef INTERNED(struct group) group_table;

struct group_function {
	uint32_t group;
	string_id name;
	double weight;
};

static int by_rank(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->key, b->key);
}

static uint32_t group_of(group_table *groups, uint32_t key)
{
	struct group group = { .key = key };

	return INTERN_BY_PREFIX(groups, &group, sizeof(key));
}

static void add_up(const struct profile *profile, bool by_container, group_table *groups)
{
	INTERNED(struct group_function) functions = { 0 };
	CLEANUP(hashmap_free) struct hashmap processes = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct profile_process *process =
			&profile->processes.items[profile->threads.items[total.key.thread].process];
		uint32_t id = group_of(groups, by_container ? process->container : process->name);
		struct group *group = &groups->items[id];
		uint64_t identity[] = { id, process->host, process->pid, process->start_ns };
		size_t known = processes.len;

		hashmap_put(&processes, hash_bytes(identity, sizeof(identity), 0), 1);
		group->processes += processes.len - known;
		*(total.key.state == STATE_RUNNING ? &group->running : &group->waiting) += total.weight;
		if (total.key.state != STATE_RUNNING || !total.key.stack)
			continue;

		struct group_function function = { id, profile_leaf(profile, total.key.stack)->name, 0 };
		uint32_t at =
			INTERN_BY_PREFIX(&functions, &function, offsetof(struct group_function, weight));

		if ((functions.items[at].weight += total.weight) > group->hottest_weight) {
			group->hottest = function.name;
			group->hottest_weight = functions.items[at].weight;
		}
	}
	INTERNED_FREE(&functions);
}

/* The innermost function of a stack of memory is mostly an allocator or memset. */
static bool has_hottest(const struct summary *summary)
{
	return summary->running > 0 && !summary_is_of_memory(summary->profile);
}

/* Ends a row that has taken `used` columns. */
static void write_hottest(struct summary *summary, const struct group *group, size_t used)
{
	struct buffer *text = summary->text;

	if (group->hottest_weight > 0 && has_hottest(summary)) {
		buffer_puts(text, "  ");
		readable_append_name(text, profile_text(summary->profile, group->hottest),
				     summary->width - used - strlen("   (100%)"));
		buffer_printf(text, " (%.0f%%)", 100 * group->hottest_weight / group->running);
	}
	while (text->data[text->len - 1] == ' ')
		buffer_truncate(text, text->len - 1);
	buffer_putc(text, '\n');
}

static void write_container(struct summary *summary, const struct group *group, size_t name_columns)
{
	const struct profile_container *container = &summary->profile->containers.items[group->key];
	AUTO_FREE char *name = readable_container(summary->profile, container);
	struct figure cores = { "-" }, quota = { "-" }, throttled = { "-" }, pressure = { "-" };
	double measured = (double)profile_container_ns(summary->profile, container);
	double sampled =
		profile_measures_cpu(summary->profile) ? group->running * summary->seconds_per_weight : 0;

	if (container->usage_ns && measured > 0)
		snprintf(cores.text, sizeof(cores.text), "%.2f", (double)container->usage_ns / measured);
	else if (summary->seconds > 0 && (container->has_cpu_figures || sampled > 0))
		snprintf(cores.text, sizeof(cores.text), "%.2f", sampled / summary->seconds);
	if (container->quota_millicores)
		snprintf(quota.text, sizeof(quota.text), "%.3g", (double)container->quota_millicores / 1000);
	if (container->throttled_periods)
		snprintf(throttled.text, sizeof(throttled.text), "%llu/%llu %.1fs",
			 (unsigned long long)container->throttled_periods,
			 (unsigned long long)container->periods, ns_to_seconds(container->throttled_ns));
	else if (container->periods)
		throttled = (struct figure){ "no" };
	if (container->has_pressure && measured > 0)
		snprintf(pressure.text, sizeof(pressure.text), "%.0f%%",
			 100 * readable_pressure(summary->profile, container));

	size_t start = summary->text->len;

	readable_append_cell(summary->text, name, name_columns);
	buffer_printf(summary->text, " %5s %5s %13s %8s", cores.text, quota.text, throttled.text,
		      pressure.text);
	write_hottest(summary, group, MIN(readable_width(summary->text->data + start), summary->width - 12));
}

void summary_containers(struct summary *summary, size_t rows)
{
	const struct profile *profile = summary->profile;
	group_table groups = { 0 };
	size_t name_columns = strlen("Container"), count = 0;

	if (profile->containers.len == 1)
		return;
	add_up(profile, true, &groups);
	for (container_id id = 1; id < profile->containers.len; id++) {
		uint32_t at = group_of(&groups, id);
		struct group *group = &groups.items[at];

		/* A throttled container uses little, and is the one to look at. */
		group->rank = 1 + group->running * summary->seconds_per_weight +
			      ns_to_seconds(profile->containers.items[id].throttled_ns);
		count++;
	}
	VEC_SORT(&groups, by_rank);
	size_t shown = count > rows ? rows - 1 : count;

	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *name =
			readable_container(profile, &profile->containers.items[groups.items[i].key]);

		name_columns = MAX(name_columns, MIN(readable_width(name), (summary->width - 44) / 2));
	}
	summary_heading(summary, "%-*s Cores Quota     Throttled Pressure  Hottest function",
			(int)name_columns, "Container");
	for (size_t i = 0; i < shown; i++)
		write_container(summary, &groups.items[i], name_columns);
	if (shown < count)
		buffer_printf(summary->text, "and %zu more\n", count - shown);
	INTERNED_FREE(&groups);
}

static void write_program(struct summary *summary, const struct group *group, const char *name,
			  size_t name_columns)
{
	size_t start = summary->text->len;
	bool is_on_cpu = summary->running > 0;

	readable_append_cell(summary->text, name, name_columns);
	buffer_printf(summary->text, " %9s %6s %9s",
		      readable_weight(summary->profile, is_on_cpu ? group->running : group->waiting).text,
		      readable_share(is_on_cpu ? group->running : group->waiting,
				     is_on_cpu ? summary->running : summary->waiting + summary->never_woke)
			      .text,
		      readable_count((double)group->processes).text);
	write_hottest(summary, group, MIN(readable_width(summary->text->data + start), summary->width - 12));
}

/* Folded stacks have no process names, and the title has all that a row says of one process's memory. */
static bool is_needless_alone(const struct summary *summary, const struct group *group)
{
	return !group->key || (summary_is_of_memory(summary->profile) && group->processes == 1);
}

void summary_programs(struct summary *summary, size_t rows)
{
	group_table groups = { 0 };
	struct group rest = { 0 };
	size_t name_columns = strlen("999 others");

	add_up(summary->profile, false, &groups);
	VEC_EACH(group, &groups)
		group->rank = summary->running > 0 ? group->running : group->waiting;
	VEC_SORT(&groups, by_rank);
	size_t shown = groups.len > rows ? rows - 1 : groups.len;

	if (groups.len == 1 && is_needless_alone(summary, groups.items))
		shown = groups.len = 0;
	for (size_t i = 0; i < groups.len; i++) {
		const struct group *group = &groups.items[i];
		size_t columns = readable_width(profile_text(summary->profile, group->key));

		if (i < shown) {
			name_columns = MAX(name_columns, MIN(columns, summary->width / 4));
			continue;
		}
		rest.running += group->running;
		rest.waiting += group->waiting;
		rest.processes += group->processes;
	}
	if (shown)
		summary_heading(summary, "%-*s %9s  Share Processes%s", (int)name_columns, "Program",
				summary->running > 0 ? summary_weight_title(summary) : "Waiting",
				has_hottest(summary) ? "  Hottest function" : "");
	for (size_t i = 0; i < shown; i++) {
		string_id name = groups.items[i].key;

		write_program(summary, &groups.items[i],
			      name ? profile_text(summary->profile, name) : "[unknown]", name_columns);
		if (!i && summary->waiting == 0 && has_hottest(summary))
			summary_commands(summary, name);
	}
	if (shown < groups.len) {
		AUTO_FREE char *name = xasprintf("%zu others", groups.len - shown);

		write_program(summary, &rest, name, name_columns);
	}
	INTERNED_FREE(&groups);
}
