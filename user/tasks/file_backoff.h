/* When to try a file again after a failure. Each failure in a row doubles the pause. */
#pragma once

#include "base/hashmap.h"
#include "tasks/address_space.h"
#include "tasks/file_problem.h"

/* Zero is empty. */
struct file_backoff {
	struct hashmap pauses;
};

/* The last problem, if the file's latest sample was taken during its pause; else FILE_OK. */
enum file_problem file_backoff_check(const struct file_backoff *backoff, const struct mapped_file *file);

/*
 * Notes the result of a try that has ended at `now_ns`. After a stall, all mappings of the file pause, so
 * that each does not wait in turn. Any other failure concerns this mapping alone.
 */
void file_backoff_note(struct file_backoff *backoff, const struct mapped_file *file,
		       enum file_problem problem, uint64_t now_ns);

void file_backoff_free(struct file_backoff *backoff);
