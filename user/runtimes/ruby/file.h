/* What a file that holds CRuby says of it, even if the file is stripped. */
#pragma once

#include "runtimes/ruby/accessor.h"
#include "runtimes/ruby/coroutines.h"
#include "runtimes/ruby/layout.h"
#include "runtimes/runtime.h"

#define MAX_SYMBOL_TABLE_GUESSES 64

/* A runtime_file's facts. The addresses are ELF addresses. */
struct ruby_file {
	struct ruby_layout layout;
	char version[16];
	uint64_t current_context; /* before 3.0 */
	struct tls_reference own_context;
	uint64_t current_vm; /* before 3.3 */

	/* rb_cUnboundMethod. Ruby sets it late in its start, and programs that embed Ruby do not copy it. */
	uint64_t known_class;

	/* No build exports ruby_global_symbols. These have its first value; only a process can tell which it
	 * is. */
	uint64_t symbol_tables[MAX_SYMBOL_TABLE_GUESSES];
	size_t symbol_table_count;

	struct accessor during_gc; /* its `count` is 0 unless both of these are known */
	uint32_t thread_blocking;

	struct embedded_function coroutine_starts[MAX_COROUTINE_STARTS];
};

/* As in struct runtime. */
bool ruby_recognise(struct object *object, const char *file_name, struct runtime_file *found);
