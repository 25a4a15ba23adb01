/*
 * What the writer and the reader of Firefox JSON agree on: the fields under "ebprof", which hold what the
 * format has no place for. Saved profiles must open in every later release, so names here never change.
 */
#pragma once

#include "profile/profile.h"

#define FIREFOX_VERSION 66
#define SAVED_VERSION 1 /* raised only for a change that an older reader would misread */

enum saved_type {
	SAVED_TEXT,
	SAVED_U32,
	SAVED_U64,
	SAVED_BOOL,
};

/* A member of a struct of the model. It is left out of the file when it is zero. */
struct saved_field {
	const char *key;
	enum saved_type type;
	size_t offset;
};

/* Each ends with { 0 }. */
extern const struct saved_field saved_profile_fields[];
extern const struct saved_field saved_container_fields[];
extern const struct saved_field saved_process_fields[];
extern const struct saved_field saved_thread_fields[];
extern const struct saved_field saved_mapping_fields[];
extern const struct saved_field saved_range_fields[];
extern const struct saved_field saved_spell_fields[];
extern const struct saved_field saved_label_fields[];
extern const struct saved_field saved_value_fields[];

extern const char *const saved_unit_names[UNIT_EVENTS + 1];

/* A function's kind is saved as the category of its frames. */
struct firefox_category {
	const char *name;
	const char *colour;
};

extern const struct firefox_category firefox_categories[KIND_COUNT];
