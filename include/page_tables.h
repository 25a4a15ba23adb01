/*
 * From a user address to its page in the kernel's direct map, through the process's page tables. Written once
 * for BPF and for the check that userspace makes at the start. The includer first defines
 *
 *     bool read_kernel_word(void *context, __u64 address, __u64 *word);
 */
#pragma once

#include "include/control.h"

#define MAX_PAGE_TABLE_LEVELS 5
#define ENTRY_VALID 1

enum page_state {
	PAGE_ABSENT,
	PAGE_IN_MEMORY,
	PAGE_IN_SWAP,
};

/* `root` is the address of the top table, the kernel's mm->pgd. */
static inline __attribute__((always_inline)) enum page_state
look_up_page(const struct page_table_layout *layout, void *context, __u64 root, __u64 user_addr,
	     struct page_lookup *found)
{
	__u64 index_bits = layout->page_shift - 3;
	__u64 shift = layout->page_shift + index_bits * layout->levels;
	__u64 table = root;

	if (!layout->levels || user_addr >> layout->address_bits)
		return PAGE_ABSENT;
	for (int level = 0; level < MAX_PAGE_TABLE_LEVELS; level++) {
		shift -= index_bits;
		found->entry_addr = table + (user_addr >> shift & ((1ULL << index_bits) - 1)) * sizeof(__u64);
		if (!read_kernel_word(context, found->entry_addr, &found->entry))
			return PAGE_ABSENT;

		__u64 entry = found->entry;

		if (!(entry & (ENTRY_VALID | layout->inaccessible_bit)))
			return entry && !(entry & layout->not_swap_bits) ? PAGE_IN_SWAP : PAGE_ABSENT;

		__u64 physical =
			(entry & ENTRY_VALID ? entry : entry ^ layout->inverted_bits) & layout->physical_mask;
		__u64 within = (1ULL << shift) - 1;
		bool is_page = shift == layout->page_shift || !(entry & ENTRY_VALID) ||
			       (entry & layout->table_mask) != layout->table_value;

		if (is_page)
			physical = (physical & ~within) | (user_addr & within);
		if (physical >= layout->physical_end)
			return PAGE_ABSENT;
		table = found->kernel_addr = layout->direct_map + physical;
		if (is_page)
			return PAGE_IN_MEMORY;
	}
	return PAGE_ABSENT;
}
