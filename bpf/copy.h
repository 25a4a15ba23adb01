/* The copy of a stack, from which userspace finishes a walk. */
#pragma once

#include "bpf/attachments.h"
#include "bpf/walk.h"

/* How far a copy reaches when the stack's top is known and when it is not, and how much of that it sends. */
#define KNOWN_STACK_REACH (2 * 1024 * 1024)
#define UNKNOWN_STACK_REACH (128 * 1024)
#define MAX_COPY_BYTES (512 * 1024)
/* A stack that is larger still is likely to have one huge frame, so its two ends may do. */
#define END_BYTES (96 * 1024)
#define MAX_STACK_SIZE (1ULL << 30)
#define BENEATH_SIGNAL_STACK (32 * 1024)
#define GO_STACK_REACH (64 * 1024)
#define GO_G_BYTES 128
/* Where m.curg may lie, by version. */
#define GO_M_CURG_FIRST 176
#define GO_M_CURG_LAST 208

/* Returns whether to go on. */
WALK_FUNCTION(copy_page, scratch)
{
	__u64 address = scratch->copy_from;
	__u64 size = MAX_ATTACHMENT_BYTES - address % MAX_ATTACHMENT_BYTES;

	if (address >= scratch->copy_to || scratch->copy_budget < size)
		return false;
	if (size > scratch->copy_to - address)
		size = scratch->copy_to - address;
	scratch->copy_from += size;
	OPAQUE(size);
	if (size > MAX_ATTACHMENT_BYTES || !read_user(scratch, scratch->attachment_bytes, size, address))
		return true;
	scratch->copy_budget -= size;
	if (emit_attachment(scratch, ATTACHMENT_STACK, address, size))
		return true;
	scratch->record.flags |= RECORD_COPY_CUT;
	return false;
}

WALK_LOOP(copy_pages, copy_page, KNOWN_STACK_REACH / MAX_ATTACHMENT_BYTES);

static __always_inline void copy_range(struct scratch *scratch, __u64 from, __u64 to)
{
	scratch->copy_from = from & ~7ULL;
	scratch->copy_to = (to + 7) & ~7ULL;
	copy_pages(scratch);
}

/*
 * Go's record of the thread, if `g` is a goroutine; else 0. It and its first goroutine point at each other.
 */
static __always_inline __u64 go_thread_of(struct scratch *scratch, __u64 g)
{
	__u64 m = user_word(scratch, g + GO_G_M);

	return m && user_word(scratch, user_word(scratch, m + GO_M_G0) + GO_G_M) == m ? m : 0;
}

/* Its record and its stack, if `g` is a goroutine of the thread `m`. */
WALK_FUNCTION(copy_goroutine, scratch, m, g)
{
	if (user_word(scratch, g + GO_G_M) != m)
		return 0;

	__u64 low = user_word(scratch, g + GO_G_STACK_LOW);
	__u64 high = user_word(scratch, g + GO_G_STACK_HIGH);
	__u64 saved_sp = user_word(scratch, g + GO_G_SCHED_SP);
	/* A call into the vDSO saves no stack pointer there, so an old one may be found. */
	__u64 from = high - low <= GO_STACK_REACH ? low
		     : saved_sp                   ? saved_sp - STACK_RED_ZONE
						  : high - GO_STACK_REACH;

	copy_range(scratch, g, g + GO_G_BYTES);
	copy_range(scratch, from, high - from < GO_STACK_REACH ? high : from + GO_STACK_REACH);
	return 0;
}

/* A walk through Go crosses between the thread's own stack and its goroutine's. */
WALK_FUNCTION(copy_go_stacks, scratch)
{
	/* C code may have another use for the register. On x86-64, Go has the goroutine in TLS too. */
	__u64 m = go_thread_of(scratch, scratch->state.registers[REGISTER_GOROUTINE])
			  ?: go_thread_of(scratch,
					  user_word(scratch, scratch->record.thread_pointer - sizeof(__u64)));

	if (!m)
		return 0;
	copy_range(scratch, m + GO_M_CURG_FIRST, m + GO_M_CURG_LAST + sizeof(__u64));
	for (int offset = GO_M_CURG_FIRST; offset <= GO_M_CURG_LAST; offset += sizeof(__u64))
		copy_goroutine(scratch, m, user_word(scratch, m + offset));
	return copy_goroutine(scratch, m, user_word(scratch, m + GO_M_G0));
}

static __always_inline void copy_stack(struct scratch *scratch, const struct task_struct *task)
{
	__u64 sp = scratch->state.registers[REGISTER_SP];
	__u64 main_top = scratch->record.start_stack + sizeof(__u64);
	/* glibc and musl put a thread's control block just above its stack; in any case no stack runs across
	 * it. */
	__u64 thread_top = scratch->record.thread_pointer;
	__u64 top = scratch->record.tid == scratch->record.pid || main_top - sp < thread_top - sp
			    ? main_top
			    : thread_top;
	__u64 signal_stack = TASK_READ(task, sas_ss_sp);
	__u64 signal_stack_size = TASK_READ(task, sas_ss_size);

	read_code(scratch);
	bpf_probe_read_kernel(scratch->attachment_bytes, sizeof(scratch->state), &scratch->state);
	if (!emit_attachment(scratch, ATTACHMENT_REGISTERS, 0, sizeof(scratch->state)))
		return;
	if ((scratch->record.flags & RECORD_UPROBES) &&
	    !emit_attachment(scratch, ATTACHMENT_UPROBES, 0, stage_uprobes(scratch))) {
		scratch->record.flags |= RECORD_COPY_CUT;
		return;
	}
	scratch->copy_budget = MAX_COPY_BYTES;
	if (sp - signal_stack < signal_stack_size) {
		copy_range(scratch, sp - STACK_RED_ZONE, signal_stack + signal_stack_size);
		/*
		 * Where the interrupted code's stack ends is in the signal frame, which only the walk finds.
		 */
		copy_range(scratch, top - BENEATH_SIGNAL_STACK, top);
	} else if (top - sp >= MAX_STACK_SIZE) {
		copy_range(scratch, sp - STACK_RED_ZONE, sp + UNKNOWN_STACK_REACH);
	} else if (top - sp <= MAX_COPY_BYTES) {
		copy_range(scratch, sp - STACK_RED_ZONE, top);
	} else {
		scratch->copy_budget = END_BYTES;
		copy_range(scratch, sp - STACK_RED_ZONE, top - END_BYTES);
		scratch->copy_budget = MAX_COPY_BYTES - END_BYTES;
		copy_range(scratch, top - END_BYTES, top);
	}
	copy_go_stacks(scratch);
}
