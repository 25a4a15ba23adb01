/*
 * Gathers the samples of a file that may measure several things: perf's events, bpftrace's maps, speedscope's
 * units. At the end, one of these series becomes the profile's weight, and the others become extra values.
 */
#pragma once

#include "io/input.h"
#include "profile/profile.h"

#define IMPORT_NO_TIME UINT64_MAX
#define IMPORT_MAX_NS (1ULL << 61)

struct import_series {
	string_id key; /* tells it apart from the file's other series */

	string_id name; /* as the profile's event */
	enum weight_unit unit;
	uint64_t period_ns;
	bool lacks_states;
	bool is_preferred; /* as the weight. Among equals, the series with the most samples is chosen */
	bool is_ignored;
	size_t samples;
};

struct import_sample {
	struct sample_key key;
	uint32_t series;
	uint64_t time_ns; /* on any one clock, or IMPORT_NO_TIME for a sum */
	double weight;
};

/* Set the first two, and zero the rest. */
struct import {
	struct input *in;
	struct profile *profile;
	INTERNED(struct import_series) series;
	VEC(struct import_sample) samples;
	size_t skipped_lines;
	char *first_skipped;
};

/* The index of the series with this key, which is added if it is new. */
uint32_t import_series(struct import *import, struct import_series series);

/* A thread whose process is known only by its pid and name. Any of the four may be 0. */
thread_id import_thread(struct import *import, uint32_t pid, string_id process, uint32_t tid, string_id name);

struct error *import_add(struct import *import, struct import_sample sample);

/* Refuses a file whose tables have grown too much for its size. */
struct error *import_check_growth(const struct import *import);

/* Notes that the current line is left out, for a warning. */
void import_skip_line(struct import *import, const char *line);

/* Moves the samples to the profile, and warns of what is not in its weights. */
void import_finish(struct import *import);
void import_free(struct import *import);
