/* Turns what is known of a frame, in walk->frame, into its rule. */
#pragma once

#include "runtimes/dotnet/code.h"

#define DOTNET_MAX_FRAME_BYTES (1 << 30)

RUNTIME_INLINE void dotnet_begin_frame(struct dotnet_frame *frame)
{
	frame->depth = 0;
	frame->fp_depth = 0;
	frame->is_based_on_fp = false;
	frame->saved = 0;
}

RUNTIME_INLINE void dotnet_note_saved(struct dotnet_frame *frame, __u64 number, __s64 depth)
{
	OPAQUE(number);
	frame->saved |= 1ULL << number % DOTNET_REGISTERS;
	frame->saved_depths[number % DOTNET_REGISTERS] = depth;
}

/* The processor's numbers differ from DWARF's only for rbp, among the registers that a method saves. */
#define DOTNET_FP 5

WALK_FUNCTION(dotnet_make_saved, host, index)
{
	const struct dotnet_frame *frame = &dotnet_state(host)->frame;
	__u64 number = SAVED_REGISTER(index);

	OPAQUE(number);

	__s64 words = (frame->saved_depths[number % DOTNET_REGISTERS] - frame->depth) >> 3;

	OPAQUE(index);
	if (index < SAVED_REGISTERS && (frame->saved >> number % DOTNET_REGISTERS & 1))
		host->runtime.rule.saved[index] = words < 0 && words >= -128 ? words : SAVED_LOST;
	return 0;
}

/* The frame's depth is the caller's stack pointer by now. */
WALK_FUNCTION(dotnet_make_rule, host)
{
	const struct dotnet_frame *frame = &dotnet_state(host)->frame;
	struct unwind_rule *rule = &host->runtime.rule;

	*rule = (struct unwind_rule){
		.kind = UNWIND_CFA,
		.cfa_register = frame->is_based_on_fp ? REGISTER_FP : REGISTER_SP,
		.cfa_offset = frame->depth - frame->fp_depth,
		.return_place = PLACE_AT_CFA,
		.return_offset = -8,
	};
	if (frame->saved >> DOTNET_FP & 1) {
		rule->fp_place = PLACE_AT_CFA;
		rule->fp_offset = frame->saved_depths[DOTNET_FP] - frame->depth;
	}
	if (HOST_READS_LATE || host->state.restores_all_registers) {
		DOTNET_ROLLED
		for (int i = 0; i < SAVED_REGISTERS; i++)
			dotnet_make_saved(host, i);
	}
	return (__u64)frame->depth < DOTNET_MAX_FRAME_BYTES;
}

/* The return address by runtime.rule; 0 if it cannot be read. */
WALK_FUNCTION(dotnet_return_addr, host)
{
	const struct unwind_rule *rule = &host->runtime.rule;
	const struct unwind_state *state = &host->state;
	__u64 base = state->registers[rule->cfa_register == REGISTER_FP ? REGISTER_FP : REGISTER_SP];
	__u64 *word = dotnet_state(host)->block;

	return host_read_stack(host, base + rule->cfa_offset + rule->return_offset, word) ? *word : 0;
}

RUNTIME_INLINE bool dotnet_is_in_runtime(const runtime_host *host, __u64 addr)
{
	return addr >= host->runtime.description.code_start && addr < host->runtime.description.code_end;
}
