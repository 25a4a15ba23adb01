/* Reading the uprobes that other tools have on a thread; see include/uprobes.h. */
#pragma once

#include "bpf/attachments.h"
#include "bpf/user_memory.h"

WALK_FUNCTION(read_uprobes, scratch, task_address)
{
	const struct task_struct *task = (const struct task_struct *)task_address;
	struct uprobes *probes = &scratch->uprobes;

	if (!bpf_core_field_exists(task->utask))
		return 0;

	const struct uprobe_task *thread = BPF_CORE_READ(task, utask);
	const struct return_instance *instance = BPF_CORE_READ(thread, return_instances);

	probes->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	probes->step_slot = BPF_CORE_READ(thread, active_uprobe) ? BPF_CORE_READ(thread, xol_vaddr) : 0;
	probes->stepped_addr = BPF_CORE_READ(thread, vaddr);
	probes->return_count = 0;
	for (__u32 i = 0; i < MAX_RETURN_PROBES && instance; i++) {
		probes->returns[i].sp = BPF_CORE_READ(instance, stack) + CALL_PUSHES_BYTES;
		probes->returns[i].return_addr = BPF_CORE_READ(instance, orig_ret_vaddr);
		probes->return_count = i + 1;
		instance = BPF_CORE_READ(instance, next);
	}
	scratch->record.flags |= RECORD_UPROBES;
	return 0;
}

/* A thread has a utask from the first time that it hits a probe. */
static __always_inline void find_uprobes(struct scratch *scratch, const struct task_struct *task)
{
	if (bpf_core_field_exists(task->utask) && TASK_READ(task, utask))
		read_uprobes(scratch, address_of(task));
}

WALK_FUNCTION(undo_uprobes, scratch)
{
	uprobes_undo(&scratch->uprobes, &scratch->state);
	return 0;
}

#ifdef __TARGET_ARCH_arm64
static __always_inline void undo_uprobes_at_leaf(struct scratch *scratch)
{
	undo_uprobes(scratch);
}
#else
#define BREAKPOINT 0xcc
#define FUNCTION_ALIGNMENT 16

/* The trampoline ends in pop %r11, pop %rcx and ret. The return address is on the stack by then. */
static __always_inline void leave_trampoline_end(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->state;
	__u32 code = user_word(scratch, state->pc);
	__u64 slot = state->registers[REGISTER_SP];

	if (code == 0xc3595b41)
		slot += 2 * sizeof(__u64);
	else if ((__u16)code == 0xc359)
		slot += sizeof(__u64);
	else if ((__u8)code != 0xc3)
		return;
	state->pc = user_word(scratch, slot) ?: state->pc;
	state->registers[REGISTER_SP] = slot + sizeof(__u64);
	state->interrupted = 0;
	state->in_system_call = 0;
}

/*
 * A breakpoint leaves pc one byte on, until the kernel moves it back. After an instruction of one byte, that
 * looks as if the instruction had run. The kernel also emulates a push, and then it has run.
 */
static __always_inline bool is_just_past_breakpoint(struct scratch *scratch)
{
	const struct unwind_state *state = &scratch->state;

	/* Some linkers pad with this byte before a function. */
	if (scratch->is_in_user_mode || !state->interrupted || state->pc % FUNCTION_ALIGNMENT == 0 ||
	    (__u8)user_word(scratch, state->pc - 1) != BREAKPOINT)
		return false;

	__u64 top = user_word(scratch, state->registers[REGISTER_SP]);

	/* A push of one byte takes one of these. */
	for (int number = 0; number < REGISTER_SP; number++)
		if (top == state->registers[number])
			return false;
	return true;
}

/*
 * While the kernel discards probes that longjmp has left, it sets pc to each of their return addresses in
 * turn. The probe whose function did return is then still in the list.
 */
static __always_inline bool may_be_discarding_probes(const struct scratch *scratch)
{
	const struct uprobes *probes = &scratch->uprobes;

	if (scratch->is_in_user_mode || !scratch->state.interrupted)
		return false;
	for (__u32 i = 0; i < MAX_RETURN_PROBES && i < probes->return_count; i++)
		if (probes->returns[i].sp == scratch->state.registers[REGISTER_SP])
			return probes->returns[i].return_addr != scratch->state.pc;
	return false;
}

/*
 * The trampoline's system call ends by moving the stack pointer back over the trampoline's three pushes, and
 * only then moves pc back from the return address.
 */
static __always_inline bool may_be_returning_to_trampoline(struct scratch *scratch)
{
	const __u64 *registers = scratch->state.registers;
	__u64 sp = registers[REGISTER_SP];

	return !scratch->is_in_user_mode && scratch->state.interrupted &&
	       user_word(scratch, sp) == registers[11] && user_word(scratch, sp + 8) == registers[2] &&
	       user_word(scratch, sp + 16) == registers[0];
}

/* Only for the current task. */
WALK_FUNCTION(undo_uprobes_at_leaf, scratch)
{
	struct unwind_state *state = &scratch->state;
	__u64 pc = state->pc;

	undo_uprobes(scratch);
	if (state->pc != pc)
		return 0;
	if (pc - scratch->uprobes.trampoline < 2 * TRAMPOLINE_BYTES)
		leave_trampoline_end(scratch);
	else if (may_be_discarding_probes(scratch) || may_be_returning_to_trampoline(scratch))
		state->pc = scratch->uprobes.trampoline; /* which ends the stack */
	else if (is_just_past_breakpoint(scratch))
		state->pc--;
	return 0;
}
#endif

/* Puts them in scratch->attachment_bytes, and returns their size. */
static __always_inline __u64 stage_uprobes(struct scratch *scratch)
{
	bpf_probe_read_kernel(scratch->attachment_bytes, sizeof(scratch->uprobes), &scratch->uprobes);
	return sizeof(scratch->uprobes);
}
