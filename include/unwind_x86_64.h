/* What the unwind step must know of x86-64. */
#pragma once

#include "include/unwind_rule.h"
#include "include/unwind_state.h"

#define REGISTER_RESULT 0
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_GOROUTINE 14
#define GENERAL_REGISTERS 16
#define SAVED_REGISTERS 5
#define STACK_RED_ZONE 128
#define FRAME_RECORD_ENDS_FRAME 1
#define GO_SAVED_G_FROM_DEPTH 8 /* in the frame of asmcgocall */

/* The DWARF number behind unwind_rule.saved[index]. */
#define SAVED_REGISTER(index) ((index) ? 11 + (index) : 3)

/* The return address is never left in a register by a call. */
#define REGISTER_LINK (UNWIND_REGISTERS - 1)

#define CODE_ADDRESS(state, value) (value)

/* In a signal frame, from the stack pointer of the trampoline. A nibble per DWARF register gives its word. */
#define SIGNAL_REGISTER_OFFSET(number) (40 + 8 * ((0x76543210fa89becdULL >> 4 * (number)) & 15))
#define SIGNAL_PC_OFFSET (40 + 8 * 16)

/* Turns `rule`, which follows the frame pointer, into the right one if the frame is not set up at pc. */
static inline __attribute__((always_inline)) void adjust_for_prologue(const struct unwind_state *state,
								      struct unwind_rule *rule)
{
	const __u8 *at = state->code + CODE_BEFORE_PC;
	__u32 word = at[0] | at[1] << 8 | at[2] << 16 | (__u32)at[3] << 24;
	__u32 three = word & 0xffffff;
	__u32 before = at[-4] | at[-3] << 8 | at[-2] << 16 | (__u32)at[-1] << 24;
	/* pop %rbp, after mov %rbp,%rsp or add $n,%rsp */
	__u32 has_left = before == 0x5de58b48 || before == 0x5dec8948 ||
			 (at[-5] == 0x48 && (before & 0xff00ffff) == 0x5d00c483);

	if (has_left || at[0] == 0x55 || at[0] == 0xc3 || at[0] == 0xc2 || word == 0xfa1e0ff3) {
		/* after the epilogue's pop %rbp, or at push %rbp, ret or endbr64 */
		rule->cfa_register = REGISTER_SP;
		rule->cfa_offset = 8;
		rule->fp_place = PLACE_SAME;
	} else if (at[-1] == 0x55 && (three == 0xe58948 || three == 0xec8b48)) {
		/* between push %rbp and mov %rsp,%rbp */
		rule->cfa_register = REGISTER_SP;
	}
}
