/* Reads a target's memory a page at a time, and keeps the pages. */
#pragma once

#include "base/hashmap.h"
#include "host/host.h"

/* Set `host`; the rest starts as zero. For one thread. */
struct target_memory {
	const struct host *host;
	uint32_t pid;
	uint32_t tid;
	uint64_t since_ns;      /* every page was read after this */
	uint64_t waited_ns;     /* since the last target_memory_select() */
	struct hashmap stalled; /* by pid: until when it is not read */
	struct cached_pages *pages;
	uint64_t steps;     /* of all reads so far */
	uint64_t last_step; /* that is allowed, or 0 */
};

/* From now on reads show the process as it was at `moment_ns` or later. `tid` is one of its threads. */
void target_memory_select(struct target_memory *memory, uint32_t pid, uint32_t tid, uint64_t moment_ns);

/*
 * A target can map a file from a mount that does not answer. If the reads for one sample take a second in
 * all, every read of that process fails for the next few seconds, so that other processes' samples are not
 * held up.
 */
bool target_memory_has_stalled(const struct target_memory *memory);

/*
 * Runs `work(argument)`, in which a page costs a quarter as much to read. This pays from two pages on. False
 * if a read has stalled: `work` was then cut off inside that read, as deadline_batch() describes.
 */
bool target_memory_batch(struct target_memory *memory, void (*work)(void *argument), void *argument);

/*
 * Bounds a search through structures that the target controls, however its loops nest: reads fail after so
 * many steps. A read of a cached word is one step, and a million take some tens of milliseconds.
 */
void target_memory_limit(struct target_memory *memory, uint64_t steps);
void target_memory_end_limit(struct target_memory *memory);

static inline bool target_memory_is_spent(const struct target_memory *memory)
{
	return memory->last_step && memory->steps > memory->last_step;
}

/* Counts work on so many bytes that have been copied. */
void target_memory_charge(struct target_memory *memory, size_t size);

/* If not all of it can be read, fills `bytes` with zeros and returns false. */
bool target_memory_read(struct target_memory *memory, uint64_t runtime_addr, void *bytes, size_t size);

/* An unsigned number of `size` bytes, or 0. */
uint64_t target_memory_number(struct target_memory *memory, uint64_t runtime_addr, size_t size);

static inline uint64_t target_memory_word(struct target_memory *memory, uint64_t runtime_addr)
{
	return target_memory_number(memory, runtime_addr, sizeof(uint64_t));
}

/* A C string, cut to fit `size`. What cannot be read ends it. */
void target_memory_string(struct target_memory *memory, uint64_t runtime_addr, char *text, size_t size);

/* Makes the next read of this address go to the target again. */
void target_memory_expire(struct target_memory *memory, uint64_t runtime_addr, size_t size);
void target_memory_free(struct target_memory *memory);
