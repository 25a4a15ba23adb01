/*
 * Interpreters whose frames ebprof reads. Each is one `struct runtime`, in a file of its own and in the table
 * of runtime.c, with a walk in include/ that BPF and userspace share.
 */
#pragma once

#include "base/buffer.h"
#include "include/records.h"
#include "include/runtime.h"
#include "object/object.h"

/* A file that holds an interpreter. */
struct interpreter {
	const struct runtime *runtime; /* NULL if it holds none that can be read */
	const char *problem;           /* for one that cannot: follows the file's name. Else NULL */
	const char *fix;

	struct runtime_description description; /* with an ELF address */
	uint64_t loop_elf_addr;                 /* the function that runs bytecode */
	uint64_t loop_size;
	const uint64_t *calling_operations; /* a bit for each instruction that calls a native function */
};

/* One function, as an ATTACHMENT_CODE tells of it. Its owner frees the pointers. */
struct interpreted_code {
	char *name;
	char *file;
	uint32_t first_line;
	uint8_t *lines; /* in the runtime's own encoding */
	size_t lines_size;
	bool is_internal; /* no part of the user's program */
};

/* The parts of an interpreter's own native code. */
enum native_role {
	ROLE_OTHER,
	ROLE_DISPATCH, /* it only carries a call or runs bytecode */
	ROLE_SERVICE,  /* worth seeing wherever it is called from: the collector, the global lock */
};

struct asleep_walker;

struct runtime {
	const char *unknown_frame; /* stands where interpreted frames could not be read: "[python]" */

	/* True if the file holds this runtime, in any version. Must cost next to nothing for other files. */
	bool (*recognise)(struct object *object, const char *file_name, struct interpreter *found);

	/* False for bytes that make no sense. */
	bool (*parse_code)(const void *attachment, size_t size, struct interpreted_code *code);

	/* 0 if unknown. */
	uint32_t (*line_at)(const struct interpreted_code *code, uint32_t position);
	enum native_role (*role_of)(const char *function_name);

	/* Does what BPF does, for a thread that BPF found asleep. */
	void (*walk_asleep)(struct asleep_walker *walker);
};

/* Fills `*found`, with zeroes if the file holds no interpreter. */
void runtime_recognise(struct object *object, const char *file_name, struct interpreter *found);
