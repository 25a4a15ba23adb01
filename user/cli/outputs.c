/* Chooses the format of each output, and writes them all. */
#include "cli/outputs.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/messages.h"
#include "io/output_file.h"

#define DEFAULT_TERMINAL_WIDTH 80

static struct error *hint_formats(struct error *error, const char *lead)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++) {
		buffer_printf(&names, "%s%s", i ? ", " : "", format->name);
		if (format->extensions[0])
			buffer_printf(&names, " (%s%s)", format->extensions[0],
				      format->is_binary ? ".gz" : "");
	}
	return error_hint(error, "%s %s", lead, buffer_text(&names));
}

static struct error *parse_output(void *field, const char *text)
{
	struct outputs *outputs = field;
	const char *path;

	TRY(option_text(&path, text));
	VEC_EACH(request, &outputs->requests)
		if (!strcmp(request->path, path))
			return error_usage("%s is given twice", path);
	VEC_PUSH(&outputs->requests, (struct output_request){ .path = path });
	return NULL;
}

static struct error *parse_format(void *field, const char *text)
{
	struct outputs *outputs = field;

	outputs->format = format_named(text);
	return outputs->format ? NULL
			       : hint_formats(error_usage("unknown format '%s'", text), "the formats are");
}

static void release(void *field)
{
	struct outputs *outputs = field;

	VEC_FREE(&outputs->requests);
}

static const struct option_spec specs[] = {
	{ "output", 'o', "FILE",
	  "write this file, or - for standard output; the extension chooses the format (can be repeated)",
	  .parse = parse_output, .is_common = true },
	{ "format", 'f', "FORMAT", "use this format where no extension chooses one", .parse = parse_format,
	  .is_common = true },
	{ 0 },
};

const struct option_group output_options = { "Output", specs, release };

bool outputs_is_terminal(const char *path)
{
	return isatty(output_descriptor(path));
}

/* A .json file is a profile, unless -f asks for the summary's JSON and no other output can take that. */
static void place_summary_json(struct outputs *outputs)
{
	struct output_request *last = NULL;

	if (outputs->format != format_named("summary-json"))
		return;
	VEC_EACH(request, &outputs->requests) {
		if (request->format == outputs->format)
			return;
		if (request->format == format_named("firefox") && text_ends_with(request->path, ".json"))
			last = request;
	}
	if (last)
		last->format = outputs->format;
}

/* Scripts give -f to write text to a .md file, so there the flag comes first. */
static const struct format *format_by_extension(const struct outputs *outputs, const char *path)
{
	const struct format *format = format_of_path(path);

	return format == format_named("markdown") && outputs->format &&
			       outputs->format != format_named("summary-json")
		       ? NULL
		       : format;
}

struct error *outputs_check(struct outputs *outputs)
{
	VEC_EACH(request, &outputs->requests) {
		TRY(output_check(request->path));
		if (!request->format)
			request->format = format_by_extension(outputs, request->path);
		if (!request->format)
			request->format = outputs->format;
		if (!request->format && output_is_stream(request->path))
			request->format = format_named("folded");
		if (!request->format)
			return hint_formats(
				error_usage("cannot tell the format of %s from its name", request->path),
				"add an extension, or use -f; the formats are");
		if (request->format->is_binary && outputs_is_terminal(request->path))
			return error_hint(
				error_usage("%s is a binary format, and cannot be written to a terminal",
					    request->format->name),
				"name a file with -o, or redirect the output");
	}
	place_summary_json(outputs);
	return NULL;
}

bool outputs_need_timeline(const struct outputs *outputs)
{
	VEC_EACH(request, &outputs->requests)
		if (request->format->sample_times != TIMES_UNUSED)
			return true;
	return false;
}

static void fit_to_terminal(struct write_options *options, int fd)
{
	const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
	struct winsize size = { 0 };

	ioctl(fd, TIOCGWINSZ, &size);
	options->width = size.ws_col ? size.ws_col : DEFAULT_TERMINAL_WIDTH;
	options->colour = !(no_colour && *no_colour) && kind && strcmp(kind, "dumb") != 0;
}

/* Filtered profiles, each made when first needed. */
struct filtered {
	struct profile *by_keep_dispatch[2];
	bool has_warned;
};

void outputs_warn_of_losses(const struct profile *whole, const struct profile *part, const struct view *view)
{
	unsigned long long untimed = 0;

	VEC_EACH(total, &whole->totals)
		untimed += total->count;
	if (view->has_time && untimed)
		message_warning("--time leaves out %llu samples that have no times", untimed);
	if (profile_weight_count(whole) && !profile_weight_count(part))
		message_warning("no samples match the filters");
}

static const struct profile *filter(struct filtered *filtered, const struct profile *whole,
				    const struct view *view)
{
	struct profile **part = &filtered->by_keep_dispatch[view->keep_dispatch];

	if (!view_has_filters(view, whole))
		return whole;
	if (!*part)
		*part = view_filter(whole, view);
	if (!filtered->has_warned)
		outputs_warn_of_losses(whole, *part, view);
	filtered->has_warned = true;
	return *part;
}

static struct error *write_one(const struct output_request *request, const char *path,
			       const struct output_job *job, struct write_options options,
			       struct filtered *filtered)
{
	struct view view = request->ignores_view || !job->view ? (struct view){ 0 } : *job->view;
	const struct profile *profile = job->profile;

	options.view = &view;
	view.keep_dispatch |= request->format->sample_times == TIMES_KEPT;
	if (!request->ignores_view)
		profile = filter(filtered, profile, &view);
	if (outputs_is_terminal(path))
		fit_to_terminal(&options, output_descriptor(path));
	return format_save(request->format, profile, &options, path);
}

int outputs_write(const struct outputs *outputs, const struct output_job *job)
{
	struct filtered filtered = { 0 };
	int status = STATUS_OK;

	for (size_t i = 0; i < outputs->requests.len; i++) {
		const struct output_request *request = &outputs->requests.items[i];
		struct output_place *place = job->places ? &job->places[i] : NULL;
		struct write_options options = { .next_command =
							 status == STATUS_OK ? job->next_command : NULL,
						 .previous_name = place ? place->previous_name : NULL,
						 .windows = job->windows };

		if (place && !place->path)
			continue;

		struct error *error =
			write_one(request, place ? place->path : request->path, job, options, &filtered);

		if (place)
			place->is_written = !error;
		if (error && error->code == EPIPE)
			error_hint(error, "the program that was reading it closed the pipe");
		if (message_error(error))
			status = STATUS_FAILED;
	}
	profile_free(filtered.by_keep_dispatch[false]);
	profile_free(filtered.by_keep_dispatch[true]);
	return status;
}
