/* The length and the opcode of an x86-64 instruction in walk->ahead. */
#pragma once

#include "runtimes/hotspot/trace.h"

#define X86_REX_W 8
#define X86_REX_R 4
#define X86_REX_B 1

/* Bit masks for 64 opcodes each. */
#define X86_RANGE(first, last) ((~0ULL >> (63 - (last) % 64)) & (~0ULL << (first) % 64))
#define X86_ONE(opcode) X86_RANGE(opcode, opcode)

/* Whether a set of opcodes has this one. It takes no branch, because the verifier would follow each. */
RUNTIME_INLINE __u64 x86_is_in(__u64 opcode, __u64 from_00, __u64 from_40, __u64 from_80, __u64 from_c0)
{
	__u64 low = opcode >> 6 & 1;
	__u64 high = opcode >> 7 & 1;

	OPAQUE(low);
	OPAQUE(high);

	__u64 first = from_00 ^ (from_00 ^ from_40) * low;
	__u64 second = from_80 ^ (from_80 ^ from_c0) * low;

	return (first ^ (first ^ second) * high) >> opcode % 64 & 1;
}

/* Of the ModRM byte with which `code` begins, any SIB byte, and the displacement. */
RUNTIME_INLINE __u64 x86_operand_length(__u64 code)
{
	__u64 mode = code >> 6 & 3;
	__u64 has_sib = (code & 7) == 4;

	if (mode)
		return mode == 3 ? 1 : (mode == 1 ? 2 : 5) + has_sib;
	return ((code >> has_sib * 8 & 7) == 5 ? 5 : 1) + has_sib;
}

/* From the opcode on. `map` is 1 after 0f, 2 after 0f 38, and 3 after 0f 3a. */
RUNTIME_INLINE __u64 x86_escaped_length(__u64 map, __u64 code)
{
	__u64 opcode = (__u8)code;

	if (map != 1)
		return 1 + x86_operand_length(code >> 8) + (map == 3);
	if (opcode >> 4 == 8)
		return 5;
	if (x86_is_in(opcode, X86_RANGE(0x05, 0x0b) | X86_RANGE(0x30, 0x37), X86_ONE(0x77),
		      X86_RANGE(0xa0, 0xa2), X86_RANGE(0xc8, 0xcf)))
		return 1;
	return 1 + x86_operand_length(code >> 8) +
	       x86_is_in(opcode, 0, X86_RANGE(0x70, 0x73), X86_ONE(0xa4) | X86_ONE(0xac) | X86_ONE(0xba),
			 X86_ONE(0xc2) | X86_RANGE(0xc4, 0xc6));
}

/* From a one-byte opcode on. */
RUNTIME_INLINE __u64 x86_plain_length(const struct hotspot_instruction *instruction)
{
	__u64 code = instruction->code;
	__u64 opcode = (__u8)code;
	/* Of the operations with these two opcodes, only test has an immediate operand. */
	__u64 tests = code & 0x3000 ? 0 : ~0ULL;
	__u64 length = 1;

	length += x86_is_in(opcode, 0x1010101010101010, X86_RANGE(0x6a, 0x6b) | X86_RANGE(0x70, 0x7f),
			    X86_ONE(0x80) | X86_ONE(0x83) | X86_ONE(0xa8) | X86_RANGE(0xb0, 0xb7),
			    X86_RANGE(0xc0, 0xc1) | X86_ONE(0xc6) | X86_RANGE(0xe0, 0xe3) | X86_ONE(0xeb) |
				    (X86_ONE(0xf6) & tests));
	OPAQUE(length);
	length += x86_is_in(opcode, 0x2020202020202020, X86_RANGE(0x68, 0x69),
			    X86_ONE(0x81) | X86_ONE(0xa9) | X86_RANGE(0xb8, 0xbf),
			    X86_ONE(0xc7) | X86_RANGE(0xe8, 0xe9) | (X86_ONE(0xf7) & tests)) *
		  instruction->immediate_size;
	if (opcode >> 3 == 0xb8 >> 3 && (instruction->rex & X86_REX_W))
		return 9;
	if (opcode >> 2 == 0xa0 >> 2)
		return 9;
	return length + x86_is_in(opcode, 0x0f0f0f0f0f0f0f0f, X86_ONE(0x63) | X86_ONE(0x69) | X86_ONE(0x6b),
				  X86_RANGE(0x80, 0x8f),
				  X86_RANGE(0xc0, 0xc1) | X86_RANGE(0xc6, 0xc7) | X86_RANGE(0xd0, 0xd3) |
					  X86_RANGE(0xd8, 0xdf) | X86_RANGE(0xf6, 0xf7) |
					  X86_RANGE(0xfe, 0xff)) *
				x86_operand_length(code >> 8);
}

/* Begins walk->instruction with the prefixes at `offset`. */
WALK_FUNCTION(hotspot_read_prefixes, host, offset)
{
	struct hotspot_walk *walk = hotspot_state(host);
	struct hotspot_instruction *instruction = &walk->instruction;
	__u64 code = hotspot_code_ahead(walk, offset);

	instruction->immediate_size = 4;
	HOTSPOT_ROLLED
	for (int i = 0; i < 4 && x86_is_in(code, X86_ONE(0x2e) | X86_ONE(0x3e), X86_RANGE(0x64, 0x67), 0,
					   X86_ONE(0xf0) | X86_RANGE(0xf2, 0xf3));
	     i++, offset++, code >>= 8)
		if ((__u8)code == 0x66)
			instruction->immediate_size = 2;
	instruction->rex = (code & 0xf0) == 0x40 ? (__u8)code : 0;
	instruction->code = hotspot_code_ahead(walk, offset + (instruction->rex >> 6));
	instruction->end = offset + (instruction->rex >> 6);
	return 0;
}

/* Adds the rest of it. */
WALK_FUNCTION(hotspot_read_operation, host)
{
	struct hotspot_instruction *instruction = &hotspot_state(host)->instruction;
	__u64 code = instruction->code;
	/* The escape to another map of opcodes: 0f, VEX in two or three bytes, or EVEX. */
	__u64 escape = 1;
	__u64 map = 1;

	if ((code & 0xfdff) == 0x380f) {
		escape = 2;
		map = code & 0x200 ? 3 : 2;
	} else if ((__u8)code == 0xc5) {
		escape = 2;
	} else if ((__u8)code == 0xc4 || (__u8)code == 0x62) {
		escape = (__u8)code == 0xc4 ? 3 : 4;
		map = code >> 8 & 7;
	} else if ((__u8)code != 0x0f) {
		instruction->end += x86_plain_length(instruction);
		return 0;
	}
	instruction->end += escape + x86_escaped_length(map, code >> escape * 8);
	return 0;
}
