/* Code that a runtime generated while it was being built. It lies in the runtime's file, but no table of the
 * file's describes it. */
#pragma once

#include "base/search.h"
#include "unwind/rows.h"

struct embedded_function {
	uint64_t elf_addr;
	uint32_t size;
	const char *name; /* or NULL */
};

/* Zero is none. */
struct embedded_code {
	const struct embedded_function *items; /* ascending */
	size_t len;
	/* Appends the rows of a function, from its bytes. Any thread may call it. NULL if the functions lack
	 * only their names. */
	void (*add_rows)(const struct machine *machine, const struct embedded_function *function,
			 const uint8_t *bytes, struct unwind_rows *rows);
};

/* As `add_rows`, for functions with which a stack begins. */
static inline void embedded_add_root_row(const struct machine *machine __attribute__((unused)),
					 const struct embedded_function *function,
					 const uint8_t *bytes __attribute__((unused)),
					 struct unwind_rows *rows)
{
	rows_add_kind(rows, function->elf_addr, UNWIND_ROOT);
}

/* NULL if no function holds the address. */
static inline const struct embedded_function *embedded_find(const struct embedded_code *code,
							    uint64_t elf_addr)
{
	size_t after = COUNT_UP_TO(code, elf_addr);

	if (!after || elf_addr - code->items[after - 1].elf_addr >= code->items[after - 1].size)
		return NULL;
	return &code->items[after - 1];
}
