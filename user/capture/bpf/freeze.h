/*
 * Whether reading user memory from an interrupt can deadlock this kernel. From Linux 5.19, the hardened
 * usercopy check took the vmap lock, which the interrupted code may hold. Commit d319f344561d ("mm: Fix
 * copy_from_user_nofault()") skips that while page faults are disabled. Vendors have backported both the
 * fault and the fix, so unless the version proves the fix, this looks at the kernel's symbols and code.
 */
#pragma once

#include <stdio.h>

#include "host/kernel.h"

/* `root` goes before "/proc/kallsyms". Where the code cannot be read, a kernel with the check counts as
 * unfixed. */
bool freeze_is_possible(struct kernel_version version, const char *root);

/* The rest is for tests. */

#define MAX_USERCOPY_FUNCTIONS 4

struct usercopy_symbols {
	bool is_listed;       /* the list is a kernel's, and reached the memory manager */
	bool has_vmap_lookup; /* find_vmap_area, which became global for this check */
	size_t function_count;
	struct {
		uint64_t start, end; /* 0 if addresses are hidden */
	} functions[MAX_USERCOPY_FUNCTIONS];
};

struct usercopy_symbols freeze_find_symbols(FILE *kallsyms);

/* Whether that code may take the lock, fixed or not. */
bool freeze_is_suspected(struct kernel_version version, const struct usercopy_symbols *symbols);

/* Whether the code reads a 32-bit field at `offset` of some structure. */
bool x86_64_reads_field(const uint8_t *code, size_t size, uint32_t offset);
bool arm64_reads_field(const uint8_t *code, size_t size, uint32_t offset);
