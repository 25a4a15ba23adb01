/* Lists real changes first, largest first, and then enough of the rest to show what stayed as it was. */
#include "reports/diff_table.h"

#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "reports/readable.h"

#define MAX_CHANGED_ROWS 40
#define MAX_QUIET_ROWS 10
#define MAX_CALLER_ROWS 6
#define FIGURE_COLUMNS 62

struct row {
	const char *name;
	const struct change *change;
	double rank;
};

typedef VEC(struct row) row_list;

struct table {
	const struct profile_diff *diff;
	struct buffer *text;
	size_t width;
	double scale; /* from a weight to `unit` */
	int decimals;
	const char *unit;
	const char *verdicts[2]; /* for less, and for more */
};

static int by_rank(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(change_is_real(b->change), change_is_real(a->change))
		       ?: COMPARE(b->rank, a->rank) ?: strcmp(a->name, b->name);
}

/* One unit for all cells, so that a column can be read by its digits. */
static void choose_unit(struct table *table)
{
	const struct profile *paths = table->diff->paths;
	double largest = fmax(table->diff->whole.before, table->diff->whole.after);
	double seconds = readable_seconds_per_weight(paths);

	table->unit = seconds == 0 ? profile_unit_name(paths) : largest * seconds >= 100 ? "s" : "ms";
	table->scale = seconds == 0 ? 1 : largest * seconds >= 100 ? seconds : 1000 * seconds;
	table->decimals = largest * table->scale < 100 || strcmp(table->unit, "s") == 0;
	table->verdicts[0] = paths->unit == UNIT_EVENTS ? "fewer" : "faster";
	table->verdicts[1] = paths->unit == UNIT_EVENTS ? "more" : "slower";
}

static const char *verdict_of(const struct table *table, const struct change *change)
{
	return change_is_real(change) ? table->verdicts[change->low > 0] : "within noise";
}

static struct figure relative_change(const struct change *change)
{
	struct figure figure = { "new" };
	double ratio = change->before > 0 ? change->after / change->before : 0;

	if (change->after == 0)
		return change->before > 0 ? (struct figure){ "gone" } : (struct figure){ "" };
	if (ratio >= 10)
		snprintf(figure.text, sizeof(figure.text), "%.3gx", ratio);
	else if (ratio > 0)
		snprintf(figure.text, sizeof(figure.text), "%+.*f%%", ratio < 1.995, 100 * (ratio - 1));
	return figure;
}

static void write_row(const struct table *table, const char *name, const struct change *change)
{
	struct figure interval;
	size_t start = table->text->len;

	snprintf(interval.text, sizeof(interval.text), "%+.*f..%+.*f", table->decimals,
		 change->low * table->scale, table->decimals, change->high * table->scale);
	buffer_printf(table->text, "%7.*f %7.*f %+7.*f %6s %14s  %-12s  ", table->decimals,
		      change->before * table->scale, table->decimals, change->after * table->scale,
		      table->decimals, change_size(change) * table->scale, relative_change(change).text,
		      interval.text, verdict_of(table, change));
	readable_append_name(table->text, name,
			     table->width - MIN(table->text->len - start, table->width - 16));
	buffer_putc(table->text, '\n');
}

static void write_heading(const struct table *table, const char *title)
{
	buffer_printf(table->text, "\n Before   After  Change %6s %14s  %-12s  %s\n", "", "Interval",
		      "Verdict", title);
}

static void write_self_rows(const struct table *table, const row_list *rows, double min)
{
	size_t changed = 0, quiet = 0;

	write_heading(table, "Function (self)");
	write_row(table, "[all]", &table->diff->whole);
	VEC_EACH(row, rows) {
		bool is_real = change_is_real(row->change);

		if (is_real ? changed++ < MAX_CHANGED_ROWS : row->rank >= min && quiet++ < MAX_QUIET_ROWS)
			write_row(table, row->name, row->change);
		if (is_real && changed == MAX_CHANGED_ROWS + 1)
			buffer_puts(table->text, "(smaller changes are left out)\n");
	}
}

/* A caller is listed where its own code does not explain its change. The one that changed most in proportion
 * is nearest to the cause. */
static void collect(const struct profile_diff *diff, row_list *self, row_list *callers)
{
	for (function_id id = 0; id < diff->functions.len; id++) {
		const struct function_change *change = &diff->functions.items[id];
		const char *name = profile_text(diff->paths, diff->paths->functions.items[id].name);
		double larger = fmax(change->self.before, change->self.after);
		double size = fabs(change_size(&change->total));
		bool is_explained =
			change_is_real(&change->self) && fabs(change_size(&change->self)) > size / 2;

		if (larger > 0)
			VEC_PUSH(self, (struct row){ name, &change->self,
						     change_is_real(&change->self)
							     ? fabs(change_size(&change->self))
							     : larger });
		if (change_is_real(&change->total) && !is_explained)
			VEC_PUSH(callers,
				 (struct row){ name, &change->total,
					       size * size / (change->total.before + change->total.after) });
	}
	VEC_SORT(self, by_rank);
	VEC_SORT(callers, by_rank);
}

static void write_side(const struct table *table, const char *title, const char *name, size_t side)
{
	const struct profile_diff *diff = table->diff;

	buffer_puts(table->text, title);
	readable_append_name(table->text, name, table->width - 32);
	if (diff->runs[side] > 1)
		buffer_printf(table->text, ", %zu runs", diff->runs[side]);
	if (diff->seconds[side] > 0)
		buffer_printf(table->text, "%s %s", diff->runs[side] > 1 ? " of" : ",",
			      readable_time(diff->seconds[side]).text);
	buffer_putc(table->text, '\n');
}

static void write_verdict(const struct table *table, const row_list *self, const row_list *callers)
{
	const struct profile_diff *diff = table->diff;
	const struct row *first = self->len && change_is_real(self->items[0].change) ? self->items
				  : callers->len                                     ? callers->items
										     : NULL;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	buffer_puts(&line, "=> ");
	if (first) {
		readable_append_name(&line, first->name, 60);
		buffer_printf(&line, ": %s (%s); ", verdict_of(table, first->change),
			      relative_change(first->change).text);
	}
	if (first || change_is_real(&diff->whole))
		buffer_printf(&line, "in all: %s (%s)", verdict_of(table, &diff->whole),
			      relative_change(&diff->whole).text);
	else
		buffer_puts(&line, "no change: every difference is within noise");
	buffer_putc(table->text, '\n');
	readable_append_paragraph(table->text, buffer_text(&line), table->width, 3);
}

void diff_table_write(const struct profile_diff *diff, const struct diff_table_options *options,
		      struct output *out)
{
	struct table table = { diff, &out->pending, .width = MAX(options->width, FIGURE_COLUMNS + 18) };
	row_list self = { 0 }, callers = { 0 };

	choose_unit(&table);
	collect(diff, &self, &callers);
	write_side(&table, "Before: ", options->names[0], 0);
	write_side(&table, "After:  ", options->names[1], 1);
	write_verdict(&table, &self, &callers);
	write_self_rows(&table, &self,
			fmax(diff->whole.before, diff->whole.after) * options->min_percent / 100);
	if (callers.len)
		write_heading(&table, "With its callees");
	for (size_t i = 0; i < MIN(callers.len, MAX_CALLER_ROWS); i++)
		write_row(&table, callers.items[i].name, callers.items[i].change);

	AUTO_FREE char *note = xasprintf(
		"Figures are %s%s. %s", table.unit, diff->per_second ? " per second" : "",
		diff->runs[0] + diff->runs[1] > 2
			? "They are means, and the intervals include the spread between runs."
			: "The spread between runs is assumed: to measure it, use --repeat, then --vs.");

	output_putc(out, '\n');
	readable_append_paragraph(&out->pending, note, table.width, 0);
	VEC_FREE(&self);
	VEC_FREE(&callers);
}
