/* The user registers in a perf sample: which to ask for, and what they say. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#ifdef __aarch64__
#include "host/memory_layout.h"
#include "include/unwind_arm64.h"

/* x0 to x30, sp and pc. */
#define SAMPLED_REGISTERS ((1ULL << 33) - 1)

enum {
	SAMPLED_SYSTEM_CALL = 8,
	SAMPLED_FP = 29,
	SAMPLED_SP = 31,
	SAMPLED_PC,
	SAMPLED_REGISTER_COUNT,
};

static inline bool registers_may_be_in_exec(const uint64_t *sampled)
{
	return sampled[SAMPLED_SYSTEM_CALL] == SYS_execve || sampled[SAMPLED_SYSTEM_CALL] == SYS_execveat;
}

/* Nothing shows a system call. The task passes for interrupted at the next instruction, which is true too. */
static inline void registers_load(struct unwind_state *state, const uint64_t *sampled, bool is_in_kernel)
{
	(void)is_in_kernel;
	for (int number = 0; number < GENERAL_REGISTERS; number++)
		state->registers[number] = sampled[number];
	state->known = (1ULL << GENERAL_REGISTERS) - 1;
	state->signature_bits = 64 - memory_address_bits();
}
#else
#include <errno.h>

#include "include/unwind_x86_64.h"

/* rax to rip, and r8 to r15. The flags and the segment registers lie between them. */
#define SAMPLED_REGISTERS 0xff01ffULL

enum {
	SAMPLED_AX,
	SAMPLED_BX,
	SAMPLED_CX,
	SAMPLED_DX,
	SAMPLED_SI,
	SAMPLED_DI,
	SAMPLED_FP,
	SAMPLED_SP,
	SAMPLED_PC,
	SAMPLED_R8,
	SAMPLED_REGISTER_COUNT = SAMPLED_R8 + 8,
};

/* The number of a system call is not among the registers, but this is its result until it returns. */
static inline bool registers_may_be_in_exec(const uint64_t *sampled)
{
	return sampled[SAMPLED_AX] == (uint64_t)-ENOSYS;
}

static inline void registers_load(struct unwind_state *state, const uint64_t *sampled, bool is_in_kernel)
{
	static const uint8_t by_dwarf_number[] = { SAMPLED_AX, SAMPLED_DX, SAMPLED_CX, SAMPLED_BX,
						   SAMPLED_SI, SAMPLED_DI, SAMPLED_FP, SAMPLED_SP };

	for (unsigned int number = 0; number < GENERAL_REGISTERS; number++) {
		uint64_t value = sampled[number < 8 ? by_dwarf_number[number] : SAMPLED_R8 + number - 8];

		state->registers[number] = value;
		/* In an NMI, and always on older kernels, the callee-saved registers are given as -1. */
		state->known |= (uint64_t)(!is_in_kernel || value != UINT64_MAX) << number;
	}
	/* The instruction leaves its return address in rcx. Under FRED it does not, and the task passes for
	 * interrupted at the next instruction, which is true too. */
	state->in_system_call = is_in_kernel && sampled[SAMPLED_CX] == sampled[SAMPLED_PC];
}
#endif
