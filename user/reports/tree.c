/* Writes the call tree, heaviest branch first. */
#include "reports/tree.h"

#include <math.h>

#include "reports/call_tree.h"
#include "reports/readable.h"

/* Deeper rows give their depth as a number, or the output would grow with the square of it. */
#define MAX_INDENTED_LEVELS 128

static void write_node(struct output *out, const struct shaped_stacks *shaped, stack_id id, size_t depth,
		       int count_columns)
{
	const struct shaped_node *node = &shaped->nodes.items[id];
	const struct profile *names = shaped->names;
	const struct profile_function *function = profile_leaf(names, id);
	const struct profile_frame *frame = profile_leaf_frame(names, id);
	double whole = shaped->nodes.items[0].total;

	output_printf(out, "%*.*f %6s %6s  %*s", count_columns, node->total == round(node->total) ? 0 : 2,
		      node->total, readable_share(node->total, whole).text,
		      node->self > 0 ? readable_share(node->self, whole).text : "",
		      2 * (int)MIN(depth - 1, MAX_INDENTED_LEVELS), "");
	if (depth - 1 > MAX_INDENTED_LEVELS)
		output_printf(out, "(%zu) ", depth);
	text_append_clean(&out->pending, profile_text(names, function->name));
	if (function->kind == KIND_KERNEL)
		output_puts(out, " [kernel]");
	if (frame->inline_depth)
		output_puts(out, " [inlined]");
	if (function->file) {
		output_puts(out, "  ");
		text_append_clean(&out->pending, profile_text(names, function->file));
	}
	if (function->file && (frame->line || node->line))
		output_printf(out, ":%u", frame->line ?: node->line);
	output_putc(out, '\n');
}

struct error *tree_write(const struct profile *profile, const struct write_options *options,
			 struct output *out)
{
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped = { 0 };
	CLEANUP(call_order_free) struct call_order order = { 0 };
	AUTO_FREE char *unit = text_clean(profile_unit_name(profile));
	size_t depth = 0;

	view_shape(profile, options->view,
		   (struct tree_request){ options->view->invert, call_tree_min_percent(options->view),
					  .lines_from = profile },
		   &shaped);
	call_order_build(&order, &shaped, call_tree_min_percent(options->view), CALLS_BY_WEIGHT);

	double digits = log10(fmax(shaped.nodes.items[0].total, 1)) + 1;
	int count_columns = (int)fmin(fmax(digits, (double)strlen(unit)), 24);

	output_printf(out, "%*s  total   self  function%s\n", count_columns, unit,
		      options->view->invert ? ", above its callers" : "");
	for (stack_id id = 0; (id = call_order_next(&order, shaped.names, id, &depth));)
		write_node(out, &shaped, id, depth, count_columns);
	return NULL;
}
