/*
 * The program that a perf map or jitdump is supposed to come from. The files are named after a pid, which
 * other programs have before and after it, so only the time of a write says whose it is.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"

/* File times lag by up to two ticks, and by more if the CPU that keeps the time is held up. */
#define MAX_FILE_TIME_LAG_NS (30 * NS_PER_MS)

/* Times are on CLOCK_MONOTONIC. Fields that are not atomic never change. */
struct jit_writer {
	uint32_t inner_pid; /* in its own namespace */
	uid_t owner;
	uint64_t start_ns;       /* its exec, or if that is unknown, its fork */
	uint64_t earlier_jit_ns; /* until when an earlier program with this pid could generate code, or 0 */
	int64_t clock_offset_ns; /* of its time namespace */

	_Atomic uint64_t alive_ns;    /* the latest moment up to which it certainly ran */
	_Atomic uint64_t ended_ns;    /* its exit or exec, if that was seen; else 0 */
	_Atomic uint64_t replaced_ns; /* when another program took the pid; 0 until then */
};

/* When a file was last written. The kernel takes file times from a clock that lags. */
struct write_time {
	uint64_t earliest_ns;
	uint64_t latest_ns;
};

struct write_time write_time_of(const struct stat *status);

/* Whether the file may have been left by an earlier program. */
bool jit_writer_came_after(const struct jit_writer *writer, const struct stat *status);

/* What was written up to this moment is proven not to be a later program's. */
uint64_t jit_writer_owns_until_ns(const struct jit_writer *writer);
