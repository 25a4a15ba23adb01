/* What BPF writes to the rings. */
#pragma once

#include <linux/types.h>

#define MAX_KERNEL_FRAMES 127
#define MAX_USER_FRAMES 2048
#define TASK_NAME_SIZE 16

enum record_type {
	RECORD_ATTACHMENT, /* a struct attachment_record; all others are a struct sample_record */
	RECORD_SAMPLE,
	RECORD_WAIT_BEGIN, /* with the stack of the thread that waits */
	RECORD_WAIT_WAKE,  /* of the waker, with its stack */
	RECORD_WAIT_WOKEN, /* no stack */
	RECORD_WAIT_END,   /* no stack */
	RECORD_WAITS_SKIPPED,
	RECORD_WAITS_UNSENT,
	RECORD_ALLOCATION, /* with the stack that asked for the memory */
	RECORD_FREE,       /* of a sampled allocation; it has only a time, pid, address and cause */
	RECORD_TARGET,     /* no event: a process that has probes. Its one user frame is 0 */
};

/* Why a walk ended. */
enum walk_stop {
	STOP_NOT_YET,
	STOP_ROOT,
	STOP_NO_USER_STACK, /* a kernel thread, or a task inside exec or exit: whole without user frames */
	STOP_NO_TABLE,      /* userspace has not loaded this code yet, and goes on if a copy came along */
	STOP_NO_RULE,
	STOP_UNSUPPORTED_RULE,
	STOP_REGISTER_LOST,
	STOP_UNREADABLE,
	STOP_BAD_FRAME,
	STOP_TOO_DEEP,
	STOP_32_BIT,
	STOP_FRAME_POINTERS, /* the kernel's own walk, which cannot tell a root */
	STOP_NO_FRAME_POINTER,
	STOP_RUNTIME_FRAME, /* a runtime could not prove who called its code */
	STOP_IN_JUMP,       /* a throw, longjmp or context switch was replacing the callers */
	/* Only userspace gives these. */
	STOP_NO_MAPPING,
	STOP_NO_FILE,
	STOP_REPLACED,
	STOP_COPY_ENDED,
	STOP_NOT_CAPTURED,
	STOP_EVENTS_LOST,
	STOP_HEAP_FRAMES, /* the native frames are whole, but some of an interpreter's are missing */
	STOP_SWAPPED,
	STOP_COUNT,
};

enum record_flag {
	RECORD_IN_INTERRUPT = 1, /* a wake-up by an interrupt, which the current task had no part in */
	RECORD_TRACED = 2,       /* the kernel frames end in those of the tracepoint */
	RECORD_SCANNED = 4,      /* found asleep by a scan: userspace reads the stack from the task itself */
	RECORD_BEGAN_UNSEEN = 8, /* a scanned wait of a thread that had not switched since the start */
	RECORD_STEPPED = 16,   /* frames in a runtime's generated code were walked by that runtime's rules */
	RECORD_NEW_CODE = 32,  /* some of that code has not been reported before */
	RECORD_COPY_CUT = 256, /* the ring had room for only a part of the stack's copy */
	RECORD_UPROBES = 512,  /* another tool probes the thread: a copy comes with ATTACHMENT_UPROBES */
	RECORD_MET_SWAPPED_PAGE = 1024, /* a read of user memory failed because its page is in swap */
	RECORD_LOST_ENTRIES = 4096,     /* there was no room for what a runtime's walk said of some frames */
	RECORD_PERF_COPY = 8192,        /* from the backend without BPF: see record/tracker/perf_copy.h */
	RECORD_WAIT_FILE = 16384,       /* a scan's record that comes with ATTACHMENT_WAIT_FILE */
};

enum wait_state {
	WAIT_SLEEPING = 1,
	WAIT_IO,
	WAIT_RUNNABLE,
	WAIT_THROTTLED,
};

#define WAIT_STATES 4

/* Waits of this length are always reported, and are never scaled to stand for others. */
#define LONG_WAIT_NS 100000000ULL

struct wait_facts {
	__u64 begin_ns;
	__u64 woken_ns;     /* 0 while it sleeps, and for a wait that began runnable */
	__u64 throttled_ns; /* at the end: how long its run queue was throttled while it was runnable */
	__u32 kernel_tid;   /* with begin_ns, what the records of one wait share */
	__u16 stands_for;   /* one in this many waits like it is captured; 0 if this one was not */
	__u8 state;
	__u8 woken_state;
};

#define SHORT_WAIT_NS 1000000

/*
 * A thread's time in waits that were not captured: short ones, then the rest; by state, from WAIT_SLEEPING.
 */
struct skipped_waits {
	__u32 ns[2][WAIT_STATES];
};

/*
 * A thread's time, by state, in waits for whose records there was no room. It lies between the two moments.
 */
struct unsent_waits {
	__u64 since_ns;
	__u64 until_ns;
	__u32 us[WAIT_STATES];
};

/* Why a page was freed. A block of a heap has no cause. */
enum free_cause {
	FREE_ORDINARY,
	FREE_AT_EXIT,
	FREE_AT_KILL,    /* an exit by SIGKILL */
	FREE_MOVED,      /* its contents live on in another page */
	FREE_PAGE_CACHE, /* not freed, but found to be no process's own */
};

struct allocation_facts {
	__u64 address;
	__u64 size;
	__u64 mean_bytes; /* it was sampled with the probability size / mean_bytes, or 1 if that is more */
	__u32 cause;      /* enum free_cause */
	__u32 unused;
};

/* Pids are those of the profiler's namespace. Times are on CLOCK_MONOTONIC. */
struct sample_record {
	__u8 type;
	__u8 stop;
	__u16 slot; /* the scratch slot that wrote it, and its attachments */
	__u32 flags;
	__u64 time_ns;
	__u16 kernel_frames;
	__u16 user_frames;
	__u32 cpu;
	__u32 pid;
	__u32 tid;
	__u32 exec_id;
	__u32 list_version; /* of the mapping list that the walk used, or 0 */
	__u64 list_time_ns; /* the moment that list describes */
	__u64 layout_mark;  /* changes whenever the executable mappings do; 0 if the kernel cannot tell */
	__u64 thread_pointer;
	__u64 start_ns;
	__u64 start_stack; /* where exec put the stack: tells one image of a process from the next */
	__u64 cgroup_id;
	__u64 cgroup_v1_id;
	char thread_name[TASK_NAME_SIZE];
	char process_name[TASK_NAME_SIZE];
	union {
		__u64 period;
		struct wait_facts wait;
		struct skipped_waits skipped;
		struct unsent_waits unsent;
		struct allocation_facts allocation;
	};
	/*
	 * The frames follow, 8 bytes each, leaf first: the kernel's, then the user's. A user frame is an
	 * address inside its instruction, so a return address is already one less.
	 */
};

_Static_assert(sizeof(struct sample_record) == 160, "BPF and userspace must agree on a sample");

/* Whether userspace should look at once, while the process still has the files and code that it must read. */
static inline __attribute__((always_inline)) int record_is_urgent(const struct sample_record *record)
{
	return record->stop == STOP_NO_TABLE || (record->flags & RECORD_NEW_CODE);
}

enum attachment_kind {
	ATTACHMENT_REGISTERS,      /* the struct unwind_state at the last user frame */
	ATTACHMENT_STACK,          /* stack bytes from `address` on, within one MAX_ATTACHMENT_BYTES page */
	ATTACHMENT_ARGUMENTS,      /* the start of the command line, `address` bytes of it */
	ATTACHMENT_STACK_POINTERS, /* the low 32 bits at each user frame, from frame `address` on */
	ATTACHMENT_RUNTIME_FRAMES, /* struct runtime_entry */
	ATTACHMENT_CODE,           /* the function whose id is `address`, as its runtime describes it */
	ATTACHMENT_UPROBES,        /* a struct uprobes */
	ATTACHMENT_FRAME_CHAIN,    /* return addresses, from the frame record at `address` on */
	ATTACHMENT_WAIT_FILE,      /* a struct wait_file */
	ATTACHMENT_LABELS,         /* see runtimes/labels.h */
};

#define MAX_ATTACHMENT_BYTES 4096
#define MAX_ARGUMENT_BYTES 512

/* Extra data for the next sample record with the same slot and time. `size` bytes follow, a multiple of 8. */
struct attachment_record {
	__u8 type;
	__u8 kind;
	__u16 slot;
	__u32 size;
	__u64 time_ns;
	__u64 address;
};

_Static_assert(sizeof(struct attachment_record) == 24, "BPF and userspace must agree on an attachment");
