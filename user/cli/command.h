/* The subcommands. main() parses a command's options into zeroed settings, answers --help, and runs it. */
#pragma once

#include "cli/options.h"

/* The command that runs when the command line names none. */
#define DEFAULT_COMMAND "record"

struct command {
	const char *name;
	const char *usage;       /* what follows the name: "[OPTIONS] PROFILE..." */
	const char *summary;     /* a few words, for the list of commands */
	const char *description; /* what it does, and examples: lines of up to 80 columns, with newlines */
	const struct option_use *options; /* ends with { 0 }; NULL for none */
	size_t settings_size;
	bool writes_all_formats; /* so its help lists them */
	bool takes_operands;     /* if not, main() refuses them */
	bool takes_command;      /* "-- COMMAND". If not, the words after "--" are operands */

	/*
	 * Returns the exit status. SIGPIPE and SIGXFSZ keep their dispositions: the output code handles them.
	 */
	int (*run)(void *settings, const struct arguments *arguments);
};

extern const struct command record_command, report_command, annotate_command, diff_command, view_command,
	top_command, doctor_command;

/* Entry `index` of the table in command.c, or NULL past its end. */
const struct command *command_at(size_t index);
const struct command *command_named(const char *name);
