/* Sorts branches by their paths, without writing any path out. */
#include "profile/branches.h"

/* Each stack has one jump upwards. Their lengths are those of a skew-binary number (Myers, 1983). */
void ancestry_build(struct ancestry *ancestry, const struct profile *profile)
{
	uint32_t *depths = xcalloc(profile->stacks.len, sizeof(*depths));
	stack_id *jumps = xcalloc(profile->stacks.len, sizeof(*jumps));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent, up = jumps[parent];

		depths[id] = depths[parent] + 1;
		jumps[id] =
			depths[parent] - depths[up] == depths[up] - depths[jumps[up]] ? jumps[up] : parent;
	}
	*ancestry = (struct ancestry){ profile->stacks.items, depths, jumps };
}

void ancestry_free(struct ancestry *ancestry)
{
	free(TAKE(ancestry->depths));
	free(TAKE(ancestry->jumps));
}

frame_id ancestry_frame(const struct ancestry *ancestry, stack_id stack, size_t index, bool from_leaf)
{
	size_t depth = from_leaf ? ancestry->depths[stack] - index : index + 1;

	while (ancestry->depths[stack] > depth) {
		stack_id jump = ancestry->jumps[stack];

		stack = ancestry->depths[jump] >= depth ? jump : ancestry->stacks[stack].parent;
	}
	return ancestry->stacks[stack].frame;
}

size_t branch_path_length(const struct branch_order *order, const struct branch *branch)
{
	return (size_t)order->ancestry.depths[branch->leading] + order->ancestry.depths[branch->stack];
}

frame_id branch_path_frame(const struct branch_order *order, const struct branch *branch, size_t index)
{
	size_t leading = order->ancestry.depths[branch->leading];

	if (index < leading)
		return ancestry_frame(&order->ancestry, branch->leading, index, false);
	return ancestry_frame(&order->ancestry, branch->stack, index - leading, order->invert);
}

int branch_path_compare(const struct branch_order *order, const struct branch *a, const struct branch *b)
{
	size_t a_len = branch_path_length(order, a), b_len = branch_path_length(order, b);

	for (size_t i = 0; i < MIN(a_len, b_len); i++) {
		frame_id in_a = branch_path_frame(order, a, i), in_b = branch_path_frame(order, b, i);

		if (in_a != in_b)
			return COMPARE(in_a, in_b);
	}
	return COMPARE(a_len, b_len);
}

/* A stable counting sort of all stacks, by keys that are not much larger than their number. */
static void sort_stacks(stack_id *ids, const uint32_t *keys, size_t count)
{
	AUTO_FREE stack_id *unsorted = xmemdup(ids, count * sizeof(*ids));
	size_t largest = 0;

	for (size_t i = 0; i < count; i++)
		largest = MAX(largest, keys[i]);

	AUTO_FREE uint32_t *starts = xcalloc(largest + 2, sizeof(*starts));

	for (size_t i = 0; i < count; i++)
		starts[keys[i] + 1]++;
	for (size_t key = 0; key < largest; key++)
		starts[key + 1] += starts[key];
	for (size_t i = 0; i < count; i++)
		ids[starts[keys[unsorted[i]]]++] = unsorted[i];
}

/* Sets `keys` to one more than each stack's frame, and 0 for the root. Returns the stacks in that order. */
static stack_id *sort_by_frame(const struct profile *names, uint32_t *keys)
{
	stack_id *ids = xcalloc(names->stacks.len, sizeof(*ids));

	for (stack_id id = 1; id < names->stacks.len; id++) {
		ids[id] = id;
		keys[id] = names->stacks.items[id].frame + 1;
	}
	sort_stacks(ids, keys, names->stacks.len);
	return ids;
}

/* Each stack's position in a depth-first walk. */
static uint32_t *rank_upright(const struct profile *names)
{
	const struct profile_stack *stacks = names->stacks.items;
	size_t count = names->stacks.len;
	uint32_t *ranks = xcalloc(count, sizeof(*ranks));
	AUTO_FREE stack_id *by_frame = sort_by_frame(names, ranks);
	AUTO_FREE uint32_t *below = xcalloc(count, sizeof(*below));
	AUTO_FREE uint32_t *placed = xcalloc(count, sizeof(*placed));

	for (stack_id id = count - 1; id; id--)
		below[stacks[id].parent] += below[id] + 1;
	for (size_t i = 1; i < count; i++) {
		stack_id id = by_frame[i];

		ranks[id] = placed[stacks[id].parent];
		placed[stacks[id].parent] += below[id] + 1;
	}
	for (stack_id id = 1; id < count; id++)
		ranks[id] += ranks[stacks[id].parent] + 1;
	return ranks;
}

/*
 * Prefix doubling, as for a suffix array: each round ranks the stacks by twice as many frames from the leaf.
 */
static uint32_t *rank_inverted(const struct profile *names)
{
	size_t count = names->stacks.len;
	uint32_t *ranks = xcalloc(count, sizeof(*ranks));
	AUTO_FREE stack_id *ids = sort_by_frame(names, ranks);
	AUTO_FREE stack_id *rest =
		xcalloc(count, sizeof(*rest)); /* the stack above the frames ranked so far */
	AUTO_FREE uint32_t *rest_ranks = xcalloc(count, sizeof(*rest_ranks));

	for (stack_id id = 1; id < count; id++)
		rest[id] = names->stacks.items[id].parent;
	for (size_t distinct = 1; distinct < count;) {
		uint32_t previous[2] = { 0, 0 };

		for (stack_id id = 0; id < count; id++)
			rest_ranks[id] = ranks[rest[id]];
		sort_stacks(ids, rest_ranks, count);
		sort_stacks(ids, ranks, count);
		distinct = 1;
		for (size_t i = 1; i < count; i++) {
			stack_id id = ids[i];

			distinct += ranks[id] != previous[0] || rest_ranks[id] != previous[1];
			previous[0] = ranks[id];
			previous[1] = rest_ranks[id];
			ranks[id] = distinct - 1;
		}
		for (stack_id id = count - 1; id; id--)
			rest[id] = rest[rest[id]];
	}
	return ranks;
}

struct ranking {
	const struct branch_order *order;
	const uint32_t *of_leading;
	const uint32_t *of_stack;
};

static int compare_positions(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	const struct branch *a = &ranking->order->branches->list.items[*(const uint32_t *)left];
	const struct branch *b = &ranking->order->branches->list.items[*(const uint32_t *)right];
	const uint32_t *depths = ranking->order->ancestry.depths;

	if (depths[a->leading] != depths[b->leading])
		return branch_path_compare(ranking->order, a, b) ?: COMPARE(a, b);
	return COMPARE(ranking->of_leading[a->leading], ranking->of_leading[b->leading])
		       ?: COMPARE(ranking->of_stack[a->stack], ranking->of_stack[b->stack]) ?: COMPARE(a, b);
}

void branch_order_build(struct branch_order *order, const struct branches *branches, bool invert)
{
	AUTO_FREE uint32_t *upright = rank_upright(branches->names);
	AUTO_FREE uint32_t *inverted = invert ? rank_inverted(branches->names) : NULL;
	struct ranking ranking = { order, upright, invert ? inverted : upright };

	*order = (struct branch_order){ branches, invert,
					.sorted = xcalloc(branches->list.len, sizeof(uint32_t)) };
	ancestry_build(&order->ancestry, branches->names);
	for (size_t i = 0; i < branches->list.len; i++)
		order->sorted[i] = i;
	qsort_r(order->sorted, branches->list.len, sizeof(*order->sorted), compare_positions, &ranking);
}

void branch_order_free(struct branch_order *order)
{
	ancestry_free(&order->ancestry);
	free(TAKE(order->sorted));
}
