/*
 * The files of a saved profile's modules, on a machine that may never have run them. The profile is not
 * trusted: its paths only say where to look, and a file counts only if it has the module's build id.
 */
#pragma once

#include "symbols/symbolizer.h"

struct saved_file {
	struct object *code;           /* the program itself; NULL if it was not found */
	struct symbolizer *symbolizer; /* NULL if neither the program nor a debug file was found */
	const struct object *named;    /* what the symbolizer reads */
	uint64_t base_elf_addr;        /* of the profile's address 0 */
	uint64_t built_unix_ns;        /* when `code` was written, if it is at its recorded path; else 0 */
	bool has_symbols;              /* more than a stripped program has */
	bool is_misfit;                /* its layout contradicts a profile, so it must not be used */
};

struct saved_files;

/* `settings` must outlive the result. */
NEVER_NULL struct saved_files *saved_files_new(const struct symbol_settings *settings);
void saved_files_free(struct saved_files *files);

/*
 * Searches once for each build id, and waits for any download. `path` is the module's when it was recorded.
 */
NEVER_NULL struct saved_file *saved_files_find(struct saved_files *files, const char *build_id,
					       const char *path);

/* As symbolizer_lookup(), but it waits for the files that the answer needs. */
bool saved_file_lookup(struct saved_file *file, uint64_t elf_addr, struct symbol_chain *chain);
