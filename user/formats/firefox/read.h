/* The parts of the Firefox reader. */
#pragma once

#include "formats/firefox/schema.h"
#include "io/json_read.h"

/* By row of a table in the file: the id in the model. */
typedef VEC(uint32_t) row_ids;

struct firefox_reader {
	struct profile *profile;
	const struct input *in;
	uint64_t work; /* in bytes: the rows of tables, and each string as often as it is used */
	const struct json *root;
	bool has_shared_stacks;
	const struct json *meta;
	const struct json *saved; /* meta.ebprof, or NULL in a profile from another tool */
	row_ids modules;
	row_ids mappings;
	row_ids labels;
	row_ids kinds; /* by category */
	VEC(const char *) strings;
	row_ids sources;
	row_ids stacks;
	double origin_ms; /* the time in the file that becomes 0 */
};

/* One column of a table, read row by row. */
struct column {
	const char *table;
	const char *name;
	struct cursor cells;
	size_t row;
	bool is_present;
};

/* A column that may be absent or short: the rest is null. */
struct column column_optional(const struct json *table, const char *name);

/*
 * Opens a column that must be present, and sets `*len`. Fails if that differs from the table's stated length.
 */
struct error *column_required(const struct json *table, const char *name, struct column *column, size_t *len);

/* The next cell as a row below `limit`. Null, and -1, give NO_ROW if `may_be_null`. */
#define NO_ROW UINT32_MAX
struct error *column_next_row(struct column *column, size_t limit, bool may_be_null, uint32_t *row);

/* The next cell as a row of `ids`, whose id it gives. Leaves `*id` as it is where the cell is null. */
struct error *column_next_id(struct column *column, const row_ids *ids, uint32_t *id);

/* The error for the cell that was read last: "samples.weight[3] is negative". */
NEVER_NULL struct error *column_error(const struct column *column, const char *cause);

/* Reads libs and categories. */
void firefox_read_globals(struct firefox_reader *reader);

/* Reads the strings, sources and stacks that `holder` has. It is "shared", or in old versions a thread. */
struct error *firefox_read_tables(struct firefox_reader *reader, const struct json *holder);

/*
 * Extends the range from `*first_ms` to `*last_ms` to cover a thread's samples, in the file's milliseconds.
 */
void firefox_widen_to_samples(const struct json *samples, double *first_ms, double *last_ms);
struct error *firefox_read_samples(struct firefox_reader *reader, const struct json *samples,
				   thread_id thread);
