/* From the texts that a walk has sent to a function's name and file. */
#pragma once

#include "runtimes/perl/layout.h"
#include "runtimes/runtime.h"

/* `attachment` is a struct perl_code. False if it is not a valid one. */
bool perl_parse_code(enum perl_code_kind kind, const void *attachment, size_t size,
		     struct runtime_code *code);
