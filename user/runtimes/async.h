/*
 * The reader of a runtime's tasks, such as goroutines, for --async. A parked task causes no event, so the
 * tracker reads tasks on a timer while the target runs. It chooses which to read, and weighs and names them.
 * As for the rest of the runtime interface, trust nothing in the target's memory.
 */
#pragma once

#include "profile/classify/task_reasons.h"
#include "runtimes/runtime.h"

#define MAX_TASK_FRAMES MAX_USER_FRAMES
#define SKETCH_EMPTY 0

enum task_result {
	TASK_READ,
	TASK_ABSENT,     /* the slot is empty, or its task has ended or is not one to count */
	TASK_CHANGED,    /* it changed during the read, which is counted, and tried again a few times */
	TASK_UNREADABLE, /* it is counted as dropped */
};

/* One task at one moment. It starts empty. */
struct async_task {
	enum thread_state state; /* STATE_RUNNING, STATE_RUNNABLE or STATE_SLEEPING */
	enum task_reason reason; /* for STATE_SLEEPING */

	/*
	 * Its frames in machine code, innermost first: runtime addresses inside their instructions. An
	 * interpreter adds ENTRY_HEAP entries to the host in their place, as a walk does, but with no
	 * markers.
	 */
	VEC(uint64_t) addresses;
	bool is_incomplete;  /* outer frames are missing */
	const char *creator; /* the function that started it, or NULL. Valid until the reader's next call */

	/*
	 * Optional, for a running task whose inner frames cannot be read: the runtime addresses of the
	 * function that it began with. Its time then goes to the CPU samples that have this function just
	 * inside their root.
	 */
	uint64_t entry_start;
	uint64_t entry_end;
};

/* What a reader found when it looked for the tasks of a process. */
struct task_list {
	size_t slots;        /* each task is in exactly one of the slots from 0 to just before this */
	const char *problem; /* a constant hint with its fix, if there are tasks that cannot be read */
};

/*
 * The host's `memory` caches pages, and is emptied before each list() and now and then between reads. To
 * prove that a task has not changed, read it again after target_memory_expire(). The host's description and
 * process key are set, but it has no thread and no stack.
 *
 * These functions run inside target_memory_batch(), so the instance's state must be in order at each read.
 */
struct task_reader {
	bool gives_entries;   /* it sets `entry_start` and `entry_end` of running tasks */
	bool sketches_places; /* else sketch() only tells empty slots from others */

	/*
	 * Optional. Called before each list(), outside that batch, so it alone may read the runtime's file.
	 */
	void (*open)(struct runtime_instance *instance);

	/* Begins a round, about 50 times a second. Rounds get rarer as they get more costly. */
	struct task_list (*list)(struct runtime_instance *instance, struct runtime_host *host);

	/* Reads the task in one slot of the last list(). Only some slots are read in each round. */
	enum task_result (*read)(struct runtime_instance *instance, struct runtime_host *host, size_t slot,
				 struct async_task *task);

	/*
	 * A number that is cheap to get, and mostly equal for tasks that
	 * wait at the same place. Tasks with a rare number are read more often, and weighed less. A slot
	 * without a task may give SKETCH_EMPTY.
	 */
	uint64_t (*sketch)(struct runtime_instance *instance, struct runtime_host *host, size_t slot);
};
