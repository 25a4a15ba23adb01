/* Messages on standard error, and exit statuses. Control characters in a message are escaped. */
#pragma once

#include "base/error.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

/* Prints and frees the error, and returns the exit status for it. NULL prints nothing and is STATUS_OK. */
int message_error(struct error *error);

/* Prints and frees an error that does not stop the work, as a warning. Does nothing with NULL. */
void message_nonfatal(struct error *error);

/* One line each: "ebprof: warning: ..." and "ebprof: ...". */
PRINTF_LIKE(1, 2) void message_warning(const char *format, ...);
PRINTF_LIKE(1, 2) void message_note(const char *format, ...);
