/* A diff for people, as text or as Markdown: the verdicts, then the functions whose cost changed most. */
#include "reports/diff_report.h"
#include "reports/markdown.h"

#define MIN_WIDTH 80
#define MARKDOWN_WIDTH 100
#define LEFT_OUT "(smaller changes are left out)"

static void append_verdicts(const struct diff_report *report, size_t width, struct buffer *text)
{
	VEC_EACH(verdict, &report->verdicts) {
		AUTO_FREE char *line = xasprintf("=> %s", *verdict);

		readable_append_paragraph(text, line, width, 3);
	}
}

static void append_text_row(const struct diff_report *report, const struct diff_row *row, size_t width,
			    struct buffer *text)
{
	struct diff_cells cells = diff_report_cells(report, row->change);
	size_t start = text->len;

	buffer_printf(text, "%7s %7s %7s %6s %14s  %-12s  ", cells.before.text, cells.after.text,
		      cells.change.text, cells.relative.text, cells.interval.text, cells.verdict);

	size_t columns = width - MIN(text->len - start, width - 16);

	if (row->old_name) {
		columns = (columns - strlen(" -> ")) / 2;
		readable_append_name(text, row->old_name, columns);
		buffer_puts(text, " -> ");
	}
	readable_append_name(text, row->name, columns);
	buffer_putc(text, '\n');
}

void diff_write_text(const struct diff_report *report, size_t width, struct output *out)
{
	struct buffer *text = &out->pending;
	AUTO_FREE char *note = diff_report_note(report);

	width = MAX(width, MIN_WIDTH);
	for (size_t side = 0; side < 2; side++) {
		buffer_puts(text, side ? "After:  " : "Before: ");
		readable_append_name(text, report->options.names[side], width - 32);
		buffer_printf(text, "%s\n", diff_report_runs(report, side).text);
	}
	buffer_putc(text, '\n');
	append_verdicts(report, width, text);
	for (size_t i = 0; i < DIFF_SECTION_COUNT; i++) {
		const struct diff_section *section = &report->sections[i];

		if (section->rows.len)
			buffer_printf(text, "\n Before   After  Change %6s %14s  %-12s  %s\n", "", "Interval",
				      "Verdict", section->title);
		for (size_t row = 0; row < section->rows.len; row++) {
			append_text_row(report, &section->rows.items[row], width, text);
			if (row + 1 == section->left_out_at)
				buffer_puts(text, LEFT_OUT "\n");
		}
	}
	buffer_putc(text, '\n');
	readable_append_paragraph(text, note, width, 0);
}

static void append_markdown_heading(const struct diff_report *report, struct buffer *text)
{
	enum gate_result result = report->gate.result;

	buffer_puts(text, "### ebprof diff: ");
	if (result == GATE_EMPTY)
		buffer_puts(text, "nothing to compare");
	else if (result == GATE_INCONCLUSIVE)
		buffer_puts(text, "inconclusive");
	else if (report->options.has_limit)
		buffer_printf(text, "%s the limit of %g%%", result == GATE_FAIL ? "above" : "within",
			      report->options.limit_percent);
	else
		buffer_puts(text, report->has_changes ? "changed" : "no change");
	buffer_puts(text, "\n\n");
}

static void append_markdown_table(const struct diff_report *report, const struct diff_section *section,
				  struct buffer *text)
{
	buffer_printf(text, "\n| %s | Before | After | Change | | Interval | Verdict |\n", section->title);
	buffer_puts(text, "|---|--:|--:|--:|--:|--:|---|\n");
	VEC_EACH(row, &section->rows) {
		struct diff_cells cells = diff_report_cells(report, row->change);
		const char *bold = change_is_real(row->change) && !row->change->has_moved ? "**" : "";

		buffer_puts(text, "| ");
		if (row->old_name) {
			markdown_append_name(text, row->old_name);
			buffer_puts(text, " -> ");
		}
		markdown_append_name(text, row->name);
		buffer_printf(text, " | %s | %s | %s | %s | %s | %s%s%s |\n", cells.before.text,
			      cells.after.text, cells.change.text, cells.relative.text, cells.interval.text,
			      bold, cells.verdict, bold);
	}
	if (section->left_out_at)
		buffer_puts(text, "\n" LEFT_OUT "\n");
}

void diff_write_markdown(const struct diff_report *report, struct output *out)
{
	struct buffer *text = &out->pending;
	CLEANUP(buffer_free) struct buffer block = { 0 };
	AUTO_FREE char *note = diff_report_note(report);

	append_markdown_heading(report, text);
	append_verdicts(report, MARKDOWN_WIDTH, &block);
	markdown_append_block(text, buffer_text(&block));
	buffer_putc(text, '\n');
	for (size_t side = 0; side < 2; side++) {
		buffer_puts(text, side ? "- After: " : "- Before: ");
		markdown_append_name(text, report->options.names[side]);
		buffer_printf(text, "%s\n", diff_report_runs(report, side).text);
	}
	for (size_t i = 0; i < DIFF_SECTION_COUNT; i++)
		if (report->sections[i].rows.len)
			append_markdown_table(report, &report->sections[i], text);

	/* The unit may be the name of an event, which the profile chooses. */
	buffer_truncate(&block, 0);
	readable_append_paragraph(&block, note, MARKDOWN_WIDTH, 0);
	buffer_putc(text, '\n');
	markdown_append_block(text, buffer_text(&block));
}
