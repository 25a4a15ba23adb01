/* What to annotate, and where its files are. */
#pragma once

#include "symbols/saved/files.h"

struct annotate_options {
	const char *function; /* as the user typed it */
	bool shows_instructions;
	const char *const *source_dirs;
	size_t source_dir_count;
	struct saved_files *files;
	size_t width; /* of the terminal; 0 cuts no line */
};
