/* Inlined calls, files and lines from DWARF. A unit is indexed when an address first falls into it. */
#pragma once

#include "symbols/debug_sources.h"
#include "symbols/demangle.h"

typedef VEC(struct source_frame) source_frames;

struct dwarf_names;

/* NULL if `object` has no units that can be read. The arguments must outlive the result. */
struct dwarf_names *dwarf_names_open(struct object *object, struct debug_sources *sources,
				     struct demangler *demangler);
void dwarf_names_free(struct dwarf_names *names);

/* `frames` holds the function. Gives it a file, line and language, and appends the calls inlined at the
 * address. If its name is NULL, also sets that and the chain's extent, where they are known. */
void dwarf_names_describe(struct dwarf_names *names, uint64_t elf_addr, source_frames *frames,
			  struct symbol_chain *chain);

/* As symbolizer_source_checksum(). */
uint64_t dwarf_names_source_checksum(struct dwarf_names *names, uint64_t elf_addr, const char *path);

/* Whether a function of this unmangled name is defined. The first call reads all units, unless they are
 * large: then, and for NULL, the answer is always no. */
bool dwarf_names_defines(struct dwarf_names *names, const char *name);

/* The same for the unit that holds the address, however large. No for all names if it imports other units. */
bool dwarf_names_unit_defines(struct dwarf_names *names, uint64_t elf_addr, const char *name);

/* As symbolizer_shrink(). Takes NULL. */
void dwarf_names_shrink(struct dwarf_names *names);

/* Closes the other files that it has opened. */
void dwarf_names_release(struct dwarf_names *names);
struct symbol_note dwarf_names_note(const struct dwarf_names *names);
