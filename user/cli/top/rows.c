/* Adds up a profile for each of top's panes. */
#include "cli/top/rows.h"

#include "base/hashmap.h"
#include "profile/waits.h"
#include "reports/call_tree.h"
#include "reports/readable.h"

struct group {
	const char *name; /* NULL until it is first needed */
	bool is_chosen;
	double weight;
};

struct builder {
	struct top_rows *rows;
	const struct profile *profile;
	const struct top_query *query;
	struct hashmap row_by_key; /* pane and text id, to index + 1 */
	double *by_process;
	double *by_stack;

	/* With keys to group by, their leading frames take the place of processes. */
	struct branches groups;
	uint32_t *branch_by_entry;
	struct group *by_leading;
};

static const char *keep(struct builder *builder, const char *text)
{
	return interner_text(&builder->rows->texts, interner_add(&builder->rows->texts, text));
}

/* A new row has no detail yet. */
static struct top_row *row_for(struct builder *builder, enum top_pane pane, const char *key, const char *name)
{
	top_row_list *list = &builder->rows->panes[pane];
	uint64_t id = pack_pair(pane, interner_add(&builder->rows->texts, key));

	if (!hashmap_get(&builder->row_by_key, id)) {
		VEC_PUSH(list, (struct top_row){ keep(builder, key), .name = keep(builder, name) });
		hashmap_put(&builder->row_by_key, id, list->len);
	}
	return &list->items[hashmap_get(&builder->row_by_key, id) - 1];
}

static const char *container_label(const struct profile *profile, const struct profile_process *process)
{
	const struct profile_container *container = &profile->containers.items[process->container];

	if (process->container)
		return profile_text(profile, container->name ?: container->id);
	return strcmp(profile_text(profile, process->cgroup), UNKNOWN_CGROUP_NAME) ? "[host]"
										   : UNKNOWN_CGROUP_NAME;
}

static char *container_key(const struct profile *profile, const struct profile_process *process)
{
	return xasprintf("%s %s", profile_text(profile, profile->containers.items[process->container].id),
			 container_label(profile, process));
}

static char *process_key(const struct profile *profile, const struct profile_process *process, bool by_name)
{
	return xasprintf("%u %s", by_name ? 0 : process->pid, profile_text(profile, process->name));
}

static bool is_chosen(const struct builder *builder, const struct profile_process *process)
{
	AUTO_FREE char *container = container_key(builder->profile, process);
	AUTO_FREE char *alone = process_key(builder->profile, process, false);
	AUTO_FREE char *by_name = process_key(builder->profile, process, true);

	VEC_EACH(choice, &builder->query->choices) {
		if (choice->pane == PANE_CONTAINERS && strcmp(choice->key, container) != 0)
			return false;
		if (choice->pane == PANE_PROCESSES && !builder->by_leading &&
		    strcmp(choice->key, alone) != 0 && strcmp(choice->key, by_name) != 0)
			return false;
	}
	return true;
}

static struct group *group_of(struct builder *builder, size_t entry)
{
	const struct profile *names = builder->groups.names;
	stack_id leading = builder->groups.list.items[builder->branch_by_entry[entry]].leading;
	struct group *group = &builder->by_leading[leading];
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *labels[GROUP_KEY_COUNT];
	size_t count = 0;

	if (group->name)
		return group;
	for (; leading; leading = names->stacks.items[leading].parent)
		labels[count++] = profile_text(names, profile_leaf(names, leading)->name);
	while (count--)
		buffer_printf(&name, "%s%s", labels[count], count ? " / " : "");
	group->name = keep(builder, name.len ? name.data : "[unknown]");
	group->is_chosen = true;
	VEC_EACH(choice, &builder->query->choices)
		group->is_chosen &= choice->pane != PANE_PROCESSES || !strcmp(choice->key, group->name);
	return group;
}

/* A wait counts for the program's function that waits. */
static void add_up(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	AUTO_FREE bool *chosen = xcalloc(profile->processes.len + 1, sizeof(*chosen));
	AUTO_FREE struct wait_parts *waits = wait_parts_by_stack(profile);

	for (process_id id = 0; id < profile->processes.len; id++)
		chosen[id] = is_chosen(builder, &profile->processes.items[id]);
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		process_id process = profile->threads.items[total.key.thread].process;
		struct group *group = builder->by_leading ? group_of(builder, i) : NULL;

		if (!chosen[process] || (group && !group->is_chosen))
			continue;
		if (group)
			group->weight += total.weight;

		stack_id site = total.key.state == STATE_RUNNING ? 0 : waits[total.key.stack].site;

		builder->by_process[process] += total.weight;
		builder->by_stack[site ?: total.key.stack] += total.weight;
		builder->rows->weight += total.weight;
	}
}

static void describe_container(struct builder *builder, struct top_row *row,
			       const struct profile_container *container)
{
	CLEANUP(buffer_free) struct buffer detail = { 0 };

	if (container->throttled_periods)
		buffer_printf(&detail, "throttled %llu/%llu  ",
			      (unsigned long long)container->throttled_periods,
			      (unsigned long long)container->periods);
	if (container->quota_millicores)
		buffer_printf(&detail, "quota %g  ", (double)container->quota_millicores / 1000);
	if (container->has_pressure)
		buffer_printf(&detail, "pressure %.0f%%  ",
			      100 * readable_pressure(builder->profile, container));
	buffer_puts(&detail, profile_text(builder->profile, container->pod ?: container->runtime));
	row->detail = keep(builder, buffer_text(&detail));
	row->is_alarming = container->throttled_periods > 0;
}

static void list_containers(struct builder *builder)
{
	const struct profile *profile = builder->profile;

	for (process_id id = 0; id < profile->processes.len && profile->containers.len > 1; id++) {
		const struct profile_process *process = &profile->processes.items[id];
		const struct profile_container *container = &profile->containers.items[process->container];
		AUTO_FREE char *key = container_key(profile, process);
		struct top_row *row =
			row_for(builder, PANE_CONTAINERS, key, container_label(profile, process));

		row->self += builder->by_process[id];
		if (!row->detail)
			describe_container(builder, row, container);
	}
}

static void list_processes(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	AUTO_FREE size_t *counts = xcalloc(profile->processes.len + 1, sizeof(*counts));

	for (process_id id = 0; id < profile->processes.len; id++) {
		const struct profile_process *process = &profile->processes.items[id];

		if (builder->by_process[id] <= 0)
			continue;
		AUTO_FREE char *key = process_key(profile, process, builder->query->by_name);
		struct top_row *row =
			row_for(builder, PANE_PROCESSES, key, profile_text(profile, process->name));
		size_t count = ++counts[row - builder->rows->panes[PANE_PROCESSES].items];
		AUTO_FREE char *detail = count > 1 && builder->query->by_name
						 ? xasprintf("%zu processes", count)
						 : xasprintf("%-7u %.200s", process->pid,
							     profile_text(profile, process->cmdline));

		row->self += builder->by_process[id];
		row->detail = keep(builder, detail);
	}
}

static void list_groups(struct builder *builder)
{
	for (stack_id id = 0; builder->query->shape.key_count && id < builder->groups.names->stacks.len;
	     id++) {
		const struct group *group = &builder->by_leading[id];

		if (group->weight <= 0)
			continue;

		struct top_row *row = row_for(builder, PANE_PROCESSES, group->name, group->name);

		row->self += group->weight;
		row->detail = "";
	}
}

/* `line` is 0 for the whole function. */
static struct top_row *function_row(struct builder *builder, enum top_pane pane, function_id id,
				    uint32_t line)
{
	const struct profile *profile = builder->profile;
	const struct profile_function *function = &profile->functions.items[id];
	const char *own_name = profile_text(profile, function->name);
	AUTO_FREE char *name = line ? xasprintf("%s (%s:%u)", own_name,
						basename(profile_text(profile, function->file)), line)
				    : xstrdup(own_name);
	const char *place = readable_place(profile, function);
	AUTO_FREE char *key = xasprintf("%s\n%s\n%s", name, place, profile_text(profile, function->file));
	struct top_row *row = row_for(builder, pane, key, name);

	row->detail = keep(builder, place);
	return row;
}

static void list_functions(struct builder *builder)
{
	function_costs costs = { 0 };

	call_tree_function_costs(builder->profile, builder->by_stack, builder->query->shape.lines, &costs);
	VEC_EACH(cost, &costs) {
		struct top_row *row = function_row(builder, PANE_FUNCTIONS, cost->function, cost->line);

		row->self += cost->self;
		row->total += cost->total;
	}
	VEC_FREE(&costs);
}

/* Climbs from `stack` through the chosen function and its chosen callers, over direct recursion. Returns
 * whether they are all there, and leaves `*stack` at the next caller. */
static bool climb(const struct builder *builder, const char *const *keys, stack_id *stack)
{
	const struct profile *profile = builder->profile;

	VEC_EACH(choice, &builder->query->choices) {
		if (choice->pane < PANE_FUNCTIONS)
			continue;
		const char *key = interner_text(&builder->rows->texts,
						interner_add(&builder->rows->texts, choice->key));

		while (choice->pane == PANE_FUNCTIONS && *stack &&
		       keys[profile->stacks.items[*stack].frame] != key)
			*stack = profile->stacks.items[*stack].parent;
		if (!*stack || keys[profile->stacks.items[*stack].frame] != key)
			return false;
		while (*stack && keys[profile->stacks.items[*stack].frame] == key)
			*stack = profile->stacks.items[*stack].parent;
	}
	return true;
}

static void list_callers(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	AUTO_FREE const char **keys = xcalloc(profile->frames.len, sizeof(char *));

	for (frame_id id = 0; id < profile->frames.len; id++)
		keys[id] = function_row(builder, PANE_CALLERS, profile->frames.items[id].function,
					builder->query->shape.lines ? profile->frames.items[id].line : 0)
				   ->key;
	builder->rows->weight = 0;
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id caller = id;

		if (builder->by_stack[id] <= 0 || !climb(builder, keys, &caller))
			continue;
		builder->rows->weight += builder->by_stack[id];
		if (caller)
			row_for(builder, PANE_CALLERS, keys[profile->stacks.items[caller].frame], "")->self +=
				builder->by_stack[id];
	}
}

static int by_self(const void *left, const void *right)
{
	const struct top_row *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->key, b->key);
}

static int by_total(const void *left, const void *right)
{
	const struct top_row *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: by_self(a, b);
}

static void filter_and_sort(top_row_list *list, const struct top_query *query, double whole)
{
	size_t kept = 0;

	VEC_EACH(row, list) {
		if (row->self + row->total > 0 &&
		    100 * MAX(row->self, row->total) >= query->shape.min_percent * whole &&
		    (strcasestr(row->name, query->search) || strcasestr(row->detail, query->search)))
			list->items[kept++] = *row;
	}
	list->len = kept;
	VEC_SORT(list, query->by_total ? by_total : by_self);
}

void top_rows_build(struct top_rows *rows, const struct profile *profile, const struct top_query *query)
{
	AUTO_FREE double *by_process = xcalloc(profile->processes.len + 1, sizeof(*by_process));
	AUTO_FREE double *by_stack = xcalloc(profile->stacks.len, sizeof(*by_stack));
	struct builder builder = { rows, profile, query, .by_process = by_process, .by_stack = by_stack };
	enum top_pane first = query->choices.len ? VEC_LAST(&query->choices).pane + 1 : PANE_CONTAINERS;

	top_rows_free(rows);
	if (query->shape.has_group_by) {
		builder.branch_by_entry = view_branches_by_entry(profile, &query->shape, &builder.groups);
		builder.by_leading = xcalloc(builder.groups.names->stacks.len, sizeof(struct group));
	}
	add_up(&builder);
	if (first <= PANE_CONTAINERS)
		list_containers(&builder);
	if (first <= PANE_PROCESSES)
		(builder.by_leading ? list_groups : list_processes)(&builder);
	if (first <= PANE_FUNCTIONS)
		list_functions(&builder);
	else
		list_callers(&builder);
	for (enum top_pane pane = 0; pane < PANE_COUNT; pane++)
		filter_and_sort(&rows->panes[pane], query, rows->weight);
	hashmap_free(&builder.row_by_key);
	branches_free(&builder.groups);
	free(builder.branch_by_entry);
	free(builder.by_leading);
}

void top_rows_free(struct top_rows *rows)
{
	for (enum top_pane pane = 0; pane < PANE_COUNT; pane++)
		VEC_FREE(&rows->panes[pane]);
	interner_free(&rows->texts);
	*rows = (struct top_rows){ 0 };
}
