/* What the unwind step must know of arm64. */
#pragma once

#include "include/unwind_rule.h"
#include "include/unwind_state.h"

#define REGISTER_RESULT 0
#define REGISTER_GOROUTINE 28
#define REGISTER_FP 29
#define REGISTER_LINK 30
#define REGISTER_SP 31
#define GENERAL_REGISTERS 32
#define SAVED_REGISTERS 10
#define STACK_RED_ZONE 16 /* Go saves the frame pointer just below the stack pointer */
#define FRAME_RECORD_ENDS_FRAME 0
#define GO_SAVED_G_FROM_DEPTH (-8) /* in the frame of asmcgocall */

/* The DWARF number behind unwind_rule.saved[index]. */
#define SAVED_REGISTER(index) (19 + (index))

/* Without the signature of pointer authentication. */
#define CODE_ADDRESS(state, value) ((value) & (~0ULL >> (state)->signature_bits % 64))

/* In a signal frame, from the stack pointer of the trampoline: past the siginfo, into uc_mcontext. */
#define SIGNAL_REGISTER_OFFSET(number) (312 + 8 * (number))
#define SIGNAL_PC_OFFSET SIGNAL_REGISTER_OFFSET(32)

/* Turns `rule`, which follows the frame pointer, into the right one if the frame is not set up at pc. */
static inline __attribute__((always_inline)) void adjust_for_prologue(const struct unwind_state *state,
								      struct unwind_rule *rule)
{
	const __u8 *at = state->code + CODE_BEFORE_PC;
	__u32 word = at[0] | at[1] << 8 | at[2] << 16 | (__u32)at[3] << 24;
	__u32 stores_record = (word & 0xff407fff) == 0xa9007bfd; /* stp x29, x30, [sp...] */
	__u32 sets_fp = (word & 0xffc003ff) == 0x910003fd;       /* add x29, sp, #n */
	__u32 signs_link = (word & 0xffffff3f) == 0xd503233f;    /* paciasp, autiasp and their b keys */

	if (stores_record || sets_fp || signs_link || word == 0xd65f03c0 /* ret */) {
		rule->cfa_register = REGISTER_SP;
		rule->cfa_offset = 0;
		rule->fp_place = PLACE_SAME;
		rule->return_place = PLACE_SAME;
	}
}
