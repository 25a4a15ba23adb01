/* The flame graph as SVG. It is a whole picture without its script, which adds zoom and search. */
#include <math.h>

#include "profile/classify/state_frames.h"
#include "profile/values.h"
#include "reports/call_tree.h"
#include "reports/flame/embed.h"
#include "reports/flame/flame.h"
#include "reports/readable.h"

EMBED_TEXT(flame_svg_match, "user/reports/flame/match.js");
EMBED_TEXT(flame_svg_script, "user/reports/flame/svg.js");

#define PAGE_WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 56
#define FOOTER_HEIGHT 44
#define ROW_HEIGHT 17
#define COLUMN_WIDTH 6.7
#define MIN_PIXELS 0.1
#define SPARE_BOXES 100000
#define SLOWER_COLOUR 0xf0605a
#define FASTER_COLOUR 0x5a96f0
#define PRUNED_COLOUR 0xf0f0f0
#define UNCHANGED_COLOUR 0xe4e4e4

struct box {
	const char *name;
	size_t depth;
	double start; /* the weight to its left */
	double weight;
	uint32_t colour;
	const struct node_change *change; /* or NULL */
};

struct drawing {
	const struct flame *flame;
	struct output *out;
	struct buffer name;
	struct buffer label;
	char *unit;
	size_t rows;
	bool has_kind[KIND_COUNT];
	bool has_wakers;
	const uint8_t *roles;  /* by node */
	const double *waiting; /* by node: the part of its total that is waits */
};

static uint32_t blend(uint32_t from, uint32_t to, double share)
{
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8)
		colour |=
			(uint32_t)lround((1 - share) * (from >> shift & 0xff) + share * (to >> shift & 0xff))
			<< shift;
	return colour;
}

/* The change in a node's own code. Inverted, that is the whole change of the first function of a path. */
static double own_change(const struct flame *flame, stack_id id)
{
	const struct profile *names = flame->shaped->names;
	stack_id parent = names->stacks.items[id].parent;

	if (!flame->view->invert)
		return flame->changes[id].self;
	return id && (!parent || profile_leaf(names, parent)->kind == KIND_LABEL) ? flame->changes[id].total
										  : 0;
}

/* A caller that only passes a change on is pale. An own change of half the cost gets the full colour. */
static uint32_t change_colour(const struct flame *flame, stack_id id)
{
	const struct node_change *change = &flame->changes[id];

	if (change->total * change->verdict <= 0)
		return UNCHANGED_COLOUR;

	double own = fmin(fmax(own_change(flame, id) / change->total, 0), 1);
	double size = fmin(0.4 + 1.2 * fabs(change->total) / flame->shaped->nodes.items[id].total, 1);

	return blend(0xffffff, change->total > 0 ? SLOWER_COLOUR : FASTER_COLOUR,
		     0.1 + size * (0.25 + 0.65 * own));
}

static uint32_t node_colour(struct drawing *drawing, stack_id id, const char *name)
{
	const struct shaped_stacks *shaped = drawing->flame->shaped;
	enum code_kind kind = id ? profile_leaf(shaped->names, id)->kind : KIND_LABEL;

	if (drawing->flame->changes)
		return change_colour(drawing->flame, id);
	if (drawing->roles[id] == ROLE_WAKER && !drawing->flame->view->invert) {
		drawing->has_wakers = true;
		return FLAME_WAKER_COLOUR;
	}
	drawing->has_kind[kind] = true;
	return blend(flame_colour(kind, name), FLAME_WAIT_COLOUR,
		     0.9 * fmin(drawing->waiting[id] / shaped->nodes.items[id].total, 1));
}

static double *waiting_weights(const struct shaped_stacks *shaped, const uint8_t *roles)
{
	double *waiting = xcalloc(shaped->nodes.len, sizeof(*waiting));

	for (stack_id id = shaped->nodes.len - 1; id > 0; id--) {
		if (roles[id] != ROLE_CODE)
			waiting[id] = shaped->nodes.items[id].total;
		waiting[shaped->names->stacks.items[id].parent] += waiting[id];
	}
	return waiting;
}

static void write_change(struct output *out, const struct profile *names, double mean,
			 const struct node_change *change)
{
	double before = fmax(mean - change->total / 2, 0), after = fmax(mean + change->total / 2, 0);
	char sign = change->total < 0 ? '-' : '+';

	output_printf(out, " (%c%s, ", sign, readable_weight(names, fabs(change->total)).text);
	if (before > 0)
		output_printf(out, "%c%.1f%%", sign, 100 * fabs(change->total) / before);
	else
		output_puts(out, "new");
	output_printf(out, ", before %s, after %s%s)", readable_weight(names, before).text,
		      readable_weight(names, after).text,
		      change->total * change->verdict > 0 ? "" : ", within noise");
}

static void write_tooltip(struct drawing *drawing, const struct box *box)
{
	const struct profile *names = drawing->flame->shaped->names;
	const struct node_change *change = box->change;
	struct output *out = drawing->out;

	output_puts(out, "<title>");
	flame_write_markup(out, box->name, strlen(box->name));
	if (change) {
		write_change(out, names, box->weight, change);
		output_puts(out, "</title>");
		return;
	}
	if (profile_weighs_bytes(names)) {
		output_printf(out, " (%s", readable_bytes(box->weight).text);
	} else {
		output_printf(out, " (%s ", readable_count(box->weight).text);
		flame_write_markup(out, drawing->unit, strlen(drawing->unit));
	}
	output_printf(out, ", %.2f%%)</title>",
		      100 * box->weight / drawing->flame->shaped->nodes.items[0].total);
}

static void write_box(struct drawing *drawing, const struct box *box)
{
	double whole = drawing->flame->shaped->nodes.items[0].total;
	double x = MARGIN + GRAPH_WIDTH * (box->start / whole), width = GRAPH_WIDTH * (box->weight / whole);
	size_t row = drawing->flame->view->invert ? box->depth : drawing->rows - 1 - box->depth;
	size_t y = HEADER_HEIGHT + ROW_HEIGHT * row;
	struct output *out = drawing->out;

	output_puts(out, "<g>");
	write_tooltip(drawing, box);
	output_printf(out, "<rect x=\"%.4f\" y=\"%zu\" width=\"%.4f\" height=\"%d\" fill=\"#%06x\"/>", x, y,
		      width, ROW_HEIGHT - 1, box->colour);
	if (width > 5 * COLUMN_WIDTH) {
		buffer_truncate(&drawing->label, 0);
		readable_append_name(&drawing->label, box->name, (size_t)((width - 5) / COLUMN_WIDTH));
		output_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + 12);
		flame_write_markup(out, buffer_text(&drawing->label), drawing->label.len);
		output_puts(out, "</text>");
	}
	output_puts(out, "</g>\n");
}

static void write_frame(struct drawing *drawing, stack_id id, size_t depth, double start)
{
	const struct flame *flame = drawing->flame;
	const struct profile *names = flame->shaped->names;
	struct box box = { "all", depth, start, .weight = flame->shaped->nodes.items[id].total };

	if (id) {
		buffer_truncate(&drawing->name, 0);
		view_append_frame_name(&drawing->name, names, names->stacks.items[id].frame);
		box.name = buffer_text(&drawing->name);
	}
	box.change = flame->changes ? &flame->changes[id] : NULL;
	box.colour = node_colour(drawing, id, box.name);
	write_box(drawing, &box);
}

/* The weight of the pruned callees, if their gap would be wide enough to look like self time. */
static double pruned_weight(const struct shaped_stacks *shaped, const struct call_order *order, stack_id id)
{
	double weight = shaped->nodes.items[id].total - shaped->nodes.items[id].self;

	for (stack_id child = order->first_child[id]; child; child = order->next_sibling[child])
		weight -= shaped->nodes.items[child].total;
	return weight * GRAPH_WIDTH > shaped->nodes.items[0].total ? weight : 0;
}

static void write_frames(struct drawing *drawing, const struct call_order *order)
{
	const struct shaped_stacks *shaped = drawing->flame->shaped;
	AUTO_FREE double *next_start = xcalloc(drawing->rows + 1, sizeof(*next_start));
	size_t depth = 0;
	stack_id id = 0;

	do {
		double start = next_start[depth], pruned = pruned_weight(shaped, order, id);

		write_frame(drawing, id, depth, start);
		if (pruned > 0)
			write_box(drawing, &(struct box){ "[narrow frames]", depth + 1, start, pruned,
							  .colour = PRUNED_COLOUR });
		next_start[depth + 1] = start + pruned;
		next_start[depth] += shaped->nodes.items[id].total;
	} while ((id = call_order_next(order, shaped->names, id, &depth)));
}

static void write_key(struct output *out, size_t *x, uint32_t colour, const char *meaning)
{
	output_printf(out,
		      "<rect x=\"%zu\" y=\"35\" width=\"11\" height=\"11\" fill=\"#%06x\"/>"
		      "<text x=\"%zu\" y=\"45\">%s</text>\n",
		      *x, colour, *x + 15, meaning);
	*x += 32 + 7 * strlen(meaning);
}

static void write_legend(const struct drawing *drawing)
{
	size_t x = MARGIN;

	if (drawing->flame->changes) {
		write_key(drawing->out, &x, SLOWER_COLOUR, "more");
		write_key(drawing->out, &x, FASTER_COLOUR, "less");
		write_key(drawing->out, &x, UNCHANGED_COLOUR, "within noise");
		return;
	}
	for (enum code_kind kind = 0; kind < KIND_LABEL; kind++) {
		if (drawing->has_kind[kind])
			write_key(drawing->out, &x, flame_colour(kind, ""), readable_kind(kind));
	}
	if (drawing->waiting[0] > 0)
		write_key(drawing->out, &x, FLAME_WAIT_COLOUR, "waiting");
	if (drawing->has_wakers)
		write_key(drawing->out, &x, FLAME_WAKER_COLOUR, "waker");
}

static void write_header(const struct drawing *drawing)
{
	size_t height = HEADER_HEIGHT + drawing->rows * ROW_HEIGHT + FOOTER_HEIGHT;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	struct output *out = drawing->out;

	output_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\" "
		"font-family=\"monospace\" font-size=\"11\">\n"
		"<style>#frames g, .button { cursor: pointer } #frames g:hover rect { stroke: #000 } "
		".match rect { fill: #ee55dd; stroke: #ee55dd } .current rect { stroke: #000; stroke-width: 2 } "
		".above { opacity: 0.55 } .hidden { display: none } .paper { fill: #fff } "
		"@media (prefers-color-scheme: dark) { svg { background: #16181d; fill: #e4e6eb } "
		".paper { fill: #16181d } #frames g text { fill: #000 } }</style>\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">",
		PAGE_WIDTH, height, PAGE_WIDTH, height, MARGIN);
	readable_append_name(&title, drawing->flame->title, 115);
	flame_write_markup(out, buffer_text(&title), title.len);
	output_puts(out, "</text>\n");
}

struct tree_request flame_svg_request(const struct view *view)
{
	double min_percent = view->has_min_percent ? view->min_percent : 100 * MIN_PIXELS / GRAPH_WIDTH;

	return (struct tree_request){ view->invert, min_percent,
				      .spare_nodes = min_percent > 0 ? SPARE_BOXES : 0 };
}

void flame_write_svg(const struct flame *flame, struct output *out)
{
	CLEANUP(call_order_free) struct call_order order = { 0 };
	AUTO_FREE char *unit = text_clean(profile_unit_name(flame->shaped->names));
	AUTO_FREE uint8_t *roles = flame_wait_roles(flame->shaped->names);
	AUTO_FREE double *waiting = waiting_weights(flame->shaped, roles);
	struct drawing drawing = { flame, out, .unit = unit, .rows = 2, .roles = roles, .waiting = waiting };
	size_t depth = 0;

	call_order_build(&order, flame->shaped, flame_svg_request(flame->view).min_percent, CALLS_BY_NAME);
	for (stack_id id = 0; (id = call_order_next(&order, flame->shaped->names, id, &depth));)
		drawing.rows = MAX(drawing.rows, depth + 2);
	write_header(&drawing);
	output_puts(out, "<g id=\"frames\">\n");
	if (flame->shaped->nodes.items[0].total > 0)
		write_frames(&drawing, &order);
	else
		output_printf(out, "<text x=\"%d\" y=\"%d\">No samples</text>\n", MARGIN, HEADER_HEIGHT + 12);
	output_puts(out, "</g>\n");
	write_legend(&drawing);
	output_printf(out, "<script><![CDATA[\n%s%s]]></script>\n</svg>\n", flame_svg_match,
		      flame_svg_script);
	buffer_free(&drawing.name);
	buffer_free(&drawing.label);
}

/* `context` is a `stack_id`: stacks up to it are leading frames, which stay. */
static stack_id stop_at_state(void *context, struct profile *names, stack_id parent, frame_id frame)
{
	const stack_id *last_leading = context;

	if (parent > *last_leading &&
	    wait_is_state_name(profile_text(names, profile_leaf(names, parent)->name)))
		return parent;
	return profile_stack(names, parent, frame);
}

/* Inverted, the widest box must be the hottest function: not split by process, and not a waker's root. */
struct error *svg_write(const struct profile *profile, const struct write_options *options,
			struct output *out)
{
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };
	struct view view = *options->view;
	struct branches branches;
	stack_id last_leading = 0;

	view.has_group_by |= view.invert;
	view_branches(profile, &view, &branches);
	VEC_EACH(branch, &branches.list)
		last_leading = MAX(last_leading, branch->leading);
	if (view.invert)
		branches_rebuild(&branches, stop_at_state, &last_leading);
	branches_grow_tree(&branches, flame_svg_request(&view), &shaped);
	branches_free(&branches);
	flame_append_title(&title, profile);
	flame_write_svg(&(struct flame){ .shaped = &shaped, .view = &view, .title = buffer_text(&title) },
			out);
	return NULL;
}
