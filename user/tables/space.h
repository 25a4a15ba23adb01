/* Table space: the kernel memory that holds unwind tables and mapping lists, under a budget. Thread-safe. */
#pragma once

#include "capture/capture.h"
#include "host/host.h"
#include "tables/extents.h"

enum space_use {
	SPACE_FOR_TABLE,
	SPACE_FOR_LIST, /* may also use the reserve: tables are useless without a list */
};

struct table_space;

/* The budget is rounded down to whole chunks, and is at least one. */
NEVER_NULL struct table_space *table_space_new(struct capture *capture, const struct host *host,
					       uint64_t budget);
void table_space_free(struct table_space *space);

/* Copies a block, a multiple of TABLE_UNIT long, to the kernel. False if it does not fit. */
bool table_space_store(struct table_space *space, const void *bytes, size_t size, enum space_use use,
		       struct extent *extent);

/* Zeroes the block's first word, which ends a list. The rest is reused once no walk can be reading it. */
void table_space_discard(struct table_space *space, struct extent extent);
