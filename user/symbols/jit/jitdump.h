/* Reads jit-PID.dump, as Linux's tools/perf/Documentation/jitdump-specification.txt describes it. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit/code.h"

/* The process for which the file is read. */
struct jitdump_reader {
	uint32_t pid;
	uint64_t forked_ns; /* if the file is its parent's, whose later records are not about it; else 0 */
	int64_t clock_offset_ns;
};

/* Zero is the start of a file. */
struct jitdump {
	struct jitdump_reader reader;
	bool has_header;
	bool is_broken;
	bool has_times;          /* on CLOCK_MONOTONIC; without them, the last record wins */
	struct hashmap by_index; /* the runtime's number for a piece of code -> its position, from 1 */

	/* Lines come before the code that they describe. */
	uint64_t lines_runtime_addr;
	uint32_t first_line;
	uint32_t line_count;
};

/*
 * `in` is the next piece of the file, of which `file_left` bytes have been written from there on. Returns how
 * far to go on. That may be past the piece: of a record that fills it, only the beginning matters.
 */
uint64_t jitdump_parse(struct jitdump *dump, struct jit_codes *codes, struct cursor in, uint64_t file_left);

/* Goes back to the start of a file, for the same reader. */
void jitdump_restart(struct jitdump *dump);
void jitdump_free(struct jitdump *dump);
