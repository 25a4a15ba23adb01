/* The names that the module `threading` has for threads. Until 3.14 the kernel does not hear of them. */
#pragma once

#include "runtimes/python/objects.h"

/* Zero is empty. */
struct python_thread_names {
	struct hashmap tables; /* by interpreter: the address of threading._active */
};

/* The caller frees it. NULL if Python has no name for the thread. A pthread_t serves as a thread pointer. */
char *python_thread_name(struct python_thread_names *names, const struct python_facts *facts,
			 struct target_memory *memory, uint64_t thread_pointer);
void python_thread_names_free(struct python_thread_names *names);
