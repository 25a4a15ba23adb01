/* The settings and the results that all sources of names share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Shared by all symbolizers, and must outlive them. */
struct symbol_settings {
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool wants_inlined; /* with neither of these two, DWARF is never read */
	bool wants_lines;
	bool keeps_parameters;         /* `f(int) const` and not `f` */
	struct debuginfod *debuginfod; /* symbols/debuginfod.h; NULL: never use the network */
	struct memory_budget *memory;  /* memory/budget.h; NULL: no limit */
};

struct source_frame {
	const char *name;     /* demangled */
	const char *file;     /* "" if unknown */
	uint32_t line;        /* of the address, or of the call that was inlined here; 0 if unknown */
	const char *language; /* a constant in lower case, such as "c++"; NULL if not certain */
	uint32_t start_line;  /* where the function is defined; 0 if unknown */
};

struct symbol_chain {
	/* The real function, then each call inlined into the one before. Valid until the next lookup; the
	 * strings live until the symbolizer is reset or freed. */
	const struct source_frame *frames;
	size_t count;

	/* The contiguous code of the real function that holds the address: a cold part has its own. */
	uint64_t function_elf_addr;
	uint32_t function_size; /* 0 if unknown */

	/* Whether the memory budget refused something that the lookup wanted. */
	bool lacks_symbols;
	bool lacks_dwarf;
};

/* Why names, inlined calls or lines were missing. Both texts are constants, and NULL if all is well. */
struct symbol_note {
	const char *problem; /* to follow the module's name: "has no symbol table" */
	const char *fix;
	bool costs_names; /* false if only inlined calls and lines are missing */
};
