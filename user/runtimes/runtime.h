/*
 * The runtime interface: how ebprof steps through and names the frames of an interpreter or a JIT, by reading
 * the target only. docs/internals/runtimes.md says how to add a runtime. The tracker thread makes every call
 * but role_of(). Files and memory are the target's, so trust nothing in them.
 */
#pragma once

#include "base/cursor.h"
#include "host/target_memory.h"
#include "include/runtime.h"
#include "memory/budget.h"
#include "object/object.h"
#include "runtimes/interleave.h"
#include "unwind/embedded.h"

struct runtime;
struct runtime_host;
struct task_reader;

/* A file that holds a runtime. Zero for any other file. */
struct runtime_file {
	const struct runtime *runtime; /* NULL if it holds a version that cannot be read */
	unsigned int kind;             /* enum runtime_kind */
	const char *problem;           /* for such a version: follows the file's name in a hint. Else NULL */
	const char *fix;
	void *facts;            /* what recognise() leaves for attach(); one block, freed with the file */
	char problem_text[128]; /* room for a `problem` that is no constant */

	/* It may point into `facts`, and serves even if the version cannot be read. A rule in it that has
	 * `runtime` set goes to the runtime's walk, which may name the frame. */
	struct embedded_code embedded;
	bool is_extension;  /* it only belongs to the runtime: `runtime` is NULL, and `embedded` serves */
	bool needs_no_walk; /* walk.h would find nothing in its processes, so BPF need not load it */

	/* For a runtime with heap frames. */
	uint64_t loop_elf_addr; /* the native function that runs bytecode */
	uint64_t loop_size;     /* set these for a version that cannot be read too */
	uint64_t cold_elf_addr; /* the part of it that the compiler has moved away, if that is known */
	uint64_t cold_size;
	uint64_t relay_elf_addr; /* a function that calls the loop again, to go on with the same frames */
	uint64_t relay_size;
	/* A bit for each instruction that calls a native function; or NULL. */
	const uint64_t *calling_operations;
};

static inline bool runtime_file_is_loop(const struct runtime_file *file, uint64_t elf_addr)
{
	return elf_addr - file->loop_elf_addr < file->loop_size ||
	       elf_addr - file->cold_elf_addr < file->cold_size;
}

/* A runtime in one process. */
struct runtime_instance {
	const struct runtime_file *file;
	uint64_t bias;                          /* of the file: runtime address minus ELF address */
	struct runtime_description description; /* the runtime fills in `facts` */
	void *state;                            /* the runtime's own */
	struct memory_budget *budget;           /* to ask before anything large is read */
	bool has_only_copies;                   /* there is no BPF, so every stack is a copy */

	/* For a runtime that finds rules. Until it is ready, a walk stops at the code that it claims. */
	bool is_ready;
	uint64_t generated_start; /* it claims the generated code in this range */
	uint64_t generated_end;
	const char *problem; /* a hint with its fix, if prepare() has found that it cannot be read; or NULL */
};

/* What is known of generated code that is no function of the runtime's language. */
enum generated_code {
	GENERATED_UNKNOWN,
	GENERATED_REGEXP,
	GENERATED_WASM,
};

/* One function. Whoever calls describe() frees the pointers. */
struct runtime_code {
	char *name;
	char *file;   /* or NULL */
	char *module; /* the path of what it was loaded from, if that is not `file`; or NULL */
	uint32_t first_line;
	uint8_t *lines; /* for line_at(), in the runtime's own encoding */
	size_t lines_size;
	bool is_compiled; /* it runs as machine code, and not in an interpreter */
	bool is_native;   /* a function of the language that is written in C */
	bool is_internal; /* no part of the user's program: its frames are left out */
	bool is_dispatch; /* it only carries a call: its frames are hidden by default */
	bool is_label;    /* not code, but a statement about the stack: [waiting for the GIL] */
	/* A walk of a copied stack finds the code that is at an address now. Set this if other code may have
	 * been there at the sample: such a walk then names it only if it was known before. */
	bool may_be_replaced;
	enum generated_code generated; /* if set, nothing else is: a perf map may know a better name */
};

/* A call that a compiler has inlined. Whoever calls expand() frees the pointers. */
struct runtime_call {
	char *name;    /* NULL stands for calls that could not be read, and is shown as `unknown_frame` */
	char *file;    /* or NULL */
	uint32_t line; /* in this function; 0 if unknown */
};

typedef VEC(struct runtime_call) runtime_call_list;
typedef VEC(struct runtime_entry) runtime_entry_list;

/* The parts of a runtime's own native code. */
enum native_role {
	ROLE_OTHER,
	ROLE_DISPATCH, /* it only carries a call or runs bytecode */
	ROLE_SERVICE,  /* worth seeing wherever it is called from: the collector, the global lock */
};

/* Functions that are marked optional may be NULL. */
struct runtime {
	const char *language;      /* in lower case */
	const char *unknown_frame; /* stands where frames could not be read: "[python]" */

	/* Shell patterns for the usual names of its program and library. A target with such a file has the
	 * runtime's BPF code loaded before sampling starts, and not when a sample first needs it. */
	const char *usual_names[4];

	/* True if the file holds this runtime, in any version. Must cost next to nothing for other files. */
	bool (*recognise)(struct object *object, const char *file_name, struct runtime_file *found);

	/* Called when a sample of a process first runs in the file, or in generated code beside it. */
	void (*attach)(struct runtime_instance *instance);
	/* Optional. Frees `state`. */
	void (*detach)(struct runtime_instance *instance);

	/*
	 * Names the code of an entry, once for each identity. `sent` is what the walk sent with
	 * runtime_send_code(), if anything. `memory` is read some time after the sample, so what is
	 * read there counts only if the identity still matches afterwards. False if the code cannot be named.
	 * NULL for a runtime whose frames are all native.
	 */
	bool (*describe)(const struct runtime_instance *instance, const struct runtime_entry *entry,
			 struct cursor sent, struct target_memory *memory, struct runtime_code *code);
	/* Optional. 0 if unknown. */
	uint32_t (*line_at)(const struct runtime_code *code, uint32_t position);
	/*
	 * Optional, for stepped frames, in place of line_at(). Called once for each identity and position.
	 * Appends the calls that are inlined there, innermost first, and returns the line in `code` itself,
	 * or 0. What it reads in `memory` needs the same proof as in describe(); without that it appends
	 * only a call that has no name.
	 */
	uint32_t (*expand)(const struct runtime_instance *instance, const struct runtime_entry *entry,
			   const struct runtime_code *code, struct target_memory *memory,
			   runtime_call_list *inlined);
	/*
	 * Optional, once the runtime is ready. The full name of a thread, which the caller frees; or NULL.
	 * `inner_tid` is its id in the process's own pid namespace. It runs inside target_memory_batch(), so
	 * the instance's state must be in order at each read.
	 */
	char *(*thread_name)(struct runtime_instance *instance, uint32_t inner_tid, const char *kernel_name,
			     struct target_memory *memory);
	/* Optional, in place of thread_name(), for a runtime that knows its threads by their pthread_t. */
	char *(*pthread_name)(const struct runtime_instance *instance, uint64_t thread_pointer,
			      struct target_memory *memory);
	/* Optional. */
	enum native_role (*role_of)(const char *function_name);
	/* Optional, for --async. */
	const struct task_reader *tasks;

	/* For ADDS_HEAP_FRAMES: the function of walk.h, which userspace runs for a sleeping thread. */
	__u64 (*add_frames)(struct runtime_host *host);
	/*
	 * Optional, for a walk that can only list candidates. Rewrites all the entries that it gave for one
	 * sample, before they are placed and named. False if frames are missing.
	 */
	bool (*sift_frames)(const struct runtime_instance *instance, runtime_entry_list *entries,
			    struct native_stack native, struct target_memory *memory);

	/* For FINDS_RULES: the function of walk.h, which userspace runs to finish a walk. */
	__u64 (*find_rule)(struct runtime_host *host);
	/* That walk proves what it reads late, so it serves for a copied stack of any age. */
	bool proves_late_reads;
	/*
	 * Optional. Called until `is_ready` is set: for each frame in generated code, and for each sample if
	 * the runtime has add_frames() or lacks find_rule(). `command_line` may be NULL.
	 */
	void (*prepare)(struct runtime_instance *instance, struct target_memory *memory,
			const char *command_line);
	/* Optional. Tells of executable memory that is shared. Returns whether it changed the description. */
	bool (*note_shared_code)(struct runtime_instance *instance, uint64_t start, uint64_t end);
	/* Optional. Whether a walk by frame pointers may go on from this address in generated code. */
	bool (*keeps_frame_pointer)(const struct runtime_instance *instance, uint64_t runtime_addr);
};

static inline bool runtime_keeps_frame_pointer(const struct runtime_instance *instance, uint64_t runtime_addr)
{
	const struct runtime *runtime = instance->file->runtime;

	return runtime->keeps_frame_pointer && runtime->keeps_frame_pointer(instance, runtime_addr);
}
