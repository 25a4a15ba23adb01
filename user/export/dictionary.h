/*
 * The tables of one request. They hold only what its stacks use, and their size is known as they grow, so a
 * window is cut into requests in one pass. Entries are numbered from 1, and 0 means none.
 */
#pragma once

#include "base/buffer.h"
#include "export/window.h"

/* A request is closed once it has this many bytes before compression. Pyroscope's rate limit takes two. */
#define FULL_REQUEST_BYTES (960 << 10)

#define NO_FRAMES_NAME "[no frames]"
#define OMITTED_FRAMES_NAME "[frames omitted]"

/* Names are indexes of `strings`, in which 0 is "". */
struct dictionary_function {
	uint32_t name, marked_name, file;
	uint32_t start_line;
};

struct dictionary_line {
	uint32_t function;
	uint32_t line;
};

struct dictionary_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t first_line, line_count;         /* in `lines`, the innermost inlined call first */
	const struct profile_function *function; /* the real one; NULL for a frame that is added here */
};

struct dictionary_mapping {
	module_id module;
	mapping_id known_range;
	struct profile_mapping range;
	uint32_t path, build_id;
};

/* The numbers that the window's entries have in this request. */
struct numbering {
	uint32_t *numbers; /* by id; 0 until it is used */
	VEC(uint32_t) used;
};

struct dictionary {
	const struct export_window *window;
	size_t max_depth; /* in locations; 0 for any */
	bool marks_kinds; /* `marked_name` gets the suffix that ebprof's pprof files have */

	size_t bytes; /* about what the tables take when they are written, and rather more */
	struct interner strings;
	VEC(struct dictionary_function) functions;
	VEC(struct dictionary_line) lines;
	VEC(struct dictionary_location) locations;
	INTERNED(struct dictionary_mapping) mappings;

	struct numbering string_numbers, function_numbers, location_numbers;
	uint32_t no_frames, omitted_frames; /* locations */
	VEC(uint32_t) path;
};

/* Set `max_depth` and `marks_kinds` afterwards. */
void dictionary_init(struct dictionary *dictionary, const struct export_window *window);

/* Empties the tables, for the next request. */
void dictionary_clear(struct dictionary *dictionary);
void dictionary_free(struct dictionary *dictionary);

uint32_t dictionary_text(struct dictionary *dictionary, const char *text);
uint32_t dictionary_string(struct dictionary *dictionary, string_id string);

/* Appends the stack's locations as varints, the leaf first. There is always at least one. */
void dictionary_put_stack(struct dictionary *dictionary, stack_id stack, struct buffer *list);

/* Appends each string as a field of this number. */
void dictionary_put_strings(const struct dictionary *dictionary, unsigned int field, struct buffer *message);

/* The same for each line of a location. A line has the same fields in pprof and in OTLP. */
void dictionary_put_lines(const struct dictionary *dictionary, const struct dictionary_location *location,
			  unsigned int field, struct buffer *message);
