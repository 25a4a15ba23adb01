/* The places that hold the memory of a profile, and how the bytes of each came about over time. */
#pragma once

#include "profile/profile.h"

#define MEMORY_SITE_PARTS 4 /* of the time: steady growth has some of its bytes in each */

/* A function with its caller, which tells apart the users of a helper. */
struct memory_site {
	function_id function;
	function_id caller_plus_one;

	double bytes;
	double allocated;
	double timed_samples;
	double by_part[MEMORY_SITE_PARTS];
	uint64_t first_ns;
	uint64_t last_ns;
	double untimed;
	uint32_t line;
	double line_lead;
};

struct memory_sites {
	INTERNED(struct memory_site) all; /* sorted once it is complete, the largest first */
	struct time_range span;           /* in which the samples that have times were taken */
};

/* `owners` are from own_code_owners(). */
struct memory_sites memory_sites_find(const struct profile *profile, const uint8_t *owners);
void memory_sites_free(struct memory_sites *sites);

/* It has grown all the time since its first sample, and for long enough to tell. */
bool memory_site_is_steady(const struct memory_sites *sites, const struct memory_site *site);

/* Nearly all of it is from the end of the recording, and the site has freed more than it holds. */
bool memory_site_is_short_lived(const struct memory_sites *sites, const struct memory_site *site);

/* In bytes a minute. */
double memory_site_rate(const struct memory_sites *sites, const struct memory_site *site);
