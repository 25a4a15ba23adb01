/*
 * Names for the code that one program generates, from its /tmp/perf-PID.map and its jitdump. Only
 * jit_symbols_writer() and jit_symbols_time_slot() are thread-safe.
 */
#pragma once

#include "memory/budget.h"
#include "symbols/jit/name.h"
#include "symbols/jit/writer.h"

struct jit_symbols;

struct jit_settings {
	int root_fd;           /* of the program; it is duplicated */
	const char *dump_path; /* as the program sees it, or NULL. The dump is preferred to the map */
	bool is_dump_inherited;
	bool keeps_parameters;
	uint64_t first_sample_ns;
	struct memory_budget *memory;
};

/* Copies `writer`. Only files that belong to its owner or to root are read. Call this while it is alive. */
NEVER_NULL struct jit_symbols *jit_symbols_new(const struct jit_writer *writer,
					       const struct jit_settings *settings);
void jit_symbols_free(struct jit_symbols *symbols);

/* For keeping its atomic fields up to date. */
struct jit_writer *jit_symbols_writer(struct jit_symbols *symbols);

/* The pid in the path of a mapping by which a process announces its jitdump, ".../jit-PID.dump"; else 0. */
uint32_t jit_dump_path_pid(const char *path);

/* Opens the files if they have appeared, and reads what is new in them. True if there was something: earlier
 * answers may then be out of date. The JVM writes its map only on demand or at exit, so refresh and ask as
 * late as possible. */
bool jit_symbols_refresh(struct jit_symbols *symbols);

/* Refreshes, unless that was just done. A map has no times, so its entries are dated by when they appear. */
void jit_symbols_poll(struct jit_symbols *symbols);

/* Refreshes for the last time, and closes the root and the files. Lookups keep working. */
void jit_symbols_release(struct jit_symbols *symbols);

/* The samples of one address in one slot get one name. Times are on CLOCK_MONOTONIC. */
uint32_t jit_symbols_time_slot(const struct jit_symbols *symbols, uint64_t time_ns);
uint64_t jit_symbols_slot_start_ns(const struct jit_symbols *symbols, uint32_t slot);

/*
 * The code at an address that was sampled between the two times. False if there was none, or if several
 * functions may have been there in that span. The symbol's strings are valid until the next refresh.
 */
bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t runtime_addr, uint64_t from_ns, uint64_t to_ns,
			struct jit_symbol *symbol);

/*
 * Why the code had no names. `program` is the base name of the process's executable: for node, java and
 * dotnet the fix gives the exact settings. The note's `problem` follows the program's name.
 */
struct symbol_note jit_symbols_note(const struct jit_symbols *symbols, const char *program);

/* Whether a file was dropped because it did not fit in the memory budget. */
bool jit_symbols_lacks_memory(const struct jit_symbols *symbols);
