/* The registers that arm64 saves on entry to the kernel. */
#pragma once

#include "bpf/kernel.h"
#include "include/unwind_arm64.h"

struct saved_registers {
	__u64 x[31];
	__u64 sp, pc, pstate;
};

struct sample_context {
	struct saved_registers registers;
	__u64 period;
};

struct entry_registers {
	struct saved_registers saved;
	__u64 orig_x0;
	__s32 system_call;
	__u32 unused;
};

#define PSTATE_LEVEL_MASK 0xf
#define PSTATE_32_BIT 0x10

static __always_inline bool in_user_mode(const struct saved_registers *saved)
{
	return !(saved->pstate & PSTATE_LEVEL_MASK);
}

static __always_inline bool is_32_bit(const struct saved_registers *saved)
{
	return saved->pstate & PSTATE_32_BIT;
}

static __always_inline bool in_system_call(const struct entry_registers *entry)
{
	return entry->system_call >= 0;
}

#define CALL_PUSHES_BYTES 0
#define BPF_SYSTEM_CALL 280

static __always_inline __u64 system_call_number(const struct entry_registers *entry)
{
	return entry->system_call;
}

/* Whether the system call has yet to return. */
static __always_inline bool lacks_result(const struct entry_registers *entry)
{
	return entry->saved.x[0] == entry->orig_x0;
}

static __always_inline __u64 first_argument(const struct entry_registers *entry)
{
	return entry->orig_x0;
}

static __always_inline __u64 second_argument(const struct entry_registers *entry)
{
	return entry->saved.x[1];
}

/* The next three are for a probe at the first instruction of a function, or at a return instruction. */
static __always_inline __u64 call_argument(const struct saved_registers *saved, int index)
{
	return saved->x[index];
}

static __always_inline __u64 call_result(const struct saved_registers *saved)
{
	return saved->x[0];
}

static __always_inline __u64 return_address(const struct saved_registers *saved,
					    bool is_in_kernel __attribute__((unused)))
{
	return saved->x[30];
}

/* Of a task that is not on a CPU. */
static __always_inline __u64 kernel_stack_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.cpu_context.sp);
}

static __always_inline __u64 saved_pc(const struct saved_registers *saved)
{
	return saved->pc;
}

static __always_inline void load_registers(struct unwind_state *state, const struct saved_registers *saved)
{
	for (int i = 0; i < REGISTER_SP; i++)
		state->registers[i] = saved->x[i];
	state->registers[REGISTER_SP] = saved->sp;
}

/* The kernel saves the register at a context switch. It sets the saved value itself for a new thread, but not
 * at exec. */
#define MAIN_THREAD_POINTER_IS_LATE true

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return TASK_READ(task, thread.uw.tp_value);
}
