/* Finds a file's reader by its content. */
#include "formats/firefox/firefox.h"
#include "formats/folded/folded.h"
#include "formats/format.h"
#include "formats/imported/imported.h"
#include "formats/other_files.h"
#include "formats/pprof/pprof.h"

typedef struct error *profile_reader(struct input *in, struct profile *empty);

/* Members may come in any order, so the kinds of JSON are told apart after the whole document is read. */
static struct error *read_json(struct input *in, struct profile *profile)
{
	static const char *const unused_keys[] = {
		"markers",           "counters",      "threadCPUDelta",   "eventDelay",
		"responsiveness",    "pages",         "profilerOverhead", "profilingLog",
		"nativeAllocations", "jsAllocations", "jsTracer",         "nativeSymbols",
		"nativeSymbol",      "content",       "positionTicks",    NULL,
	};
	CLEANUP(json_document_free) struct json_document document;

	input_consume(in, input_bom_len(in->text.data, in->text.len));
	TRY(json_read(in, unused_keys, &document));
	if (speedscope_recognise(document.root))
		return speedscope_read(in, document.root, profile);
	if (cpuprofile_recognise(document.root))
		return cpuprofile_read(in, document.root, profile);
	if (firefox_recognise(document.root))
		return firefox_read(in, document.root, profile);
	return other_json_error(document.root);
}

/* They are asked in this order, so the one that accepts the most comes last. `head` is the start, after
 * gunzip. */
static const struct {
	bool (*recognise)(const char *head, size_t len);
	profile_reader *read;
} readers[] = {
	{ json_starts_object, read_json },     { pprof_recognise, pprof_read },
	{ bpftrace_recognise, bpftrace_read }, /* it can print frames as perf does */
	{ bcc_recognise, bcc_read },           { perf_script_recognise, perf_script_read },
	{ folded_recognise, folded_read },
};

static profile_reader *recognise(const struct buffer *head)
{
	for (size_t i = 0; i < ARRAY_LEN(readers); i++)
		if (readers[i].recognise(buffer_text(head), head->len))
			return readers[i].read;
	return NULL;
}

static struct error *read_with(profile_reader *read, struct input *in, size_t max_samples,
			       struct profile **loaded)
{
	CLEANUP(profile_free_indirect) struct profile *profile = profile_new();

	if (!read)
		return unknown_file_error();
	profile->max_samples = max_samples;
	TRY(read(in, profile));
	*loaded = TAKE(profile);
	return NULL;
}

static struct error *read_any(struct input *in, size_t max_samples, struct profile **loaded)
{
	struct error *other = other_file_error(&in->text);
	const char *head = buffer_text(&in->text);
	size_t first_len = strcspn(head, "\r\n"), blank_at;
	bool starts_as_folded =
		folded_ends_in_number(head, first_len, &blank_at) && memchr(head, ';', first_len);
	/*
	 * Folded stacks can start with any magic number, so the magic number is used only to explain a
	 * failure.
	 */
	struct error *error = read_with(other ? folded_read : recognise(&in->text), in, max_samples, loaded);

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

struct error *format_load(const char *path, size_t max_samples, struct profile **profile,
			  struct buffer *warnings)
{
	CLEANUP(input_close) struct input in;
	struct error *error = input_open(&in, path);

	in.warnings = warnings;
	return locate(&in, error ? error : read_any(&in, max_samples, profile));
}

struct error *format_load_memory(const void *bytes, size_t size, struct profile **profile)
{
	CLEANUP(input_close) struct input in;
	struct error *error = input_open_memory(&in, bytes, size);

	return locate(&in, error ? error : read_any(&in, SIZE_MAX, profile));
}
