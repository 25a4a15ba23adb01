/* Decodes the arm64 instructions that branch or move the stack, and finds what the others overwrite. */
#include "base/cursor.h"
#include "unwind/infer/instruction.h"

/* As an operand this number is the stack pointer or zero, depending on the instruction. */
#define SP 31
#define LINK_REGISTER 30

static uint32_t bits(uint32_t word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned int low, unsigned int count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static void clobber(struct instruction *out, unsigned int reg)
{
	if (reg != SP)
		out->clobbered |= 1U << reg;
}

static void set_target(struct instruction *out, enum flow flow, int32_t words)
{
	out->flow = flow;
	out->has_target = true;
	out->target = (int64_t)words * 4;
}

static void decode_register_branch(uint32_t word, struct instruction *out)
{
	unsigned int operation = bits(word, 21, 3), reg = bits(word, 5, 5);
	bool is_authenticated_return = operation == 2 && bits(word, 11, 1);

	out->called_register = (uint32_t)(operation == 1) << reg;
	if (operation == 1)
		out->flow = FLOW_CALL;
	else if (reg == LINK_REGISTER || is_authenticated_return)
		out->flow = FLOW_RETURN;
	else
		out->flow = reg == 17 ? FLOW_LINKAGE_JUMP : FLOW_INDIRECT_JUMP;
}

static void decode_branch_or_system(uint32_t word, struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000)
		set_target(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_bits(word, 0, 26));
	else if ((word & 0x7e000000) == 0x34000000)
		set_target(out, bits(word, 24, 1) ? FLOW_BRANCH_UNLESS_ZERO : FLOW_BRANCH_IF_ZERO,
			   signed_bits(word, 5, 19));
	else if ((word & 0x7e000000) == 0x36000000)
		set_target(out, FLOW_BRANCH, signed_bits(word, 5, 14));
	else if ((word & 0xff000000) == 0x54000000)
		set_target(out,
			   bits(word, 0, 4) == 0   ? FLOW_BRANCH_IF_ZERO
			   : bits(word, 0, 4) == 1 ? FLOW_BRANCH_UNLESS_ZERO
						   : FLOW_BRANCH,
			   signed_bits(word, 5, 19));
	else if ((word & 0xfe000000) == 0xd6000000)
		decode_register_branch(word, out);
	else if ((word & 0xff000000) == 0xd4000000)
		out->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSTEM_CALL : FLOW_TRAP;
	else if (word == 0xd503201f)
		out->flow = FLOW_PADDING;
	else if ((word & 0xfff00000) == 0xd5300000) /* mrs */
		clobber(out, bits(word, 0, 5));
}

static void decode_immediate(uint32_t word, struct instruction *out)
{
	unsigned int rd = bits(word, 0, 5), rn = bits(word, 5, 5);
	bool is_logical = bits(word, 23, 3) == 4 && bits(word, 29, 2) != 3;

	if ((word & 0xbf800000) == 0x91000000) { /* 64-bit add and sub */
		int32_t number = (int32_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);

		instruction_add_effect(out, EFFECT_ADD, rd, rn, bits(word, 30, 1) ? -number : number);
	} else if ((word & 0x7fe00000) == 0x52800000 && rd != SP) { /* movz */
		instruction_add_effect(out, EFFECT_CONSTANT, rd, 0, (int32_t)bits(word, 5, 16));
	} else if (is_logical) {
		out->clobbered |= 1U << rd;
	} else {
		clobber(out, rd);
	}
}

static void decode_register(uint32_t word, struct instruction *out)
{
	unsigned int rd = bits(word, 0, 5), rn = bits(word, 5, 5), rm = bits(word, 16, 5);
	bool is_comparison = (word & 0x1fe00000) == 0x1a400000;

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && rd != SP && rm != SP) /* mov */
		instruction_add_effect(out, EFFECT_ADD, rd, rm, 0);
	else if ((word & 0xbfe0fc00) == 0x8b206000 && rd == rn && rm != SP)
		instruction_add_effect(
			out, bits(word, 30, 1) ? EFFECT_SUBTRACT_REGISTER : EFFECT_ADD_REGISTER, rd, rm, 0);
	else if ((word & 0x3fe00000) == 0x0b200000) /* other extended add and sub, which may write sp */
		out->clobbered |= 1U << rd;
	else if (!is_comparison)
		clobber(out, rd);
}

static void add_transfer(uint32_t word, bool is_load, bool is_whole_word, unsigned int reg, int32_t offset,
			 struct instruction *out)
{
	if (bits(word, 26, 1) || reg == SP) /* a vector register, or zero */
		return;
	if (is_whole_word)
		instruction_add_effect(out, is_load ? EFFECT_LOAD : EFFECT_STORE, reg, bits(word, 5, 5),
				       offset);
	else if (is_load)
		clobber(out, reg);
}

enum indexing {
	INDEX_AFTER = 1,
	INDEX_BEFORE = 3
};

static void add_write_back(uint32_t word, unsigned int indexing, int32_t offset, struct instruction *out)
{
	if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
		instruction_add_effect(out, EFFECT_ADD, bits(word, 5, 5), bits(word, 5, 5), offset);
}

static void decode_pair(uint32_t word, struct instruction *out)
{
	unsigned int size = bits(word, 30, 2), indexing = bits(word, 23, 2);
	int32_t offset = signed_bits(word, 15, 7) * (4 << (bits(word, 26, 1) ? size : size / 2));
	int32_t at = indexing == INDEX_AFTER ? 0 : offset;

	add_transfer(word, bits(word, 22, 1), size == 2, bits(word, 0, 5), at, out);
	add_transfer(word, bits(word, 22, 1), size == 2, bits(word, 10, 5), at + 8, out);
	add_write_back(word, indexing, offset, out);
}

static void decode_single(uint32_t word, struct instruction *out)
{
	unsigned int operation = bits(word, 22, 2), indexing = bits(word, 10, 2), rt = bits(word, 0, 5);
	bool is_whole_word = bits(word, 30, 2) == 3;
	int32_t offset = signed_bits(word, 12, 9);

	if (is_whole_word && operation == 2) /* prefetch */
		return;
	if (bits(word, 24, 1)) {
		add_transfer(word, operation, is_whole_word, rt, (int32_t)bits(word, 10, 12) * 8, out);
	} else if (bits(word, 21, 1)) { /* indexed by a register, or atomic */
		add_transfer(word, operation || indexing != 2, false, rt, 0, out);
	} else {
		add_transfer(word, operation, is_whole_word, rt, indexing == INDEX_AFTER ? 0 : offset, out);
		add_write_back(word, indexing, offset, out);
	}
}

static void decode_memory(uint32_t word, struct instruction *out)
{
	if (bits(word, 27, 3) == 5) {
		decode_pair(word, out);
	} else if (bits(word, 27, 3) == 7) {
		decode_single(word, out);
	} else if (bits(word, 27, 3) == 3) { /* from a literal */
		add_transfer(word, true, false, bits(word, 0, 5), 0, out);
	} else if (bits(word, 26, 1)) { /* vector structures, which may advance their base */
		out->clobbered |= bits(word, 23, 1) << bits(word, 5, 5);
	} else { /* exclusive and ordered */
		clobber(out, bits(word, 16, 5));
		add_transfer(word, bits(word, 22, 1), false, bits(word, 0, 5), 0, out);
	}
}

static void decode_vector(uint32_t word, struct instruction *out)
{
	bool is_conversion = (word & 0x5f20fc00) == 0x1e200000;
	bool is_to_vector = bits(word, 17, 2) == 1 || bits(word, 16, 3) == 7;
	bool is_element_move = (word & 0xbfe0ec00) == 0x0e002c00;

	if ((is_conversion && !is_to_vector) || is_element_move)
		clobber(out, bits(word, 0, 5));
}

bool decode_arm64(const uint8_t *bytes, size_t size, struct instruction *out)
{
	struct cursor cursor = cursor_over(bytes, size);
	uint32_t word = cursor_u32(&cursor);
	unsigned int group = bits(word, 25, 4);

	*out = (struct instruction){ .size = sizeof(word) };
	if (!word)
		out->flow = FLOW_TRAP;
	else if (group == 8 || group == 9)
		decode_immediate(word, out);
	else if (group == 10 || group == 11)
		decode_branch_or_system(word, out);
	else if ((group & 5) == 4)
		decode_memory(word, out);
	else if ((group & 7) == 5)
		decode_register(word, out);
	else if ((group & 7) == 7)
		decode_vector(word, out);
	else if (group != 2) /* which is SVE */
		return false;
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl and addpl */
		out->clobbered |= 1U << bits(word, 0, 5);
	return !cursor.failed;
}
