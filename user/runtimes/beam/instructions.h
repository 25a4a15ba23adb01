/* Decoding the JIT's code. */
#pragma once

#include "runtimes/beam/facts.h"
#include "unwind/infer/instruction.h"

static inline bool beam_decode(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	return BEAM_IS_ARM64 ? decode_arm64(bytes, size, instruction)
			     : decode_x86_64(bytes, size, instruction);
}

static inline bool beam_is_indirect_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_INDIRECT_JUMP || instruction->flow == FLOW_LINKAGE_JUMP;
}
