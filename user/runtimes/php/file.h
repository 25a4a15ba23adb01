/* Finding PHP in a program or a library, whatever its name. */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/runtime.h"

/* A runtime_file's facts. */
struct php_file {
	struct php_facts facts; /* with ELF addresses */
	struct tls_reference thread_block;
};

/* As recognise() in struct runtime. */
bool php_recognise(struct object *object, const char *file_name, struct runtime_file *found);
