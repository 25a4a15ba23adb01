#include "runtimes/ruby/accessor.h"

#include "base/cursor.h"
#include "runtimes/arm64_page.h"
#include "unwind/infer/instruction.h"

#define MAX_ACCESSOR_BYTES 128

static void add_read(struct accessor *accessor, int32_t offset)
{
	if (accessor->count < MAX_ACCESSOR_READS)
		accessor->offsets[accessor->count] = offset;
	accessor->count++;
}

static void follow_x86_64(struct accessor *accessor, struct cursor code, uint64_t next_elf_addr)
{
	enum {
		REX = 0x40,
		TWO_BYTES = 0x0f,
		LOAD = 0x8b,
		LOAD_BYTE = 0x0fb6,
		LEA = 0x8d,
		COMPARE = 0x83, /* with a constant, among other operations */
		SHIFT_BYTE = 0xc0,
		SHIFT = 0xc1,
		STACK = 4,
		FRAME_OR_PC = 5,
	};
	unsigned int opcode = cursor_u8(&code);

	if ((opcode & 0xf0) == REX)
		opcode = cursor_u8(&code);
	if (opcode == TWO_BYTES)
		opcode = opcode << 8 | cursor_u8(&code);

	uint8_t operands = cursor_u8(&code);
	unsigned int mode = operands >> 6, base = operands & 7;

	if ((opcode == SHIFT || opcode == SHIFT_BYTE) && mode == 3)
		accessor->shift = cursor_u8(&code);
	if (!mode && base == FRAME_OR_PC && (opcode == LOAD || opcode == LEA)) {
		accessor->elf_addr = next_elf_addr + (int32_t)cursor_u32(&code);
		accessor->count = 0;
		if (opcode == LOAD)
			add_read(accessor, 0);
	} else if (mode != 3 && base != STACK && base != FRAME_OR_PC &&
		   (opcode == LOAD || opcode == LOAD_BYTE || opcode == COMPARE)) {
		add_read(accessor, mode == 2 ? (int32_t)cursor_u32(&code)
				   : mode    ? (int8_t)cursor_u8(&code)
					     : 0);
	}
}

static void follow_arm64(struct accessor *accessor, struct cursor code, uint64_t elf_addr)
{
	enum {
		STACK = 31
	};
	uint32_t word = cursor_u32(&code);
	int32_t immediate = (int32_t)(word >> 10 & 0xfff);

	if (arm64_is_adrp(word)) {
		accessor->elf_addr = arm64_adrp_page(word, elf_addr);
		accessor->count = 0;
	} else if ((word >> 5 & 31) == STACK) {
		return;
	} else if ((word & 0x3fc00000) == 0x39400000) { /* ldr of any size */
		add_read(accessor, immediate << (word >> 30));
	} else if ((word & 0xffc00000) == 0x91000000 && !accessor->count) { /* add */
		accessor->elf_addr += immediate;
	} else if ((word & 0x7f800000) == 0x53000000) { /* ubfx */
		accessor->shift = word >> 16 & 63;
	}
}

bool accessor_decode(struct object *object, const struct elf_symbol *function, struct accessor *accessor)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);
	uint8_t code[MAX_ACCESSOR_BYTES];
	size_t size = object_read(object, function->elf_addr, code, MIN(function->size, sizeof(code)));
	struct instruction instruction;

	*accessor = (struct accessor){ 0 };
	for (size_t at = 0;
	     machine && at < size && instruction_decode(machine, code + at, size - at, &instruction);
	     at += instruction.size) {
		if (flow_ends_block(instruction.flow))
			return instruction.flow == FLOW_RETURN && accessor->count &&
			       accessor->count <= MAX_ACCESSOR_READS;
		accessor->has_call |= instruction.flow == FLOW_CALL;
		if (machine->is_arm64)
			follow_arm64(accessor, cursor_over(code + at, instruction.size),
				     function->elf_addr + at);
		else
			follow_x86_64(accessor, cursor_over(code + at, instruction.size),
				      function->elf_addr + at + instruction.size);
	}
	return false;
}
