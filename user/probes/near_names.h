/* The names that are closest to one that was not found. */
#pragma once

#include "base/error.h"

#define MAX_NEAR_NAMES 6

/* Set `typed`; the rest starts as zero. */
struct near_names {
	const char *typed;
	size_t count;
	struct near_name {
		char *text;
		size_t distance;
	} nearest[MAX_NEAR_NAMES];
};

void near_names_offer(struct near_names *names, const char *name);

/* Gives `error` the names as its hint, or `otherwise` if none was close. Frees the names. */
NEVER_NULL struct error *near_names_hint(struct near_names *names, struct error *error,
					 const char *otherwise);

void near_names_free(struct near_names *names);
