/* Writes and reads the block that include/unwind_rule.h lays out. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "include/unwind_rule.h"

#define TABLE_RECENT_BITS 10

/* Zero is an empty table. */
struct table_writer {
	uint64_t first_elf_addr;
	INTERNED(struct unwind_rule) rules;
	/* numbers of rules, by a hash that is cheaper than the set's */
	uint32_t recent[1 << TABLE_RECENT_BITS];
	VEC(uint32_t) index;
	VEC(uint32_t) rows; /* becomes the block, so that its largest part is never held twice */
	uint64_t last_elf_addr;
	bool is_full;
};

/* Addresses must not fall, and the last rule must be UNWIND_NONE. A row replaces one at the same address. */
void table_writer_add(struct table_writer *writer, uint64_t elf_addr, const struct unwind_rule *rule);

/* Replaces the content of `table`, and leaves the writer empty. */
void table_writer_finish(struct table_writer *writer, struct buffer *table);

/* The rule at an address, in a block that table_writer_finish made. */
const struct unwind_rule *table_find(const struct buffer *table, uint64_t elf_addr);

/* Adds the rows of such a block that start at or before `last_addr`. */
void table_writer_add_table(struct table_writer *writer, const struct buffer *table, uint64_t last_addr);
