/* The flame graph as SVG. It is a whole picture without its script, which adds zoom and search. */
#include <math.h>

#include "reports/call_tree.h"
#include "reports/flame/embed.h"
#include "reports/flame/flame.h"
#include "reports/readable.h"

EMBED_TEXT(flame_svg_script, "user/reports/flame/svg.js");

#define PAGE_WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 56
#define FOOTER_HEIGHT 30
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
};

/* A change of half the cost or more gets the full colour. */
static uint32_t change_colour(const struct node_change *change, double mean)
{
	uint32_t full = change->total > 0 ? SLOWER_COLOUR : FASTER_COLOUR, colour = 0;
	double strength = fmin(0.35 + 1.3 * fabs(change->total) / mean, 1);

	if (change->total * change->verdict <= 0)
		return UNCHANGED_COLOUR;
	for (int shift = 0; shift < 24; shift += 8)
		colour |= (uint32_t)(255 - strength * (255 - (full >> shift & 0xff))) << shift;
	return colour;
}

static void write_tooltip(struct drawing *drawing, const struct box *box)
{
	const struct profile *names = drawing->flame->shaped->names;
	const struct node_change *change = box->change;
	struct output *out = drawing->out;

	output_puts(out, "<title>");
	flame_write_markup(out, box->name, strlen(box->name));
	if (change) {
		output_printf(out, " (before %s, after %s%s)</title>",
			      readable_weight(names, fmax(box->weight - change->total / 2, 0)).text,
			      readable_weight(names, fmax(box->weight + change->total / 2, 0)).text,
			      change->total * change->verdict > 0 ? "" : ", within noise");
		return;
	}
	output_printf(out, " (%s ", readable_count(box->weight).text);
	flame_write_markup(out, drawing->unit, strlen(drawing->unit));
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
	enum code_kind kind = id ? profile_leaf(names, id)->kind : KIND_LABEL;
	struct box box = { "all", depth, start, .weight = flame->shaped->nodes.items[id].total };

	if (id) {
		buffer_truncate(&drawing->name, 0);
		view_append_frame_name(&drawing->name, names, names->stacks.items[id].frame);
		box.name = buffer_text(&drawing->name);
	}
	box.change = flame->changes ? &flame->changes[id] : NULL;
	box.colour = box.change ? change_colour(box.change, box.weight) : flame_colour(kind, box.name);
	drawing->has_kind[kind] = true;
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
		".match rect { fill: #ee55dd } .above { opacity: 0.55 } .hidden { display: none }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text id=\"details\" x=\"%d\" y=\"%zu\"/>\n"
		"<g text-anchor=\"end\"><text id=\"search\" class=\"button\" x=\"%d\" y=\"22\"/>"
		"<text id=\"matched\" x=\"%d\" y=\"45\"/></g>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">",
		PAGE_WIDTH, height, PAGE_WIDTH, height, MARGIN, height - 10, PAGE_WIDTH - MARGIN,
		PAGE_WIDTH - MARGIN, MARGIN);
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
	struct drawing drawing = { flame, out, .unit = unit, .rows = 2 };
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
	output_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_svg_script);
	buffer_free(&drawing.name);
	buffer_free(&drawing.label);
}
