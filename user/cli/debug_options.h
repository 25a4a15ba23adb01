/* The options that say where debug files come from. */
#pragma once

#include "cli/options.h"
#include "symbols/symbol.h"

typedef VEC(const char *) directory_list;

struct debug_options {
	directory_list folders;
	bool uses_debuginfod;
	uint64_t timeout_ns;
	_Atomic bool skips_downloads;  /* set it to give up on downloads */
	struct debuginfod *debuginfod; /* once it is open */
};

/* For a struct debug_options. */
extern const struct option_group debug_file_options;

/* Appends a directory to a directory_list, which the group must release. */
option_parser option_directory;

static inline bool debug_options_are_given(const struct debug_options *options)
{
	return options->folders.len || options->uses_debuginfod;
}

/* Sets the folders and the client in `settings`. They are valid until the options are released. */
struct error *debug_options_apply(struct debug_options *options, struct symbol_settings *settings);
