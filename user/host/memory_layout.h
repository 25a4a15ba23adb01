/* How this host's memory is laid out: its physical ranges, and the size of a process's address space. */
#pragma once

#include "base/vec.h"

struct physical_range {
	uint64_t start;
	uint64_t end;
};

struct memory_layout {
	VEC(struct physical_range) zones; /* a zone may have holes */
	unsigned int page_shift;
	unsigned int address_bits;
};

/* Leaves `zones` empty if /proc/zoneinfo cannot be read. The caller frees them. */
void memory_layout_read(struct memory_layout *layout);

/* Adds the zones that the text of /proc/zoneinfo lists. `page_shift` must be set. */
void memory_layout_add_zones(struct memory_layout *layout, const char *zoneinfo);

/* How many bits a user address can have. */
unsigned int memory_address_bits(void);

/* Whether the kernel may make pages that a process uses inaccessible: for NUMA balancing, or for swap. */
bool memory_has_inaccessible_pages(void);
