/* GCC moves a function's unlikely paths away from it, and a stripped file has no symbol for them. */
#pragma once

#include "runtimes/runtime.h"
#include "unwind/unwinder.h"

/* Sets the cold part of the loop that `file` gives, if the loop has one. */
void cold_part_find(struct object *object, struct unwinder *unwinder, struct runtime_file *file);
