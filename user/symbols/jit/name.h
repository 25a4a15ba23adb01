/* Tidies the names that runtimes give their code, so that all the tiers of one function have one name. */
#pragma once

#include "symbols/demangle.h"
#include "symbols/symbol.h"

struct jit_symbol {
	struct source_frame frame; /* tidied: "fib hot.js:1", "Hot.fib" */
	bool is_interpreted;       /* the interpreter's code, or a function's trampoline into it */
};

/*
 * Sets `frame` and `is_interpreted`. A name of no known form stays as it is. New strings are the demangler's.
 */
void jit_name_tidy(const char *raw, struct demangler *demangler, struct jit_symbol *symbol);

/* True for V8's name of a JavaScript function. */
bool jit_name_is_v8(const char *raw);
