/*
 * Names for the addresses of one object: function, inlined calls, file and line. Nothing is read before a
 * lookup needs it, and every file access runs under a deadline. Not thread-safe.
 */
#pragma once

#include "object/object.h"
#include "symbols/symbol.h"
#include "symbols/symbol_table.h"

struct symbolizer;

/* `object` must outlive it. `root_fd` is the target's root directory, or -1; it is duplicated. `path` is the
 * file's, as the target sees it. */
NEVER_NULL struct symbolizer *symbolizer_new(const struct symbol_settings *settings, struct object *object,
					     int root_fd, const char *path);
void symbolizer_free(struct symbolizer *symbolizer);

/* False if no function covers the address. Nothing is cached by address: ask for each one once. */
bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain);

/* For an address that was just looked up: the first 8 bytes of the MD5 of a source file that its code was
 * compiled from, in little-endian order. 0 unless the compiler has noted it, as clang does. */
uint64_t symbolizer_source_checksum(struct symbolizer *symbolizer, uint64_t elf_addr, const char *path);

/*
 * A lookup never waits for a download or a large file's checksum, and answers without that debug file.
 * symbolizer_has_news() is true once after such a file has arrived: earlier answers are then out of date.
 * symbolizer_wait() waits for such a file until `until_ns`, and returns whether there is news.
 */
bool symbolizer_has_news(struct symbolizer *symbolizer);
bool symbolizer_is_waiting(const struct symbolizer *symbolizer);
bool symbolizer_wait(struct symbolizer *symbolizer, uint64_t until_ns);

/* Frees the DWARF's bytes but not its indexes, so that a lookup reads again only what it needs. */
void symbolizer_shrink(struct symbolizer *symbolizer);

/* These free the DWARF, or all, that was read from the files. It is read again when a lookup needs it. */
void symbolizer_unload_dwarf(struct symbolizer *symbolizer);
void symbolizer_unload(struct symbolizer *symbolizer);

/* For symbol tables that do not fit in memory: from now on, keeps only the symbols of these addresses, and
 * can name no others. The list is ascending, and must live until a call with NULL undoes this. */
void symbolizer_narrow(struct symbolizer *symbolizer, const elf_addr_list *elf_addrs);

/*
 * Unloads, and also frees the strings of earlier lookups. DWARF that did not fit in memory gets another try.
 */
void symbolizer_reset(struct symbolizer *symbolizer);

/*
 * Closes the root and every file that it has opened. Call it before object_release_file(): it first reads the
 * symbol tables, if memory allows, so that later lookups still give function names. They give inlined calls
 * and lines as far as these were read already, or lie in a debug file on the host.
 */
void symbolizer_release(struct symbolizer *symbolizer);

/* Undoes a release, once the object has its file again. The arguments are those of symbolizer_new(). */
void symbolizer_set_root(struct symbolizer *symbolizer, int root_fd, const char *path);

/* The root that it was given, which stays its own; -1 for none, and after a release. */
int symbolizer_root_fd(const struct symbolizer *symbolizer);

struct symbol_note symbolizer_note(const struct symbolizer *symbolizer);
