/*
 * POSIX extended regular expressions, with GNU's escapes and back-references, over bytes.
 *
 * Names come from the target, so matching must have a bounded cost. The C library's has none: short patterns
 * crash it or fill memory. So PCRE2 does the matching.
 */
#pragma once

#include "base/error.h"

enum regex_result {
	REGEX_NO_MATCH,
	REGEX_MATCH,
	REGEX_TOO_SLOW,
};

struct regex;

/* The error is a usage error that gives the cause. */
struct error *regex_compile(const char *pattern, struct regex **regex);
void regex_free(struct regex *regex);

/* Whether the pattern is found anywhere in `text`. For one thread at a time. */
enum regex_result regex_search(struct regex *regex, const char *text);
