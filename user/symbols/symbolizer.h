/*
 * Names for the addresses of one object: function, inlined calls, file and line. Nothing is read before a
 * lookup needs it, and every file access runs under a deadline. Not thread-safe.
 */
#pragma once

#include "object/object.h"

/* Shared by all symbolizers, and must outlive them. */
struct symbol_settings {
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool wants_inlined; /* with neither of these two, DWARF is never read */
	bool wants_lines;
	bool keeps_parameters;         /* `f(int) const` and not `f` */
	struct debuginfod *debuginfod; /* symbols/debuginfod.h; NULL: never use the network */
};

struct source_frame {
	const char *name;     /* demangled */
	const char *file;     /* "" if unknown */
	uint32_t line;        /* of the address, or of the call that was inlined here; 0 if unknown */
	const char *language; /* a constant in lower case, such as "c++"; NULL if not certain */
};

struct symbol_chain {
	/* The real function, then each call inlined into the one before. Valid until the next lookup; the
	 * strings live as long as the symbolizer. */
	const struct source_frame *frames;
	size_t count;

	/* The contiguous code of the real function that holds the address: a cold part has its own. */
	uint64_t function_elf_addr;
	uint32_t function_size; /* 0 if unknown */
};

/* Why names, inlined calls or lines were missing. Both texts are constants, and NULL if all is well. */
struct symbol_note {
	const char *problem; /* to follow the module's name: "has no symbol table" */
	const char *fix;
	bool costs_names; /* as against only inlined calls and lines */
};

struct symbolizer;

/* `object` must outlive it. `root_fd` is the target's root directory, or -1; it is duplicated. `path` is the
 * file's, as the target sees it. */
NEVER_NULL struct symbolizer *symbolizer_new(const struct symbol_settings *settings, struct object *object,
					     int root_fd, const char *path);
void symbolizer_free(struct symbolizer *symbolizer);

/* False if no function covers the address. Nothing is cached by address: ask for each one once. */
bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain);

/*
 * Closes the root and every file that it has opened. Call it before object_release_file(): it first reads the
 * symbol tables, so that later lookups still give function names. They give inlined calls and lines as far as
 * these were read already, or lie in a debug file on the host.
 */
void symbolizer_release(struct symbolizer *symbolizer);

/* Undoes a release, once the object has its file again. The arguments are those of symbolizer_new(). */
void symbolizer_set_root(struct symbolizer *symbolizer, int root_fd, const char *path);

struct symbol_note symbolizer_note(const struct symbolizer *symbolizer);
