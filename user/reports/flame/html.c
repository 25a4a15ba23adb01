/* The flame graph as a page: the whole call tree as JSON, and the script that draws it. */
#include "reports/flame/embed.h"
#include "reports/flame/flame.h"
#include "reports/readable.h"

EMBED_TEXT(flame_page, "user/reports/flame/page.html");
EMBED_TEXT(flame_page_script, "user/reports/flame/page.js");

#define SPARE_NODES 500000

/* With no "<" left, nothing in a name can end the script element that holds the data. */
static void write_string(struct output *out, const char *text)
{
	AUTO_FREE char *clean = text_clean(text);

	output_putc(out, '"');
	for (const char *at = clean; *at; at++) {
		if (*at == '"' || *at == '\\' || *at == '<')
			output_printf(out, "\\u%04x", *at);
		else
			output_putc(out, *at);
	}
	output_putc(out, '"');
}

static void write_frame(struct output *out, const struct profile *names, frame_id id)
{
	const struct profile_function *function = &names->functions.items[names->frames.items[id].function];
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer place = { 0 };

	view_append_frame_name(&name, names, id);
	if (function->kind != KIND_LABEL)
		buffer_puts(&place, readable_kind(function->kind));
	if (names->frames.items[id].inline_depth)
		buffer_puts(&place, ", inlined");
	if (function->module)
		buffer_printf(&place, ", %s",
			      profile_text(names, names->modules.items[function->module].name));
	if (function->file)
		buffer_printf(&place, ", %s", profile_text(names, function->file));
	output_puts(out, id ? ",\n[" : "[");
	write_string(out, buffer_text(&name));
	output_putc(out, ',');
	write_string(out, buffer_text(&place));
	output_printf(out, ",\"#%06x\",%d]", flame_colour(function->kind, buffer_text(&name)),
		      function->kind);
}

enum column {
	PARENT,
	FRAME,
	SELF,
	SELF_CHANGE,
	VERDICT
};

static double cell(const struct flame *flame, enum column column, stack_id id)
{
	switch (column) {
	case PARENT:
		return flame->shaped->names->stacks.items[id].parent;
	case FRAME:
		return id ? flame->shaped->names->stacks.items[id].frame : 0;
	case SELF:
		return flame->shaped->nodes.items[id].self;
	case SELF_CHANGE:
		return flame->changes[id].self;
	default:
		return flame->changes[id].verdict;
	}
}

static void write_column(struct output *out, const struct flame *flame, const char *name, enum column column)
{
	output_printf(out, ",\n\"%s\":", name);
	for (stack_id id = 0; id < flame->shaped->nodes.len; id++) {
		output_putc(out, id ? ',' : '[');
		output_real(out, cell(flame, column, id));
	}
	output_putc(out, ']');
}

/* The page inverts and prunes by itself. */
struct tree_request flame_html_request(const struct view *view)
{
	return (struct tree_request){ .spare_nodes = view->has_min_percent && view->min_percent == 0
							     ? 0
							     : SPARE_NODES };
}

void flame_write_html(const struct flame *flame, struct output *out)
{
	const struct profile *names = flame->shaped->names;

	output_printf(out, "%s<script type=\"application/json\" id=\"data\">{\"title\":", flame_page);
	write_string(out, flame->title);
	output_puts(out, ",\"unit\":");
	write_string(out, profile_unit_name(names));
	output_printf(
		out, ",\"secondsPerWeight\":%g,\"leastShare\":%g,\"inverted\":%s,\"labelKind\":%d,\"kinds\":",
		readable_seconds_per_weight(names),
		flame->view->has_min_percent ? flame->view->min_percent / 100 : 0,
		flame->view->invert ? "true" : "false", KIND_LABEL);
	for (enum code_kind kind = 0; kind < KIND_LABEL; kind++)
		output_printf(out, "%c[\"%s\",\"#%06x\"]", kind ? ',' : '[', readable_kind(kind),
			      flame_colour(kind, ""));
	output_puts(out, "],\n\"frames\":[");
	for (frame_id id = 0; id < names->frames.len; id++)
		write_frame(out, names, id);
	output_putc(out, ']');
	write_column(out, flame, "parent", PARENT);
	write_column(out, flame, "frame", FRAME);
	write_column(out, flame, "self", SELF);
	if (flame->changes) {
		write_column(out, flame, "change", SELF_CHANGE);
		write_column(out, flame, "verdict", VERDICT);
	}
	output_printf(out, "}</script>\n<script>\n%s</script>\n</body>\n</html>\n", flame_page_script);
}
