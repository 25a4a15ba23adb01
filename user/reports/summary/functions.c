/* The summary's table of the functions with the most self time. */
#include "reports/summary/parts.h"

#define FIGURE_COLUMNS 26

char *summary_function_name(const struct profile *profile, const struct function_cost *cost)
{
	const struct profile_function *function = &profile->functions.items[cost->function];
	const char *name = profile_text(profile, function->name),
		   *file = profile_text(profile, function->file);

	return cost->line ? xasprintf("%s (%s:%u)", name, basename(file), cost->line) : xstrdup(name);
}

static void write_table(struct summary *summary, const struct function_cost *costs, size_t count)
{
	const struct profile *profile = summary->profile;
	size_t name_columns = strlen("Hottest functions"), module_columns = 0;

	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function = &profile->functions.items[costs[i].function];
		AUTO_FREE char *name = summary_function_name(profile, &costs[i]);

		name_columns = MAX(name_columns, readable_width(name));
		module_columns = MAX(module_columns, readable_width(readable_place(profile, function)));
	}
	module_columns = module_columns ? MIN(MAX(module_columns, strlen("Module")), summary->width / 5) : 0;
	name_columns = MIN(name_columns, summary->width - FIGURE_COLUMNS - module_columns - 2);
	summary_heading(summary, "  Self %9s   Total  %-*s%s", summary_weight_title(summary),
			module_columns ? (int)name_columns : 0, "Hottest functions",
			module_columns ? "  Module" : "");
	for (const struct function_cost *cost = costs; cost < costs + count; cost++) {
		const struct profile_function *function = &profile->functions.items[cost->function];
		AUTO_FREE char *name = summary_function_name(profile, cost);
		const char *module = readable_place(profile, function);

		buffer_printf(summary->text, "%6s %9s  %6s  ",
			      readable_share(cost->self, summary->running).text,
			      readable_weight(profile, cost->self).text,
			      readable_share(cost->total, summary->running).text);
		if (*module) {
			readable_append_cell(summary->text, name, name_columns);
			buffer_puts(summary->text, "  ");
		}
		readable_append_name(summary->text, *module ? module : name,
				     *module ? module_columns : name_columns);
		buffer_putc(summary->text, '\n');
	}
}

function_costs summary_function_costs(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	AUTO_FREE double *self = xcalloc(profile->stacks.len, sizeof(*self));
	function_costs costs = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		self[total.key.stack] += total.key.state == STATE_RUNNING ? total.weight : 0;
	}
	call_tree_function_costs(profile, self, summary->view->lines, &costs);
	return costs;
}

void summary_functions(struct summary *summary, size_t rows)
{
	function_costs costs = summary_function_costs(summary);
	size_t count = 0;

	while (count < MIN(rows, costs.len) && costs.items[count].self > 0)
		count++;
	if (count)
		write_table(summary, costs.items, count);
	VEC_FREE(&costs);
}
