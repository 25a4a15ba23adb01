/* Finding a file's runtime in the table. */
#pragma once

#include "runtimes/runtime.h"

/* Fills `*found`, with zeros if the file holds no runtime. The caller frees `facts`. */
void runtime_recognise(struct object *object, const char *file_name, struct runtime_file *found);

/* Bit N is set if runtime kind N usually has a file with this path's name. It opens nothing. */
uint32_t runtimes_suggested_by(const char *path);
