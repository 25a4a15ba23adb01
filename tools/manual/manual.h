/* Writes the man page and the shell completions from the tables that --help comes from. */
#pragma once

#include "base/buffer.h"
#include "cli/command.h"

typedef VEC(const struct option_spec *) option_list;

/* The command's options, from all its groups, and the help options. The caller frees the list. */
option_list manual_options(const struct command *command);

/* Appends `text`, with `escape` before each character that is in `special`. */
void manual_escape(struct buffer *out, const char *text, const char *special, const char *escape);

void manual_write_man(struct buffer *out);
void manual_write_bash(struct buffer *out);
void manual_write_zsh(struct buffer *out);
void manual_write_fish(struct buffer *out);
