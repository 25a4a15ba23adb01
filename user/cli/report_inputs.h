/* Reads the profiles and folders that `ebprof report` is given, and merges them. */
#pragma once

#include "profile/time/windows.h"
#include "profile/view.h"
#include "symbols/saved/files.h"

#define SAVED_PROFILE "ebprof.json.gz"

struct report_inputs {
	char *const *operands; /* with none: what is piped in, else SAVED_PROFILE */
	size_t operand_count;
	const char *usage;  /* the words of the command line before them: "report" */
	size_t max_samples; /* that keep their times */
	const struct view *view;
	window_list *windows;            /* if not NULL, gets one entry for each of several profiles */
	struct saved_files *debug_files; /* if not NULL, they name the frames that a recording could not */
};

/* Whether standard input is read if there is no operand. */
bool report_inputs_is_piped(void);

/* Reads one file, and warns of what was left out of it. Keeps the times of at most `max_samples` samples. */
struct error *report_inputs_read(const char *path, size_t max_samples, struct profile **profile);

/* Prints warnings. The caller frees `*sum`, also after an error. */
struct error *report_inputs_load(const struct report_inputs *inputs, struct profile **sum);
