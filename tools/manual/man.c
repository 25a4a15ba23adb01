/* The generated sections of the man page, in roff. closing.1 holds the ones that follow. */
#include "formats/format.h"
#include "manual.h"

typedef VEC(const struct option_group *) group_list;

static void put_text(struct buffer *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		/* A line that starts with a dot or a quote would be a request. */
		if ((at == text || at[-1] == '\n') && strchr(".'", *at))
			buffer_puts(out, "\\&");
		if (*at == '-' || *at == '\\')
			buffer_puts(out, *at == '-' ? "\\-" : "\\e");
		else
			buffer_putc(out, *at);
	}
}

static void put_line(struct buffer *out, const char *text)
{
	put_text(out, text);
	buffer_putc(out, '\n');
}

static void put_usage(struct buffer *out, const struct command *command)
{
	bool is_default = strcmp(command->name, DEFAULT_COMMAND) == 0;

	buffer_printf(out, is_default ? "\\fBebprof\\fR [\\fB%s\\fR] " : "\\fBebprof %s\\fR ", command->name);
	put_line(out, command->usage ? command->usage : "");
}

static void put_option(struct buffer *out, const struct option_spec *option)
{
	buffer_puts(out, ".TP\n");
	if (option->letter)
		buffer_printf(out, "\\fB\\-%c\\fR%s", option->letter, option->name ? ", " : "");
	if (option->name) {
		buffer_puts(out, "\\fB\\-\\-");
		put_text(out, option->name);
	}
	buffer_puts(out, " \\fI");
	put_text(out, option->value ? option->value : "");
	buffer_puts(out, "\\fR\n");
	put_line(out, option->help);
}

/* A group that several commands share is listed only under the first of them. */
static void put_group(struct buffer *out, const struct option_group *group, group_list *shown)
{
	buffer_printf(out, ".PP\n\\fI%s\\fR", group->title);
	VEC_EACH(earlier, shown) {
		if (*earlier == group) {
			buffer_puts(out, ": as above.\n");
			return;
		}
	}
	VEC_PUSH(shown, group);
	buffer_putc(out, '\n');
	for (const struct option_spec *option = group->options; option->help; option++)
		put_option(out, option);
}

static void put_commands(struct buffer *out)
{
	const struct command *command;
	group_list shown = { 0 };

	buffer_puts(out, ".SH COMMANDS\n");
	for (size_t i = 0; (command = command_at(i)); i++) {
		buffer_printf(out, ".SS \"%s: ", command->name);
		put_text(out, command->summary);
		buffer_puts(out, "\"\n");
		buffer_puts(out, ".nf\n");
		put_text(out, command->description);
		buffer_puts(out, ".fi\n");
		for (const struct option_use *use = command->options; use && use->group; use++)
			put_group(out, use->group, &shown);
	}
	buffer_puts(out, ".SS \"All commands\"\n");
	put_group(out, &help_options, &shown);
	VEC_FREE(&shown);
}

static void put_formats(struct buffer *out)
{
	const struct format *format;

	buffer_puts(out, ".SH FORMATS\n");
	for (size_t i = 0; (format = format_at(i)); i++) {
		buffer_printf(out, ".TP\n\\fB%s\\fR", format->name);
		for (size_t j = 0; j < ARRAY_LEN(format->extensions) && format->extensions[j]; j++)
			buffer_printf(out, " %s", format->extensions[j]);
		buffer_putc(out, '\n');
		put_line(out, format->description);
	}
}

void manual_write_man(struct buffer *out)
{
	const struct command *command;

	buffer_puts(out, ".TH EBPROF 1 \"\" ebprof \"User Commands\"\n.nh\n.ad l\n"
			 ".SH NAME\nebprof \\- sample whole call stacks of running programs, with eBPF\n"
			 ".SH SYNOPSIS\n");
	for (size_t i = 0; (command = command_at(i)); i++) {
		put_usage(out, command);
		buffer_puts(out, ".br\n");
	}
	buffer_puts(
		out,
		"\\fBebprof\\fR \\fB\\-\\-help\\fR | \\fB\\-\\-help\\-all\\fR | \\fB\\-\\-version\\fR\n"
		".SH DESCRIPTION\n"
		"ebprof shows where programs spend their time. It samples kernel and user stacks,\n"
		"even in programs that have no frame pointers. Nothing has to be rebuilt or restarted.\n"
		"Without root, it records only your own programs, and not their waits or kernel frames.\n");
	put_commands(out);
	put_formats(out);
}
