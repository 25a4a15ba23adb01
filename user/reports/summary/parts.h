/* What the sections of the summary share. Each appends to `text`, and nothing if it has nothing to show. */
#pragma once

#include "profile/classify/activity.h"
#include "profile/classify/own_code.h"
#include "profile/classify/wait_causes.h"
#include "profile/waits.h"
#include "profile/write_options.h"
#include "reports/call_tree.h"
#include "reports/readable.h"
#include "reports/summary/verdict_list.h"

struct summary {
	const struct profile *profile;
	const struct view *view;
	struct buffer *text;
	size_t width;
	bool colour;

	double seconds;            /* the recorded time, or 0 if unknown */
	double seconds_per_weight; /* 0 if weights are not times */
	double by_kind[KIND_COUNT];
	double by_state[STATE_COUNT]; /* without the threads that never woke */
	double running;
	double waiting; /* also without them */
	double idle;    /* the part of `waiting` that is WAIT_IDLE */
	double never_woke;
	bool has_wakers;
	size_t threads;
	verdict_list verdicts;

	struct activities activities;
	struct system_calls calls;
	uint8_t *owners;                  /* by function_id: enum code_owner */
	stack_id *own_frames;             /* see own_code_nearest() */
	struct wait_parts *wait_parts;    /* by stack_id */
	struct wait_reason *wait_reasons; /* by stack_id */
	struct task_summary *tasks;       /* NULL unless the profile is of goroutines or async tasks */
};

PRINTF_LIKE(2, 3) void summary_add_verdict(struct summary *summary, const char *format, ...);

#define VERDICT summary_add_verdict

/* Works out the figures and the verdicts. The result has no text to write to yet. */
struct summary summary_of(const struct profile *profile, const struct view *view);
void summary_free(struct summary *summary);

/* Appends all sections to `text`. */
void summary_append_screen(struct summary *summary, const struct write_options *options, struct buffer *text);

/* Of the time on a CPU, the largest self cost first. The caller frees both results. */
function_costs summary_function_costs(const struct summary *summary);
NEVER_NULL char *summary_function_name(const struct profile *profile, const struct function_cost *cost);

/* Starts a section: a blank line, and a row of column titles. */
PRINTF_LIKE(2, 3) void summary_heading(struct summary *summary, const char *format, ...);

/* Text that is broken to fit the width. */
PRINTF_LIKE(3, 4) void summary_paragraph(struct summary *summary, size_t indent, const char *format, ...);

/* The title of a column of weights: "CPU", "Time", "Samples", "Events", "Bytes" or "Value". */
const char *summary_weight_title(const struct summary *summary);

enum wait_kind {
	WAIT_NONE, /* the thread was running */
	WAIT_OTHER,
	WAIT_LOCK,
	WAIT_IDLE, /* for work to arrive */
	WAIT_NEVER_WOKE,
};

enum wait_kind summary_wait_kind(const struct summary *summary, const struct profile_total *total);

/* One character of a chart, for a share from 0 to 1. */
const char *summary_bar(double share);

void summary_time(struct summary *summary);
void summary_time_verdicts(struct summary *summary);

/* One line that tells other work, such as collecting garbage, from the application's. */
void summary_activities(struct summary *summary);
void summary_activity_verdicts(struct summary *summary);
void summary_wait_verdicts(struct summary *summary);

/* Fills in `verdicts`, as do the other functions with that word in their names. */
void summary_verdicts(struct summary *summary);

/* The verdict on Python's GIL, with or without waits, which the caller frees. NULL if there is none. */
char *summary_gil_verdict(const struct summary *summary);

/* One row, if the program ran with several command lines. */
void summary_commands(struct summary *summary, string_id program);

/* These take at most `rows` rows below their heading. */
void summary_containers(struct summary *summary, size_t rows);
void summary_programs(struct summary *summary, size_t rows);
void summary_waits(struct summary *summary, size_t rows);
void summary_never_woke(struct summary *summary, size_t rows);
void summary_paths(struct summary *summary, size_t rows);
void summary_own_code(struct summary *summary, size_t rows);
void summary_functions(struct summary *summary, size_t rows);

struct chain_link {
	const char *name;
	enum code_owner owner;
	bool is_unnamed;
	bool is_key; /* keep it before any other but the last */
};

/* Appends "main > ... > parse > strlen" and a newline, from column `indent` on, in at most `rows` rows. The
 * frames that say least give way to "...". */
void summary_chain(struct summary *summary, const struct chain_link *links, size_t count, size_t indent,
		   size_t rows);

struct chain_link summary_link(const struct summary *summary, stack_id stack);
