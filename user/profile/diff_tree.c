/* Shapes each run as any other profile, then lays the shapes over one another. */
#include "profile/diff_tree.h"

#include "profile/diff_match.h"

static void add_run(struct diff_tree *tree, struct profile_diff *diff, const struct diff_input *input,
		    const struct view *view, size_t run)
{
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped = { 0 };
	double scale = profile_diff_scale(diff, input, run);

	view_shape(input->runs[run], view, &shaped);

	AUTO_FREE stack_id *matched =
		diff_match_stacks(diff->paths, shaped.names, input->runs, input->run_count);

	VEC_RESIZE(&tree->shaped.nodes, diff->paths->stacks.len);
	VEC_RESIZE(&tree->changes, diff->paths->stacks.len);
	for (stack_id id = 0; id < shaped.nodes.len; id++) {
		double weight = shaped.nodes.items[id].self * scale;

		tree->shaped.nodes.items[matched[id]].self += weight / 2;
		tree->changes.items[matched[id]].self += run < input->before_runs ? -weight : weight;
	}
}

static int sign_of(const struct change *change)
{
	return (change->low > 0) - (change->high < 0);
}

static int verdict_of(const struct profile_diff *diff, stack_id id)
{
	if (!id)
		return sign_of(&diff->whole);

	size_t function = profile_leaf(diff->paths, id) - diff->paths->functions.items;

	if (function >= diff->functions.len)
		return 0;
	return sign_of(&diff->functions.items[function].total)
		       ?: sign_of(&diff->functions.items[function].self);
}

void diff_tree_build(struct diff_tree *tree, struct profile_diff *diff, const struct diff_input *input,
		     const struct view *view)
{
	*tree = (struct diff_tree){ .shaped.names = diff->paths };
	for (size_t run = 0; run < input->run_count; run++)
		add_run(tree, diff, input, view, run);
	for (stack_id id = tree->changes.len; id-- > 0;) {
		struct shaped_node *node = &tree->shaped.nodes.items[id];
		struct node_change *change = &tree->changes.items[id];
		stack_id parent = diff->paths->stacks.items[id].parent;

		node->total += node->self;
		change->total += change->self;
		change->verdict = verdict_of(diff, id);
		if (id) {
			tree->shaped.nodes.items[parent].total += node->total;
			tree->changes.items[parent].total += change->total;
		}
	}
}

void diff_tree_free(struct diff_tree *tree)
{
	VEC_FREE(&tree->shaped.nodes);
	VEC_FREE(&tree->changes);
}
