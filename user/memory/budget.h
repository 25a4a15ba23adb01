/*
 * How much memory a recording may still take. Code that can do without something large asks first, and each
 * use is refused at its own share of the limit, so the least valuable detail goes first.
 *
 * Every function is thread-safe, and takes NULL for a budget without a limit.
 */
#pragma once

#include "base/alloc.h"

/* In the order in which they are given up. */
enum memory_use {
	MEMORY_OLD_SYMBOLS, /* what was read of files that are not sampled now */
	MEMORY_INLINES,     /* DWARF: inlined calls and lines */
	MEMORY_TIMELINE,
	MEMORY_TABLES,
	MEMORY_SYMBOLS, /* symbol tables and JIT maps */
	MEMORY_STACKS,
	MEMORY_USE_COUNT,
};

/* Set `measure` and `context`; the rest starts as zero. */
struct memory_budget {
	uint64_t (*measure)(void *context); /* the bytes in use now */
	void *context;

	_Atomic uint64_t limit;              /* 0 for none */
	_Atomic uint64_t reserved;           /* for naming and writing the open window */
	_Atomic uint64_t reserved_for_names; /* likewise; the symbol thread's part */
	_Atomic uint64_t measured;
	_Atomic uint64_t claimed; /* since the last measurement */
	_Atomic uint64_t refusals[MEMORY_USE_COUNT];
	_Atomic uint32_t shed; /* bit N: use N was refused since the bits were last taken */
};

void memory_budget_measure(struct memory_budget *budget);

/* The bytes that are left for a use, by the last measurement. Negative if it is over its share. */
int64_t memory_budget_room(const struct memory_budget *budget, enum memory_use use);

/* Whether the caller may allocate this much now. Freed memory is found by measuring, so nothing is returned.
 * A refusal counts as shed detail. */
bool memory_budget_claim(struct memory_budget *budget, enum memory_use use, uint64_t bytes);

/* The same for all that one file needs for a use. A small file is never refused. */
bool memory_budget_claim_for_file(struct memory_budget *budget, enum memory_use use, uint64_t bytes);

/* Notes that detail was given up without a claim. */
void memory_budget_shed(struct memory_budget *budget, enum memory_use use);

/* If this differs after a piece of work, some of its claims were refused. */
uint64_t memory_budget_refusals(const struct memory_budget *budget, enum memory_use use);
