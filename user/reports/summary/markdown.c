/* The summary for a pull request: its verdicts and hottest functions, and the whole screen folded away. */
#include "reports/markdown.h"

#include "reports/summary/async.h"
#include "reports/summary/parts.h"
#include "reports/summary/summary.h"

#define WIDTH 100
#define MAX_ROWS 10

static void append_verdicts(const struct summary *summary, struct buffer *text)
{
	CLEANUP(buffer_free) struct buffer block = { 0 };

	VEC_EACH(verdict, &summary->verdicts) {
		AUTO_FREE char *line = xasprintf("=> %s", *verdict);

		readable_append_paragraph(&block, line, WIDTH, 3);
	}
	if (block.len)
		buffer_putc(text, '\n');
	markdown_append_block(text, buffer_text(&block));
}

static void append_functions(const struct summary *summary, struct buffer *text)
{
	const struct profile *profile = summary->profile;
	function_costs costs = summary_function_costs(summary);

	if (costs.len)
		buffer_printf(text,
			      "\n| Hottest functions | Self | %s | Total | Module |\n|---|--:|--:|--:|---|\n",
			      summary_weight_title(summary));
	for (size_t i = 0; i < MIN(costs.len, MAX_ROWS) && costs.items[i].self > 0; i++) {
		const struct function_cost *cost = &costs.items[i];
		AUTO_FREE char *name = summary_function_name(profile, cost);

		buffer_puts(text, "| ");
		markdown_append_name(text, name);
		buffer_printf(text, " | %s | %s | %s | ", readable_share(cost->self, summary->running).text,
			      readable_weight(profile, cost->self).text,
			      readable_share(cost->total, summary->running).text);
		markdown_append_name(text,
				     readable_place(profile, &profile->functions.items[cost->function]));
		buffer_puts(text, " |\n");
	}
	VEC_FREE(&costs);
}

struct error *summary_write_markdown(const struct profile *profile, const struct write_options *options,
				     struct output *out)
{
	CLEANUP(summary_free) struct summary summary = summary_of(profile, options->view);
	CLEANUP(buffer_free) struct buffer screen = { 0 };
	struct buffer *text = &out->pending;

	buffer_puts(text, profile->target ? "### ebprof: " : "### ebprof");
	markdown_append_name(text, profile_text(profile, profile->target));
	buffer_putc(text, '\n');
	append_verdicts(&summary, text);
	(summary.tasks ? task_summary_markdown : append_functions)(&summary, text);
	summary_append_screen(&summary, &(struct write_options){ options->view, .width = WIDTH }, &screen);
	buffer_puts(text, "\n<details><summary>The whole summary</summary>\n\n");
	markdown_append_block(text, buffer_text(&screen));
	buffer_puts(text, "\n</details>\n");
	return NULL;
}
