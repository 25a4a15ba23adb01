/* Folded stacks: "root;...;leaf COUNT", a line for each distinct stack. */
#pragma once

#include "io/input.h"
#include "io/output.h"
#include "profile/write_options.h"

struct error *folded_write(const struct profile *profile, const struct write_options *options,
			   struct output *out);
bool folded_recognise(const char *head, size_t len);
struct error *folded_read(struct input *in, struct profile *profile);

/* Whether `text` ends in a blank and a number, which flamegraph.pl takes for a second count. */
bool folded_ends_in_number(const char *text, size_t len, size_t *blank_at);

/* A line that starts with # is a comment, unless it starts as Lisp prints a function: #<, #', #( or #:. */
bool folded_is_comment(const char *line);
