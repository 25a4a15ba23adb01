/*
 * The tape: a capture backend that delivers what a test has written to it, and keeps what the recorder gives
 * the kernel. The drain thread stays in wait() until the test wakes it, so drains happen only when the test
 * says so.
 */
#pragma once

#include <pthread.h>

#include "base/hashmap.h"
#include "capture/batcher.h"
#include "capture/capture.h"

/* What happened since the last drain without leaving a record. */
struct tape_losses {
	uint64_t full_ring;
	uint64_t full_thread_table;
	uint64_t throttles;
	uint64_t runtimes_refused;
	uint64_t waits; /* as lost_waits and lost_wait_ends of struct batch */
	uint64_t wait_ends;
};

struct tape_binding {
	uint32_t pid;
	struct process_binding binding;
};

struct tape {
	struct capture capture;
	struct capture_settings
		settings;    /* as the recorder opened it, with the runtimes that it loaded later */
	uint32_t max_chunks; /* that the kernel has memory for */

	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t changed;
	struct buffer ring; /* each record follows its size, a uint64_t */
	VEC(struct task_event) events;
	struct tape_losses losses;
	struct buffer sleepers;
	struct hashmap waiting;         /* by tid: when the wait began that it is in */
	unsigned int checks_until_wake; /* if not 0: after so many calls of is_waiting(), that thread runs */
	struct batcher batcher;

	VEC(uint32_t) targets;
	VEC(struct tape_binding) bindings;
	uint8_t *chunks[MAX_CHUNKS];
	uint32_t chunk_count;

	uint64_t waits_until_ns; /* 0 unless the drain thread is in wait(), and has not been woken */
	bool is_woken;
	bool has_stopped;
};

NEVER_NULL struct tape *tape_new(void);

/* After the recorder has closed. */
void tape_free(struct tape *tape);

/* Writes a record of include/records.h: its header, and the bytes that follow it. */
void tape_write(struct tape *tape, const void *header, size_t header_size, const void *body,
		size_t body_size);

/* Events must come in the order of their times. The name must last until the event is drained. */
void tape_add_event(struct tape *tape, struct task_event event);
void tape_add_losses(struct tape *tape, struct tape_losses losses);

/* Gives the next scan something to find; see scan_sleepers() in capture.h. */
void tape_add_sleeper(struct tape *tape, const struct buffer *found);

/* The thread leaves its wait, and no record says so. */
void tape_forget_wait(struct tape *tape, uint32_t tid);

/* Waits until the drain thread rests, and returns when its next drain is due; 0 once sampling has stopped. */
uint64_t tape_await_rest(struct tape *tape);

/*
 * Sets the record's list version and time, as BPF does, and returns whether that list holds all of `addrs`.
 */
bool tape_find_list(struct tape *tape, struct sample_record *record, const uint64_t *addrs, size_t count);
