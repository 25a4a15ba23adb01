/* What a diff says, in words and rows, and its three forms: text, Markdown and JSON. */
#pragma once

#include "io/output.h"
#include "profile/diff/gate.h"
#include "reports/readable.h"

struct diff_report_options {
	const char *names[2]; /* of BEFORE and AFTER */
	double min_percent;   /* of the larger side: lighter functions are listed only if they changed */
	bool has_limit;
	double limit_percent;
};

struct diff_row {
	const char *name;
	const char *old_name; /* of a move; else NULL */
	const struct change *change;
	double rank;
};

typedef VEC(struct diff_row) diff_rows;

struct diff_section {
	const char *title;
	diff_rows rows;
	size_t left_out_at; /* the row before which changed ones were left out; 0 for none */
};

enum {
	DIFF_SELF,
	DIFF_CALLERS,
	DIFF_MOVES,
	DIFF_SECTION_COUNT
};

struct diff_report {
	const struct profile_diff *diff;
	struct diff_report_options options;
	struct diff_gate gate; /* without a limit, it only tells whether the diff is empty or inconclusive */
	bool has_changes;      /* real ones, other than moved cost */
	VEC(char *) verdicts;  /* clean sentences */
	struct diff_section sections[DIFF_SECTION_COUNT];

	/* One unit for all cells, so that a column can be read by its digits. */
	const char *unit;
	double scale; /* from a weight to `unit` */
	int decimals;
};

/* The report borrows the diff and the names. */
void diff_report_build(struct diff_report *report, const struct profile_diff *diff,
		       const struct diff_report_options *options);
void diff_report_free(struct diff_report *report);

struct diff_cells {
	struct figure before, after, change, relative, interval;
	const char *verdict;
};

struct diff_cells diff_report_cells(const struct diff_report *report, const struct change *change);

/* ", 3 runs of 1.20 s", to follow a side's name. */
struct figure diff_report_runs(const struct diff_report *report, size_t side);

/* What the figures are. The caller frees it. */
NEVER_NULL char *diff_report_note(const struct diff_report *report);

void diff_write_text(const struct diff_report *report, size_t width, struct output *out);
void diff_write_markdown(const struct diff_report *report, struct output *out);
void diff_write_json(const struct diff_report *report, struct output *out);
