/* The table of subcommands. */
#include "cli/command.h"

static const struct command *const commands[] = {
	&record_command, &report_command, &annotate_command, &diff_command,
	&view_command,   &top_command,    &doctor_command,
};

const struct command *command_at(size_t index)
{
	return index < ARRAY_LEN(commands) ? commands[index] : NULL;
}

const struct command *command_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	return NULL;
}
