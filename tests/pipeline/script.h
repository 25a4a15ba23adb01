/*
 * What processes do during a recording. Each function changes the fake host, and writes to the tape what the
 * kernel would report.
 *
 * A stack is written as in a folded file: "root;work;libz:sort". A frame is a function of program.h, in the
 * process's own program unless a mapped file's name comes first.
 */
#pragma once

#include "recording.h"

/* A process that runs the program `name`. Before the start of the recording, it leaves no events. */
struct fake_process *script_spawn(struct recording *recording, uint32_t pid, const char *name);
struct fake_process *script_fork(struct recording *recording, const struct fake_process *parent,
				 uint32_t pid);
void script_exec(struct recording *recording, struct fake_process *process, const char *name);
void script_exit(struct recording *recording, struct fake_process *process);

/* See fake_host_map(). */
void script_map(struct recording *recording, struct fake_process *process, const char *name,
		const char *replaced);

/* Between these two, no event is reported, and no drain may pass. The first returns what the second needs. */
uint64_t script_begin_gap(struct recording *recording);
void script_end_gap(struct recording *recording, uint64_t start_ns);

/* Zero is the default for each field. */
struct script_record {
	const char *stack;
	enum record_type type; /* RECORD_SAMPLE */
	uint64_t time_ns;      /* the next tick */
	uint16_t cpu;
	struct wait_facts wait;
	bool is_in_read;      /* it has the kernel stack syscall_entry;vfs_read */
	size_t copied_frames; /* a copy holds this many; all */
	bool has_no_room;     /* for a copy in the ring */
};

/*
 * Does what BPF does. If the process's mapping list has a table for every frame, the record has the whole
 * stack; if not, it has the leaf and a copy. Returns true in the first case.
 */
bool script_write(struct recording *recording, const struct fake_process *process,
		  struct script_record wanted);

static inline bool script_sample(struct recording *recording, const struct fake_process *process,
				 const char *stack)
{
	return script_write(recording, process, (struct script_record){ .stack = stack });
}

/* The process goes to sleep at this moment. Returns what script_end_wait() needs. */
struct wait_facts script_begin_wait(struct recording *recording, const struct fake_process *process,
				    const char *stack);
void script_end_wait(struct recording *recording, const struct fake_process *process, struct wait_facts wait);

/* The same for a sleep that began before the recording, and that only a scan finds. */
struct wait_facts script_sleep_unseen(struct recording *recording, struct fake_process *process,
				      const char *stack);
