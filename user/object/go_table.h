/*
 * The table of functions that the runtime of Go 1.16 and later carries, and that stripping leaves in place.
 * Once open it never changes, so any thread may read it.
 */
#pragma once

#include "base/cursor.h"
#include "object/object.h"

struct go_table;

/* NULL if the file has none. `object` must outlive the table and every string that comes from it. */
struct go_table *go_table_open(struct object *object);
void go_table_free(struct go_table *table);

/* False once the object has freed the table's section, after which the table must not be used. */
bool go_table_is_current(const struct go_table *table);

struct go_function {
	uint64_t start;
	uint64_t end; /* where the next one starts */
	const char *name;
	bool is_top_frame;    /* the runtime's own tracebacks end here */
	bool writes_sp;       /* it moves the stack pointer in ways that its steps do not describe */
	struct cursor record; /* private to go_table.c */
};

/* Functions are numbered in order of address. */
size_t go_table_function_count(const struct go_table *table);

/* False if the record is damaged, or is that of foreign code which the Go linker placed. */
bool go_table_function(const struct go_table *table, size_t number, struct go_function *function);

/* The function that holds `elf_addr`, or that has this name. False if there is none. */
bool go_table_function_at(const struct go_table *table, uint64_t elf_addr, struct go_function *function);
bool go_table_function_named(const struct go_table *table, const char *name, struct go_function *function);

/* A value that changes along a function's code: it is `value` from `start` up to `end`. */
struct go_steps {
	uint64_t start;
	uint64_t end;
	int32_t value;
	struct cursor encoded;
	uint8_t instruction_unit;
};

/* How far the stack pointer lies below its value at the function's entry. Call go_steps_next first. */
struct go_steps go_table_sp_steps(const struct go_table *table, const struct go_function *function);
bool go_steps_next(struct go_steps *steps);

struct go_frame {
	const char *function;
	const char *file; /* "" if unknown */
	uint32_t line;
	uint32_t start_line; /* of the `func` keyword; 0 before Go 1.20 */
};

/*
 * Fills in the calls that are active at `elf_addr`, innermost first: all but the last are inlined. Returns
 * how many, 0 if the address is not in Go code. If `max` is too few, inner ones are left out. `*outermost`
 * is the last one's function.
 */
size_t go_table_frames(const struct go_table *table, uint64_t elf_addr, struct go_frame *frames, size_t max,
		       struct go_function *outermost);
