/* Chooses the subcommand, parses its options and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "io/output.h"
#include "object/file_proxy.h"

/* The Makefile defines it for this file alone, so that a new commit compiles nothing else again. */
#ifndef EBPROF_COMMIT
#define EBPROF_COMMIT "unknown"
#endif

/* Otherwise the first file that is opened would get a closed stream's descriptor, and that stream's text. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			return;
}

static struct error *print(const char *text)
{
	struct output out;

	TRY(output_open(&out, "-", false));
	output_puts(&out, text);

	struct error *error = output_commit(&out);

	if (!error || error->code != EPIPE)
		return error;
	error_free(error);
	return NULL;
}

static struct error *print_help(const struct command *command, bool all_options)
{
	CLEANUP(buffer_free) struct buffer help = { 0 };

	help_write(command, all_options, &help);
	return print(help.data);
}

static struct error *unknown_command(const char *word)
{
	struct error *error = error_usage("unknown command '%s'", word);
	const struct command *command;

	for (size_t i = 0; (command = command_at(i)); i++)
		if (text_distance(word, command->name) <= strlen(command->name) / 3)
			return error_hint(error, "did you mean: ebprof %s", command->name);
	if (*word && !word[strspn(word, "0123456789")])
		return error_hint(error, "to profile that process: ebprof -p %s", word);
	return error_hint(error, "to profile a program: ebprof -- %s\nto list the commands: ebprof --help",
			  word);
}

static struct error *check_operands(const struct command *command, struct arguments *arguments)
{
	if (!command->takes_command) {
		for (char **word = arguments->command; word && *word; word++)
			VEC_PUSH(&arguments->operands, *word);
		arguments->command = NULL;
	}
	if (arguments->command && !*arguments->command)
		return error_usage("no command follows --");
	if (command->takes_operands || !arguments->operands.len)
		return NULL;

	const char *word = arguments->operands.items[0];
	struct error *error = error_usage("unexpected argument '%s'", word);

	if (command_named(word))
		return error_hint(error, "a command goes first: ebprof %s ...", word);
	return command->takes_command ? error_hint(error, "to profile a program, put -- before it") : error;
}

static int run(const struct command *command, char **words)
{
	AUTO_FREE void *settings = xcalloc(1, command->settings_size);
	struct arguments arguments;
	struct error *error = options_parse(command->options, settings, words, &arguments);
	int status;

	if (!error && !arguments.wants_help)
		error = check_operands(command, &arguments);
	if (error && !error->hint)
		error_hint(error, "see: ebprof %s --help", command->name);
	if (error)
		status = message_error(error);
	else if (arguments.wants_help)
		status = message_error(print_help(command, arguments.wants_all_options));
	else
		status = command->run(settings, &arguments);
	options_release(command->options, settings);
	VEC_FREE(&arguments.operands);
	return status;
}

/* The commit goes to standard error, because scripts take all of the output for the version. */
static int print_version(void)
{
	int status = message_error(print("ebprof " EBPROF_VERSION "\n"));

	message_note("built from commit " EBPROF_COMMIT);
	return status;
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "-";
	bool is_help = !strcmp(first, "help"), is_named = first[0] != '-';
	const char *name = is_named ? first : DEFAULT_COMMAND;

	if (argc && !strcmp(argv[0], FILE_PROXY_NAME))
		return file_proxy_main(argc, argv);
	fill_closed_streams();
	if (!strcmp(first, "--version") || !strcmp(first, "-V") || !strcmp(first, "version"))
		return print_version();
	if (is_help)
		name = argc > 2 ? argv[2] : DEFAULT_COMMAND;

	const struct command *command = command_named(name);

	if (!command)
		return message_error(unknown_command(name));
	if (is_help)
		return message_error(print_help(command, false));
	return run(command, argv + (argc > 0) + is_named);
}
