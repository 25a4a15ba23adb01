/* Opens the exact file that a process mapped, even if another file has its path by now. */
#pragma once

#include <sys/stat.h>

#include "object/object.h"
#include "tasks/processes.h"

/* A descriptor, and the file's status; or -1. The file may be deleted, in a container, or a memfd. */
int mapped_file_open(struct processes *processes, struct process *process, const struct mapped_file *file,
		     struct stat *status);

/* The vDSO, which is the same for every 64-bit process, from our own memory. NULL if there is none. */
struct object *vdso_open(void);
