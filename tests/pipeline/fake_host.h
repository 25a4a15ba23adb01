/*
 * A scripted machine behind the host interface: a clock that only the test moves, processes, their files and
 * their stacks. It has no cgroups. The test's thread changes it through these functions, and may read it
 * freely.
 */
#pragma once

#include <pthread.h>

#include "host/host.h"

#define FAKE_BOOT_UNIX_NS (7000000000ULL * NS_PER_SECOND) /* later than any real file's last change */
#define FAKE_KERNEL_TEXT 0xffffffff81000000ULL /* has `syscall_entry`, and 256 bytes on `vfs_read` */

enum file_behaviour {
	FILE_WORKS,     /* it is a copy of the test program: see program.h */
	FILE_FAILS,     /* it cannot be opened */
	FILE_TRUNCATED, /* it ends after its ELF header */
	FILE_STALLS,    /* opening it waits for fake_host_end_stall(), and then works */
};

struct fake_file {
	char path[64];
	enum file_behaviour behaviour;
	int fd;
	uint64_t inode;
	int failure; /* the errno of each open, or 0 */
	unsigned int opens;
};

struct fake_mapping {
	uint64_t start;
	uint64_t end;
	const struct fake_file *file;
};

struct fake_process {
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t start_ns;
	uint32_t exec_id;
	char name[16];
	bool has_exited;
	VEC(struct fake_mapping) mappings; /* the first is its program */
	struct buffer stack;               /* ends at PROGRAM_STACK_TOP */
};

struct fake_host {
	struct host host;
	struct host_facts facts; /* may be changed before the recorder opens */
	_Atomic uint64_t now_ns;
	_Atomic uint64_t boot_unix_ns;
	_Atomic bool is_stalling; /* a thread is waiting for a file */
	_Atomic uint64_t busy_ns; /* the CPU time of the machine, and of any task */

	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t stall_ended;
	bool has_stall_ended;
	VEC(struct fake_process *) processes;
	VEC(struct fake_file *) files;
	char *kernel_files;
};

NEVER_NULL struct fake_host *fake_host_new(void);
void fake_host_free(struct fake_host *fake);

/* The file /bin/`name`, which is made with this behaviour if it is new. */
const struct fake_file *fake_host_file(struct fake_host *fake, const char *name,
				       enum file_behaviour behaviour);

/*
 * From now on, opening the file fails with this errno; 0 ends that. Returns how often it was opened so far.
 */
unsigned int fake_host_fail_file(struct fake_host *fake, const char *name, int failure);

/*
 * Gives the file bytes of its own, and returns a descriptor that can change them. Call it before any mapping.
 */
int fake_host_writable_file(struct fake_host *fake, const char *name);

/* Sets the wall clock so that the last change of every file that works has the stamp of this moment. */
void fake_host_stamp_files(struct fake_host *fake, uint64_t time_ns);
void fake_host_end_stall(struct fake_host *fake);

/* A process that starts now, as a copy of `parent`; or, if that is NULL, without a program. */
struct fake_process *fake_host_fork(struct fake_host *fake, const struct fake_process *parent, uint32_t pid);

/* Leaves the process with a new name and no mappings. */
void fake_host_exec(struct fake_host *fake, struct fake_process *process, const char *name);
void fake_host_exit(struct fake_host *fake, struct fake_process *process);

/* Maps the code of the file `name`: in place of the file `replaced`, or at a new address if that is NULL. */
struct fake_mapping fake_host_map(struct fake_host *fake, struct fake_process *process, const char *name,
				  const char *replaced);

/* From now on, /proc shows the file `name` in a range that starts lower. */
void fake_host_move_mapping(struct fake_host *fake, struct fake_process *process, const char *name);
void fake_host_set_stack(struct fake_host *fake, struct fake_process *process, const struct buffer *stack);

/* The mapping of the file `name`, which must exist. */
struct fake_mapping *fake_process_mapping(const struct fake_process *process, const char *name);
