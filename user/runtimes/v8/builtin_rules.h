/* Unwind rules for V8's builtins, from their instructions. */
#pragma once

#include "unwind/embedded.h"

/* The deoptimiser makes frames that return to the first instruction of such a builtin. A return address is
 * looked up one byte lower, so its extent must start with the byte before. */
bool v8_builtin_resumes_frame(const char *name);

/* The `add_rows` of struct embedded_code. */
void v8_builtin_rows(const struct machine *machine, const struct embedded_function *builtin,
		     const uint8_t *bytes, struct unwind_rows *rows);
