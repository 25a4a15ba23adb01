/* Turns a linker's name for a function into the programmer's. */
#pragma once

#include "base/interner.h"

struct demangler {
	struct interner *strings; /* keeps the results */
	bool keeps_parameters;
	bool has_given_up; /* a long name took too long, so long names stay raw */
};

/* Demangles C++, D and both Rust schemes, and leaves other names as they are. Drops the symbol version, and
 * the suffixes by which compilers tell the parts and copies of one function apart (.cold, .isra.0). Keeps the
 * suffix of an OpenMP region. */
NEVER_NULL const char *demangle(struct demangler *demangler, const char *symbol);

/* Whether it has the prefix of one of those schemes. Ada's names have none, and look like those of C. */
bool is_mangled(const char *symbol);

/* "c++", "d" or "rust", by the scheme that the name is mangled in. NULL if it is not mangled. */
const char *mangling_language(const char *symbol);
