/* The summary's table of the program's own functions, each with the time of the libraries that it calls. */
#include "reports/summary/parts.h"
#include "reports/summary/tally.h"

#define MIN_LIBRARY_SHARE 0.3 /* below this, the table of hottest functions says the same */
/* below the outermost own function alone, which then only starts a library */
#define MAX_LAUNCHER_SHARE 0.8
#define MIN_SHARE 0.05
#define MIN_CALLEE_SHARE 0.4 /* of a row */
#define FIGURE_COLUMNS 18

/* For each stack, the first named frame after its innermost frame of the program's own; or 0. */
static stack_id *find_callees(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	stack_id *callees = xcalloc(profile->stacks.len, sizeof(*callees));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		if (summary->own_frames[id] && summary->own_frames[id] != id)
			callees[id] = callees[profile->stacks.items[id].parent]
					      ?: summary_link(summary, id).is_unnamed ? 0
										      : id;
	}
	return callees;
}

static const struct profile_frame *own_frame(const struct summary *summary, stack_id stack)
{
	const struct profile *profile = summary->profile;

	return profile_leaf_frame(profile, summary->own_frames[stack]);
}

/* Writes the function, and the call and line that most of its time is in, if one stands out. */
static void write_row(struct summary *summary, const stack_id *callees, const struct tally_entry *row)
{
	const struct profile *profile = summary->profile;
	const struct profile_function *function = &profile->functions.items[row->key];
	CLEANUP(tally_free) struct tally calls = { 0 }, lines = { 0 };
	CLEANUP(buffer_free) struct buffer place = { 0 };
	size_t room = summary->width - FIGURE_COLUMNS;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		stack_id stack = total.key.stack;

		if (total.key.state != STATE_RUNNING || !summary->own_frames[stack] ||
		    own_frame(summary, stack)->function != row->key)
			continue;
		tally_add(&lines, own_frame(summary, stack)->line, total.weight);
		if (callees[stack])
			tally_add(&calls, profile_leaf(profile, callees[stack])->name, total.weight);
	}
	tally_sort(&calls);
	tally_sort(&lines);
	if (function->file && lines.len && lines.items[0].key &&
	    lines.items[0].weight >= MIN_CALLEE_SHARE * row->weight) {
		buffer_puts(&place, " (");
		readable_append_name(&place, basename(profile_text(profile, function->file)), room / 6);
		buffer_printf(&place, ":%u)", (unsigned int)lines.items[0].key);
	}
	if (calls.len && calls.items[0].weight >= MIN_CALLEE_SHARE * row->weight) {
		buffer_printf(&place, ", %.0f%% in ", 100 * calls.items[0].weight / summary->running);
		readable_append_name(&place, profile_text(profile, calls.items[0].key), 2 * room / 5 + 2);
	}
	buffer_printf(summary->text, "%6s %9s  ", readable_share(row->weight, summary->running).text,
		      readable_weight(profile, row->weight).text);
	readable_append_name(summary->text, profile_text(profile, function->name),
			     room - MIN(readable_width(buffer_text(&place)), room));
	buffer_printf(summary->text, "%s\n", buffer_text(&place));
}

void summary_own_code(struct summary *summary, size_t rows)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally functions = { 0 };
	double in_libraries = 0, in_launchers = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		stack_id own = summary->own_frames[total.key.stack];

		if (total.key.state != STATE_RUNNING || !own || summary_link(summary, own).is_unnamed)
			continue;
		tally_add(&functions, own_frame(summary, total.key.stack)->function, total.weight);
		in_libraries += own == total.key.stack ? 0 : total.weight;
		in_launchers += summary->own_frames[profile->stacks.items[own].parent] ? 0 : total.weight;
	}
	tally_sort(&functions);

	size_t count = 0;

	while (count < MIN(rows, functions.len) &&
	       functions.items[count].weight > MIN_SHARE * summary->running)
		count++;
	if (!count || in_libraries < MIN_LIBRARY_SHARE * summary->running ||
	    in_launchers > MAX_LAUNCHER_SHARE * summary->running)
		return;

	AUTO_FREE stack_id *callees = find_callees(summary);

	summary_heading(summary, " Share %9s  Own code, with the libraries that it calls",
			summary_weight_title(summary));
	for (size_t i = 0; i < count; i++)
		write_row(summary, callees, &functions.items[i]);
}
