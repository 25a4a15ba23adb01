/* Names for kernel addresses: the core, modules and JIT-compiled BPF programs. Not thread-safe. */
#pragma once

#include "symbols/kernel/core.h"
#include "symbols/symbol.h"

struct kernel_symbols;

/* Reads nothing yet. `root` is put before "/proc" and "/sys"; it is "" except in tests. */
NEVER_NULL struct kernel_symbols *kernel_symbols_new(const char *root);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* While this gives answers, kallsyms is not read. */
void kernel_symbols_set_describer(struct kernel_symbols *symbols, kernel_describer *describe, void *context);

/* False if no function covers the address. A miss rereads kallsyms if the list of modules has changed. */
bool kernel_symbols_lookup(struct kernel_symbols *symbols, uint64_t runtime_addr,
			   struct kernel_symbol *symbol);

/* For perf's KSYMBOL records. Removed code keeps its name, for samples that are still on their way, until
 * other code is added in its place: so a removal needs no call. */
void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t runtime_addr, uint32_t size,
			const char *name);

/* In hex; "" if unknown. */
const char *kernel_symbols_build_id(struct kernel_symbols *symbols);

/* The address of _text; 0 if unknown. */
uint64_t kernel_symbols_text_start(struct kernel_symbols *symbols);

/* Says so if the kernel hides its addresses (kptr_restrict). Its `problem` follows "the kernel". */
struct symbol_note kernel_symbols_note(const struct kernel_symbols *symbols);
