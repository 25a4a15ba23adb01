/* What every interpreter's support shares: how BPF is told of one, and how it reports interpreted frames. */
#pragma once

#include <linux/types.h>

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_PYTHON,
};

/* Follows the entries of a mapping list. */
struct runtime_description {
	__u64 state_addr; /* of the interpreter's global state */
	__u64 code_start; /* of the interpreter: a thread with no frame in here runs no interpreted code */
	__u64 code_end;
	__u64 kind;
	__u8 layout[64]; /* the runtime's own */
};

_Static_assert(sizeof(struct runtime_description) == 96, "whole units of table space");

enum runtime_entry_type {
	ENTRY_FRAME,  /* `value` is the id of its code, which an ATTACHMENT_CODE has described within
		       * CODE_RESEND_NS
		       */
	ENTRY_ANCHOR, /* the frames since the last anchor run in the native frame that holds the address
			 `value` */
	ENTRY_END,    /* no frame is missing */
};

/* ATTACHMENT_INTERPRETED holds these, innermost first. */
struct runtime_entry {
	__u64 value;
	__u32 position; /* in its code */
	__u8 type;
	__u8 operation; /* the instruction there, for the last frame before native code */
	__u16 unused;
};

#define MAX_INTERPRETED_STEPS 4096
#define ENTRIES_PER_ATTACHMENT 256
#define SENT_CODES 1024

/* So a lost description costs a second at most, and userspace may forget what it has not heard again. */
#define CODE_RESEND_BITS 30
#define CODE_RESEND_NS (1ULL << CODE_RESEND_BITS)

/* What any runtime's walk works with. */
struct runtime_walk {
	struct runtime_description description;
	__u64 thread_pointer;
	__u64 time_ns;
	__u64 process_key; /* differs between processes */
	__u64 entry_count;
	struct runtime_entry entries[ENTRIES_PER_ATTACHMENT];
	__u64 sent_codes[SENT_CODES];
};
