/* Reads jit-PID.dump, as Linux's tools/perf/Documentation/jitdump-specification.txt describes it. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit/code.h"

/* Zero is the start of a file. */
struct jitdump {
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
void jitdump_free(struct jitdump *dump);
