/*
 * Reading the current task's memory. BPF cannot take a page fault, and NUMA balancing makes idle pages fault
 * on purpose, to learn who touches them. Such a page is still in memory, so it is read through the direct
 * map.
 */
#pragma once

#include "bpf/functions.h"

static __always_inline bool read_kernel_word(void *context __attribute__((unused)), __u64 address,
					     __u64 *word)
{
	return !bpf_probe_read_kernel(word, sizeof(*word), (const void *)address);
}

#include "include/page_tables.h"

/*
 * Reads on to the end of a page. The page can be moved and used again meanwhile, which shows in its entry. A
 * page table is freed only with the memory that it maps, and never while interrupts are off.
 */
static __always_inline bool read_page_directly(struct scratch *scratch)
{
	const struct bpf_control *shared = element(&control, 0);
	struct direct_read *read = &scratch->direct;

	if (!shared)
		return false;

	enum page_state state =
		look_up_page(&shared->page_tables, NULL, read->root, read->address, &read->page);
	__u64 size = SMALLEST_PAGE - read->address % SMALLEST_PAGE;
	__u8 *to = read->bytes + read->done % SMALLEST_PAGE;
	__u64 entry;

	if (state == PAGE_IN_SWAP)
		scratch->record.flags |= RECORD_MET_SWAPPED_PAGE;
	if (size > read->size - read->done)
		size = read->size - read->done;
	OPAQUE(size);
	if (state != PAGE_IN_MEMORY || size > SMALLEST_PAGE ||
	    bpf_probe_read_kernel(to, size, (const void *)read->page.kernel_addr))
		return false;
	/* If it has changed, most likely another thread has touched the page, which made it accessible. */
	if ((!read_kernel_word(NULL, read->page.entry_addr, &entry) || entry != read->page.entry) &&
	    bpf_probe_read_user(to, size, (const void *)read->address))
		return false;
	read->address += size;
	read->done += size;
	return true;
}

/* Fills scratch->direct.bytes. */
WALK_FUNCTION(read_directly, scratch, size, address)
{
	if (!config.reads_page_tables || size > SMALLEST_PAGE)
		return false;

	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct direct_read *read = &scratch->direct;

	read->address = address;
	read->size = size;
	read->done = 0;
	read->root = (__u64)BPF_CORE_READ(task, mm, pgd);
	return read_page_directly(scratch) && (read->done == read->size || read_page_directly(scratch));
}

/* Reads all of `size` bytes, which is at most SMALLEST_PAGE, or writes zeros and returns false. */
static __always_inline bool read_user(struct scratch *scratch, void *to, __u64 size, __u64 address)
{
	if (__builtin_expect(!bpf_probe_read_user(to, size, (const void *)address), 1))
		return true;
	return config.reads_page_tables && read_directly(scratch, size, address) &&
	       !bpf_probe_read_kernel(to, size, scratch->direct.bytes);
}

/*
 * 0 if it cannot be read. Most reads are of one word, so this is a function, whose branches the verifier
 * follows only once. It has no call of its own, because it ends the longest chains of calls.
 */
WALK_FUNCTION(user_word, scratch, address)
{
	if (!bpf_probe_read_user(&scratch->word, sizeof(scratch->word), (const void *)address))
		return scratch->word;
	return read_directly_body(scratch, sizeof(scratch->word), address)
		       ? *(const __u64 *)scratch->direct.bytes
		       : 0;
}
