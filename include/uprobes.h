/*
 * Undoing what another tool's uprobes do to a thread, for BPF and for userspace. A return probe replaces its
 * function's return address with that of a trampoline, and a probed instruction is single-stepped in a slot
 * beside the trampoline. The kernel keeps the true addresses in task->utask.
 */
#pragma once

#include "include/unwind_state.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#define TRAMPOLINE_BYTES 4
#define TRAMPOLINE_PUSHES 0
#else
#include "include/unwind_x86_64.h"
/* From Linux 6.11 on it pushes three registers and makes a system call, which ends here. */
#define TRAMPOLINE_BYTES 14
#define TRAMPOLINE_PUSHES 3
#endif

#define MAX_RETURN_PROBES 64 /* the kernel's MAX_URETPROBE_DEPTH */
#define STEP_SLOT_BYTES 16

struct return_probe {
	__u64 sp; /* once the function has returned */
	__u64 return_addr;
};

/* ATTACHMENT_UPROBES holds one. */
struct uprobes {
	__u64 trampoline;
	__u64 step_slot; /* 0 unless an instruction is being stepped */
	__u64 stepped_addr;
	__u64 return_count;
	struct return_probe returns[MAX_RETURN_PROBES]; /* the newest first */
};

/*
 * If the frame at `state` is in the slot or the trampoline, moves it to the code that it stands for. A probe
 * is matched by its stack pointer, not by its order, because longjmp leaves dead ones in the list.
 */
static inline __attribute__((always_inline)) void uprobes_undo(const struct uprobes *probes,
							       struct unwind_state *state)
{
	__u64 offset = state->pc - probes->trampoline;
	__u64 sp = state->registers[REGISTER_SP];
	/* The kernel takes the pushed words off again while it handles the return. */
	__u64 sp_before_pushes =
		sp + sizeof(__u64) * (offset > TRAMPOLINE_PUSHES ? TRAMPOLINE_PUSHES : offset);

	if (probes->step_slot && state->pc - probes->step_slot < STEP_SLOT_BYTES) {
		state->pc += probes->stepped_addr - probes->step_slot;
		return;
	}
	if (offset >= TRAMPOLINE_BYTES || state->sp_is_guess)
		return;
	for (__u32 i = 0; i < MAX_RETURN_PROBES && i < probes->return_count; i++) {
		const struct return_probe *probe = &probes->returns[i];

		if (probe->sp == sp || probe->sp == sp_before_pushes) {
			state->pc = probe->return_addr;
			state->registers[REGISTER_SP] = probe->sp;
			state->interrupted = 0;
			state->in_system_call = 0;
			return;
		}
	}
}
