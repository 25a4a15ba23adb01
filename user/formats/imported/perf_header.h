/*
 * The first line of a sample in `perf script`. Its -F option can leave out any field, but not change their
 * order:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: TRACE ADDRESS NAME+OFFSET (MODULE)
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_word {
	const char *text; /* NULL if there is none */
	size_t len;
};

struct perf_header {
	struct perf_word comm;
	struct perf_word event; /* without its last colon */
	uint32_t pid, tid;      /* 0 if unknown */
	uint16_t cpu;           /* or NO_CPU */
	uint64_t time_ns;       /* or IMPORT_NO_TIME */
	uint64_t period;        /* 0 if unknown */
	const char *frame;      /* from the address on, in a recording without call graphs; or NULL */
	const char *record;     /* after "PERF_RECORD_", if the line is not a sample; or NULL */

	/* It has a time, or a tid and an event. Without them, almost any text could be a header. */
	bool is_certain;
};

void perf_header_parse(const char *line, struct perf_header *header);
