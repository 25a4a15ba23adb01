/* What BPF and userspace share about runtimes: how BPF is told of one, and how a walk reports its frames. */
#pragma once

#include "include/records.h"
#include "include/unwind_rule.h"
#include "include/unwind_state.h"

#define MAX_PROCESS_RUNTIMES 4

/* One runtime in one process. These follow the entries of the process's mapping list. */
struct runtime_description {
	__u64 kind : 8; /* enum runtime_kind */
	/* Optional: the code, from `code_start`, whose innermost frame goes to native_walk.watched. */
	__u64 watched_size : 24;
	__u64 watched_offset : 32;
	__u64 code_start; /* of the runtime's file: a thread with no frame in there has no heap frames */
	__u64 code_end;
	__u64 facts[29]; /* the runtime's own: addresses and offsets */
};

_Static_assert(sizeof(struct runtime_description) == 256, "whole units of table space");

/*
 * A runtime has two sorts of frames. A stepped frame lies on the machine stack, in code that the runtime
 * generated. A heap frame is in a list that the runtime keeps. Heap frames come innermost first, in groups
 * that each end with an entry which says in which native frame they run.
 */
enum runtime_entry_type {
	ENTRY_STEPPED,   /* names the user frame `native_frame` */
	ENTRY_HEAP,      /* one heap frame */
	ENTRY_ANCHOR,    /* the group runs in the native frame that holds the stack address `id` */
	ENTRY_LOOP_CALL, /* the Nth group runs in the Nth call of the interpreter's loop */
	ENTRY_END,       /* no heap frame is missing */
	/* The group is a built-in function that native code has called: the runtime's function whose ELF
	 * address is `id` and whose size is `check`, unless that is on its way to the loop. */
	ENTRY_NATIVE_CALL,
	/* The group is a method that the native function at the runtime address `id` implements, so it goes
	 * just before that function's frame. If there is none, it joins the next group. */
	ENTRY_NATIVE_METHOD,
	ENTRY_STEPPED_LOOP, /* as ENTRY_STEPPED, for generated code that has taken over a call of the loop */
	ENTRY_RETRACTION,   /* ends a list that does not fit the native stack: none of it is placed */
};

/* Bits in the `id` of an ENTRY_LOOP_CALL. */
#define GROUP_MAY_LACK_CALL 1      /* it is listed a little before its call begins, or after it ends */
#define GROUP_HAS_INNERMOST_CALL 2 /* the innermost call is known to be this group's */
#define GROUP_MAY_HAVE_TWO_CALLS 4 /* the call that encloses its own may have no frames */

/* ATTACHMENT_RUNTIME_FRAMES holds these. */
struct runtime_entry {
	/* The identity of a frame's code, in the runtime's own terms. In one process, these three fields must
	 * never stand for two functions, because userspace names each identity once. */
	__u64 id;
	__u32 check;
	__u8 code_kind;

	__u8 type;
	__u8 runtime;   /* enum runtime_kind */
	__u8 operation; /* the bytecode instruction of a group's innermost frame */
	/* In the code. For an ENTRY_LOOP_CALL, 0 or the low half of an address that the native stack must
	 * hold. */
	__u32 position;
	__u32 native_frame;
};

#define MAX_HEAP_STEPS 4096
#define ENTRIES_PER_ATTACHMENT 128
#define REPORTED_CODES 4096
#define RUNTIME_MEMOS 512
#define RUNTIME_STATE_WORDS 1024

/* A walk that sends the text of a function does so again after about a second, in case the text was lost. */
#define CODE_RESEND_BITS 30

struct walked_frame {
	__u64 runtime_addr; /* as unwind_lookup_addr() */
	__u64 stack_pointer;
};

/* What the native walk has seen, for a walk over heap frames. */
struct native_walk {
	__u64 leaf_sp;
	__u64 last_sp;                  /* of the outermost frame that it reached */
	__u64 goes_on_in_copy;          /* it lacked a table, so userspace finds the remaining frames */
	__u64 system_call_arguments[2]; /* zero unless the thread is in a system call */

	/*
	 * The innermost frame in the code that a description watches, or in generated code that its runtime
	 * claims, with its callee-saved registers. It is found only for the first runtime of a process that
	 * watches any code: `watched_kind` is that enum runtime_kind plus one, or else 0.
	 */
	__u64 watched_kind;
	struct unwind_state watched;
};

/* BPF's search for native_walk.watched. */
struct frame_watch {
	__u64 start;
	__u64 size; /* 0 once the search is over */
	__u32 runtime_index;
	__u16 kind;
	__u16 restores_all_registers; /* after the search */
};

/* What a walk has worked out, kept for later samples on the same CPU. */
struct runtime_memo {
	__u64 key;
	__u64 first;
	__u64 second;
};

struct runtime_cache {
	__u32 reported_codes[REPORTED_CODES];
	struct runtime_memo memos[RUNTIME_MEMOS];
};

/* A witness is the address of a structure, with the index of one of its words in the bits above. */
#define WITNESS_ADDRESS_BITS 56
#define MAX_WITNESS_WORDS 64
#define MAX_WITNESSES 3

enum kept_flag {
	KEPT_FOR_THREAD = 1, /* the witnesses prove nothing to another thread */
	KEPT_AMONG_KEPT = 2, /* only where the frame is runtime_walk.own_caller, and its caller is kept too */
};

/* See runtime_keep_frame(). */
struct keep_request {
	__u64 witnesses[MAX_WITNESSES];
	__u64 flags;
};

/* What any runtime's walk works with. */
struct runtime_walk {
	struct runtime_description description;
	__u64 thread_pointer;
	/* On arm64, the kernel learns a program's first thread pointer only when the thread next leaves its
	 * CPU. So for a main thread there, this is its id in its own pid namespace. Otherwise it is 0. */
	__u64 main_tid;
	struct native_walk native;
	struct frame_watch watch;
	__u64 time_ns;
	__u64 process_key;
	__u64 tid;
	__u32 native_frame; /* the user frame whose rule is wanted */
	__u32 own_caller;   /* a user frame that is known to have called the runtime's generated code, or 0 */
	__u32 has_new_code;
	__u32 has_lost_entries;
	struct unwind_rule rule;
	struct keep_request keep;
	__u64 entry_count;
	struct runtime_entry entries[ENTRIES_PER_ATTACHMENT];
	/* All runtimes share this. It outlasts a sample, but another runtime may have used it meanwhile. */
	__u64 state[RUNTIME_STATE_WORDS];
};

static inline __attribute__((always_inline)) __u64 runtime_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Differs between processes, and between the programs that one process runs. */
static inline __attribute__((always_inline)) __u64 runtime_process_key(const struct sample_record *record)
{
	return runtime_mix(record->start_ns, (__u64)record->pid << 32 | record->exec_id);
}

static inline __attribute__((always_inline)) __u64 runtime_code_key(__u64 process_key,
								    const struct runtime_entry *entry)
{
	return runtime_mix(runtime_mix(process_key, entry->id),
			   (__u64)entry->check << 16 | entry->code_kind << 8 | entry->runtime);
}

static inline __attribute__((always_inline)) void native_walk_begin(struct native_walk *walk,
								    const struct unwind_state *leaf)
{
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
	enum {
		SP = 31,
		FIRST_ARGUMENT = 0,
		SECOND_ARGUMENT = 1
	};
#else
	enum {
		SP = 7,
		FIRST_ARGUMENT = 5,
		SECOND_ARGUMENT = 4
	};
#endif

	walk->watched_kind = walk->goes_on_in_copy = 0;
	walk->leaf_sp = walk->last_sp = leaf->registers[SP];
	walk->system_call_arguments[0] = leaf->registers[FIRST_ARGUMENT] * leaf->in_system_call;
	walk->system_call_arguments[1] = leaf->registers[SECOND_ARGUMENT] * leaf->in_system_call;
}

static inline __attribute__((always_inline)) void runtime_walk_begin(struct runtime_walk *walk,
								     const struct sample_record *record)
{
	walk->thread_pointer = record->thread_pointer;
	walk->time_ns = record->time_ns;
	walk->process_key = runtime_process_key(record);
	walk->tid = record->tid;
	walk->own_caller = 0;
	walk->has_new_code = 0;
	walk->has_lost_entries = 0;
	walk->entry_count = 0;
}
