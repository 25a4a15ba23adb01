/* Writes one node for each function and one edge for each pair of caller and callee. */
#include "reports/dot.h"

#include <math.h>

#include "reports/call_tree.h"
#include "reports/readable.h"

#define MAX_LABEL_COLUMNS 60

/* A function, or with --lines one of its lines. Its inlined copies are the same node. */
struct graph_node {
	function_id function;
	uint32_t line;
	frame_id frame;
	double self;
	double total;
};

struct graph_edge {
	uint32_t caller;
	uint32_t callee;
	double weight;
};

struct graph {
	INTERNED(struct graph_node) nodes;
	INTERNED(struct graph_edge) edges;
	const struct profile *names;
	double whole;
	double min;
};

/* By stack. */
struct stack_keys {
	uint32_t *nodes;
	uint32_t *edges; /* from its caller */
	stack_id *roots;
	stack_id next; /* the first that has none of these yet */
};

static uint32_t edge_between(struct graph *graph, uint32_t caller, uint32_t callee)
{
	struct graph_edge edge = { caller, callee, 0 };

	return INTERN_BY_PREFIX(&graph->edges, &edge, offsetof(struct graph_edge, weight));
}

static void key_next_stack(struct graph *graph, struct stack_keys *keys)
{
	stack_id id = keys->next++;
	struct profile_stack stack = graph->names->stacks.items[id];
	const struct profile_frame *frame = &graph->names->frames.items[stack.frame];
	struct graph_node node = { frame->function, frame->line, .frame = stack.frame };

	keys->nodes[id] = INTERN_BY_PREFIX(&graph->nodes, &node, offsetof(struct graph_node, frame));
	keys->edges[id] = edge_between(graph, keys->nodes[stack.parent], keys->nodes[id]);
	keys->roots[id] = stack.parent ? keys->roots[stack.parent] : id;
}

/* Numbers the nodes and edges in the order of first use, and joins leading frames to their stacks. */
static void join_branches(struct graph *graph, const struct branches *branches, struct stack_keys *keys)
{
	VEC_EACH(branch, &branches->list)
		while (keys->next <= branch->leading)
			key_next_stack(graph, keys);
	VEC_EACH(branch, &branches->list) {
		stack_id known = branch->stack;

		while (known >= keys->next && graph->names->stacks.items[known].parent)
			known = graph->names->stacks.items[known].parent;
		while (keys->next <= known)
			key_next_stack(graph, keys);
		if (branch->leading && branch->stack) {
			uint32_t edge = edge_between(graph, keys->nodes[branch->leading],
						     keys->nodes[keys->roots[known]]);

			graph->edges.items[edge].weight += branch->weight;
		}
		while (keys->next <= branch->stack)
			key_next_stack(graph, keys);
		if (branch->leading || branch->stack)
			graph->nodes.items[keys->nodes[branch->stack ?: branch->leading]].self +=
				branch->weight;
		graph->whole += branch->weight;
	}
}

/* A state such as [sleeping] can both lead a path and be in its stack, and must count once. */
static void add_totals(struct graph *graph, const struct branches *branches, const struct stack_keys *keys,
		       bool of_leading)
{
	const struct profile *names = graph->names;
	AUTO_FREE bool *counts_for_node = call_tree_outermost(names, keys->nodes, graph->nodes.len);
	AUTO_FREE bool *counts_for_edge = call_tree_outermost(names, keys->edges, graph->edges.len);
	AUTO_FREE double *by_stack = xcalloc(names->stacks.len, sizeof(*by_stack));
	AUTO_FREE double *by_node = xcalloc(graph->nodes.len, sizeof(*by_node));

	VEC_EACH(branch, &branches->list)
		by_stack[of_leading ? branch->leading : branch->stack] += branch->weight;
	for (stack_id id = names->stacks.len - 1; id && graph->edges.items; id--) {
		by_node[keys->nodes[id]] += counts_for_node[id] ? by_stack[id] : 0;
		graph->edges.items[keys->edges[id]].weight += counts_for_edge[id] ? by_stack[id] : 0;
		by_stack[names->stacks.items[id].parent] += by_stack[id];
	}
	for (size_t i = 0; i < graph->nodes.len; i++)
		graph->nodes.items[i].total = fmax(graph->nodes.items[i].total, by_node[i]);
}

static void build(struct graph *graph, const struct branches *branches)
{
	AUTO_FREE uint32_t *nodes = xcalloc(graph->names->stacks.len, sizeof(*nodes));
	AUTO_FREE uint32_t *edges = xcalloc(graph->names->stacks.len, sizeof(*edges));
	AUTO_FREE stack_id *roots = xcalloc(graph->names->stacks.len, sizeof(*roots));
	struct stack_keys keys = { nodes, edges, roots, .next = 1 };

	nodes[0] = UINT32_MAX;
	join_branches(graph, branches, &keys);
	add_totals(graph, branches, &keys, true);
	add_totals(graph, branches, &keys, false);
}

/* Graphviz reads HTML entities even in a plain string, and fails on strings of more than 16 KB. */
static void write_label_line(struct output *out, const char *text)
{
	CLEANUP(buffer_free) struct buffer fitted = { 0 };

	readable_append_name(&fitted, text, MAX_LABEL_COLUMNS);
	for (const char *at = buffer_text(&fitted); *at; at++) {
		if (*at == '"' || *at == '\\')
			output_putc(out, '\\');
		output_putc(out, *at);
		if (*at == '&')
			output_puts(out, "amp;");
	}
	output_puts(out, "\\n");
}

/* From pale yellow to red, as hue, saturation and value. */
static void write_heat(struct output *out, const char *attribute, double share, bool is_fill)
{
	double heat = sqrt(share);

	output_printf(out, ", %s=\"%.3f %.3f %.3f\"", attribute, 0.15 * (1 - heat),
		      is_fill ? 0.08 + 0.62 * heat : 0.2 + 0.8 * heat, is_fill ? 1 : 0.55 + 0.2 * heat);
}

static void write_node(struct output *out, const struct graph *graph, uint32_t id)
{
	const struct graph_node *node = &graph->nodes.items[id];
	const struct profile *names = graph->names;
	module_id module = names->functions.items[node->function].module;
	CLEANUP(buffer_free) struct buffer name = { 0 };

	view_append_frame_name(&name, names, node->frame);
	output_printf(out, "\tn%u [label=\"", id);
	write_label_line(out, buffer_text(&name));
	if (module)
		write_label_line(out, profile_text(names, names->modules.items[module].name));
	output_printf(out, "self %s\\ntotal %s (%s)\", fontsize=%.0f",
		      readable_share(node->self, graph->whole).text,
		      readable_share(node->total, graph->whole).text,
		      readable_weight(names, node->total).text, 10 + 14 * sqrt(node->self / graph->whole));
	write_heat(out, "fillcolor", node->total / graph->whole, true);
	output_puts(out, "];\n");
}

static void write_edge(struct output *out, const struct graph *graph, const struct graph_edge *edge)
{
	double share = edge->weight / graph->whole;

	output_printf(out, "\tn%u -> n%u [label=\" %s\", penwidth=%.2f, weight=%.0f", edge->caller,
		      edge->callee, readable_share(edge->weight, graph->whole).text, 1 + 5 * share,
		      1 + 99 * share);
	write_heat(out, "color", share, false);
	output_puts(out, "];\n");
}

static bool is_kept(const struct graph *graph, uint32_t node)
{
	return node < graph->nodes.len && graph->nodes.items[node].total > 0 &&
	       graph->nodes.items[node].total >= graph->min;
}

/* A function whose callers are all light keeps its heaviest edge, so that it does not look like a root. */
static void write_edges(struct output *out, const struct graph *graph, bool invert)
{
	AUTO_FREE double *heaviest = xcalloc(graph->nodes.len + 1, sizeof(*heaviest));

	VEC_EACH(edge, &graph->edges) {
		if (is_kept(graph, edge->caller) && edge->caller != edge->callee)
			heaviest[edge->callee] = fmax(heaviest[edge->callee], edge->weight);
	}
	VEC_EACH(edge, &graph->edges) {
		struct graph_edge reversed = { edge->callee, edge->caller, edge->weight };

		if (is_kept(graph, edge->caller) && is_kept(graph, edge->callee) && edge->weight > 0 &&
		    (edge->weight >= graph->min || edge->weight == heaviest[edge->callee]))
			write_edge(out, graph, invert ? &reversed : edge);
	}
}

struct error *dot_write(const struct profile *profile, const struct write_options *options,
			struct output *out)
{
	CLEANUP(branches_free) struct branches branches;

	view_branches(profile, options->view, &branches);

	struct graph graph = { .names = branches.names };

	build(&graph, &branches);
	graph.min = graph.whole * call_tree_min_percent(options->view) / 100;

	AUTO_FREE char *total =
		xasprintf("%s %s", readable_count(graph.whole).text, profile_unit_name(profile));

	output_puts(out, "digraph profile {\n\tgraph [fontname=\"Helvetica\", labelloc=t, label=\"");
	if (profile->target)
		write_label_line(out, profile_text(profile, profile->target));
	write_label_line(out, total);
	output_puts(out, "\"];\n\tnode [shape=box, style=filled, fontname=\"Helvetica\"];\n"
			 "\tedge [fontname=\"Helvetica\", fontsize=10];\n");
	for (uint32_t id = 0; id < graph.nodes.len; id++) {
		if (is_kept(&graph, id))
			write_node(out, &graph, id);
	}
	write_edges(out, &graph, options->view->invert);
	output_puts(out, "}\n");
	INTERNED_FREE(&graph.nodes);
	INTERNED_FREE(&graph.edges);
	return NULL;
}
