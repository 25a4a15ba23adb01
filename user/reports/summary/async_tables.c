/* Writes where tasks are: on the screen, in Markdown and in JSON. */
#include <math.h>

#include "io/json_write.h"
#include "profile/time/task_counts.h"
#include "reports/markdown.h"
#include "reports/summary/async.h"

#define PLACE_COLUMNS 30
#define MAX_LINKS 64
#define MAX_IDLE_ROWS 6
#define TWO_LINE_ROWS 3 /* so many of the heaviest places may take a second line */
#define MARKDOWN_ROWS 10

static bool is_idle(const struct task_place *place)
{
	return place->doing.role == TASK_ROLE_IDLE;
}

/* It would be shown as 0.00. */
static bool is_negligible(const struct summary *summary, double weight)
{
	return summary->seconds > 0 && task_summary_count(summary, weight) < 0.005;
}

static double idle_weight(const struct summary *summary)
{
	double weight = 0;

	VEC_EACH(place, &summary->tasks->places)
		weight += is_idle(place) ? place->weight : 0;
	return weight;
}

static double whole_weight(const struct summary *summary)
{
	return summary->running + summary->waiting;
}

static void write_timeline(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	struct task_bins bins = task_bins_of(profile);
	struct task_counts counts = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	double peak = 0;

	if (profile->start_unix_ns)
		buffer_printf(&line, "From %s", readable_date(profile->start_unix_ns).text);
	VEC_EACH(sample, &profile->samples)
		task_counts_add(&counts, &bins, sample);
	for (size_t bin = 0; bin < bins.count; bin++)
		peak = fmax(peak, counts.by_bin[bin]);
	if (peak >= 0.5 && isfinite(peak) && !profile->totals.len) {
		buffer_puts(&line, line.len ? ", tasks: " : "Tasks: ");
		for (size_t bin = 0; bin < bins.count; bin++)
			buffer_puts(&line, summary_bar(counts.by_bin[bin] / peak));
		buffer_printf(&line, " up to %s", readable_count(round(peak)).text);
	}
	summary_paragraph(summary, 2, "%s", buffer_text(&line));
}

void task_summary_head(struct summary *summary)
{
	double idle = idle_weight(summary);
	const struct {
		const char *name;
		double weight;
	} parts[] = { { "running", summary->running },
		      { "runnable", summary->by_state[STATE_RUNNABLE] },
		      { "waiting", summary->waiting - summary->by_state[STATE_RUNNABLE] - idle },
		      { "idle", idle } };
	CLEANUP(buffer_free) struct buffer line = { 0 };

	write_timeline(summary);
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (parts[i].weight >= 1 && !is_negligible(summary, parts[i].weight))
			buffer_printf(&line, ", %s %s", task_summary_figure(summary, parts[i].weight).text,
				      parts[i].name);
	if (line.len)
		summary_paragraph(summary, 2, "Tasks by state:%s", buffer_text(&line) + 1);
}

/* The innermost frame that all stacks of a place share. */
static stack_id last_shared(const struct summary *summary, const struct task_place *place)
{
	const struct profile *profile = summary->profile;
	stack_id own = summary->own_frames[place->stack], last = own;

	for (stack_id at = place->stack; at != own; at = profile->stacks.items[at].parent) {
		if (summary->tasks->doings[at].is_plumbing)
			continue;
		if (!own)
			return at;
		last = at;
	}
	return last;
}

/* Outermost first. Between the program's own frames, the stacks of a place may differ. */
static size_t find_links(const struct summary *summary, const struct task_place *place,
			 struct chain_link *links)
{
	const struct profile *profile = summary->profile;
	stack_id last = last_shared(summary, place);
	size_t first = MAX_LINKS;

	for (stack_id at = last; at && first > 1; at = profile->stacks.items[at].parent) {
		struct chain_link link = summary_link(summary, at);

		if ((summary->tasks->doings[at].is_plumbing && at != place->site) ||
		    function_is_startup(profile, profile_leaf(profile, at)) ||
		    (summary->own_frames[place->stack] && at != last && link.owner != OWNER_PROGRAM))
			continue;
		link.is_key = at == place->site;
		links[--first] = link;
	}
	if (first == MAX_LINKS)
		links[--first] = (struct chain_link){ .name = "[unknown]" };
	if (summary->tasks->has_programs)
		links[--first] = (struct chain_link){ .name = profile_text(profile, place->program) };
	memmove(links, links + first, (MAX_LINKS - first) * sizeof(*links));
	return MAX_LINKS - first;
}

static void write_cells(struct summary *summary, double weight, double whole, const char *state)
{
	buffer_printf(summary->text, "%8s %6s  %-11.11s  ", task_summary_figure(summary, weight).text,
		      whole > 0 ? readable_share(weight, whole).text : "", state);
}

/* The table of idle tasks has no shares: their number says nothing of their cost. */
static void write_table(struct summary *summary, bool of_idle, size_t rows)
{
	double whole = of_idle ? 0 : whole_weight(summary) - idle_weight(summary), rest = 0;
	size_t count = 0, shown = 0;

	VEC_EACH(place, &summary->tasks->places)
		count += is_idle(place) == of_idle;
	if (!count)
		return;
	summary_heading(summary, of_idle ? "    Idle         State        Where"
					 : "   Tasks  Share  State        Where");
	VEC_EACH(place, &summary->tasks->places) {
		struct chain_link links[MAX_LINKS];

		if (is_idle(place) != of_idle)
			continue;
		if ((count > rows && shown == rows - 1) || (shown && is_negligible(summary, place->weight))) {
			rest += place->weight;
			continue;
		}
		write_cells(summary, place->weight, whole, task_place_state(place).text);
		summary_chain(summary, links, find_links(summary, place, links), PLACE_COLUMNS,
			      !of_idle && shown < TWO_LINE_ROWS ? 2 : 1);
		shown++;
	}
	if (shown == count || is_negligible(summary, rest))
		return;
	write_cells(summary, rest, whole, "");
	buffer_printf(summary->text, "in %zu other place%s\n", count - shown, count - shown == 1 ? "" : "s");
}

void task_summary_tables(struct summary *summary, size_t rows)
{
	write_table(summary, false,
		    MAX(rows, MAX_IDLE_ROWS + TWO_LINE_ROWS + 6) - MAX_IDLE_ROWS - TWO_LINE_ROWS);
	write_table(summary, true, MAX_IDLE_ROWS);
}

void task_summary_markdown(const struct summary *summary, struct buffer *text)
{
	double whole = whole_weight(summary) - idle_weight(summary);
	size_t shown = 0;

	VEC_EACH(place, &summary->tasks->places) {
		if (is_idle(place) || shown == MARKDOWN_ROWS)
			continue;
		if (!shown++)
			buffer_puts(text, "\n| Where | Tasks | Share | State |\n|---|--:|--:|---|\n");
		buffer_puts(text, "| ");
		markdown_append_name(text,
				     place->site ? summary_link(summary, place->site).name : "[unknown]");
		buffer_printf(text, " | %s | %s | %s |\n", task_summary_figure(summary, place->weight).text,
			      readable_share(place->weight, whole).text, task_place_state(place).text);
	}
}

static void write_json_place(const struct summary *summary, const struct task_place *place,
			     struct output *out)
{
	struct chain_link links[MAX_LINKS];
	size_t count = find_links(summary, place, links), first = summary->tasks->has_programs;

	output_puts(out, "\n{\"program\":");
	json_write_string(out, profile_text(summary->profile, place->program));
	JSON_WRITE_ARRAY(out, "functions", i, count - first, json_write_string(out, links[first + i].name));
	json_write_text_member(out, "state", task_place_state(place).text);
	output_printf(out, ",\"idle\":%s", is_idle(place) ? "true" : "false");
	json_write_real_member(out, "tasks",
			       summary->seconds > 0 ? task_summary_count(summary, place->weight) : NAN);
	json_write_real_member(out, "seconds", place->weight * summary->seconds_per_weight);
	output_putc(out, '}');
}

void task_summary_json(const struct summary *summary, struct output *out)
{
	JSON_WRITE_ARRAY(out, "places", i, summary->tasks->places.len,
			 write_json_place(summary, &summary->tasks->places.items[i], out));
}
