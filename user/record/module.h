/* Where a frame's code comes from: a file, a process's JIT, the kernel. All that map the same bytes share
 * one. */
#pragma once

#include "base/hashmap.h"
#include "runtimes/runtime.h"
#include "symbols/jit/jit.h"
#include "tables/tables.h"
#include "tasks/mapped_object.h"

enum module_kind {
	MODULE_FILE,
	MODULE_UNREADABLE, /* a file that could not be opened: addresses are offsets in it */
	MODULE_GENERATED,  /* stands for a file that a JIT uses as memory; its frames go to the process's
			      MODULE_JIT */
	MODULE_JIT,
	MODULE_KERNEL,
	MODULE_TRACED_KERNEL, /* a stack taken at a tracepoint, whose own frames are dropped */
	MODULE_UNMAPPED,
	MODULE_LABEL,       /* the address is a string of the window's profile */
	MODULE_INTERPRETED, /* the address is two of them, a name and a file */
	MODULE_KIND_COUNT,
};

/* The result of one lookup: `count` entries of module_names.frames from `first` on. */
struct named_address {
	uint32_t first;
	uint32_t count;
	uint64_t function_elf_addr;
};

/* The symbol thread's part. */
struct module_names {
	struct symbolizer *symbolizer;
	struct jit_symbols *jit;
	struct hashmap by_elf_addr; /* to a position in `addresses`, plus one */
	VEC(struct named_address) addresses;
	VEC(struct source_frame) frames;
	bool has_guesses; /* some were looked up without the file */
};

struct module {
	enum module_kind kind;
	char *path;       /* for a JIT, the name of its program */
	const char *name; /* the path's last part */
	struct object *object;
	struct unwinder *unwinder; /* NULL for a file of another architecture */
	struct interpreter interpreter;
	bool has_timed_names; /* a jitdump says what was where when */

	/* For the one search for a debug file with .debug_frame, which any thread may make. */
	_Atomic int search_root_fd;
	const struct symbol_settings *settings;
	struct object *debug_object;

	/* The tracker thread's part. */
	uint64_t serial;
	uint64_t key;
	unsigned int users;
	uint64_t used_ns;
	bool has_file;
	bool was_released;
	uint64_t failed_reopener; /* the serial of the last process through which that failed */
	uint64_t content_hash;    /* 0 until a look-alike turns up */
	uint64_t status_key;      /* these two say which inode and root the file was opened through */
	uint64_t root_key;
	struct mapping_probe probe; /* the last mapping of that inode to be sampled */
	uint64_t probed_ns;
	uint64_t copied_frames;
	uint64_t requested_ns;
	struct table table;
	uint64_t window_serial; /* the last window to use it, and its place in that window's modules */
	uint32_t window_index;

	struct module_names names;
};

/* An address in a module. */
struct place {
	struct module *module;
	uint64_t addr;
	/* In a JIT with timed names, the sample's time in TIME_SLOT_NS. In interpreted code, the line or
	 * UNKNOWN_FUNCTION. In an interpreter's file, an enum interpreter_part. */
	uint32_t detail;
};

enum interpreter_part {
	BYTECODE_LOOP = 1, /* interpreted frames run in it */
	BYTECODE_WORK,     /* it carries out one of their instructions */
};

#define UNKNOWN_FUNCTION UINT32_MAX
#define TIME_SLOT_NS 50000000ULL

NEVER_NULL struct module *module_new(enum module_kind kind, const char *path);

/* Takes `object`. `root_fd` is the root of the process that maps it, or -1 if that is our own. */
void module_set_object(struct module *module, struct object *object, const struct symbol_settings *settings,
		       int root_fd);

/* The rest is for the symbol thread. */

/* Valid until the next lookup. With no name, `count` is 0 and the function's start is a best effort. */
struct named_address module_lookup(struct module *module, uint64_t elf_addr);

/* Closes all that could keep a mount busy. */
void module_release_files(struct module *module);

/* Undoes that with the file of `reopened`. Takes `reopened` and `root_fd`. */
void module_adopt_file(struct module *module, struct object *reopened, int root_fd);
void module_free(struct module *module);
