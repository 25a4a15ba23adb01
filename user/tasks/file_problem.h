/* Why the file behind a mapping cannot be read. */
#pragma once

#include <stdbool.h>

/* If several ways to open a file fail, the last of these is the one to report. */
enum file_problem {
	FILE_OK,
	FILE_DELETED,
	FILE_REPLACED,      /* another file has its path */
	FILE_NO_CAPABILITY, /* to follow /proc/PID/map_files */
	FILE_NO_PERMISSION, /* for us, and for the process's user */
	FILE_ONLY_FOR_USER, /* it refuses us, and we may not take the user's ids */
	FILE_NONE,          /* code that the kernel supplies */
	FILE_DAMAGED,       /* ELF with broken headers, or too short for its mapping */
	FILE_CHANGED,       /* since the sample, or too shortly before it to tell */
	FILE_READ_ERROR,
	FILE_NO_DESCRIPTORS,
	FILE_STALLED,
	FILE_PROBLEM_COUNT,
};

/* Whether another try may succeed later. */
static inline bool file_problem_may_pass(enum file_problem problem)
{
	return problem >= FILE_CHANGED;
}

/* `code` is the errno of an open or a read, or an object_fault(). */
enum file_problem file_problem_of(int code);
