/*
 * Finding a thread-local variable, also in a stripped file, from the code of a function that uses it. That
 * takes three steps: tls_find() for the file, tls_resolve() for the process, and runtime_tls_address() of
 * tls_walk.h for the thread. They cover programs and libraries, with glibc or musl.
 */
#pragma once

#include <linux/types.h>

/* A variable in one process. It belongs in a description's facts. */
struct tls_variable {
	__s64 offset;    /* in the module's block; without a module, from the thread pointer */
	__u32 module;    /* its index in the DTV, a thread's table of blocks */
	__s8 dtv_offset; /* from the thread pointer, of the pointer to the DTV */
	__s8 dtv_length_offset;
	__u8 dtv_entry_size;
};

#ifndef __bpf__
#include "host/target_memory.h"
#include "object/object.h"

/* What the dynamic linker leaves in a slot of the global offset table. */
enum tls_model {
	TLS_FIXED,      /* there is no slot: local-exec */
	TLS_OFFSET,     /* the offset from the thread pointer: initial-exec */
	TLS_INDEX,      /* a module and an offset, for __tls_get_addr: general-dynamic and local-dynamic */
	TLS_DESCRIPTOR, /* a function, and its argument: that offset, or the address of such an index */
};

/* A variable in one file. */
struct tls_reference {
	enum tls_model model;
	uint64_t slot_elf_addr;
	int64_t addend;
	bool is_arm64;
	bool is_musl;
};

/* The first thread-local that the function uses, itself or in a function that it calls. */
bool tls_find(struct object *object, uint64_t function_elf_addr, struct tls_reference *reference);

/* False until the dynamic linker has relocated the file. */
bool tls_resolve(const struct tls_reference *reference, uint64_t bias, struct target_memory *memory,
		 struct tls_variable *variable);
#endif
