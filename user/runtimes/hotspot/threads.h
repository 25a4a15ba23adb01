/* The names of Java threads, which the kernel has only the start of, or not at all. */
#pragma once

#include "runtimes/hotspot/objects.h"

/* Zero is a JVM whose threads cannot be read. */
struct java_threads {
	bool is_readable;
	struct heap_layout heap;

	/* Addresses of the JVM's variables. */
	uint64_t list;
	uint64_t thread_class;
	uint64_t string_class;

	bool is_linked;   /* the threads form a linked list, as in Java 8 and 11, and not an array */
	bool has_handles; /* from Java 16, a thread refers to its object through a handle */
	uint16_t thread_next;
	uint16_t list_length;
	uint16_t list_threads;
	uint16_t thread_object;
	uint16_t thread_os_thread;
	uint16_t os_thread_id;
	uint32_t name_field; /* in a java.lang.Thread; 0 until it is found */

	struct hashmap by_tid; /* the JavaThreads that were seen in the list */
};

void java_threads_read_layout(struct vm_structs *vm, struct target_memory *memory,
			      const struct jvm_layout *layout, struct java_threads *threads);

/* As thread_name() in struct runtime. */
char *java_thread_name(const struct jvm_reader *reader, struct java_threads *threads, uint32_t inner_tid,
		       const char *kernel_name);
void java_threads_free(struct java_threads *threads);
