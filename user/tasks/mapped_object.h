/* Opens the exact file that a process mapped, and proves that it still has the bytes that the process ran. */
#pragma once

#include "object/object.h"
#include "tasks/file_problem.h"
#include "tasks/processes.h"

struct opened_file {
	int fd;
	struct file_status status;
	bool is_by_link; /* through /proc/PID, and not by its path */
	uint64_t start;  /* a range in which the process maps it */
	uint64_t end;
};

/* Opens the mapping's inode. The file may be deleted, in a container, or a memfd. */
enum file_problem mapped_file_open(struct processes *processes, struct process *process,
				   const struct mapped_file *file, struct opened_file *opened);

/*
 * Whether the bytes that were read from it so far are those that were sampled. Inode numbers are reused and
 * files are overwritten, so nothing that was read counts before this. It does not use the descriptor. It may
 * apply later task events, as processes_confirm() does.
 */
bool mapped_file_is_proven(struct processes *processes, const struct process *process,
			   const struct mapped_file *file, const struct opened_file *opened);

/* The vDSO, which is the same for every 64-bit process, from our own memory. NULL if there is none. */
struct object *vdso_open(void);
