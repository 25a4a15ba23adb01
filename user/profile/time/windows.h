/* A few figures for each window of a long recording, which take far less room than the windows. */
#pragma once

#include "profile/measure.h"

struct window_figures {
	char *name;             /* of its file; NULL for a slice of one profile */
	uint64_t start_unix_ns; /* 0 if unknown */
	uint64_t offset_ns;     /* of a slice in its profile */
	uint64_t length_ns;
	uint64_t samples;
	double cores;
	double peak_cores; /* in any one second */
	char *hottest;     /* the function with the most self time, or NULL */
	double hottest_share;
	bool is_unusual;
};

typedef VEC(struct window_figures) window_list;

/* Adds the profile as one window. */
void windows_add(window_list *windows, const struct profile *profile, const char *name);

/* Adds the recorded parts of the profile, in slices of a round length. */
void windows_add_slices(window_list *windows, const struct profile *profile);

/* Sorts them by time, and sets `is_unusual`. */
void windows_judge(window_list *windows);
void windows_free(window_list *windows);
