/* Reading the user stack through a window, so that one helper call serves many frames. */
#pragma once

#include "bpf/user_memory.h"

static __always_inline __u64 window_word(const struct stack_memory *window, __u64 offset)
{
	OPAQUE(offset);
	return *(const __u64 *)(window->bytes + (offset & (STACK_WINDOW - 1)));
}

/* A read is all or nothing, and a live stack has untouched pages in it, so a window ends with its page. */
WALK_FUNCTION(move_window, scratch, address)
{
	struct stack_memory *window = &scratch->window;
	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	OPAQUE(size);
	if (size > STACK_WINDOW)
		size = STACK_WINDOW;
	if (size < sizeof(__u64))
		size = sizeof(__u64);
	window->start = address;
	window->word_limit = 0;
	/*
	 * As read_user(), but without its call: this function is at the end of the longest chains of calls.
	 */
	if (bpf_probe_read_user(window->bytes, size, (const void *)address) &&
	    (!read_directly_body(scratch, size, address) ||
	     bpf_probe_read_kernel(window->bytes, size, scratch->direct.bytes)))
		return false;
	window->word_limit = size - (sizeof(__u64) - 1);
	return true;
}

static __always_inline bool stack_read(struct stack_memory *window, __u64 address, __u64 *word)
{
	__u64 offset = address - window->start;

	if (offset >= window->word_limit) {
		if (!move_window(container_of(window, struct scratch, window), address))
			return false;
		offset = 0;
	}
	*word = window_word(window, offset);
	return true;
}
