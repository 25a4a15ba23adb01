/* The text of --help and --help-all, made from the tables of commands, options and formats. */
#pragma once

#include "cli/command.h"

/* Appends the help of `command`: with all its options, or with only those that are marked is_common. */
void help_write(const struct command *command, bool all_options, struct buffer *help);
