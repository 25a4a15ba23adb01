/* Rules for Go's functions, from the frame sizes that its runtime keeps. */
#pragma once

#include "object/go_table.h"
#include "unwind/rows.h"

/* Appends the function's rows. False if code that it needed could not be read; the rows are then cautious. */
bool go_rows(const struct machine *machine, struct object *object, const struct go_table *table,
	     const struct go_function *function, struct unwind_rows *rows);

/* A handler returns to the first instruction of such a function, so the byte before it needs its rule. */
bool go_is_sigreturn(const struct go_function *function);
