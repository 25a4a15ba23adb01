/* Completion scripts for bash, zsh and fish. */
#include "formats/format.h"
#include "manual.h"

enum shell {
	BASH,
	ZSH,
	FISH,
	SHELL_COUNT
};

/* What each shell offers for a value whose placeholder starts like this. */
static const struct {
	const char *placeholder;
	const char *actions[SHELL_COUNT];
} value_kinds[] = {
	{ "FILE", { "_ebprof_files -f", "_files", "-F" } },
	{ "PATH", { "_ebprof_files -f", "_files", "-F" } },
	{ "DIR", { "_ebprof_files -d", "_files -/", "-f -a '(__fish_complete_directories)'" } },
	{ "PID", { "_ebprof_pids", "_pids", "-f -a '(__fish_complete_pids)'" } },
	{ "FORMAT", { "_ebprof_words \"$formats\"", "($formats)", "-f -a \"$formats\"" } },
	{ "", { ":", " ", "-f" } },
};

static const char *value_action(const struct option_spec *option, enum shell shell)
{
	size_t i = 0;

	while (strncmp(option->value, value_kinds[i].placeholder, strlen(value_kinds[i].placeholder)) != 0)
		i++;
	return value_kinds[i].actions[shell];
}

/* The list, with `before` and `after` around it. */
static void put_format_names(struct buffer *out, const char *before, const char *after)
{
	buffer_puts(out, before);
	for (size_t i = 0; format_at(i); i++)
		buffer_printf(out, "%s%s", i ? " " : "", format_at(i)->name);
	buffer_puts(out, after);
}

static void put_command_names(struct buffer *out, const char *before, const char *after)
{
	buffer_puts(out, before);
	for (size_t i = 0; command_at(i); i++)
		buffer_printf(out, "%s%s", i ? " " : "", command_at(i)->name);
	buffer_puts(out, after);
}

static void put_spellings(struct buffer *out, const struct option_spec *option, const char *separator)
{
	if (option->letter)
		buffer_printf(out, "-%c%s", option->letter, option->name ? separator : "");
	if (option->name)
		buffer_printf(out, "--%s", option->name);
}

/* For use between single quotes; `special` are the characters that need a backslash there. */
static void put_quoted(struct buffer *out, const char *text, const char *special)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 };

	manual_escape(&escaped, text, special, "\\");
	manual_escape(out, buffer_text(&escaped), "'", "'\\'");
}

static void put_bash_command(struct buffer *out, const struct command *command)
{
	option_list options = manual_options(command);

	buffer_printf(out, "\t%s)\n\t\tcase $previous in\n", command->name);
	VEC_EACH(option, &options) {
		if (!(*option)->value)
			continue;
		buffer_puts(out, "\t\t");
		put_spellings(out, *option, " | ");
		buffer_printf(out, ") %s; return ;;\n", value_action(*option, BASH));
	}
	buffer_printf(out, "\t\tesac\n\t\toperands=%s flags='", command->takes_operands ? "yes" : "no");
	VEC_EACH(option, &options) {
		buffer_putc(out, ' ');
		put_spellings(out, *option, " ");
	}
	buffer_puts(out, "'\n\t\t;;\n");
	VEC_FREE(&options);
}

void manual_write_bash(struct buffer *out)
{
	buffer_puts(out, "# shellcheck shell=bash\n"
			 "_ebprof_words() { mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$current\"); }\n"
			 "_ebprof_pids() { _ebprof_words \"$(cd /proc && echo [0-9]*)\"; }\n"
			 "_ebprof_files() {\n"
			 "\tcompopt -o filenames 2>/dev/null\n"
			 "\tmapfile -t COMPREPLY < <(compgen \"$1\" -- \"$current\")\n"
			 "}\n\n"
			 "_ebprof() {\n"
			 "\tlocal current=$2 previous=$3 command=${COMP_WORDS[1]} flags operands\n");
	put_format_names(out, "\tlocal formats='", "'\n");
	put_command_names(out, "\tlocal commands='", "'\n");
	buffer_puts(out, "\t[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
			 "\t[[ \" $commands \" == *\" $command \"* ]] || command=" DEFAULT_COMMAND "\n"
			 "\tif [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]]; then\n"
			 "\t\tif [[ $previous == -- ]]; then _ebprof_files -c; else _ebprof_files -f; fi\n"
			 "\t\treturn\n"
			 "\tfi\n"
			 "\tcase $command in\n");
	for (size_t i = 0; command_at(i); i++)
		put_bash_command(out, command_at(i));
	buffer_puts(out,
		    "\tesac\n"
		    "\tif ((COMP_CWORD == 1)) && [[ $current != -* ]]; then _ebprof_words \"$commands\"\n"
		    "\telif ((COMP_CWORD == 1)); then _ebprof_words \"$flags --version\"\n"
		    "\telif [[ $current == -* || $operands == no ]]; then _ebprof_words \"$flags\"\n"
		    "\telse _ebprof_files -f\n"
		    "\tfi\n"
		    "}\n\n"
		    "complete -F _ebprof ebprof\n");
}

static void put_zsh_option(struct buffer *out, const struct option_spec *option)
{
	bool has_both = option->letter && option->name;

	buffer_puts(out, has_both ? " \\\n\t\t'*'{" : " \\\n\t\t'*'");
	put_spellings(out, option, ",");
	buffer_puts(out, has_both ? "}'[" : "'[");
	put_quoted(out, option->help, "[]\\");
	buffer_putc(out, ']');
	if (option->value) {
		buffer_putc(out, ':');
		put_quoted(out, option->value, ":\\");
		buffer_printf(out, ":'\"%s\"'", value_action(option, ZSH));
	}
	buffer_putc(out, '\'');
}

void manual_write_zsh(struct buffer *out)
{
	const struct command *command;

	put_format_names(out, "#compdef ebprof\n\nlocal formats='", "'\n");
	put_command_names(out, "local -a commands=(", ")\n");
	buffer_puts(out, "local command=" DEFAULT_COMMAND " dashes=${words[(i)--]}\n\n"
			 "if ((dashes < CURRENT)); then\n"
			 "\tshift $dashes words\n\t((CURRENT -= dashes))\n\t_normal\n\treturn\n"
			 "elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then\n"
			 "\t_describe command commands\n\treturn\n"
			 "elif ((${commands[(Ie)$words[2]]})); then\n"
			 "\tcommand=$words[2]\n\tshift words\n\t((CURRENT--))\n"
			 "fi\n\n"
			 "case $command in\n");
	for (size_t i = 0; (command = command_at(i)); i++) {
		option_list options = manual_options(command);

		buffer_printf(out, "%s)\n\t_arguments -s%s", command->name,
			      command->takes_operands ? " '*:profile:_files'" : "");
		VEC_EACH(option, &options)
			put_zsh_option(out, *option);
		buffer_puts(out, "\n\t;;\n");
		VEC_FREE(&options);
	}
	buffer_puts(out, "esac\n");
}

static void put_fish_option(struct buffer *out, const struct command *command,
			    const struct option_spec *option)
{
	buffer_printf(out, "complete -c ebprof -n '__ebprof_runs %s'", command->name);
	if (option->letter)
		buffer_printf(out, " -s %c", option->letter);
	if (option->name)
		buffer_printf(out, " -l %s", option->name);
	if (option->value)
		buffer_printf(out, " -r %s", value_action(option, FISH));
	buffer_puts(out, " -d '");
	put_quoted(out, option->help, "\\");
	buffer_puts(out, "'\n");
}

void manual_write_fish(struct buffer *out)
{
	const struct command *command;

	put_format_names(out, "set -l formats '", "'\n\n");
	put_command_names(out,
			  "function __ebprof_runs\n"
			  "\tset -l words (commandline -opc)\n"
			  "\tcontains -- -- $words; and return 1\n"
			  "\tcontains -- \"$words[2]\" ",
			  "; or set words[2] " DEFAULT_COMMAND "\n\ttest $words[2] = $argv[1]\nend\n\n");
	for (size_t i = 0; (command = command_at(i)); i++) {
		option_list options = manual_options(command);

		buffer_printf(out, "complete -c ebprof -n __fish_is_first_arg -f -a %s -d '", command->name);
		put_quoted(out, command->summary, "\\");
		buffer_puts(out, "'\n");
		VEC_EACH(option, &options)
			put_fish_option(out, command, *option);
		VEC_FREE(&options);
	}
}
