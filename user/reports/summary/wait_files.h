/* The file or the peer that a row of waits was for. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"
#include "reports/summary/tally.h"

/*
 * `row` has the time by wait_file_of(). Appends "audit.db" if all the row's time was for that file, "80%
 * audit.db" if most was, and otherwise "12 files". Appends nothing if no file is known. A name is cut to
 * `columns`.
 */
void wait_files_append(struct buffer *text, const struct profile *profile, const struct tally *row,
		       size_t columns);
