/* The registers of a walk in progress. */
#pragma once

#include <linux/types.h>

#define UNWIND_REGISTERS 32
#define CODE_BEFORE_PC 8
#define CODE_AROUND_PC 32

struct unwind_state {
	__u64 pc;
	__u64 main_stack_top;
	__u64 known;      /* a bit per register */
	__u8 interrupted; /* pc is the next instruction to run, not a return address */
	/* Restore every callee-saved register. Few frames need them, so BPF first tries without. */
	__u8 restores_all_registers;
	__u8 sp_is_guess; /* after an arm64 frame record, which says nothing of the frame's size */
	__u8 has_code;
	__u8 in_system_call; /* pc follows the instruction that made it, which may be its function's last */
	__u8 signature_bits; /* so many top bits of a return address are not part of the address */
	__u8 unused[2];
	__u64 registers[UNWIND_REGISTERS]; /* by DWARF number */
	/* The instructions from pc - CODE_BEFORE_PC on, for interrupted code that has no exact rule. */
	__u8 code[CODE_AROUND_PC];
};

/* The address whose rule and name apply: a call may be its function's last instruction. */
static inline __attribute__((always_inline)) __u64 unwind_lookup_addr(const struct unwind_state *state)
{
	return state->pc - 1 + state->interrupted;
}
