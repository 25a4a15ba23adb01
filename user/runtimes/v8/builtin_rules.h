/* Unwind rules for V8's builtins, from their instructions. */
#pragma once

#include "unwind/embedded.h"

/* The `add_rows` of struct embedded_code. */
void v8_builtin_rows(const struct machine *machine, const struct embedded_function *builtin,
		     const uint8_t *bytes, struct unwind_rows *rows);
