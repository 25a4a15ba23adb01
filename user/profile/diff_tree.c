/* Grows one tree from the branches of all runs. */
#include "profile/diff_tree.h"

#include <math.h>

#include "profile/diff/match.h"

#define ROUNDING_ERROR 1e-12

static void add_run(struct branches *all, struct profile_diff *diff, const struct diff_input *input,
		    const struct view *view, size_t run)
{
	CLEANUP(branches_free) struct branches own;
	double scale = profile_diff_scale(diff, input, run);

	view_branches(input->runs[run], view, &own);

	AUTO_FREE stack_id *matched = diff_match_stacks(diff->paths, own.names, &diff->rebuilt);

	VEC_EACH(branch, &own.list)
		VEC_PUSH(&all->list, (struct branch){ matched[branch->leading], matched[branch->stack],
						      .weight = branch->weight * scale / 2 });
}

struct sides {
	double before;
	double after;
};

static double change_of(struct sides halves)
{
	return fabs(halves.after - halves.before) > ROUNDING_ERROR * halves.before
		       ? 2 * (halves.after - halves.before)
		       : 0;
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
		     const struct view *view, struct tree_request request)
{
	CLEANUP(branches_free) struct branches all = { .names = diff->paths };
	size_t before_count = 0;

	*tree = (struct diff_tree){ 0 };
	free(profile_take_stacks(diff->paths));
	for (size_t run = 0; run < input->run_count; run++) {
		add_run(&all, diff, input, view, run);
		before_count = run < input->before_runs ? all.list.len : before_count;
	}
	branches_grow_tree(&all, request, &tree->shaped);
	VEC_RESIZE(&tree->changes, tree->shaped.nodes.len);

	/* Each side has its own sum, so that one which never ran a node stays exactly 0. */
	AUTO_FREE struct sides *halves = xcalloc(tree->changes.len, sizeof(*halves));

	for (size_t i = 0; i < all.list.len; i++) {
		const struct branch *branch = &all.list.items[i];

		*(i < before_count ? &halves[branch->stack].before : &halves[branch->stack].after) +=
			branch->weight;
	}
	for (stack_id id = 0; id < tree->changes.len; id++)
		tree->changes.items[id].self = change_of(halves[id]);
	for (stack_id id = tree->changes.len; id-- > 0;) {
		struct sides *parent = &halves[diff->paths->stacks.items[id].parent];

		tree->shaped.nodes.items[id].total = halves[id].before + halves[id].after;
		tree->changes.items[id].total = change_of(halves[id]);
		tree->changes.items[id].verdict = verdict_of(diff, id);
		parent->before += halves[id].before;
		parent->after += halves[id].after;
	}
}

void diff_tree_free(struct diff_tree *tree)
{
	VEC_FREE(&tree->shaped.nodes);
	VEC_FREE(&tree->changes);
}
