/* The call tree of a diff, for its flame graphs. */
#pragma once

#include "profile/branches.h"
#include "profile/diff/diff.h"

/* After minus before. */
struct node_change {
	double self; /* with what was pruned below it */
	double total;
	/* the sign of the change in the node's function as a whole, or 0 if that is within noise */
	int verdict;
};

/* A node weighs the mean of the two sides, so that code which only one of them ran still shows. */
struct diff_tree {
	struct shaped_stacks shaped; /* its names are the diff's paths, borrowed */
	VEC(struct node_change) changes;
};

/* Replaces the stacks of the diff's paths by the tree. */
void diff_tree_build(struct diff_tree *tree, struct profile_diff *diff, const struct diff_input *input,
		     const struct view *view, struct tree_request request);
void diff_tree_free(struct diff_tree *tree);
