/* The table of subcommands, and their help. */
#include "cli/command.h"

#include "cli/outputs.h"

static const struct command *const commands[] = {
	&record_command, &report_command, &diff_command, &view_command, &top_command, &doctor_command,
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

static void describe_formats(struct buffer *help)
{
	const struct format *format;

	buffer_puts(help, "\nFormats (a further .gz compresses):\n");
	for (size_t i = 0; (format = format_at(i)); i++) {
		CLEANUP(buffer_free) struct buffer extensions = { 0 };

		for (size_t j = 0; j < ARRAY_LEN(format->extensions) && format->extensions[j]; j++)
			buffer_printf(&extensions, "%s ", format->extensions[j]);
		buffer_printf(help, "  %-8s%-19s%s\n", format->name, buffer_text(&extensions),
			      format->description);
	}
}

void command_describe(const struct command *command, struct buffer *help)
{
	bool is_default = !strcmp(command->name, DEFAULT_COMMAND);
	const char *usage = command->usage ? command->usage : "";

	buffer_printf(help, "Usage: ebprof %s%s%s%s%s\n\n", is_default ? "[" : "", command->name,
		      is_default ? "]" : "", *usage ? " " : "", usage);
	if (command->description)
		buffer_puts(help, command->description);
	else
		buffer_printf(help, "%s\n", command->summary);
	if (is_default) {
		buffer_puts(help,
			    "\nCommands (each has its own --help; ebprof --version prints the version):\n");
		for (size_t i = 0; i < ARRAY_LEN(commands); i++)
			buffer_printf(help, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
	}
	options_describe(command->options, help);
	for (const struct option_use *use = command->options; use && use->group; use++)
		if (use->group == &output_options)
			describe_formats(help);
}
