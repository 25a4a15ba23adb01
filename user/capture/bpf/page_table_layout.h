/* Finding out how this kernel's page tables are read. The kernel publishes neither their format nor where its
 * direct map is. */
#pragma once

#include "host/memory_layout.h"
#include "include/control.h"

struct kernel_reader {
	bool (*read)(void *context, uint64_t address, void *to, size_t size);
	void *context;
};

enum page_table_format {
	PAGE_TABLES_X86_64,
	PAGE_TABLES_ARM64,
};

/* A word of this process, in a page that has been made inaccessible as NUMA balancing does it. */
struct known_word {
	uint64_t root; /* the process's mm->pgd */
	uint64_t user_addr;
	uint64_t value; /* random */
};

/* Finds the layout that leads to the known word. If there is none, returns false and sets no levels. */
bool page_table_layout_search(enum page_table_format format, const struct memory_layout *memory,
			      struct kernel_reader *kernel, const struct known_word *known,
			      struct page_table_layout *layout);

/* The same for this host. `root` is this process's mm->pgd. */
bool page_table_layout_find(struct kernel_reader *kernel, uint64_t root, struct page_table_layout *layout);
