/* Finds a file's reader by its content. */
#include "formats/folded/folded.h"
#include "formats/format.h"
#include "io/input.h"

/* An error that names a kind of file that is often given by mistake, or NULL. */
static struct error *name_other_content(const struct buffer *head)
{
	static const struct {
		const char *magic;
		const char *what;
		const char *fix;
	} others[] = {
		{ "PERFILE2", "a perf.data file", "fold it first: perf script | stackcollapse-perf.pl" },
		{ "\177ELF", "a program", "to profile it: ebprof -- PROGRAM" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it in: zstdcat FILE | ebprof report -" },
		{ "\3757zXZ", "compressed with xz", "pipe it in: xzcat FILE | ebprof report -" },
		{ "BZh91AY", "compressed with bzip2", "pipe it in: bzcat FILE | ebprof report -" },
		{ "PK\3\4", "a zip archive", "unpack it first" },
		{ "<?xml", "XML or SVG",
		  "a drawing cannot be read back; use the profile that it was made from" },
		{ "<!DOCTYPE", "a web page",
		  "a drawing cannot be read back; use the profile that it was made from" },
	};

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		if (text_starts_with(buffer_text(head), others[i].magic))
			return error_hint(
				error_new("it is %s, not a profile that ebprof reads", others[i].what), "%s",
				others[i].fix);
	return NULL;
}

static const struct format *recognise(const struct buffer *head)
{
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++)
		if (format->recognise && format->recognise(buffer_text(head), head->len))
			break;
	return format;
}

static struct error *read_as(const struct format *format, struct input *in, size_t max_samples,
			     struct profile **loaded)
{
	CLEANUP(profile_free_indirect) struct profile *profile = profile_new();

	if (!format)
		return error_hint(
			error_new("it is not a profile, or is damaged"),
			"ebprof reads Firefox Profiler JSON, folded stacks and pprof, gzipped or not");
	profile->max_samples = max_samples;
	TRY(format->read(in, profile));
	*loaded = TAKE(profile);
	return NULL;
}

static struct error *read_any(struct input *in, size_t max_samples, struct profile **loaded)
{
	struct error *other = name_other_content(&in->text);
	const char *head = buffer_text(&in->text);
	size_t blank_at;
	bool starts_as_folded = folded_ends_in_number(head, strcspn(head, "\r\n"), &blank_at);
	/*
	 * Folded stacks can start with any magic number, so the magic number is used only to explain a
	 * failure.
	 */
	struct error *error =
		read_as(other ? format_named("folded") : recognise(&in->text), in, max_samples, loaded);

	if (error && other) {
		if (starts_as_folded) {
			error = error_wrap(error, "%s; or, as folded stacks, in line %zu", other->message,
					   in->failed_line);
		} else {
			error_free(error);
			error = TAKE(other);
		}
		in->failed_line = 0;
	}
	error_free(other);
	return error;
}

/* Gives "FILE: cause", or "FILE:LINE: cause" as editors take it. */
static struct error *locate(const struct input *in, struct error *error)
{
	if (in->failed_line)
		return error_wrap(error, "%s:%zu", in->name, in->failed_line);
	return error_wrap(error, "%s", in->name);
}

struct error *format_load_limited(const char *path, size_t max_samples, struct profile **profile)
{
	CLEANUP(input_close) struct input in;
	struct error *error = input_open(&in, path);

	return locate(&in, error ? error : read_any(&in, max_samples, profile));
}

struct error *format_load(const char *path, struct profile **profile)
{
	return format_load_limited(path, SIZE_MAX, profile);
}

struct error *format_load_memory(const void *bytes, size_t size, struct profile **profile)
{
	CLEANUP(input_close) struct input in;
	struct error *error = input_open_memory(&in, bytes, size);

	return locate(&in, error ? error : read_any(&in, SIZE_MAX, profile));
}
