/*
 * Calls that may never return, such as those on a stalled mount. Each calling thread has a helper thread that
 * runs them. A helper that misses the deadline is abandoned, and the next call gets a new helper.
 * Thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/clock.h"

/*
 * Runs `run(job)` on the helper. True: it has finished, and `job` is the caller's again. False: it was
 * abandoned, and the caller must not touch `job` any more; should `run` ever return, the helper calls
 * `discard(job)`. So `job` lives on the heap, and owns all that `run` uses.
 *
 * Time during which the whole process is stopped does not count.
 */
bool deadline_run(void (*run)(void *job), void (*discard)(void *job), void *job, uint64_t timeout_ns);

/*
 * Runs `work(argument)` on the helper, where each deadline_run() saves its two thread switches. False: one of
 * those calls missed its deadline, and `work` was cut off there for good. So `work` may use whatever the
 * caller owns, but at each call it must hold no lock and leave that data in order. What only `work` could
 * free is lost.
 */
bool deadline_batch(void (*work)(void *argument), void *argument);

/*
 * How long to wait for one file operation that begins at `time_ns`, now or later. Each recent stall on this
 * thread halves the time, so that many files on one stalled mount do not add up to a long wait. It is whole
 * again at most 20 seconds after the last stall.
 */
uint64_t deadline_file_timeout_at(uint64_t time_ns);

static inline uint64_t deadline_file_timeout_ns(void)
{
	return deadline_file_timeout_at(monotonic_ns());
}

/* Counts a stall that the caller has timed by itself. */
void deadline_note_stall(void);

/*
 * Reads until `size` bytes, the end of the file, or an error. Returns the number of bytes, or a negative
 * errno if there are none, or -ETIMEDOUT after a stall. Cached bytes are read without the helper where the
 * file system allows.
 */
ssize_t deadline_pread(int fd, void *bytes, size_t size, uint64_t offset);

struct stat;

/* Returns 0 or an errno. */
int deadline_fstat(int fd, struct stat *status);

/* Closing waits for the server on FUSE and NFS. Ignores a negative `*fd`, and sets it to -1. */
void deadline_close(int *fd);
