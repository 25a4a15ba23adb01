/* Errors as values: what failed, why, and what to do. NULL is success, and the receiver owns an error. */
#pragma once

#include "base/alloc.h"

struct error {
	char *message; /* "cannot open x: permission denied": lower case, no full stop */
	char *hint;    /* the fix, or NULL */
	int code;      /* the errno behind it, or 0 */
	bool is_usage; /* the user's arguments were wrong */
};

NEVER_NULL PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 2) struct error *error_usage(const char *format, ...);

/* The message, a colon, and the text of the errno `code`. */
NEVER_NULL PRINTF_LIKE(2, 3) struct error *error_errno(int code, const char *format, ...);

/* Sets the fix. Passes NULL through. */
PRINTF_LIKE(2, 3) struct error *error_hint(struct error *error, const char *format, ...);

/* Puts "context: " before the message. Passes NULL through. */
PRINTF_LIKE(2, 3) struct error *error_wrap(struct error *error, const char *format, ...);

void error_free(struct error *error);

#define TRY(call)                               \
	do {                                    \
		struct error *failed_ = (call); \
		if (failed_)                    \
			return failed_;         \
	} while (0)
