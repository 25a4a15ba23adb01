/* Assertions about what a recording delivered. */
#pragma once

#include "recording.h"

/*
 * The stacks of `count` windows from `first` on: sorted lines of "PROCESS;FRAME;... WEIGHT", with frames as
 * script.h writes them. The caller frees the text.
 */
char *folded_windows(const struct recording *recording, size_t first, size_t count);

/* Sorts such lines, and adds up the weights of equal stacks. Each line ends in a newline. */
char *folded_normalize(const char *lines);

/* How many stacks ended for the reason that --stats calls `key`. */
uint64_t incomplete_count(const struct stats *stats, const char *key);

#define assert_folded(recording, first, count, expected)                           \
	do {                                                                       \
		AUTO_FREE char *actual_ = folded_windows(recording, first, count); \
		AUTO_FREE char *expected_ = folded_normalize(expected);            \
		assert_string_equal(actual_, expected_);                           \
	} while (0)

/* `expected` is in any order. */
#define assert_stacks(recording, expected) assert_folded(recording, 0, (recording)->windows.len, expected)
#define assert_window_stacks(recording, index, expected) assert_folded(recording, index, 1, expected)

/* Exactly `count` stacks are incomplete, and all for this reason. */
#define assert_incomplete(recording, key, count)                                     \
	do {                                                                         \
		assert_int_equal(incomplete_count(&(recording)->stats, key), count); \
		assert_int_equal(stats_incomplete(&(recording)->stats), count);      \
	} while (0)
