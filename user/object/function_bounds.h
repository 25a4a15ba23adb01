/* Where functions begin and end, by a file's .eh_frame. */
#pragma once

#include "object/object.h"

struct code_range {
	uint64_t start;
	uint64_t end;
};

struct function_bounds {
	struct object *object;
	uint64_t index_elf_addr;
	struct index_entry *index;
	uint32_t index_count; /* 0 if the file has no usable .eh_frame_hdr */
};

struct function_bounds function_bounds_read(struct object *object);
void function_bounds_free(struct function_bounds *bounds);

/*
 * The last range that starts at or below `elf_addr`. Empty if there is none, or it has an unusual encoding.
 */
struct code_range function_bounds_before(const struct function_bounds *bounds, uint64_t elf_addr);

/*
 * Whether the function symbols of `debug` cut across the ranges that the .eh_frame of `object` describes, as
 * those of a build with the same functions in another order do. False if either file has too little to tell.
 */
bool function_bounds_conflict(struct object *object, struct object *debug);
