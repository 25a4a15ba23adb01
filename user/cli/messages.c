/* Prints messages on standard error, each with a single write. */
#include "cli/messages.h"

#include <stdio.h>

#include "base/text.h"

static void print(const char *severity, const char *message, const char *hint)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	AUTO_FREE char *lines = hint ? xstrdup(hint) : NULL;

	buffer_printf(&text, "ebprof: %s", severity);
	text_append_clean(&text, message);
	for (char *rest = lines; rest && *rest;) {
		buffer_puts(&text, "\n  ");
		text_append_clean(&text, strsep(&rest, "\n"));
	}
	buffer_putc(&text, '\n');
	fputs(text.data, stderr);
}

int message_error(struct error *error)
{
	if (!error)
		return STATUS_OK;

	int status = error->is_usage ? STATUS_USAGE : STATUS_FAILED;

	print("", error->message, error->hint);
	error_free(error);
	return status;
}

void message_nonfatal(struct error *error)
{
	if (error)
		print("warning: ", error->message, error->hint);
	error_free(error);
}

PRINTF_LIKE(2, 0) static void print_formatted(const char *severity, const char *format, va_list args)
{
	CLEANUP(buffer_free) struct buffer message = { 0 };

	buffer_vprintf(&message, format, args);
	print(severity, buffer_text(&message), NULL);
}

void message_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("warning: ", format, args);
	va_end(args);
}

void message_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("", format, args);
	va_end(args);
}
