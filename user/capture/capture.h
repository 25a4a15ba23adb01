/*
 * The capture interface: all that the recorder asks of the kernel's sampling machinery. A backend puts a
 * `struct capture` first in its own state, and fills in the operations.
 *
 * A backend that cannot unwind in the kernel sends each stack as a copy, gives no table space, and ignores
 * bindings. It is not asked for scans, and it alone has describe_task(). A backend that cannot name kernel
 * addresses leaves that to /proc/kallsyms.
 */
#pragma once

#include "capture/batch.h"
#include "capture/probe_request.h"
#include "host/cgroup/cgroup.h"
#include "host/cpus.h"
#include "host/events.h"
#include "include/control.h"

struct capture_settings {
	/* Which tasks. Pids and tids are added with add_target(). */
	enum filter_kind filter;
	struct cgroup_target cgroup;
	size_t named_count;   /* the first so many targets are the user's, and the rest their descendants */
	uint32_t command_pid; /* a target only from its exec on; or 0 */
	bool follows_children;
	bool keeps_idle;
	bool in_pid_namespace;
	struct cpu_set cpus;    /* online or not */
	unsigned int cpu_limit; /* the highest possible CPU plus one */

	/* When. */
	bool samples;
	struct event_spec event;
	uint64_t frequency; /* one of these two is set */
	uint64_t period;
	bool waits;
	bool wakers;
	struct probe_request probes;    /* if the event is a probe */
	uint32_t resident_sample_bytes; /* follow one page in so many bytes, a power of two; or 0 */

	/* What each record holds. */
	bool kernel_stacks;
	bool user_stacks;
	bool frame_pointers_only;
	uint32_t runtimes;           /* bit N: read the frames of runtime kind N from the start */
	uint32_t named_v1_hierarchy; /* the cgroup v1 hierarchy whose ids records carry; or 0 */

	uint64_t max_ring_bytes; /* of all the sample rings together, as far as they can shrink; or 0 */
	struct buffer *log;      /* gets the kernel's explanation if open() fails; or NULL */
};

struct capture {
	/* For the thread that owns the recorder. */

	/* Samples nothing yet, but from here on the children of targets become targets. */
	struct error *(*open)(struct capture *capture, const struct capture_settings *settings);
	/* Adds a pid or a tid. False if it was a target already. */
	bool (*add_target)(struct capture *capture, uint32_t id);
	struct error *(*start)(struct capture *capture);
	/* The last call, whether or not open() was called or succeeded. */
	void (*close)(struct capture *capture);

	/* For the drain thread. */

	/* Returns at `until_ns`, or earlier: when a ring fills, after wake(), or, with `wakes_on_copy`, when
	 * a copied stack arrives. */
	void (*wait)(struct capture *capture, uint64_t until_ns, bool wakes_on_copy);
	/* The records and task events up to `horizon_ns`, which must not be in the future. Never NULL. */
	struct batch *(*drain)(struct capture *capture, uint64_t horizon_ns, enum backpressure backpressure);
	/* Adds the task events up to the batch's horizon, and leaves the records. The tracker calls it too,
	 * but never during drain(). */
	void (*drain_events)(struct capture *capture, struct batch *batch);
	/* Fills in the names, start and cgroups of the task whose pid, tid and time `record` has. Never
	 * called during drain_events(). */
	void (*describe_task)(struct capture *capture, struct sample_record *record);
	/* Takes no more samples, but still reports task events. Waits are followed until stop_waits(),
	 * because the last scan needs them. */
	void (*stop_samples)(struct capture *capture);

	/* For the tracker thread. */

	/* Gives a process its mapping list. If that fails, its stacks keep arriving as copies. */
	void (*bind)(struct capture *capture, uint32_t pid, const struct process_binding *binding);
	/* From now on, read the frames of this kind of runtime too. Does not wait for that to take effect. */
	void (*load_runtime)(struct capture *capture, unsigned int kind);
	/* Whether a wait has begun without a record since the last scan. */
	bool (*wants_scan)(struct capture *capture);
	/*
	 * Appends an entry for each target that is in such a wait, and for each that has unsent time. An
	 * entry is a sample record with its frames, a struct unwind_state, and then the attachments that
	 * RECORD_UPROBES and RECORD_WAIT_FILE announce, in that order.
	 */
	void (*scan_sleepers)(struct capture *capture, struct buffer *found);
	/* Whether the thread has not run since `*wait` began. If so, brings `*wait` up to date. */
	bool (*is_waiting)(struct capture *capture, struct wait_facts *wait);
	void (*stop_waits)(struct capture *capture);

	/* For the symbol thread. */

	/* The address as the kernel prints it ("schedule+0x27/0xf0"), or NULL. Valid until the next call. */
	const char *(*describe_kernel_address)(struct capture *capture, uint64_t runtime_addr);

	/* For any thread. */

	/* Ends the current wait(), or the next if there is none. */
	void (*wake)(struct capture *capture);
	/*
	 * Makes chunk `index` of table space and returns its CHUNK_SIZE bytes, or NULL. One call at a time.
	 */
	uint8_t *(*add_chunk)(struct capture *capture, uint32_t index);
	/* The next thing that the probes have to tell the user, for the caller to free; or NULL. A backend
	 * without probes lacks it. */
	char *(*take_notice)(struct capture *capture);
	/* The kernel memory in use. */
	uint64_t (*memory_bytes)(struct capture *capture);
};
