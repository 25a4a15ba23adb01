/*
 * Disassembles through GNU objdump. It gets only the bytes of the code: no path or name from a profile, and
 * no ELF file to parse.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "object/object.h"

struct instruction {
	uint64_t elf_addr;
	char *text; /* clean */
};

typedef VEC(struct instruction) instruction_list;

/* Appends the instructions of a range, in order. An instruction must begin at `elf_addr`. */
struct error *objdump_disassemble(struct object *object, uint64_t elf_addr, size_t size,
				  instruction_list *list);
void instructions_free(instruction_list *list);
