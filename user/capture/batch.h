/* What one drain delivers: sample records with their attachments, and the task events of the same period. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "include/records.h"

enum task_event_type {
	EVENT_MAP,
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_EXIT,
	EVENT_KERNEL_SYMBOL,
	EVENT_LOST, /* some events from its time to `until_ns` may be missing */
};

struct task_event {
	uint64_t time_ns;
	uint32_t order; /* of arrival, which settles equal times */
	enum task_event_type type;
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start; /* of a mapping or a kernel symbol */
	uint64_t size;
	uint64_t file_offset;
	uint64_t inode;
	uint64_t inode_generation;
	const char *name;
	uint64_t until_ns;
};

/* How much of the next batch the rest of the pipeline can take. */
enum backpressure {
	BACKPRESSURE_NONE,
	BACKPRESSURE_DROP_COPIES,
	BACKPRESSURE_DROP_ALL,
};

/* The CPU time that the kernel has charged the target since the recording began. */
struct target_reading {
	uint64_t cpu_ns;
	uint64_t system_ns;        /* 0 if the kernel is sampled */
	struct sample_record task; /* stands for the target; it has no frames */
};

/* Zero is empty. */
struct batch {
	uint64_t horizon_ns; /* nothing in the batch is later, and nothing earlier is still to come */
	struct buffer records;
	size_t urgent_count;           /* see record_is_urgent() */
	VEC(struct task_event) events; /* by time */
	struct arena names;
	size_t name_bytes;

	/* Since the batch before. */
	uint64_t lost_to_full_ring;
	uint64_t lost_to_full_thread_table;
	uint64_t lost_to_backlog;
	uint64_t lost_at_probes; /* see COUNT_MISSED_AT_PROBE */
	uint64_t lost_waits; /* of those lost to a full ring or to backlog, how many were no CPU samples */
	uint64_t lost_wait_ends; /* of those, how many leave a wait open */
	uint64_t throttles;

	uint32_t runtimes_refused; /* at any time so far: a bit for each whose code the kernel did not load */

	uint64_t detached_ns; /* when --heap removed its probes for costing too much; or 0 */

	struct target_reading *target; /* at the horizon; or NULL. The drain thread adds it */

	bool are_events_applied; /* ahead of its samples; see drain_look_ahead() */
	bool is_round;           /* --async reads tasks now */
	bool ends_window;
	bool is_last;
};

struct sample {
	const struct sample_record *record;
	const __u64 *kernel_frames;
	const __u64 *user_frames;
	struct cursor attachments;
};

/* The size of its record and frames. */
static inline size_t sample_size(const struct sample *sample)
{
	return (const char *)(sample->user_frames + sample->record->user_frames) -
	       (const char *)sample->record;
}

/* `record` is a sample record with its frames, and `attachments` a run of attachment records. */
void batch_add(struct batch *batch, const void *record, size_t size, const struct buffer *attachments);

/* Steps `records`, a cursor over batch.records, to the next sample. */
bool batch_next(struct cursor *records, struct sample *sample);

/* Steps over a sample record and its frames. It has no attachments. */
bool sample_parse(struct cursor *bytes, struct sample *sample);

/* Steps `attachments` to the next one of this kind, whose bytes follow it; NULL if there is none. */
const struct attachment_record *attachment_next(struct cursor *attachments, enum attachment_kind kind);

/* Says that events up to the horizon may be missing, from an unknown time on. */
void batch_note_lost_events(struct batch *batch);

/* Frees its events, and says that they are missing. */
void batch_drop_events(struct batch *batch);

/* The memory that its records and events take. */
size_t batch_size(const struct batch *batch);
void batch_free(struct batch *batch);
