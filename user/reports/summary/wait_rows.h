/* Adds waits up into rows. All the time of a row has the callers that the row shows. */
#pragma once

#include "reports/summary/parts.h"

/* What the waits of one row have in common, besides some callers. */
struct wait_place {
	string_id program;
	string_id function;
	string_id call;
	uint32_t system_call;
	uint32_t state;
	uint32_t kind; /* enum wait_kind */
};

/* The waits of one thread with one stack, for one file. */
struct wait_member {
	struct sample_key key;
	struct wait_place place;
	label_id file; /* 0 if it is not known */

	uint32_t order;  /* of first sight */
	stack_id caller; /* the innermost frame that the row does not show; 0 at the root */
	string_id caller_name;
	uint64_t count;
	double weight;
	double longest;
};

struct wait_row {
	struct wait_place place;
	const struct wait_member *members;
	size_t member_count;
	double weight;
	struct wait_parts parts;  /* of one member */
	size_t depth;             /* how many frames, from `parts.site` outwards, all members share */
	size_t distinctive_depth; /* of the frame that tells this row from others of its place; or 0 */
};

struct wait_rows {
	VEC(struct wait_row) list; /* the heaviest first, but those of WAIT_IDLE last */
	INTERNED(struct wait_member) members;
};

/* `kinds` has a bit for each enum wait_kind that is wanted. */
void wait_rows_collect(struct wait_rows *rows, const struct summary *summary, unsigned int kinds);
void wait_rows_free(struct wait_rows *rows);

/* Appends "function > call (system call and file)" and a newline, with the callers that fit. Returns the
 * lines used: 1 or 2. */
size_t wait_row_write_place(struct summary *summary, const struct wait_row *row, size_t indent,
			    size_t max_lines);

struct wait_figures {
	uint64_t count;
	double longest;
	size_t threads;
};

struct wait_figures wait_row_figures(const struct wait_row *row);
