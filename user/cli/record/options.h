/* The options that say what to sample and how, which `record` and `top` share. */
#pragma once

#include "cli/debug_options.h"
#include "record/recorder.h"

struct recording_options {
	struct record_settings settings;
	bool all;
	bool off_cpu;
	bool wall;
	bool heap;
	bool rss;
	bool verbose;
	bool has_backend;           /* --backend was given */
	struct debug_options debug; /* for debug_file_options */
};

/* All three groups fill the same struct recording_options. */
extern const struct option_group target_options;
extern const struct option_group sampling_options;
extern const struct option_group symbol_options;

/* Whether an option, -a included, names a target. */
bool recording_has_target(const struct recording_options *options);

/* Rejects options that cannot be used together. Call it before anything is launched. */
struct error *recording_check(struct recording_options *options);

/* After that, for --value. `value` may be NULL. */
struct error *recording_check_value(const struct recording_options *options, const char *value);

/* Opens the recorder, and prints its warnings and, under -v, the verifier's log. Set the settings'
 * duration_ns, window_ns, max_samples, and symbols.wants_inlined and .wants_lines first. */
struct error *recording_open(struct recording_options *options, struct recorder **recorder);
