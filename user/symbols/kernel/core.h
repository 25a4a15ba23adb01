/*
 * Names that are asked of the kernel, one address at a time. Printing all of kallsyms takes it tens of
 * milliseconds, which would be half the cost of a short recording.
 */
#pragma once

#include "base/hashmap.h"
#include "base/interner.h"

struct kernel_symbol {
	const char *name;      /* this and `module` live until kernel_symbols_free() */
	const char *module;    /* "" for the core kernel, "bpf" for a BPF program */
	uint64_t runtime_addr; /* of its start */
	uint32_t size;
};

/*
 * Returns the kernel's "name+0x1a/0x80" for an address, with " [module]" after it outside the core; or NULL.
 */
typedef const char *kernel_describer(void *context, uint64_t runtime_addr);

/* Set the first three; the rest starts as zero. */
struct kernel_core {
	const char *root; /* is put before "/proc" */
	kernel_describer *describe;
	void *context;

	bool has_looked;
	uint64_t text_start;
	struct hashmap by_addr; /* to a position in `answers`, from 1 */
	VEC(struct kernel_symbol) answers;
	struct interner names;
};

/*
 * The address of _text, from the first lines of kallsyms. 0 if it is hidden there, or there is no describer.
 */
uint64_t kernel_core_text_start(struct kernel_core *core);

/* False if the kernel cannot be asked. The name is NULL in padding, and in code that has no symbol. */
bool kernel_core_lookup(struct kernel_core *core, uint64_t runtime_addr, struct kernel_symbol *symbol);

/* Drops the cached answers, for when modules have come or gone. Their strings stay valid. */
void kernel_core_forget(struct kernel_core *core);
void kernel_core_free(struct kernel_core *core);
