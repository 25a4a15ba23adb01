/* Opening the very file that a process mapped, and not one that has taken its path since. */
#pragma once

#include <sys/stat.h>

#include "object/object.h"
#include "tasks/processes.h"

/* A descriptor, and the file's status; or -1. The file may be deleted, in a container, or a memfd. */
int mapped_file_open(struct processes *processes, struct process *process, const struct mapped_file *file,
		     struct stat *status);

/* A mapping that shows a file to be in use. The kernel reports no unmapping, so one has to ask. */
struct mapping_probe {
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t end;
	bool is_gone;
};

/* Sets `is_gone` in each. */
void mapping_probes_check(struct mapping_probe *const *probes, size_t count);

/* The vDSO, which is the same for every 64-bit process, from our own memory. NULL if there is none. */
struct object *vdso_open(void);
