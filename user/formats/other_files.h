/* Files that ebprof does not read, but can name. Each error says how to get a profile that it does read. */
#pragma once

#include "io/json_read.h"

/* From the first bytes of a file, or NULL. */
struct error *other_file_error(const struct buffer *head);

NEVER_NULL struct error *other_json_error(const struct json *root);
NEVER_NULL struct error *unknown_file_error(void);
