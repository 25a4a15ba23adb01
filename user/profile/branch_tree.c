/*
 * Grows a call tree from its root. A node is a run of the sorted branches, so what is pruned costs nothing.
 */
#include <float.h>

#include "profile/branches.h"

#define NODES_PER_ENTRY 4    /* the limit's allowance for each branch and each stack */
#define ROUNDING_MARGIN 1e-9 /* of the whole. Sums are rounded, and writers compare the totals again */

/* Finding lines exactly takes a step for each branch in each node. Beyond so many, nodes take a sample. */
#define MAX_EXACT_LINE_STEPS (1 << 24)
#define LINE_SAMPLES 64

struct node {
	uint32_t parent;
	frame_id frame;
	uint32_t depth;
	uint32_t first; /* its run of `order.sorted` */
	uint32_t end;
	uint32_t oldest; /* the lowest position in the list of any branch in that run */
	stack_id id;     /* in the finished tree */
	uint32_t line;
	bool is_past_leading;
	double self;
	double total;
};

struct open_node {
	double priority;
	uint32_t node;
};

struct grower {
	struct branches *branches;
	struct branch_order order;
	double *weight_before; /* by position in `order.sorted` */
	double min_weight;
	bool marks_pruned;
	VEC(struct node) nodes;     /* parents come first */
	VEC(struct open_node) open; /* a heap of those whose children are not yet known */
	uint32_t *last_nodes;       /* by position in the list */
};

static const struct branch *branch_at(const struct grower *grower, size_t position)
{
	return &grower->branches->list.items[grower->order.sorted[position]];
}

static void push_open(struct grower *grower, struct open_node added)
{
	size_t at = grower->open.len;

	VEC_PUSH(&grower->open, added);
	for (; at && grower->open.items[(at - 1) / 2].priority < added.priority; at = (at - 1) / 2)
		grower->open.items[at] = grower->open.items[(at - 1) / 2];
	grower->open.items[at] = added;
}

static uint32_t pop_open(struct grower *grower)
{
	struct open_node *heap = grower->open.items, top = heap[0], moved = heap[--grower->open.len];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < grower->open.len; at = child) {
		child += child + 1 < grower->open.len && heap[child + 1].priority > heap[child].priority;
		if (heap[child].priority <= moved.priority)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
	return top.node;
}

/* Gives a run of branches to the last node that they reach. Each branch is settled once. */
static void settle(struct grower *grower, uint32_t index, size_t first, size_t end, bool is_self)
{
	struct node *node = &grower->nodes.items[index];

	for (size_t at = first; at < end; at++) {
		*(is_self ? &node->self : &node->total) += branch_at(grower, at)->weight;
		node->oldest = MIN(node->oldest, grower->order.sorted[at]);
		grower->last_nodes[grower->order.sorted[at]] = index;
	}
}

static uint32_t add_node(struct grower *grower, uint32_t parent, frame_id frame, size_t first, size_t end)
{
	VEC_PUSH(&grower->nodes, (struct node){ parent, frame, grower->nodes.items[parent].depth + 1, first,
						end, .oldest = UINT32_MAX });
	return grower->nodes.len - 1;
}

/* Settles the branches that end in the node, and returns the position of the first that goes on. */
static size_t settle_self(struct grower *grower, uint32_t index)
{
	const struct node *node = &grower->nodes.items[index];
	size_t at = node->first;

	while (at < node->end && branch_path_length(&grower->order, branch_at(grower, at)) == node->depth)
		at++;
	settle(grower, index, node->first, at, true);
	return at;
}

/* The end of the run from `first` whose paths have `frame` at `depth`. Mostly it is the whole rest. */
static size_t end_of_child(const struct grower *grower, size_t first, size_t end, size_t depth,
			   frame_id frame)
{
	for (size_t probe = end - 1; first + 1 < end; probe = first + (end - first) / 2) {
		if (branch_path_frame(&grower->order, branch_at(grower, probe), depth) == frame)
			first = probe;
		else
			end = probe;
	}
	return end;
}

static uint32_t add_marker(struct grower *grower, uint32_t parent)
{
	return add_node(grower, parent, profile_label(grower->branches->names, LEFT_OUT_FRAME_NAME), 0, 0);
}

static void add_children(struct grower *grower, uint32_t index)
{
	uint32_t marker = 0;
	size_t depth = grower->nodes.items[index].depth, node_end = grower->nodes.items[index].end;

	for (size_t first = settle_self(grower, index), end; first < node_end; first = end) {
		frame_id frame = branch_path_frame(&grower->order, branch_at(grower, first), depth);

		end = end_of_child(grower, first, node_end, depth, frame);

		double weight = grower->weight_before[end] - grower->weight_before[first];

		if (weight < grower->min_weight && grower->marks_pruned && !marker)
			marker = add_marker(grower, index);
		if (weight < grower->min_weight)
			settle(grower, marker ?: index, first, end, grower->marks_pruned);
		else
			push_open(grower, (struct open_node){ weight / (double)(depth + 1),
							      add_node(grower, index, frame, first, end) });
	}
}

static void leave_children_out(struct grower *grower, uint32_t index)
{
	size_t first = settle_self(grower, index), end = grower->nodes.items[index].end;

	if (first < end)
		settle(grower, add_marker(grower, index), first, end, true);
}

static void grow(struct grower *grower, size_t spare_nodes)
{
	const struct branches *branches = grower->branches;
	size_t max_nodes = spare_nodes + NODES_PER_ENTRY * (branches->list.len + branches->names->stacks.len);

	VEC_PUSH(&grower->nodes, (struct node){ .end = branches->list.len, .oldest = UINT32_MAX });
	add_children(grower, 0);
	while (grower->open.len) {
		if (spare_nodes && grower->nodes.len >= max_nodes)
			leave_children_out(grower, pop_open(grower));
		else
			add_children(grower, pop_open(grower));
	}
	for (size_t index = grower->nodes.len; index--;) {
		struct node *node = &grower->nodes.items[index], *parent = &grower->nodes.items[node->parent];

		node->total += node->self;
		parent->total += index ? node->total : 0;
		parent->oldest = MIN(parent->oldest, node->oldest);
	}
}

struct line_weight {
	uint32_t line;
	double weight;
};

struct line_finder {
	const struct profile *source;
	struct ancestry ancestry;
	INTERNED(struct line_weight) lines;
};

static void weigh_line(const struct grower *grower, struct line_finder *finder, const struct node *node,
		       const struct branch *branch, double weight)
{
	size_t leading = grower->order.ancestry.depths[branch->leading];

	if (node->depth <= leading)
		return;

	frame_id frame = ancestry_frame(&finder->ancestry, branch->source, node->depth - leading - 1,
					grower->order.invert);
	struct line_weight line = { finder->source->frames.items[frame].line, 0 };
	uint32_t id = INTERN_BY_PREFIX(&finder->lines, &line, sizeof(line.line));

	finder->lines.items[id].weight += line.line ? weight : 0;
}

/* The branch that lies `share` of the way through a node's weight. */
static const struct branch *branch_at_share(const struct grower *grower, const struct node *node,
					    double share)
{
	size_t first = node->first, end = node->end;
	double wanted = (1 - share) * grower->weight_before[first] + share * grower->weight_before[end];

	while (first + 1 < end) {
		size_t middle = first + (end - first) / 2;

		*(grower->weight_before[middle] <= wanted ? &first : &end) = middle;
	}
	return branch_at(grower, first);
}

static void find_lines(struct grower *grower, const struct profile *source)
{
	const struct profile *names = grower->branches->names;
	struct line_finder finder = { .source = source };
	size_t steps = 0;

	ancestry_build(&finder.ancestry, source);
	VEC_EACH(node, &grower->nodes)
		steps += node->end - node->first;
	VEC_EACH(node, &grower->nodes) {
		bool is_exact = steps <= MAX_EXACT_LINE_STEPS || node->end - node->first <= LINE_SAMPLES;
		double heaviest = 0;

		if (!node->depth || !names->functions.items[names->frames.items[node->frame].function].file)
			continue;
		for (size_t at = node->first; is_exact && at < node->end; at++)
			weigh_line(grower, &finder, node, branch_at(grower, at),
				   branch_at(grower, at)->weight);
		for (int i = 0; !is_exact && i < LINE_SAMPLES; i++)
			weigh_line(grower, &finder, node,
				   branch_at_share(grower, node, (i + 0.5) / LINE_SAMPLES), 1);
		VEC_EACH(line, &finder.lines) {
			if (line->weight > heaviest ||
			    (line->weight == heaviest && line->line && line->line < node->line)) {
				heaviest = line->weight;
				node->line = line->line;
			}
		}
		INTERNED_FREE(&finder.lines);
	}
	ancestry_free(&finder.ancestry);
}

static int by_first_use(const void *left, const void *right, void *nodes)
{
	const struct node *a = (const struct node *)nodes + *(const uint32_t *)left;
	const struct node *b = (const struct node *)nodes + *(const uint32_t *)right;
	int order = COMPARE(a->is_past_leading, b->is_past_leading) ?: COMPARE(a->oldest, b->oldest);

	return order ?: COMPARE(a->depth, b->depth);
}

/*
 * Ids go by first use, leading frames first. Writers break ties by id, so pruning must not change the order.
 */
static void number_nodes(struct grower *grower, struct shaped_stacks *shaped)
{
	struct node *nodes = grower->nodes.items;
	size_t count = grower->nodes.len - 1;
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));

	for (size_t i = 1; i <= count; i++) {
		stack_id leading = grower->branches->list.items[nodes[i].oldest].leading;

		nodes[i].is_past_leading = nodes[nodes[i].parent].is_past_leading ||
					   nodes[i].depth > grower->order.ancestry.depths[leading];
		order[i - 1] = i;
	}
	qsort_r(order, count, sizeof(*order), by_first_use, nodes);
	free(profile_take_stacks(shaped->names));
	VEC_RESIZE(&shaped->nodes, count + 1);
	for (size_t i = 0; i < count; i++) {
		struct node *node = &nodes[order[i]];

		node->id = profile_stack(shaped->names, nodes[node->parent].id, node->frame);
	}
	/* A profile that was pruned before has a marker of its own, which becomes one node with ours. */
	VEC_EACH(node, &grower->nodes) {
		shaped->nodes.items[node->id].self += node->self;
		shaped->nodes.items[node->id].total += node->total;
		shaped->nodes.items[node->id].line = node->line;
	}
	shaped->nodes.len = shaped->names->stacks.len;
}

void branches_grow_tree(struct branches *branches, struct tree_request request, struct shaped_stacks *shaped)
{
	size_t count = branches->list.len;
	AUTO_FREE double *weight_before = xcalloc(count + 1, sizeof(*weight_before));
	AUTO_FREE uint32_t *last_nodes = xcalloc(count, sizeof(*last_nodes));
	struct grower grower = { branches, .weight_before = weight_before, .last_nodes = last_nodes };

	grower.marks_pruned = request.marks_pruned;
	branch_order_build(&grower.order, branches, request.invert);
	for (size_t at = 0; at < count; at++)
		weight_before[at + 1] = weight_before[at] + branch_at(&grower, at)->weight;
	grower.min_weight = weight_before[count] * (request.min_percent / 100 - ROUNDING_MARGIN);
	if (request.min_percent > 0)
		grower.min_weight = MAX(grower.min_weight, DBL_MIN);
	grow(&grower, request.spare_nodes);
	if (request.lines_from)
		find_lines(&grower, request.lines_from);
	*shaped = (struct shaped_stacks){ .names = TAKE(branches->names) };
	number_nodes(&grower, shaped);
	for (size_t i = 0; i < count; i++)
		branches->list.items[i].stack = grower.nodes.items[last_nodes[i]].id;
	branch_order_free(&grower.order);
	VEC_FREE(&grower.nodes);
	VEC_FREE(&grower.open);
}

void view_shape(const struct profile *profile, const struct view *view, struct tree_request request,
		struct shaped_stacks *shaped)
{
	CLEANUP(branches_free) struct branches branches;

	view_branches(profile, view, &branches);
	branches_grow_tree(&branches, request, shaped);
}

void shaped_stacks_free(struct shaped_stacks *shaped)
{
	profile_free(TAKE(shaped->names));
	VEC_FREE(&shaped->nodes);
}
