/* What the parts of the reader of asyncio's tasks share. */
#pragma once

#include "runtimes/python/asyncio.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/versions.h"
#include "runtimes/python/walk_state.h"

#define WORD sizeof(uint64_t)
#define SET_ENTRY_SIZE (2 * WORD)
#define REFERENCE_TAGS 3ULL /* from 3.14, in the references that a frame holds */
#define MAX_PYTHON_THREADS 4096
#define MAX_AWAIT_DEPTH 2048

/* Byte offsets in the module _asyncio's own structures, which no header has. */
struct task_layout {
	uint16_t first_callback; /* of a future; a task is one too */
	uint16_t other_callbacks;
	uint16_t state;
	uint16_t waiter; /* the future that a task waits for */
	uint16_t coroutine;
	uint16_t size;

	/* From 3.14 tasks are in linked lists, and the module states these. */
	uint32_t node;
	uint32_t thread_list;
	uint32_t interpreter_list; /* has the tasks of threads that have ended */
};

enum object_kind {
	OBJECT_OTHER = 1,
	OBJECT_TASK,
	OBJECT_FUTURE, /* that is no task */
	OBJECT_FUTURE_ITERATOR,
	OBJECT_COROUTINE,
	OBJECT_GENERATOR, /* or an async one */
	OBJECT_WRAPPER,   /* an awaitable whose first field is the one that it drives */
	OBJECT_FUNCTION,
	OBJECT_METHOD,
	OBJECT_BUILTIN,
	OBJECT_PARTIAL,
	OBJECT_SET,
};

/* An address at which a list had a task. */
struct listed_task {
	uint64_t runtime_addr;
	uint64_t walk; /* the last one that met it */
	uint64_t round;
	bool has_ended;
};

/* A frame of the task that is being read, or of a task that awaits it; or a label. */
struct chain_frame {
	uint64_t runtime_addr;
	enum python_code_kind kind;
	bool is_entry; /* the interpreter's own, which is not shown */
	bool may_move; /* it is running, so its position is not proved */
};

struct asyncio {
	struct python_layout layout;
	const struct python_await_layout *awaits;
	const uint64_t *calling_operations;
	struct task_layout tasks;
	runtime_host *host; /* of the current call */

	uint64_t round;
	uint64_t interpreter;
	uint64_t modules_seen; /* how many sys.modules had at the last search */
	size_t failures;       /* failed attempts to read _asyncio, since that count changed */
	bool is_imported;
	bool has_python_tasks;
	const char *problem;

	uint64_t set; /* until 3.13: the weak references to all tasks */
	uint64_t set_table;
	VEC(struct listed_task) listed; /* from 3.14 */
	struct hashmap listed_at;       /* by address: its position, plus one */
	uint64_t walks;

	struct hashmap kinds;     /* by the type's address */
	struct hashmap rules;     /* by the code's id: what asyncio_rule() gave */
	struct hashmap bookmarks; /* by the address of many futures: how many of them searches have passed */

	/* For the task that is being read. */
	witness_list witness;
	VEC(struct chain_frame) frames; /* outermost first */
	bool is_in_join;                /* its last frames are those of wait(), a TaskGroup or the like */
	bool is_cut;                    /* a search gave up, so it is not known who awaits whom */
};

/* These read the target, and note the word in the witness. */
uint64_t asyncio_number(struct asyncio *asyncio, uint64_t runtime_addr, size_t size);
uint64_t asyncio_word(struct asyncio *asyncio, uint64_t runtime_addr);
enum object_kind asyncio_kind(struct asyncio *asyncio, uint64_t object);
uint64_t asyncio_attribute(struct asyncio *asyncio, uint64_t object, const char *name);

/* Whether this is a future or a task, and is not done. */
bool asyncio_is_pending(struct asyncio *asyncio, uint64_t object);

/* The address of the task in a slot of the last list, or 0. */
uint64_t asyncio_task_in(struct asyncio *asyncio, size_t slot);
void asyncio_note_ended(struct asyncio *asyncio, size_t slot);

/* The task that waits for this one to end, be it through gather() or the like; or 0. */
uint64_t asyncio_awaiter(struct asyncio *asyncio, uint64_t task);

/* Whether `task` is the awaiter of some task, judged by the future that it waits for or by its innermost
 * frame. */
bool asyncio_awaits_through_future(struct asyncio *asyncio, uint64_t task, uint64_t future);
bool asyncio_awaits_through_frame(struct asyncio *asyncio, uint64_t task, uint64_t frame);

/* What a future says of a wait for it: that it stands for tasks, or for a call in another thread. */
enum task_reason asyncio_future_reason(struct asyncio *asyncio, uint64_t future);

enum chain_result {
	CHAIN_SUSPENDED,
	CHAIN_RUNNING, /* no frames were added */
	CHAIN_BROKEN,
};

/* These append a task's frames to `frames`. */
enum chain_result asyncio_add_suspended(struct asyncio *asyncio, uint64_t task);
void asyncio_add_running(struct asyncio *asyncio, uint64_t task);

/* Gives `frames` to the host, and finds what they say of the wait. False if one is no frame any more. */
bool asyncio_report_frames(struct asyncio *asyncio, enum task_reason *reason);

/* What a function says about a wait in it. */
struct reason_rule {
	const char *file; /* these two are shell patterns */
	const char *function;
	enum task_reason reason;
	bool is_general; /* its caller may know better */
};

/* NULL if it says nothing. */
const struct reason_rule *asyncio_rule(const char *file, const char *function);
