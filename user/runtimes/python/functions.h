/* Finds functions in a stripped file, by what they do. Their extents come from .eh_frame. */
#pragma once

#include "object/object.h"

/* Empty if nothing was found. */
struct function_extent {
	uint64_t elf_addr;
	uint64_t size;
};

/* The function that calls this function of another file, if exactly one does. For small files. */
struct function_extent functions_only_caller(struct object *object, const char *imported_name);
