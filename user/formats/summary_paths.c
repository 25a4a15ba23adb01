/*
 * The hottest call paths: the top of the call tree, where each run of frames that does not branch is folded
 * into one row. The rows then fall where the time divides, which is where a reader has something to learn.
 */
#include <math.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "formats/summary_parts.h"

#define LEAST_SHARE 0.01
#define SAME_ROW_SHARE 0.75 /* of its row's first frame, that an only child needs in order to join the row \
			     */
#define KERNEL_DISCOUNT 0.3 /* branches within the kernel are seldom the user's to change */
#define WRAPPED_SHARE 0.3   /* heavier rows may go on in spare ones */
#define THRESHOLD_NOTCHES 60
#define SHARE_COLUMNS 8
#define MOST_INDENT 24

struct path_node {
	uint32_t parent;
	string_id name;
	uint32_t kind;
	bool is_unnamed;
	double total;

	/* For one threshold. */
	bool is_shown;
	bool continues; /* its row goes on with its child */
	uint32_t shown_children;
	double row_total;
};

struct path_tree {
	INTERNED(struct path_node) nodes; /* node 0 is the root; parents come first */
	struct hashmap by_stack;          /* program and stack, to node + 1 */
	VEC(stack_id) pending;
};

static bool is_kernel_entry(const char *name)
{
	static const char *const prefixes[] = { "entry_SYSCALL", "do_syscall_64", "x64_sys_call",
						"asm_",          "el0t_64_",      "el0_svc",
						"do_el0_svc",    "invoke_syscall" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		if (text_starts_with(name, prefixes[i]))
			return true;
	}
	return false;
}

static uint32_t child_of(struct path_tree *tree, struct path_node node)
{
	return INTERN_BY_PREFIX(&tree->nodes, &node, offsetof(struct path_node, is_unnamed));
}

/* Start-up code, the kernel's entry code and direct recursion add no node. */
static uint32_t step(struct path_tree *tree, const struct profile *profile, uint32_t parent, stack_id stack)
{
	const struct profile_function *function = profile_leaf(profile, stack);
	const struct path_node *above = &tree->nodes.items[parent];

	if (function->name == above->name && function->kind == above->kind)
		return parent;
	if (above->parent == 0 && summary_is_startup(profile, function))
		return parent;
	if (function->kind == KIND_KERNEL && is_kernel_entry(profile_text(profile, function->name)))
		return parent;
	return child_of(tree, (struct path_node){ parent, function->name, function->kind,
						  .is_unnamed = function->flags & FUNCTION_UNNAMED });
}

static uint32_t node_of(struct path_tree *tree, const struct profile *profile, string_id program,
			stack_id stack)
{
	uint32_t node = 0;

	for (; stack && !hashmap_get(&tree->by_stack, pack_pair(program, stack));
	     stack = profile->stacks.items[stack].parent)
		VEC_PUSH(&tree->pending, stack);
	if (stack)
		node = hashmap_get(&tree->by_stack, pack_pair(program, stack)) - 1;
	else if (program)
		node = child_of(tree, (struct path_node){ .name = program, .kind = KIND_LABEL });
	while (tree->pending.len) {
		stack = tree->pending.items[--tree->pending.len];
		node = step(tree, profile, node, stack);
		hashmap_put(&tree->by_stack, pack_pair(program, stack), node + 1);
	}
	return node;
}

/* Keeps the nodes that could be shown. The tree can take no more after this. */
static void prune(struct path_tree *tree)
{
	AUTO_FREE uint32_t *new_ids = xcalloc(tree->nodes.len, sizeof(*new_ids));
	struct path_node *nodes = tree->nodes.items;
	size_t kept = 1;

	for (size_t id = tree->nodes.len - 1; id > 0; id--)
		nodes[nodes[id].parent].total += nodes[id].total;
	for (size_t id = 1; id < tree->nodes.len; id++) {
		if (nodes[id].total < LEAST_SHARE * nodes[0].total)
			continue;
		nodes[kept] = nodes[id];
		nodes[kept].parent = new_ids[nodes[id].parent];
		new_ids[id] = kept++;
	}
	tree->nodes.len = kept;
}

static void build(struct path_tree *tree, const struct profile *profile)
{
	child_of(tree, (struct path_node){ .kind = KIND_COUNT });
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		process_id process = profile->threads.items[total.key.thread].process;

		if (total.key.state != STATE_RUNNING)
			continue;
		uint32_t node =
			node_of(tree, profile, profile->processes.items[process].name, total.key.stack);

		tree->nodes.items[node].total += total.weight;
	}
	prune(tree);
}

/* Shows the nodes above a threshold, and returns the rows that they take. */
static size_t choose(struct path_tree *tree, double threshold)
{
	struct path_node *nodes = tree->nodes.items;
	size_t rows = 0;

	nodes[0].is_shown = true;
	VEC_EACH(node, &tree->nodes)
		node->shown_children = node->continues = false;
	for (struct path_node *node = nodes + 1; node < nodes + tree->nodes.len; node++) {
		struct path_node *parent = &nodes[node->parent];
		bool is_in_kernel = node->kind == KIND_KERNEL && parent->kind == KIND_KERNEL &&
				    node->total < SAME_ROW_SHARE * parent->total;

		node->is_shown =
			parent->is_shown && node->total * (is_in_kernel ? KERNEL_DISCOUNT : 1) >= threshold;
		parent->shown_children += node->is_shown;
	}
	for (struct path_node *node = nodes + 1; node < nodes + tree->nodes.len; node++) {
		struct path_node *parent = &nodes[node->parent];

		if (!node->is_shown)
			continue;
		parent->continues = node->parent && parent->shown_children == 1 &&
				    node->total >= SAME_ROW_SHARE * parent->row_total;
		node->row_total = parent->continues ? parent->row_total : node->total;
		rows += !parent->continues;
	}
	return rows;
}

/* Takes the heaviest child that is still to be written; 0 if there is none. */
static uint32_t take_child(struct path_tree *tree, uint32_t parent)
{
	struct path_node *nodes = tree->nodes.items;
	uint32_t best = 0;

	for (uint32_t id = parent + 1, left = nodes[parent].shown_children; left; id++) {
		if (!nodes[id].is_shown || nodes[id].parent != parent)
			continue;
		best = !best || nodes[id].total > nodes[best].total ? id : best;
		left--;
	}
	if (best) {
		nodes[best].is_shown = false;
		nodes[parent].shown_children--;
	}
	return best;
}

/* Writes the row that starts at `id`, and returns its last node. */
static uint32_t write_row(struct summary *summary, struct path_tree *tree, uint32_t id, size_t depth,
			  size_t *spare_rows)
{
	const struct path_node *nodes = tree->nodes.items;
	VEC(struct chain_link) links = { 0 };
	size_t indent = MIN(2 * depth, MOST_INDENT), rows = 1;

	for (;; id = take_child(tree, id)) {
		VEC_PUSH(&links, (struct chain_link){ profile_text(summary->profile, nodes[id].name),
						      nodes[id].kind, .is_unnamed = nodes[id].is_unnamed });
		if (!nodes[id].continues)
			break;
	}
	if (nodes[id].total >= WRAPPED_SHARE * nodes[0].total)
		rows += MIN(*spare_rows, 2);
	buffer_printf(summary->text, "%6s  ", readable_share(nodes[id].total, nodes[0].total).text);
	for (size_t column = 0; column < indent; column += 2)
		buffer_puts(summary->text, ": ");

	size_t start = summary->text->len;

	summary_chain(summary, links.items, links.len, SHARE_COLUMNS + indent, rows);
	for (size_t i = start; i + 1 < summary->text->len; i++)
		*spare_rows -= *spare_rows && summary->text->data[i] == '\n';
	VEC_FREE(&links);
	return id;
}

static void write_rows(struct summary *summary, struct path_tree *tree, size_t spare_rows)
{
	VEC(uint32_t) open = { 0 };

	VEC_PUSH(&open, 0);
	while (open.len) {
		uint32_t child = take_child(tree, VEC_LAST(&open));

		if (child)
			VEC_PUSH(&open, write_row(summary, tree, child, open.len - 1, &spare_rows));
		else
			open.len--;
	}
	VEC_FREE(&open);
}

void summary_paths(struct summary *summary, size_t rows)
{
	struct path_tree tree = { 0 };
	double threshold = summary->running;

	if (summary->running <= 0)
		return;
	build(&tree, summary->profile);
	for (int notch = 0; notch <= THRESHOLD_NOTCHES; notch++) {
		double share = pow(LEAST_SHARE, (double)notch / THRESHOLD_NOTCHES);

		if (choose(&tree, share * summary->running) < rows)
			threshold = share * summary->running;
	}

	size_t used = choose(&tree, threshold);

	if (used) {
		summary_heading(summary, " Total  Hottest paths%s",
				summary->waiting > 0 ? " on the CPU" : "");
		write_rows(summary, &tree, rows - MIN(used, rows));
	}
	INTERNED_FREE(&tree.nodes);
	hashmap_free(&tree.by_stack);
	VEC_FREE(&tree.pending);
}
