/*
 * The user registers that x86-64 saves on entry to the kernel, and what they say of how the task got there.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct entry_registers {
	struct saved_registers saved;
};

/* With FRED, the CPU saves the event's vector in bits 32 to 39 of `ss`, and its type in bits 48 to 51. */
#define FRED_EVENT_MASK 0x000f00ff00000000ULL
#define FRED_EVENT_SYSCALL 0x0007000100000000ULL

#define RESTART_SYSTEM_CALL 219
/* In the kernel's struct rt_sigframe. */
#define SIGNAL_CONTEXT_OFFSET 8
#define SIGNAL_INFO_OFFSET 312

/*
 * Whether rip follows the instruction of a system call that is in progress. On its way out the kernel may
 * move rip: back, to restart the call, or to a signal handler.
 */
static inline __attribute__((always_inline)) bool in_system_call(const struct entry_registers *entry)
{
	const struct saved_registers *saved = &entry->saved;

	if ((__s64)saved->orig_ax < 0)
		return false;
	/* Without FRED, the instruction leaves its return address in rcx. */
	if ((saved->ss & FRED_EVENT_MASK) != FRED_EVENT_SYSCALL)
		return saved->cx == saved->ip;

	/*
	 * A result can look like a restart. The task then passes for interrupted at rip, which is true too.
	 */
	bool restarts = saved->ax == saved->orig_ax || saved->ax == RESTART_SYSTEM_CALL;
	bool enters_handler = !saved->ax && saved->dx == saved->sp + SIGNAL_CONTEXT_OFFSET &&
			      saved->si == saved->sp + SIGNAL_INFO_OFFSET;

	return !restarts && !enters_handler;
}
