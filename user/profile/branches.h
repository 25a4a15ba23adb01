/*
 * The second step of a view. A branch is a run of leading frames, a stack and a weight. The branches of a
 * profile take no more room than the profile. Their call tree can take its square, because each run of
 * leading frames, and when inverted each leaf, starts a copy of its stacks. So a writer either works on the
 * branches, or grows only the part of the tree that it shows.
 */
#pragma once

#include "profile/view.h"

#define LEFT_OUT_FRAME_NAME "[more frames, left out]"

struct branch {
	stack_id leading;
	stack_id stack;  /* from the root, not from `leading` */
	stack_id source; /* the stack in the profile that it came from */
	double weight;
};

/*
 * `names` has the unit, period and other facts of its source, but no samples. Its frames have no addresses,
 * an inline depth of 0 or 1, and lines only under `lines`. Its stacks are in the order in which `list` first
 * uses them, after those of leading frames.
 */
struct branches {
	struct profile *names;
	VEC(struct branch) list;
};

/*
 * Applies the view's keys and `lines`. The keys give leading frames of KIND_LABEL. A key that the profile has
 * no data for (the process, in a profile read from folded stacks) gives no frame.
 */
void view_branches(const struct profile *profile, const struct view *view, struct branches *branches);
void branches_free(struct branches *branches);

/* The same, and returns each entry's position in `list`, for the caller to free. See profile_weight_at(). */
NEVER_NULL uint32_t *view_branches_by_entry(const struct profile *profile, const struct view *view,
					    struct branches *branches);

/* Returns the new stack for `frame` below `parent`, which is a new stack too. */
typedef stack_id branch_step(void *context, struct profile *names, stack_id parent, frame_id frame);

/* Builds the stacks again, one frame at a time, so that frames can be dropped or made equal. */
void branches_rebuild(struct branches *branches, branch_step *step, void *context);

/* Finds the caller of a stack at any depth, in logarithmic time. */
struct ancestry {
	const struct profile_stack *stacks;
	uint32_t *depths;
	stack_id *jumps;
};

void ancestry_build(struct ancestry *ancestry, const struct profile *profile);
void ancestry_free(struct ancestry *ancestry);

/* Frame `index` of a stack, counted from its root or from its leaf. */
frame_id ancestry_frame(const struct ancestry *ancestry, stack_id stack, size_t index, bool from_leaf);

/* A branch's path is its leading frames, then its stack, which is reversed if `invert` is set. */
struct branch_order {
	const struct branches *branches;
	bool invert;
	struct ancestry ancestry;
	uint32_t *sorted; /* positions in `list`, by path: frame by frame, by their ids, and shorter first */
};

/* It reads no frame, so a frame's id may be any number that gives the wanted order. */
void branch_order_build(struct branch_order *order, const struct branches *branches, bool invert);
void branch_order_free(struct branch_order *order);
size_t branch_path_length(const struct branch_order *order, const struct branch *branch);
frame_id branch_path_frame(const struct branch_order *order, const struct branch *branch, size_t index);
int branch_path_compare(const struct branch_order *order, const struct branch *a, const struct branch *b);

struct shaped_node {
	double self;   /* the weight of the paths that end here */
	double total;  /* with all below, pruned or not */
	uint32_t line; /* where in its function most of that weight was, or 0 */
};

/*
 * A call tree: `names->stacks`, with node 0 as the root above all paths. nodes[0].total is the profile's
 * total, and nodes[0].self the weight of empty paths. Each child of a node is one function (or line).
 */
struct shaped_stacks {
	struct profile *names;
	VEC(struct shaped_node) nodes; /* by stack id */
};

/* Zero asks for the whole tree, upright. */
struct tree_request {
	bool invert;
	double min_percent; /* lighter nodes are pruned */

	/*
	 * If not 0, the tree has about this many nodes at most, plus a few for each branch and stack. Deep
	 * and light nodes give way first, to one called LEFT_OUT_FRAME_NAME.
	 */
	size_t spare_nodes;
	bool marks_pruned;                /* what `min_percent` prunes gives way to that node too */
	const struct profile *lines_from; /* the branches' source, to fill in `line`; or NULL */
};

/* Replaces the stacks of `names` by the tree, and moves `names` to `shaped`. Each branch's `stack` becomes
 * the last node of its path that is in the tree. */
void branches_grow_tree(struct branches *branches, struct tree_request request, struct shaped_stacks *shaped);

/* view_branches(), then branches_grow_tree(). */
void view_shape(const struct profile *profile, const struct view *view, struct tree_request request,
		struct shaped_stacks *shaped);
void shaped_stacks_free(struct shaped_stacks *shaped);
