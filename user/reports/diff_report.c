/* Lists real changes first, largest first, and then enough of the rest to show what stayed as it was. */
#include "reports/diff_report.h"

#include "profile/classify/task_reasons.h"
#include "profile/values.h"

#include <math.h>
#include <stdio.h>

#define MAX_CHANGED_ROWS 40
#define MAX_QUIET_ROWS 10
#define MAX_CALLER_ROWS 6
#define MAX_MOVE_ROWS 10
#define VERDICT_NAME_COLUMNS 60

/* Without a limit, "no change" must at least rule out an increase of this share. */
#define DEFAULT_LIMIT 0.5

#define FIGURE(...)                                                  \
	({                                                           \
		struct figure made;                                  \
		snprintf(made.text, sizeof(made.text), __VA_ARGS__); \
		made;                                                \
	})

static bool is_cost_change(const struct change *change)
{
	return change_is_real(change) && !change->has_moved;
}

static int by_rank(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(is_cost_change(b->change), is_cost_change(a->change))
		       ?: COMPARE(change_is_real(b->change), change_is_real(a->change))
		       ?: COMPARE(b->rank, a->rank) ?: strcmp(a->name, b->name);
}

static void choose_byte_unit(struct diff_report *report, double largest)
{
	static const char *const units[] = { "bytes", "KB", "MB" };
	size_t unit = 0;

	for (; unit + 1 < ARRAY_LEN(units) && largest * report->scale >= 10 * 1024; unit++)
		report->scale /= 1024;
	report->unit = units[unit];
}

static void choose_unit(struct diff_report *report)
{
	static const char *const units[] = { "s", "ms", "us", "ns" };
	const struct profile_diff *diff = report->diff;
	double largest = fmax(diff->whole.before, diff->whole.after);
	double seconds = readable_seconds_per_weight(diff->paths);
	size_t unit = 0, last = diff->per_operation ? ARRAY_LEN(units) - 1 : 1;

	report->scale = seconds ?: 1;
	for (; seconds > 0 && unit < last && largest * report->scale < 100; unit++)
		report->scale *= 1000;
	report->unit = seconds > 0 ? units[unit] : profile_unit_name(diff->paths);
	if (profile_weighs_bytes(diff->paths))
		choose_byte_unit(report, largest);
	report->decimals = largest * report->scale < 100 || strcmp(report->unit, "s") == 0;
	if (diff->per_operation && largest > 0 && largest * report->scale < 10)
		report->decimals = (int)fmin(2 - floor(log10(largest * report->scale)), 12);
}

static const char *verdict_of(const struct diff_report *report, const struct change *change)
{
	bool counts_events = report->diff->paths->unit == UNIT_EVENTS;

	if (!is_cost_change(change))
		return change_is_real(change) ? "moved" : "within noise";
	if (change->low > 0)
		return counts_events ? "more" : "slower";
	return profile_weighs_bytes(report->diff->paths) ? "less" : counts_events ? "fewer" : "faster";
}

static struct figure relative_change(const struct change *change)
{
	double ratio = change->before > 0 ? change->after / change->before : 0;

	if (change->after == 0)
		return change->before > 0 ? (struct figure){ "gone" } : (struct figure){ "" };
	if (ratio >= 10)
		return FIGURE("%.3gx", ratio);
	return ratio > 0 ? FIGURE("%+.*f%%", ratio < 1.995, 100 * (ratio - 1)) : (struct figure){ "new" };
}

struct diff_cells diff_report_cells(const struct diff_report *report, const struct change *change)
{
	int decimals = report->decimals;
	double scale = report->scale;

	return (struct diff_cells){
		.before = FIGURE("%.*f", decimals, change->before * scale),
		.after = FIGURE("%.*f", decimals, change->after * scale),
		.change = FIGURE("%+.*f", decimals, change_size(change) * scale),
		.relative = relative_change(change),
		.interval =
			FIGURE("%+.*f..%+.*f", decimals, change->low * scale, decimals, change->high * scale),
		.verdict = verdict_of(report, change),
	};
}

struct figure diff_report_runs(const struct diff_report *report, size_t side)
{
	size_t runs = report->diff->runs[side];
	double seconds = report->diff->seconds[side];

	if (seconds == 0)
		return runs > 1 ? FIGURE(", %zu runs", runs) : (struct figure){ "" };
	return runs > 1 ? FIGURE(", %zu runs of %.16s", runs, readable_time(seconds).text)
			: FIGURE(", %.16s", readable_time(seconds).text);
}

char *diff_report_note(const struct diff_report *report)
{
	const struct profile_diff *diff = report->diff;
	const char *per = diff->per_operation ? " per operation" : diff->per_second ? " per second" : "";
	AUTO_FREE char *type = profile_weight_type(diff->paths);
	AUTO_FREE char *of = xasprintf(" of %.60s", type);

	return xasprintf(
		"Figures are %s%s%s. %s", report->unit,
		profile_weighs_bytes(diff->paths)     ? of
		: profile_measures_tasks(diff->paths) ? " of tasks"
						      : "",
		per,
		diff->runs[0] + diff->runs[1] > 2
			? "They are means, and the intervals include the spread between runs."
			: "The spread between runs is assumed: to measure it, use --repeat, then --vs.");
}

static struct diff_row row_of(const char *name, const struct change *change)
{
	return (struct diff_row){ name, .change = change,
				  .rank = change_is_real(change) ? fabs(change_size(change))
								 : fmax(change->before, change->after) };
}

static void list_self_costs(const struct profile_diff *diff, double min, struct diff_section *section)
{
	diff_rows all = { 0 };
	size_t changed = 0, quiet = 0;

	for (function_id id = 0; id < diff->functions.len; id++) {
		const struct change *self = &diff->functions.items[id].self;

		if (self->before > 0 || self->after > 0)
			VEC_PUSH(&all, row_of(profile_function_name(diff->paths, id), self));
	}
	VEC_SORT(&all, by_rank);
	VEC_PUSH(&section->rows, row_of("[all]", &diff->whole));
	VEC_EACH(row, &all) {
		if (change_is_real(row->change) ? changed++ < MAX_CHANGED_ROWS
						: row->rank >= min && quiet++ < MAX_QUIET_ROWS)
			VEC_PUSH(&section->rows, *row);
	}
	section->left_out_at = changed > MAX_CHANGED_ROWS ? 1 + MAX_CHANGED_ROWS : 0;
	VEC_FREE(&all);
}

/* A caller is listed where its own code does not explain its change. The one that changed most in proportion
 * is nearest to the cause. */
static void list_callers(const struct profile_diff *diff, diff_rows *rows)
{
	for (function_id id = 0; id < diff->functions.len; id++) {
		const struct change *self = &diff->functions.items[id].self;
		const struct change *total = &diff->functions.items[id].total;
		double size = fabs(change_size(total));
		bool is_explained = is_cost_change(self) && fabs(change_size(self)) > size / 2;

		if (is_cost_change(total) && !is_explained)
			VEC_PUSH(rows,
				 (struct diff_row){ profile_function_name(diff->paths, id), .change = total,
						    .rank = size * size / (total->before + total->after) });
	}
	VEC_SORT(rows, by_rank);
	rows->len = MIN(rows->len, MAX_CALLER_ROWS);
}

static void list_moves(const struct profile_diff *diff, diff_rows *rows)
{
	VEC_EACH(move, &diff->moves) {
		VEC_PUSH(rows, row_of(profile_function_name(diff->paths, move->to), &move->change));
		VEC_LAST(rows).old_name = profile_function_name(diff->paths, move->from);
	}
	VEC_SORT(rows, by_rank);
	rows->len = MIN(rows->len, MAX_MOVE_ROWS);
}

/* The change to name first, or NULL. */
static const struct diff_row *main_change(const struct diff_report *report)
{
	const diff_rows *self = &report->sections[DIFF_SELF].rows,
			*moves = &report->sections[DIFF_MOVES].rows;
	const diff_rows *callers = &report->sections[DIFF_CALLERS].rows;
	const struct diff_row *row =
		self->len > 1 && is_cost_change(self->items[1].change) ? &self->items[1] : NULL;

	if (moves->len && is_cost_change(moves->items->change) && (!row || moves->items->rank > row->rank))
		return moves->items;
	return row ?: callers->len ? callers->items : NULL;
}

static void append_names(struct buffer *line, const struct diff_row *row)
{
	if (row->old_name) {
		readable_append_name(line, row->old_name, VERDICT_NAME_COLUMNS);
		buffer_puts(line, " -> ");
	}
	readable_append_name(line, row->name, VERDICT_NAME_COLUMNS);
}

static void state_changes(struct diff_report *report)
{
	const struct profile_diff *diff = report->diff;
	const struct diff_row *row = main_change(report);
	struct buffer line = { 0 };

	if (row) {
		append_names(&line, row);
		buffer_printf(&line, ": %s (%s); ", verdict_of(report, row->change),
			      relative_change(row->change).text);
	}
	if (row || change_is_real(&diff->whole)) {
		buffer_printf(&line, "in all: %s (%s)", verdict_of(report, &diff->whole),
			      relative_change(&diff->whole).text);
		VEC_PUSH(&report->verdicts, buffer_take(&line));
	}
	if (diff->has_elapsed && change_is_real(&diff->elapsed))
		VEC_PUSH(&report->verdicts,
			 xasprintf("elapsed time: %s (%s), from %s to %s%s",
				   diff->elapsed.low > 0 ? "longer" : "shorter",
				   relative_change(&diff->elapsed).text, readable_time(diff->seconds[0]).text,
				   readable_time(diff->seconds[1]).text,
				   report->verdicts.len ? ""
							: ". No function explains it: record with --wall to "
							  "compare waits too"));
}

static void state_doubt(struct diff_report *report)
{
	const struct diff_gate *gate = &report->gate;
	double limit = report->options.has_limit ? report->options.limit_percent : 100 * DEFAULT_LIMIT;
	struct buffer line = { 0 };

	buffer_printf(&line, "inconclusive: the noise could hide an increase of %.*f%%%s. ",
		      gate->reach < 0.1, 100 * gate->reach, gate->reach_is_elapsed ? " in elapsed time" : "");
	buffer_printf(&line, "It would take %s %zu more run%s on each side to rule out %g%%",
		      gate->more_runs < MAX_MORE_RUNS ? "about" : "at least", gate->more_runs,
		      gate->more_runs == 1 ? "" : "s", limit);
	VEC_PUSH(&report->verdicts, buffer_take(&line));
}

static void state_no_change(struct diff_report *report)
{
	const diff_rows *moves = &report->sections[DIFF_MOVES].rows;
	struct buffer line = { 0 };

	buffer_puts(&line, moves->len ? "no change: cost only moved, "
				      : "no change: every difference is within noise");
	if (moves->len)
		append_names(&line, moves->items);
	VEC_PUSH(&report->verdicts, buffer_take(&line));
}

static void state_verdicts(struct diff_report *report)
{
	const struct diff_report_options *options = &report->options;
	struct diff_gate *gate = &report->gate;

	*gate = diff_gate_judge(report->diff,
				options->has_limit ? options->limit_percent / 100 : DEFAULT_LIMIT);
	state_changes(report);
	report->has_changes = report->verdicts.len > 0;
	if (!options->has_limit && report->has_changes)
		*gate = (struct diff_gate){ .result = GATE_PASS };
	if (gate->result == GATE_EMPTY)
		VEC_PUSH(&report->verdicts, xstrdup("nothing to compare: a side has no samples"));
	else if (gate->result == GATE_INCONCLUSIVE)
		state_doubt(report);
	else if (!report->has_changes)
		state_no_change(report);
}

void diff_report_build(struct diff_report *report, const struct profile_diff *diff,
		       const struct diff_report_options *options)
{
	*report = (struct diff_report){ diff, *options,
					.sections = { [DIFF_SELF].title = "Function (self)",
						      [DIFF_CALLERS].title = "With its callees",
						      [DIFF_MOVES].title = "Moved cost, added up" } };
	choose_unit(report);
	list_self_costs(diff, fmax(diff->whole.before, diff->whole.after) * options->min_percent / 100,
			&report->sections[DIFF_SELF]);
	list_callers(diff, &report->sections[DIFF_CALLERS].rows);
	list_moves(diff, &report->sections[DIFF_MOVES].rows);
	state_verdicts(report);
}

void diff_report_free(struct diff_report *report)
{
	VEC_EACH(verdict, &report->verdicts)
		free(*verdict);
	VEC_FREE(&report->verdicts);
	for (size_t i = 0; i < DIFF_SECTION_COUNT; i++)
		VEC_FREE(&report->sections[i].rows);
}
