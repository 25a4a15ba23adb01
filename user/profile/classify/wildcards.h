/* Lists of shell patterns for names. A pattern must not begin with a question mark or a backslash. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>
#include <stddef.h>

typedef const char *const *wildcards; /* NULL ends them */

#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Every name of a profile meets hundreds of patterns, so the first letter rules out most of them. */
static inline bool wildcards_match(wildcards patterns, const char *text)
{
	for (; *patterns; patterns++) {
		char first = **patterns;

		if ((first == *text || first == '*' || first == '[') && !fnmatch(*patterns, text, 0))
			return true;
	}
	return false;
}
