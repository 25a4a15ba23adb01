/* What every source of rules produces, and the few facts of a machine that they share. */
#pragma once

#include <elf.h>

#include "base/vec.h"
#include "include/unwind_rule.h"

/* The rule holds from `elf_addr` until the next row. */
struct unwind_row {
	uint64_t elf_addr;
	struct unwind_rule rule;
};

struct unwind_rows {
	struct unwind_row *items;
	size_t len;
	size_t capacity;
};

/* No real function comes near this. Past it, the rest of a function has no rule. */
#define MAX_FUNCTION_ROWS (1 << 18)

/* Addresses must not fall. A row at the address of the last one replaces it. */
static inline void rows_add(struct unwind_rows *rows, uint64_t elf_addr, const struct unwind_rule *rule)
{
	if (!rows->len || VEC_LAST(rows).elf_addr != elf_addr)
		VEC_RESERVE(rows, ++rows->len);
	VEC_LAST(rows).elf_addr = elf_addr;
	VEC_LAST(rows).rule = *rule;
}

static inline void rows_add_kind(struct unwind_rows *rows, uint64_t elf_addr, enum unwind_kind kind)
{
	rows_add(rows, elf_addr, &(struct unwind_rule){ .kind = kind });
}

static inline void rows_free(struct unwind_rows *rows)
{
	VEC_FREE(rows);
}

/* Registers go by their DWARF numbers. */
struct machine {
	bool is_arm64;
	uint8_t sp;
	uint8_t fp;
	uint8_t return_register; /* on x86-64 a column of its own, on arm64 the link register */
	uint8_t register_count;  /* of general registers */
};

/* NULL for a machine that has no unwinder. */
static inline const struct machine *machine_find(uint16_t elf_machine)
{
	static const struct machine x86_64 = {
		.sp = 7, .fp = 6, .return_register = 16, .register_count = 16
	};
	static const struct machine arm64 = {
		.is_arm64 = true, .sp = 31, .fp = 29, .return_register = 30, .register_count = 32
	};

	return elf_machine == EM_X86_64 ? &x86_64 : elf_machine == EM_AARCH64 ? &arm64 : NULL;
}

/* The register's place in a rule's `saved`, or -1. */
static inline int machine_saved_index(const struct machine *machine, uint64_t reg)
{
	if (machine->is_arm64)
		return reg >= 19 && reg <= 28 ? (int)reg - 19 : -1;
	return reg == 3 ? 0 : reg >= 12 && reg <= 15 ? (int)reg - 11 : -1;
}

/* Whether the rule is that of a function's first instruction, as far as the stack pointer goes. */
static inline bool rule_is_frameless(const struct machine *machine, const struct unwind_rule *rule)
{
	return rule->cfa_register == machine->sp && rule->cfa_offset <= (machine->is_arm64 ? 0 : 8) &&
	       !rule->flags;
}

/* The bytes that the head of arm64's PLT pushes for the lazy binder: a slot's address, and the return
 * address. */
#define ARM64_PLT_PUSH 16

/* The entry of `saved` for a register that lies `offset` bytes from the CFA. */
static inline int8_t saved_at(int64_t offset)
{
	bool fits = offset && offset % 8 == 0 && offset / 8 >= INT8_MIN && offset / 8 < SAVED_LOST;

	return (int8_t)(fits ? offset / 8 : SAVED_LOST);
}

static inline bool fits_int32(int64_t value)
{
	return value >= INT32_MIN && value <= INT32_MAX;
}
