/* Keeps room in the kernel's table of sampled allocations that are still live. */
#pragma once

#include "capture/probes/uprobes.h"

/* Set `fd`; the rest starts as zero. */
struct live_table {
	int fd;
	unsigned int doublings;
};

/* When the table fills, drops the blocks of ended processes, and then samples half as often. */
void live_table_make_room(struct live_table *table, struct uprobe_set *set);
