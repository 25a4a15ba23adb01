/* Finds CPython in a file, and the layout of its version. */
#pragma once

#include "runtimes/runtime.h"

/* As in struct runtime. The facts are a struct python_facts, with the ELF address of _PyRuntime. */
bool python_recognise(struct object *object, const char *file_name, struct runtime_file *found);
