/* A machine instruction, reduced to what it does to the flow of control and to the stack. */
#pragma once

#include "unwind/rows.h"

enum flow {
	FLOW_NEXT,
	FLOW_PADDING, /* a no-op */
	FLOW_TRAP,    /* nothing follows; also pads between functions */
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_BRANCH_IF_ZERO,
	FLOW_BRANCH_UNLESS_ZERO,
	FLOW_INDIRECT_JUMP,
	FLOW_LINKAGE_JUMP, /* an indirect jump of the kind that leads to another function, as in a PLT */
	FLOW_RETURN,
	FLOW_SYSTEM_CALL,
};

/* Whether control never goes on to the next instruction. */
static inline bool flow_ends_block(enum flow flow)
{
	return flow == FLOW_JUMP || flow == FLOW_TRAP || (flow >= FLOW_INDIRECT_JUMP && flow <= FLOW_RETURN);
}

enum effect_kind {
	EFFECT_ADD,               /* reg = base + number */
	EFFECT_STORE,             /* *(base + number) = reg, a whole word */
	EFFECT_LOAD,              /* reg = *(base + number), a whole word */
	EFFECT_CONSTANT,          /* reg = number */
	EFFECT_ADD_REGISTER,      /* reg += base */
	EFFECT_SUBTRACT_REGISTER, /* reg -= base */
};

/* Registers go by their DWARF numbers. */
struct effect {
	uint8_t kind;
	uint8_t reg;
	uint8_t base;
	int32_t number;
};

struct instruction {
	uint8_t size;
	uint8_t flow;
	bool has_target;
	uint8_t effect_count;
	uint32_t clobbered;       /* a bit for each general register that it writes in some other way */
	uint32_t called_register; /* the bit of the one that holds the target of a call */
	int64_t target;           /* from the start of the instruction */
	struct effect effects[3];
};

static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind,
					  unsigned int reg, unsigned int base, int32_t number)
{
	instruction->effects[instruction->effect_count++] = (struct effect){ kind, reg, base, number };
}

/* False if the bytes are no instruction that a program would have. */
bool decode_x86_64(const uint8_t *bytes, size_t size, struct instruction *instruction);
bool decode_arm64(const uint8_t *bytes, size_t size, struct instruction *instruction);

static inline bool instruction_decode(const struct machine *machine, const uint8_t *bytes, size_t size,
				      struct instruction *instruction)
{
	return machine->is_arm64 ? decode_arm64(bytes, size, instruction)
				 : decode_x86_64(bytes, size, instruction);
}
