/*
 * The hottest call paths: the top of the call tree, with each run of frames that does not branch folded into
 * one row. So a new row starts wherever the time divides between callees.
 */
#include <math.h>

#include "base/text.h"
#include "profile/waits.h"
#include "reports/summary/parts.h"

#define MIN_SHARE 0.01
#define SAME_ROW_SHARE                                                                                     \
	0.75                /* of its row's first frame, that an only child needs in order to join the row \
			     */
#define KERNEL_DISCOUNT 0.3 /* the user can seldom change how time divides within the kernel */
#define WRAPPED_SHARE 0.3   /* heavier rows may continue on a spare row */
#define THRESHOLD_NOTCHES 60
#define IN_A_WAIT UINT32_MAX
#define SHARE_COLUMNS 8
#define MAX_INDENT 24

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
	double row_total; /* of its row's first node */
	double end_total; /* of the last */
};

struct path_tree {
	INTERNED(struct path_node) nodes; /* node 0 is the root; parents come first */
	struct shaped_stacks shaped;
	bool is_inverted;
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

/* Direct recursion, or libc's inner name for the same function: read > __libc_read. */
static bool is_same_call(const char *caller, const char *callee)
{
	return strcmp(caller, callee) == 0 ||
	       (text_starts_with(callee, "__libc_") && strcmp(caller, callee + strlen("__libc_")) == 0);
}

static uint32_t child_of(struct path_tree *tree, struct path_node node)
{
	return INTERN_BY_PREFIX(&tree->nodes, &node, offsetof(struct path_node, is_unnamed));
}

/* Start-up code, the kernel's entry code and direct recursion add no node. */
static uint32_t step(struct path_tree *tree, uint32_t parent, stack_id stack)
{
	struct profile *names = tree->shaped.names;
	const struct profile_function *function = profile_leaf(names, stack);
	const struct path_node *above = &tree->nodes.items[parent];
	frame_id frame = names->stacks.items[stack].frame;
	struct path_node node = { parent, function->name, function->kind,
				  .is_unnamed = function->flags & FUNCTION_UNNAMED };

	if (names->frames.items[frame].line) {
		CLEANUP(buffer_free) struct buffer name = { 0 };

		view_append_frame_name(&name, names, frame);
		node.name = profile_string(names, buffer_text(&name));
	}
	if (node.kind == above->kind &&
	    is_same_call(profile_text(names, above->name), profile_text(names, node.name)))
		return parent;
	if (above->kind >= KIND_LABEL && !tree->is_inverted && summary_is_startup(names, function))
		return parent;
	/* In a stripped program, _start has no name. */
	if (above->is_unnamed && !tree->is_inverted &&
	    text_starts_with(profile_text(names, function->name), "__libc_start_main"))
		return above->parent;
	if (node.kind == KIND_KERNEL && is_kernel_entry(profile_text(names, function->name)))
		return parent;
	return child_of(tree, node);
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
		if (nodes[id].total < MIN_SHARE * nodes[0].total)
			continue;
		nodes[kept] = nodes[id];
		nodes[kept].parent = new_ids[nodes[id].parent];
		new_ids[id] = kept++;
	}
	tree->nodes.len = kept;
}

static void build(struct path_tree *tree, const struct summary *summary)
{
	view_shape(summary->profile, summary->view, &tree->shaped);

	const struct profile *names = tree->shaped.names;
	AUTO_FREE uint32_t *nodes = xcalloc(names->stacks.len, sizeof(*nodes));
	bool has_waits = summary->waiting + summary->never_woke > 0;

	tree->is_inverted = summary->view->invert;
	child_of(tree, (struct path_node){ .kind = KIND_COUNT, .total = tree->shaped.nodes.items[0].self });
	for (stack_id id = 1; id < names->stacks.len; id++) {
		uint32_t parent = nodes[names->stacks.items[id].parent];

		if (parent == IN_A_WAIT || (has_waits && wait_is_state_frame(names, id))) {
			nodes[id] = IN_A_WAIT;
			continue;
		}
		nodes[id] = step(tree, parent, id);
		tree->nodes.items[nodes[id]].total += tree->shaped.nodes.items[id].self;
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
		node->end_total = node->total;
		rows += !parent->continues;
	}
	for (const struct path_node *node = nodes + tree->nodes.len - 1; node > nodes; node--) {
		if (node->is_shown && nodes[node->parent].continues)
			nodes[node->parent].end_total = node->end_total;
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
		best = !best || nodes[id].end_total > nodes[best].end_total ? id : best;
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
	size_t indent = MIN(2 * depth, MAX_INDENT), rows = 1;

	for (;; id = take_child(tree, id)) {
		VEC_PUSH(&links, (struct chain_link){ profile_text(tree->shaped.names, nodes[id].name),
						      nodes[id].kind, .is_unnamed = nodes[id].is_unnamed });
		if (!nodes[id].continues)
			break;
	}
	while (nodes[id].shown_children && links.len > 1 && VEC_LAST(&links).is_unnamed)
		links.len--;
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
	build(&tree, summary);
	for (int notch = 0; notch <= THRESHOLD_NOTCHES; notch++) {
		double share = pow(MIN_SHARE, (double)notch / THRESHOLD_NOTCHES);

		if (choose(&tree, share * summary->running) < rows)
			threshold = share * summary->running;
	}

	size_t used = choose(&tree, threshold);

	if (used) {
		summary_heading(summary, " Total  Hottest paths%s%s",
				summary->waiting > 0 && profile_measures_cpu(summary->profile) ? " on the CPU"
											       : "",
				tree.is_inverted ? ", from callee to caller" : "");
		write_rows(summary, &tree, rows - MIN(used, rows));
	}
	INTERNED_FREE(&tree.nodes);
	shaped_stacks_free(&tree.shaped);
}
