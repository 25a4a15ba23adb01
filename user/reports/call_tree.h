/* Walks over a profile's stack tree that several writers need. Weights are arrays by stack_id. */
#pragma once

#include "profile/branches.h"

/* The children of each stack as a linked list, in the order asked for. 0 ends a list. */
struct call_order {
	stack_id *first_child;
	stack_id *next_sibling;
};

enum call_sort {
	CALLS_BY_WEIGHT, /* heaviest first */
	CALLS_BY_NAME,
};

/* Leaves out the nodes that weigh nothing, or less than `min_percent` of the whole. */
void call_order_build(struct call_order *order, const struct shaped_stacks *shaped, double min_percent,
		      enum call_sort sort);
void call_order_free(struct call_order *order);

/* The node after `node` in a depth-first walk from the root, or 0 at its end. `*depth` follows the walk, and
 * is 0 at the root. */
stack_id call_order_next(const struct call_order *order, const struct profile *names, stack_id node,
			 size_t *depth);

/* For each stack, whether no stack above it has the same one of `keys`, which are below `key_count`. Adding
 * up only these counts a recursive call once. The caller frees the result. */
NEVER_NULL bool *call_tree_outermost(const struct profile *profile, const uint32_t *keys, size_t key_count);

struct function_cost {
	function_id function;
	uint32_t line;
	double self;
	double total; /* with its callees */
};

typedef VEC(struct function_cost) function_costs;

/* The functions, or their lines, that have weight in `self`, sorted by self cost, largest first. */
void call_tree_function_costs(const struct profile *profile, const double *self, bool by_line,
			      function_costs *costs);

/* The share below which the tree and the call graph leave things out. */
static inline double call_tree_min_percent(const struct view *view)
{
	return view->has_min_percent ? view->min_percent : 0.5;
}
