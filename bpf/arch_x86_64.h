/* The registers that x86-64 saves on entry to the kernel. */
#pragma once

#include <linux/errno.h>

#include "bpf/kernel.h"
#include "include/entry_x86_64.h"
#include "include/unwind_x86_64.h"

struct sample_context {
	struct saved_registers registers;
	__u64 period;
};

#define USER_32_BIT_CS 0x23

static __always_inline bool in_user_mode(const struct saved_registers *saved)
{
	return saved->cs & 3;
}

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return (__u16)saved->cs == USER_32_BIT_CS;
}

#define CALL_PUSHES_BYTES 8
#define BPF_SYSTEM_CALL 321

static __always_inline __u64 system_call_number(const struct entry_registers *entry)
{
	return entry->saved.orig_ax;
}

/* Whether the system call has yet to return. */
static __always_inline bool lacks_result(const struct entry_registers *entry)
{
	return entry->saved.ax == (__u64)-ENOSYS;
}

static __always_inline __u64 first_argument(const struct entry_registers *entry)
{
	return entry->saved.di;
}

static __always_inline __u64 second_argument(const struct entry_registers *entry)
{
	return entry->saved.si;
}

/* The next three are for a probe at the first instruction of a function, or at a return instruction. */
static __always_inline __u64 call_argument(const struct saved_registers *saved, int index)
{
	return index == 0 ? saved->di : index == 1 ? saved->si : saved->dx;
}

static __always_inline __u64 call_result(const struct saved_registers *saved)
{
	return saved->ax;
}

static __always_inline __u64 return_address(const struct saved_registers *saved, bool is_in_kernel)
{
	__u64 address;

	if (is_in_kernel)
		bpf_probe_read_kernel(&address, sizeof(address), (const void *)saved->sp);
	else
		bpf_probe_read_user(&address, sizeof(address), (const void *)saved->sp);
	return address;
}

/* Of a task that is not on a CPU. */
static __always_inline __u64 kernel_stack_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.sp);
}

static __always_inline __u64 saved_pc(const struct saved_registers *saved)
{
	return saved->ip;
}

static __always_inline void load_registers(struct unwind_state *state, const struct saved_registers *saved)
{
	__u64 *to = state->registers;

	to[0] = saved->ax;
	to[1] = saved->dx;
	to[2] = saved->cx;
	to[3] = saved->bx;
	to[4] = saved->si;
	to[5] = saved->di;
	to[6] = saved->bp;
	to[7] = saved->sp;
	to[8] = saved->r8;
	to[9] = saved->r9;
	to[10] = saved->r10;
	to[11] = saved->r11;
	to[12] = saved->r12;
	to[13] = saved->r13;
	to[14] = saved->r14;
	to[15] = saved->r15;
}

#define MAIN_THREAD_POINTER_IS_LATE false

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return TASK_READ(task, thread.fsbase);
}
