#include "cli/help.h"

#include "formats/format.h"
#include "reports/readable.h"

#define HELP_WIDTH 80
#define TEXT_COLUMN 27 /* where the text of an entry starts */

/*
 * Appends `term`, and beside it `text`, wrapped. After a term that is too wide, the text starts a new line.
 */
static void write_entry(const char *term, const char *text, struct buffer *help)
{
	size_t column = strlen(term);

	buffer_puts(help, term);
	for (const char *word = text; *word; word += strspn(word, " ")) {
		size_t len = strcspn(word, " ");

		if (word == text ? column + 2 > TEXT_COLUMN : column + 1 + len > HELP_WIDTH) {
			buffer_putc(help, '\n');
			column = 0;
		}

		size_t gap = column < TEXT_COLUMN ? TEXT_COLUMN - column : 1;

		buffer_printf(help, "%*s%.*s", (int)gap, "", (int)len, word);
		column += gap + len;
		word += len;
	}
	buffer_putc(help, '\n');
}

static void write_option(const struct option_spec *spec, struct buffer *help)
{
	CLEANUP(buffer_free) struct buffer term = { 0 };

	if (spec->letter)
		buffer_printf(&term, "  -%c, --%s", spec->letter, spec->name);
	else
		buffer_printf(&term, "      --%s", spec->name);
	if (spec->value)
		buffer_printf(&term, " %s", spec->value);
	write_entry(buffer_text(&term), spec->help, help);
}

static void write_group(const struct option_group *group, struct buffer *help)
{
	buffer_printf(help, "\n%s:\n", group->title);
	for (const struct option_spec *spec = group->options; spec->name; spec++)
		write_option(spec, help);
}

static void write_formats(struct buffer *help)
{
	const struct format *format;

	buffer_puts(help, "\nFormats (add .gz to a file name to compress the file):\n");
	for (size_t i = 0; (format = format_at(i)); i++) {
		CLEANUP(buffer_free) struct buffer term = { 0 };

		buffer_printf(&term, "  %s", format->name);
		for (size_t j = 0; j < ARRAY_LEN(format->extensions) && format->extensions[j]; j++)
			buffer_printf(&term, "%s%s", j ? " " : " (", format->extensions[j]);
		buffer_puts(&term, format->extensions[0] ? ")" : "");
		write_entry(buffer_text(&term), format->description, help);
	}
}

static void write_all_options(const struct command *command, struct buffer *help)
{
	for (const struct option_use *use = command->options; use && use->group; use++)
		write_group(use->group, help);
	write_group(&help_options, help);
	if (command->writes_all_formats)
		write_formats(help);
}

static bool is_default(const struct command *command)
{
	return !strcmp(command->name, DEFAULT_COMMAND);
}

static void write_common_options(const struct command *command, struct buffer *help)
{
	if (!command->options)
		return;
	buffer_puts(help, "\nCommon options:\n");
	for (const struct option_use *use = command->options; use->group; use++)
		for (const struct option_spec *spec = use->group->options; spec->name; spec++)
			if (spec->is_common)
				write_option(spec, help);
	buffer_putc(help, '\n');
	if (command->writes_all_formats) {
		CLEANUP(buffer_free) struct buffer names = { 0 };

		for (size_t i = 0; format_at(i); i++)
			buffer_printf(&names, "%s%s", i ? ", " : "Formats: ", format_at(i)->name);
		readable_append_paragraph(help, buffer_text(&names), HELP_WIDTH, strlen("Formats: "));
	}
	if (is_default(command))
		buffer_puts(help, "For all options, run: ebprof --help-all\n");
	else
		buffer_printf(help, "For all options, run: ebprof %s --help-all\n", command->name);
}

static void write_commands(struct buffer *help)
{
	const struct command *command;

	buffer_puts(help, "\nCommands (each has its own --help; ebprof --version prints the version):\n");
	for (size_t i = 0; (command = command_at(i)); i++)
		buffer_printf(help, "  %-10s%s\n", command->name, command->summary);
}

void help_write(const struct command *command, bool all_options, struct buffer *help)
{
	buffer_printf(help, is_default(command) ? "Usage: ebprof [%s]" : "Usage: ebprof %s", command->name);
	if (command->usage)
		buffer_printf(help, " %s", command->usage);
	buffer_printf(help, "\n\n%s", command->description);
	if (is_default(command))
		write_commands(help);
	if (all_options)
		write_all_options(command, help);
	else
		write_common_options(command, help);
}
