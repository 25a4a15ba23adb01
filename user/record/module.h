/* Where a frame's code comes from: a file, a process's JIT, the kernel. All that map the same bytes share
 * one. */
#pragma once

#include "record/symbolize/module_names.h"
#include "record/tracker/module_use.h"
#include "runtimes/runtime.h"
#include "tables/tables.h"
#include "tasks/mapped_object.h"

enum module_kind {
	MODULE_FILE,
	MODULE_UNREADABLE, /* a file that could not be opened: addresses are offsets in it */
	/* stands for a file whose code is in no ELF segment; its frames go to the process's MODULE_JIT */
	MODULE_GENERATED,
	MODULE_JIT,
	MODULE_KERNEL,
	MODULE_TRACED_KERNEL, /* a stack taken at a tracepoint, whose own frames are dropped */
	MODULE_UNMAPPED,
	MODULE_LABEL,   /* not code: [incomplete], the state of a wait */
	MODULE_RUNTIME, /* frames that a runtime has named */
	MODULE_KIND_COUNT,
};

/*
 * The one search for a debug file with .debug_frame. The unwinder makes it, on whichever thread asks first.
 */
struct module_debug_search {
	_Atomic int root_fd;
	const struct symbol_settings *settings;
	bool has_searched;
	struct object *found;
};

/* The one search for the package that has a stripped file's symbols. */
struct module_package {
	char *build_id; /* outlives the object */
	bool has_searched;
	char *advice; /* from debug_package_advice() */
};

struct module {
	/*
	 * The tracker sets these before another thread sees the module. After that, only
	 * module_unload_unwinder() and module_free_contents() change them.
	 */
	uint64_t serial; /* never reused */
	enum module_kind kind;
	char *path;                /* for a JIT, the name of its program */
	const char *name;          /* the path's last part */
	enum file_problem problem; /* of a MODULE_UNREADABLE, or of an object that was freed */
	struct object *object;
	struct unwinder *unwinder; /* NULL for a file of another architecture */
	bool is_too_large;         /* it has no unwinder, because that would not fit in memory */
	struct runtime_file runtime_file;

	atomic_uint pending_adoptions; /* reopened files that the symbol thread has yet to take */
	atomic_bool is_stepped; /* a runtime names the frames of this MODULE_JIT, so it needs no perf map */

	/* Each of these has one owner. */
	struct module_use use;     /* the tracker thread */
	struct table table;        /* the table builder while its state is TABLE_BUILDING; else the tracker */
	struct module_names names; /* the symbol thread */
	struct module_package package;    /* the symbol thread */
	struct module_debug_search debug; /* the unwinder */
};

enum interpreter_part {
	BYTECODE_LOOP = 1, /* heap frames run in it */
	BYTECODE_WORK,     /* it carries out one of their instructions */
	LOOP_CALLER,       /* it calls the loop: without a name, it says nothing more */
};

/* Where a frame is. The kind of its module is the tag that says which member of each union holds. */
struct place {
	struct module *module;
	union {
		uint64_t label; /* MODULE_LABEL: a string of the window's profile */
		uint64_t frame; /* MODULE_RUNTIME: a frame of the window's profile */
		uint64_t addr;  /* any other kind; in a MODULE_FILE, an ELF address */
	};
	union {
		uint32_t interpreter_part;           /* MODULE_FILE: an enum interpreter_part, or 0 */
		struct {                             /* MODULE_JIT */
			uint32_t time_slot : 30;     /* from jit_symbols_time_slot() */
			uint32_t generated_code : 2; /* an enum generated_code */
		};
		uint32_t detail; /* either of those, for code that only compares or copies places */
	};
};

typedef VEC(struct place) place_list;

#define JIT_MODULE_NAME "[jit]"

NEVER_NULL struct module *module_new(enum module_kind kind, const char *path);

/* Takes `object`. `root_fd` is the root of the process that maps it, or -1 if that is our own. */
void module_set_object(struct module *module, struct object *object, const struct symbol_settings *settings,
		       int root_fd);

/* Frees what the unwinder has read. For the tracker, with the names unloaded and locked, and no table being
 * built. */
void module_unload_unwinder(struct module *module);

/* Why the module's file could not be read, or cannot be read any more. Any thread may ask. */
struct symbol_note module_problem(const struct module *module);

/* The rest is for the symbol thread. */

/* Sets `module->package`, unless that was done. Hold the lock of the names. `max_lists` is as for
 * debug_package_advice(). */
void module_find_package(struct module *module, size_t *max_lists);

/* The same for a stripped file in a container, whose root is about to be closed. Other files can wait. */
void module_find_package_early(struct module *module, size_t *max_lists);

/* Closes all that could keep a mount busy. */
void module_release_files(struct module *module);

/* Undoes that with the file of `reopened`. Takes `reopened` and `root_fd`. */
void module_adopt_file(struct module *module, struct object *reopened, int root_fd);

/* Frees all but what a hint needs: the kind, the name and the notes. */
void module_free_contents(struct module *module);
void module_free(struct module *module);
