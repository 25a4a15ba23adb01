/* Finding PHP in a program or a library, whatever its name. */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/runtime.h"

/* As recognise() in struct runtime. It leaves a struct php_facts with ELF addresses. */
bool php_recognise(struct object *object, const char *file_name, struct runtime_file *found);
