/*
 * The hottest call paths: the top of the call tree, with each run of frames that does not branch folded into
 * one row. So a new row starts wherever the time divides between callees.
 */
#include <math.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "profile/branches.h"
#include "profile/classify/state_frames.h"
#include "reports/summary/parts.h"

#define MIN_SHARE 0.01
#define SAME_ROW_SHARE 0.75  /* of its row's first frame, that an only child needs to join the row */
#define KERNEL_DISCOUNT 0.3  /* the user can seldom change how time divides within the kernel */
#define LIBRARY_DISCOUNT 0.5 /* nor within a library */
#define WRAPPED_SHARE 0.3    /* heavier rows may continue on a spare row */
#define THRESHOLD_NOTCHES 60
#define SPARE_NODES 100000
#define SHARE_COLUMNS 8
#define MAX_INDENT 24

struct path_node {
	uint32_t parent;
	string_id name;
	enum code_owner owner;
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
	VEC(struct path_node) nodes; /* node 0 is the root; parents come first */
	struct shaped_stacks shaped;
	bool is_inverted;
	bool has_waits;
	frame_id *plain_frames; /* by frame: the one that stands for all of its name and kind */
	struct hashmap owners;  /* from the function of such a frame to its enum code_owner */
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

/* libc's inner name for the same function: read > __libc_read. */
static bool is_inner_name(const char *caller, const char *callee)
{
	return text_starts_with(callee, "__libc_") && strcmp(caller, callee + strlen("__libc_")) == 0;
}

static frame_id plain_frame(struct profile *names, frame_id id)
{
	const struct profile_function *function = &names->functions.items[names->frames.items[id].function];
	struct profile_function plain = { function->name, .kind = function->kind,
					  .flags = function->flags & FUNCTION_UNNAMED };

	if (names->frames.items[id].line) {
		CLEANUP(buffer_free) struct buffer name = { 0 };

		view_append_frame_name(&name, names, id);
		plain.name = profile_string(names, buffer_text(&name));
	}
	return profile_frame(
		names, (struct profile_frame){ NO_ADDRESS, .function = profile_function(names, plain) });
}

static const struct profile_function *function_of(const struct profile *names, frame_id frame)
{
	return &names->functions.items[names->frames.items[frame].function];
}

static bool is_wait(const struct path_tree *tree, const struct profile *names, stack_id stack)
{
	return tree->has_waits && stack &&
	       wait_is_state_name(profile_text(names, profile_leaf(names, stack)->name));
}

/* Start-up code, the kernel's entry code and direct recursion add no node. A wait ends at its state frame. */
static stack_id step(void *context, struct profile *names, stack_id parent, frame_id frame)
{
	static const struct profile_function root = { .kind = KIND_COUNT };
	const struct path_tree *tree = context;
	const struct profile_function *function = function_of(names, frame);
	const struct profile_function *plain = function_of(names, tree->plain_frames[frame]);
	const struct profile_function *above = parent ? profile_leaf(names, parent) : &root;
	const char *name = profile_text(names, function->name);

	if (is_wait(tree, names, parent))
		return parent;
	if (plain->kind == above->kind &&
	    (plain->name == above->name ||
	     (!tree->is_inverted &&
	      is_inner_name(profile_text(names, above->name), profile_text(names, plain->name)))))
		return parent;
	if (above->kind >= KIND_LABEL && !tree->is_inverted && function_is_startup(names, function))
		return parent;
	/* In a stripped program, _start has no name. */
	if ((above->flags & FUNCTION_UNNAMED) && !tree->is_inverted &&
	    text_starts_with(name, "__libc_start_main"))
		return names->stacks.items[parent].parent;
	if (plain->kind == KIND_KERNEL && is_kernel_entry(name))
		return parent;
	return profile_stack(names, parent, tree->plain_frames[frame]);
}

static void simplify(struct path_tree *tree, struct branches *branches, const struct view *view)
{
	size_t count = branches->names->frames.len;
	AUTO_FREE uint8_t *owners = own_code_owners(branches->names, view);

	tree->plain_frames = xcalloc(count, sizeof(*tree->plain_frames));
	for (frame_id id = 0; id < count; id++) {
		tree->plain_frames[id] = plain_frame(branches->names, id);

		const struct profile_frame *frames = branches->names->frames.items;
		function_id plain = frames[tree->plain_frames[id]].function;

		hashmap_put(&tree->owners, plain,
			    MAX(hashmap_get(&tree->owners, plain), owners[frames[id].function]));
	}
	branches_rebuild(branches, step, tree);
	free(TAKE(tree->plain_frames));
	VEC_EACH(branch, &branches->list)
		if (is_wait(tree, branches->names, branch->leading) ||
		    is_wait(tree, branches->names, branch->stack))
			branch->weight = 0;
}

static void build(struct path_tree *tree, const struct summary *summary)
{
	CLEANUP(branches_free) struct branches branches;

	tree->is_inverted = summary->view->invert;
	tree->has_waits = summary->waiting + summary->never_woke > 0;
	view_branches(summary->profile, summary->view, &branches);
	simplify(tree, &branches, summary->view);
	branches_grow_tree(
		&branches,
		(struct tree_request){ tree->is_inverted, 100 * MIN_SHARE, .spare_nodes = SPARE_NODES },
		&tree->shaped);

	const struct profile *names = tree->shaped.names;

	VEC_PUSH(&tree->nodes, (struct path_node){ .total = tree->shaped.nodes.items[0].total });
	for (stack_id id = 1; id < names->stacks.len; id++) {
		const struct profile_function *function = profile_leaf(names, id);

		VEC_PUSH(&tree->nodes,
			 (struct path_node){ names->stacks.items[id].parent, function->name,
					     hashmap_get(&tree->owners, function - names->functions.items),
					     function->flags & FUNCTION_UNNAMED,
					     .total = tree->shaped.nodes.items[id].total });
	}
}

static double discount_of(const struct path_node *node, const struct path_node *parent)
{
	if (node->total >= SAME_ROW_SHARE * parent->total || parent->owner == OWNER_NONE ||
	    parent->owner == OWNER_PROGRAM || node->owner == OWNER_PROGRAM)
		return 1;
	return parent->owner == OWNER_KERNEL ? KERNEL_DISCOUNT : LIBRARY_DISCOUNT;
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

		node->is_shown = parent->is_shown && node->total * discount_of(node, parent) >= threshold;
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
						      nodes[id].owner, .is_unnamed = nodes[id].is_unnamed });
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

static void write_heading(struct summary *summary, bool is_inverted)
{
	bool is_cpu_part = summary->waiting > 0 && profile_measures_cpu(summary->profile);
	AUTO_FREE char *title = xasprintf(" Total  Hottest paths%s%s", is_cpu_part ? " on the CPU" : "",
					  is_inverted ? ", from callee to caller" : "");
	const char *legend = " (\":\" a call from above, \"...\" frames left out)";

	summary_heading(summary, "%s%s", title,
			strlen(title) + strlen(legend) <= summary->width ? legend : "");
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
		write_heading(summary, tree.is_inverted);
		write_rows(summary, &tree, rows - MIN(used, rows));
	}
	VEC_FREE(&tree.nodes);
	hashmap_free(&tree.owners);
	shaped_stacks_free(&tree.shaped);
}
