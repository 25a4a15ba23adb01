/* Figures and names as people read them, in a given number of terminal columns. */
#pragma once

#include "base/buffer.h"
#include "profile/measure.h"

/* Returned by value, so that several fit in one call: printf("%s", readable_count(n).text). */
struct figure {
	char text[48];
};

struct figure readable_count(double count);              /* "12,345" */
struct figure readable_time(double seconds);             /* "4.50 s", "75.0 ms" */
struct figure readable_bytes(double bytes);              /* "1.50 MB", in powers of 1024 */
struct figure readable_share(double part, double whole); /* "12.3%" */

/* In this host's time zone. */
struct figure readable_date(uint64_t unix_ns);  /* "2026-03-01 14:03:10 CET" */
struct figure readable_clock(uint64_t unix_ns); /* "14:03:10.25" */

/* The seconds that a weight of 1 stands for, or 0 if the profile's weights are not times. */
double readable_seconds_per_weight(const struct profile *profile);

/* A weight as a time or a size where that is known, else as a count. */
struct figure readable_weight(const struct profile *profile, double weight);

/* The recorded time: "10.0 s", or with gaps "20.0 s recorded over 610 s". */
struct figure readable_duration(const struct profile *profile);

/* "native", "kernel", "JIT", "interpreted", "other". */
const char *readable_kind(enum code_kind kind);

/* Where a function is, in a word: its module, or a script's file. Not cleaned; "" if unknown. */
const char *readable_place(const struct profile *profile, const struct profile_function *function);

/* "web", or in a pod "shop-7d9f/web". Not cleaned; the caller frees it. */
NEVER_NULL char *readable_container(const struct profile *profile, const struct profile_container *container);

/* The share of the window in which some task of the container waited for a CPU; 0 if unknown. */
double readable_pressure(const struct profile *profile, const struct profile_container *container);

/* The bytes of the longest start of `text` that fits in `*columns`, which becomes what that start takes. */
size_t readable_fitting_bytes(const char *text, size_t *columns);

/* The columns that clean text takes. */
size_t readable_width(const char *text);

/* Appends a cleaned name of at most `columns`. To fit, it loses its parameter list, then its template
 * arguments, then the trait of a Rust method, then its middle. */
void readable_append_name(struct buffer *buffer, const char *name, size_t columns);

/* The same, padded to exactly `columns`. */
void readable_append_cell(struct buffer *buffer, const char *name, size_t columns);

/* Appends cleaned text and a newline, broken at spaces to fit, with later lines indented. */
void readable_append_paragraph(struct buffer *buffer, const char *text, size_t columns, size_t indent);
