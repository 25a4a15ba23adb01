/* Nothing here recurses, because a stack from a file may be very deep. */
#include "reports/call_tree.h"

static void order_init(struct call_order *order, size_t stacks)
{
	order->first_child = xcalloc(stacks, sizeof(stack_id));
	order->next_sibling = xcalloc(stacks, sizeof(stack_id));
}

static void order_prepend(struct call_order *order, const struct profile *profile, stack_id node)
{
	stack_id *first = &order->first_child[profile->stacks.items[node].parent];

	order->next_sibling[node] = *first;
	*first = node;
}

struct sorted_node {
	double weight;
	const char *name;
	stack_id id;
};

static int by_weight_and_name(const void *left, const void *right)
{
	const struct sorted_node *a = left, *b = right;
	int order = COMPARE(b->weight, a->weight) ?: (a->name == b->name ? 0 : strcmp(a->name, b->name));

	return order ?: COMPARE(a->id, b->id);
}

void call_order_build(struct call_order *order, const struct shaped_stacks *shaped, double min_percent,
		      enum call_sort sort)
{
	const struct profile *names = shaped->names;
	VEC(struct sorted_node) sorted = { 0 };

	for (stack_id id = 1; id < shaped->nodes.len; id++) {
		double total = shaped->nodes.items[id].total;

		if (total > 0 && 100 * total >= min_percent * shaped->nodes.items[0].total)
			VEC_PUSH(&sorted, (struct sorted_node){
						  sort == CALLS_BY_WEIGHT ? total : 0,
						  profile_text(names, profile_leaf(names, id)->name), id });
	}
	VEC_SORT(&sorted, by_weight_and_name);
	order_init(order, names->stacks.len);
	while (sorted.len)
		order_prepend(order, names, sorted.items[--sorted.len].id);
	VEC_FREE(&sorted);
}

void call_order_free(struct call_order *order)
{
	free(TAKE(order->first_child));
	free(TAKE(order->next_sibling));
}

stack_id call_order_next(const struct call_order *order, const struct profile *names, stack_id node,
			 size_t *depth)
{
	if (order->first_child[node]) {
		++*depth;
		return order->first_child[node];
	}
	for (; node && !order->next_sibling[node]; --*depth)
		node = names->stacks.items[node].parent;
	return order->next_sibling[node];
}

bool *call_tree_outermost(const struct profile *profile, const uint32_t *keys, size_t key_count)
{
	CLEANUP(call_order_free) struct call_order order;
	VEC(stack_id) path = { 0 };
	AUTO_FREE bool *is_open = xcalloc(key_count + 1, sizeof(*is_open));
	bool *outermost = xcalloc(profile->stacks.len, sizeof(*outermost));
	size_t depth = 0;

	order_init(&order, profile->stacks.len);
	for (stack_id id = 1; id < profile->stacks.len; id++)
		order_prepend(&order, profile, id);
	for (stack_id id = 0; (id = call_order_next(&order, profile, id, &depth));) {
		for (; path.len && path.len >= depth; path.len--)
			is_open[keys[VEC_LAST(&path)]] &= !outermost[VEC_LAST(&path)];
		outermost[id] = !is_open[keys[id]];
		is_open[keys[id]] = true;
		VEC_PUSH(&path, id);
	}
	VEC_FREE(&path);
	return outermost;
}

static int by_cost(const void *left, const void *right)
{
	const struct function_cost *a = left, *b = right;
	int order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);

	return order ?: COMPARE(a->function, b->function) ?: COMPARE(a->line, b->line);
}

void call_tree_function_costs(const struct profile *profile, const double *self, bool by_line,
			      function_costs *costs)
{
	AUTO_FREE double *totals = xmemdup(self, profile->stacks.len * sizeof(*self));
	AUTO_FREE uint32_t *keys = xcalloc(profile->stacks.len, sizeof(*keys));
	INTERNED(struct function_cost) all = { 0 };

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_frame *frame = profile_leaf_frame(profile, id);
		struct function_cost cost = { frame->function, .line = by_line ? frame->line : 0 };

		keys[id] = INTERN_BY_PREFIX(&all, &cost, offsetof(struct function_cost, self));
	}

	AUTO_FREE bool *outermost = call_tree_outermost(profile, keys, all.len);

	for (stack_id id = profile->stacks.len - 1; id > 0 && all.items; id--) {
		all.items[keys[id]].self += self[id];
		all.items[keys[id]].total += outermost[id] ? totals[id] : 0;
		totals[profile->stacks.items[id].parent] += totals[id];
	}
	VEC_EACH(cost, &all) {
		if (cost->total > 0)
			VEC_PUSH(costs, *cost);
	}
	VEC_SORT(costs, by_cost);
	INTERNED_FREE(&all);
}
