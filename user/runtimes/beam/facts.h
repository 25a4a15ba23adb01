/* What the walk knows of one BEAM, and what it keeps meanwhile. docs/internals/beam.md has the design. */
#pragma once

#include <linux/types.h>

/* Registers go by their DWARF numbers. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define BEAM_IS_ARM64 1
#define BEAM_SCHEDULER_REGISTER 19 /* points into the scheduler's ErtsSchedulerRegisters */
#define BEAM_STACK_REGISTER 20
#define BEAM_PROCESS_REGISTER 21
#define BEAM_THIRD_ARGUMENT 2
#else
#define BEAM_IS_ARM64 0
#define BEAM_SCHEDULER_REGISTER 3
#define BEAM_STACK_REGISTER 7
#define BEAM_PROCESS_REGISTER 13
#define BEAM_THIRD_ARGUMENT 1
#endif

/* Offsets that are the same in every version. */
#define BEAM_RANGES_SIZE 32 /* of one code index's struct ranges */
#define BEAM_CODE_INDEXES 3
#define BEAM_HEADER_LINE_TABLE 72
#define BEAM_LINE_TABLE_FUNCTIONS 24
#define BEAM_SCHEDULER_THREAD 32
#define BEAM_MD5_SIZE 16
#define BEAM_ATOM_SHIFT 6
#define BEAM_ATOM_TAG 0xb

#define BEAM_PAGE_BYTES 4096
#define BEAM_MAX_HEADER_WORDS 32
#define BEAM_MAX_MODULES (1 << 20)
#define BEAM_MAX_DIRTY_SCHEDULERS 2048
/* The JIT's shared code lies around process_main, and is followed by the module erts_beamasm. */
#define BEAM_SHARED_CODE_REACH 65536
#define BEAM_BUILT_IN_MODULE_REACH 2048

/* All zero if the emulator cannot be read. */
struct beam_facts {
	__u64 code_index_addr;
	__u64 ranges_addr;
	__u64 normal_exit; /* the outermost return address of every process */

	/*
	 * The generated process_main. It keeps its registers on the thread's stack, and calls C below them.
	 */
	__u64 main_start;
	__u64 main_size;
	__u64 registers_offset;   /* of BEAM_SCHEDULER_REGISTER, from the stack pointer at such a call */
	__u64 main_return;        /* its return address */
	__u64 main_return_offset; /* of that word, from the same stack pointer */
	__u64 main_saved_fp;      /* whether the caller's frame pointer lies below that word */

	__u64 dirty_schedulers;
	__u64 dirty_count;
	__u64 scheduler_size;
	__u64 scheduler_process;

	__u64 process_stop;
	__u64 process_heap_end; /* where the stack begins */
	__u64 process_current;  /* 0 if unknown */
	__u64 process_resume;   /* Process.i; 0 if unknown */
	__u64 header_md5;
};

/*
 * runtime_entry.code_kind. An entry for an address has it in `id`, its module's hash in `check`, and its
 * distance from the module's start in `native_frame`. sift.c turns the candidates into frames.
 */
enum beam_code_kind {
	/* Frames */
	BEAM_PROCESS_MAIN,
	BEAM_FUNCTION,
	BEAM_NIF, /* `id` has the atoms of the module and the function, and `check` the arity */
	BEAM_STUB,
	BEAM_UNKNOWN,
	/* Candidates, which the walk lists. It also lists BEAM_NIF and BEAM_UNKNOWN. */
	BEAM_RUNNING, /* where the generated code is, if that is in a module */
	BEAM_LINK,    /* arm64's return address, for shared code */
	BEAM_RETURN,  /* a word of the stack, whose index is `position` */
	BEAM_MARK,    /* such a word that leads to erts_beamasm: the last one, or a tracer's */
	BEAM_RESUME,  /* on arm64, where the process would resume; that is old unless it receives */
};

struct beam_module_place {
	__u64 start;
	__u64 end;  /* of its code */
	__u32 hash; /* tells it from all others that have had this address; 0 if it cannot be read */
	__u32 stamp;
};

#define BEAM_RECENT_MODULES 32
#define BEAM_RANGE_HINTS 512
#define BEAM_BLOCK_WORDS 128

/* The frame in generated code, which beam_find_rule() leaves for beam_add_frames(). */
struct beam_frame {
	__u64 pc;
	__u64 sp;
	__u64 c_stack; /* the stack pointer with which generated code calls C */
	__u64 process; /* 0 in process_main */
	__u64 stack;   /* arm64's stack register, or x86-64's frame pointer */
	__u64 link;
	__u64 interrupted;
	__u64 proof; /* a hash of the sample and of the rest, since other runtimes use this memory too */
};

struct beam_walk {
	struct beam_frame frame;

	/* The search for a module. */
	__u64 stamp;      /* of the sample for which `ranges` holds */
	__u64 has_failed; /* a read has, so a frame may have been passed over */
	__u64 ranges[2];
	__u64 low;
	__u64 high;
	__u64 range[2];
	__u64 words[BEAM_MAX_HEADER_WORDS];
	struct beam_module_place module;
	struct beam_module_place recent[BEAM_RECENT_MODULES];
	__u32 hints[BEAM_RANGE_HINTS]; /* by page: the index of the range that it was last found in */

	/* The scan of the stack. */
	__u64 cursor;
	__u64 found;
	__u64 top;
	__u64 scan_end;
	__u64 block_start;
	__u64 block_end;
	__u64 last_word;
	__u64 listed;
	__u64 has_ended;
	__u64 block[BEAM_BLOCK_WORDS];
};
