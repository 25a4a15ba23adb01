#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "base/buffer.h"

#define FORMAT_ARGUMENTS(buffer, format)              \
	do {                                          \
		va_list args;                         \
		va_start(args, format);               \
		buffer_vprintf(buffer, format, args); \
		va_end(args);                         \
	} while (0)

static struct error *error_from(struct buffer *message, int code, bool is_usage)
{
	struct error *error = NEW(struct error);

	*error = (struct error){ .message = buffer_take(message), .code = code, .is_usage = is_usage };
	return error;
}

struct error *error_new(const char *format, ...)
{
	struct buffer message = { 0 };

	FORMAT_ARGUMENTS(&message, format);
	return error_from(&message, 0, false);
}

struct error *error_usage(const char *format, ...)
{
	struct buffer message = { 0 };

	FORMAT_ARGUMENTS(&message, format);
	return error_from(&message, 0, true);
}

struct error *error_errno(int code, const char *format, ...)
{
	struct buffer message = { 0 };
	char space[128];
	const char *cause = strerror_r(code, space, sizeof(space));

	FORMAT_ARGUMENTS(&message, format);
	buffer_printf(&message, ": %c%s", tolower((unsigned char)cause[0]), cause + 1);
	return error_from(&message, code, false);
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	struct buffer hint = { 0 };

	if (!error)
		return NULL;
	FORMAT_ARGUMENTS(&hint, format);
	free(error->hint);
	error->hint = buffer_take(&hint);
	return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	struct buffer message = { 0 };

	if (!error)
		return NULL;
	FORMAT_ARGUMENTS(&message, format);
	buffer_printf(&message, ": %s", error->message);
	free(error->message);
	error->message = buffer_take(&message);
	return error;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}
