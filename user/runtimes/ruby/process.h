/* The facts that only a running Ruby has. Each is proved by reading a name that every Ruby has. */
#pragma once

#include "runtimes/ruby/file.h"

enum ruby_search {
	RUBY_FOUND,
	RUBY_NOT_STARTED,
	RUBY_NOT_FOUND,
};

/* Changes `*facts` only if all of them are found. */
enum ruby_search ruby_find_facts(const struct ruby_file *file, uint64_t bias, struct target_memory *memory,
				 struct ruby_facts *facts);
