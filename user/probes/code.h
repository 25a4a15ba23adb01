/* Reading machine code, to choose the instructions that get a uprobe. */
#pragma once

#include "base/hashmap.h"
#include "object/function_bounds.h"
#include "object/plt.h"
#include "probes/sites.h"

/* False unless the address is in the file's code, or in its data if `is_code` is false. */
bool code_file_offset(struct object *object, uint64_t elf_addr, bool is_code, uint64_t *file_offset);

/* Does nothing if the site is there already, the list is full, or the address is not in the file's code. */
void code_add_site(struct object *object, uint64_t elf_addr, enum probe_role role, uint64_t semaphore_offset,
		   probe_sites *sites);

/*
 * The first instruction of a function that the kernel can emulate, if the stack pointer and the first three
 * arguments are still the same there. Otherwise the entry.
 */
uint64_t code_cheapest_entry(struct object *object, uint64_t entry_elf_addr);

/*
 * Go runs a function's first instructions again after it has grown the stack. This is the address after them.
 */
uint64_t code_after_stack_check(struct object *object, uint64_t entry_elf_addr);

/* Whether it is memset or one of its kin. */
bool code_returns_first_argument(const char *function);

/* For one file. Set the first two fields; the rest starts as zero. */
struct return_search {
	struct function_bounds bounds;
	struct hashmap copiers; /* the addresses of those functions */
	struct plt plt;
	struct hashmap seen;
	VEC(uint64_t) pending;
	size_t decoded_count;
};

/* Adds the return instructions of a function, and of the functions that it ends by jumping to. */
void code_add_returns(struct return_search *search, struct code_range function, probe_sites *sites);
void return_search_free(struct return_search *search);
