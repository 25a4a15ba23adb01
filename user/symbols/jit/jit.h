/* Names for the code that one process generates, from its /tmp/perf-PID.map and its jitdump. Not thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "symbols/jit/name.h"

struct jit_symbols;

/*
 * `root_fd` is duplicated. `inner_pid` is the pid in the process's own namespace. Only files that belong to
 * `owner` or to root are read. A file last written before `start_ns`, the process's start on CLOCK_MONOTONIC
 * (0: unknown), is ignored: an earlier process with that pid left it behind. Call this while the process is
 * alive.
 */
NEVER_NULL struct jit_symbols *jit_symbols_new(int root_fd, pid_t inner_pid, uid_t owner, uint64_t start_ns);
void jit_symbols_free(struct jit_symbols *symbols);

/* True for the path of a mapping by which a process announces its jitdump: ".../jit-PID.dump". */
bool jit_is_dump_path(const char *path);

/* `path` as the target sees it. The dump is preferred to the map wherever it covers an address. */
void jit_symbols_set_dump(struct jit_symbols *symbols, const char *path);

/* Opens the files if they have appeared, and reads what is new in them. True if there was something: earlier
 * answers may then be out of date. The JVM writes its map only on demand or at exit, so refresh and ask as
 * late as possible. */
bool jit_symbols_refresh(struct jit_symbols *symbols);

/* Refreshes for the last time, and closes the root and the files. Lookups keep working. */
void jit_symbols_release(struct jit_symbols *symbols);

/* The code at an address that was sampled between the two times (CLOCK_MONOTONIC). False if there was none,
 * or if a jitdump shows several functions there in that span. A map has no times: its last entry wins. */
bool jit_symbols_lookup(struct jit_symbols *symbols, uint64_t runtime_addr, uint64_t from_ns, uint64_t to_ns,
			struct jit_symbol *symbol);

/* Why the code had no names. `program` is the base name of the process's executable: for node and java the
 * fix gives the exact flags. Its `problem` follows the program's name. */
struct symbol_note jit_symbols_note(const struct jit_symbols *symbols, const char *program);
