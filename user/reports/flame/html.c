/* The page: the profile as JSON, and the scripts that show it. page_model.js describes the JSON. */
#include "io/json_write.h"
#include "profile/values.h"
#include "reports/flame/embed.h"
#include "reports/flame/flame.h"
#include "reports/flame/page_samples.h"
#include "reports/readable.h"
#include "reports/stats_line.h"
#include "reports/summary/summary.h"

EMBED_TEXT(flame_page, "user/reports/flame/page.html");
EMBED_TEXT(flame_page_style, "user/reports/flame/page.css");
EMBED_TEXT(flame_match_js, "user/reports/flame/match.js");
EMBED_TEXT(flame_page_model_js, "user/reports/flame/page_model.js");
EMBED_TEXT(flame_page_text_js, "user/reports/flame/page_text.js");
EMBED_TEXT(flame_page_boxes_js, "user/reports/flame/page_boxes.js");
EMBED_TEXT(flame_page_colours_js, "user/reports/flame/page_colours.js");
EMBED_TEXT(flame_page_graph_js, "user/reports/flame/page_graph.js");
EMBED_TEXT(flame_page_timeline_js, "user/reports/flame/page_timeline.js");
EMBED_TEXT(flame_page_tables_js, "user/reports/flame/page_tables.js");
EMBED_TEXT(flame_page_js, "user/reports/flame/page.js");

static const char *const scripts[] = { flame_match_js,         flame_page_model_js,   flame_page_text_js,
				       flame_page_boxes_js,    flame_page_colours_js, flame_page_graph_js,
				       flame_page_timeline_js, flame_page_tables_js,  flame_page_js };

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

/* A diff matches functions by name, and does not keep their kind or their place. */
static void write_frame(struct output *out, const struct flame *flame, frame_id id)
{
	const struct profile *names = flame->shaped->names;
	const struct profile_function *function = &names->functions.items[names->frames.items[id].function];
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer place = { 0 };

	view_append_frame_name(&name, names, id);
	if (function->kind != KIND_LABEL && !flame->changes)
		buffer_puts(&place, readable_kind(function->kind));
	if (function->module && (function->kind != KIND_INTERPRETED || !function->file))
		buffer_printf(&place, ", %s",
			      profile_text(names, names->modules.items[function->module].name));
	if (function->file)
		buffer_printf(&place, ", %s", profile_text(names, function->file));
	output_puts(out, id ? ",\n[" : "[");
	write_string(out, buffer_text(&name));
	output_putc(out, ',');
	write_string(out, buffer_text(&place));
	output_printf(out, ",%u,%d,%u,%u,", flame_colour(function->kind, buffer_text(&name)), function->kind,
		      names->frames.items[id].function, names->frames.items[id].inline_depth);
	write_string(out, readable_place(names, function));
	output_putc(out, ']');
}

static void write_tree(struct output *out, const struct flame *flame)
{
	const struct profile *names = flame->shaped->names;
	AUTO_FREE uint8_t *roles = flame_wait_roles(names);
	size_t count = flame->shaped->nodes.len;

	output_puts(out, ",\n\"frames\":[");
	for (frame_id id = 0; id < names->frames.len; id++)
		write_frame(out, flame, id);
	output_puts(out, "]\n");
	JSON_WRITE_ARRAY(out, "parent", id, count, output_integer(out, names->stacks.items[id].parent));
	JSON_WRITE_ARRAY(out, "frame", id, count,
			 output_integer(out, id ? names->stacks.items[id].frame : 0));
	JSON_WRITE_ARRAY(out, "role", id, count, output_integer(out, roles[id]));
	JSON_WRITE_ARRAY(out, "self", id, count, output_real(out, flame->shaped->nodes.items[id].self));
	if (!flame->changes)
		return;
	JSON_WRITE_ARRAY(out, "change", id, count, output_real(out, flame->changes[id].self));
	JSON_WRITE_ARRAY(out, "verdict", id, count, output_integer(out, flame->changes[id].verdict));
}

static void write_line(struct output *out, const struct profile *names, const struct page_line *line)
{
	output_printf(out, "[%u,%u,", line->function, line->number);
	write_string(out,
		     line->number ? profile_text(names, names->functions.items[line->function].file) : "");
	output_putc(out, ']');
}

static void write_samples(struct output *out, const struct profile *names, const struct page_samples *samples)
{
	const struct page_site *sites = samples->sites.items;
	const struct page_cell *cells = samples->cells.items;
	const time_ranges *recorded = &samples->profile->recorded;

	JSON_WRITE_ARRAY(out, "lines", i, samples->lines.len,
			 write_line(out, names, &samples->lines.items[i]));
	JSON_WRITE_ARRAY(out, "siteNode", i, samples->sites.len, output_integer(out, sites[i].node));
	JSON_WRITE_ARRAY(out, "siteLine", i, samples->sites.len, output_integer(out, sites[i].line));
	JSON_WRITE_ARRAY(out, "siteWeight", i, samples->sites.len, output_real(out, sites[i].weight));
	if (!samples->cells.len)
		return;
	output_printf(out, ",\n\"timeline\":{\"bins\":%u,\"binSeconds\":%g,\"seconds\":%.9f",
		      samples->bin_count, (double)samples->bin_ns / 1e9,
		      (double)samples->profile->duration_ns / 1e9);
	JSON_WRITE_ARRAY(out, "recorded", i, recorded->len,
			 output_printf(out, "[%.6f,%.6f]", (double)recorded->items[i].start_ns / 1e9,
				       (double)recorded->items[i].end_ns / 1e9));
	JSON_WRITE_ARRAY(out, "site", i, samples->cells.len, output_integer(out, cells[i].site));
	JSON_WRITE_ARRAY(out, "first", i, samples->cells.len, output_integer(out, cells[i].first_bin));
	JSON_WRITE_ARRAY(out, "span", i, samples->cells.len, output_integer(out, cells[i].bins));
	JSON_WRITE_ARRAY(out, "weight", i, samples->cells.len, output_real(out, cells[i].weight));
	output_putc(out, '}');
}

static void append_hosts(struct buffer *text, const struct profile *profile)
{
	INTERNED(string_id) hosts = { 0 };

	VEC_EACH(process, &profile->processes) {
		if (process->host)
			INTERN(&hosts, &process->host);
	}
	if (hosts.len)
		buffer_puts(text, profile_text(profile, hosts.items[0]));
	if (hosts.len > 1)
		buffer_printf(text, " and %zu more", hosts.len - 1);
	INTERNED_FREE(&hosts);
}

/* A fact that is not known is "". */
static void write_facts(struct output *out, const struct profile *profile, const struct view *view)
{
	CLEANUP(buffer_free) struct buffer hosts = { 0 };
	CLEANUP(buffer_free) struct buffer stats = { 0 };
	CLEANUP(verdict_list_free) verdict_list verdicts = summary_verdict_list(profile, view);

	append_hosts(&hosts, profile);
	if (profile->stats.samples || profile->stats.lost)
		stats_line_append(&stats, &profile->stats, STATS_FOR_PEOPLE);

	struct figure date = readable_date(profile->start_unix_ns);
	const char *facts[] = { buffer_text(&hosts), profile->start_unix_ns ? date.text : "",
				profile_text(profile, profile->system), buffer_text(&stats),
				profile_text(profile, profile->stats.hint) };

	JSON_WRITE_ARRAY(out, "facts", i, ARRAY_LEN(facts), write_string(out, facts[i]));
	JSON_WRITE_ARRAY(out, "verdicts", i, verdicts.len, write_string(out, verdicts.items[i]));
}

static void write_settings(struct output *out, const struct flame *flame)
{
	const struct profile *names = flame->shaped->names;
	const struct view *view = flame->view;

	output_puts(out, ",\"unit\":");
	write_string(out, profile_unit_name(names));
	output_printf(out, ",\"secondsPerWeight\":%g,\"leastShare\":%g,\"inverted\":%s,\"grouped\":%s",
		      readable_seconds_per_weight(names), view->has_min_percent ? view->min_percent / 100 : 0,
		      view->invert ? "true" : "false", view->has_group_by ? "true" : "false");
	output_printf(out, ",\"weighsBytes\":%s", profile_weighs_bytes(names) ? "true" : "false");
	output_printf(out, ",\"waitColour\":%d,\"wakerColour\":%d", FLAME_WAIT_COLOUR, FLAME_WAKER_COLOUR);
	JSON_WRITE_ARRAY(out, "kinds", kind, KIND_COUNT,
			 output_printf(out, "[\"%s\",%u]", readable_kind(kind), flame_colour(kind, "")));
	output_printf(out, ",\"labelKind\":%d", KIND_LABEL);
}

/* The page inverts and prunes by itself. */
struct tree_request flame_html_request(const struct view *view)
{
	return (struct tree_request){ .spare_nodes = view->has_min_percent && view->min_percent == 0
							     ? 0
							     : SPARE_NODES };
}

/* A diff has no `samples`. */
static void write_page(const struct flame *flame, const struct page_samples *samples, struct output *out)
{
	output_printf(
		out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<style>\n%s</style>\n%s"
		"<script type=\"application/json\" id=\"data\">{\"title\":",
		flame_page_style, flame_page);
	write_string(out, flame->title);
	write_settings(out, flame);
	write_tree(out, flame);
	if (samples) {
		write_facts(out, samples->profile, flame->view);
		write_samples(out, flame->shaped->names, samples);
	}
	output_puts(out, "}</script>\n");
	for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
		output_printf(out, "<script>\n%s</script>\n", scripts[i]);
	output_puts(out, "</body>\n</html>\n");
}

void flame_write_html(const struct flame *flame, struct output *out)
{
	write_page(flame, NULL, out);
}

struct error *html_write(const struct profile *profile, const struct write_options *options,
			 struct output *out)
{
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped = { 0 };
	CLEANUP(page_samples_free) struct page_samples samples = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };

	page_samples_build(&samples, profile, options->view, &shaped);
	flame_append_title(&title, profile);
	write_page(&(struct flame){ &shaped, NULL, options->view, buffer_text(&title) }, &samples, out);
	return NULL;
}
