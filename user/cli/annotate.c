/* ebprof annotate: the source lines or the instructions of one function. */
#include "cli/command.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/debug_options.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/report_inputs.h"
#include "cli/view_options.h"
#include "reports/annotate/annotate.h"

#define MIN_WIDTH 40

struct annotate {
	bool shows_instructions;
	directory_list source_dirs;
	struct debug_options debug;
	struct view view;
};

static struct error *check(const struct annotate *annotate, const struct arguments *arguments)
{
	const struct view *view = &annotate->view;

	if (!arguments->operands.len || !*arguments->operands.items[0])
		return error_hint(error_usage("no function is named"),
				  "usage: ebprof annotate FUNCTION [PROFILE...]");
	if (view->invert || view->has_group_by || view->has_min_percent || view->own.len)
		return error_usage("--invert, --group-by, --min and --own do not apply to annotate");
	return NULL;
}

static struct error *load(struct annotate *annotate, const struct arguments *arguments,
			  struct saved_files *files, struct profile **part)
{
	CLEANUP(profile_free_indirect) struct profile *whole = NULL;
	struct report_inputs inputs = {
		arguments->operands.items + 1,
		arguments->operands.len - 1,
		.usage = "annotate FUNCTION",
		.max_samples = annotate->view.has_time ? SIZE_MAX : 0,
		.view = &annotate->view,
		.debug_files = debug_options_are_given(&annotate->debug) ? files : NULL
	};

	TRY(report_inputs_load(&inputs, &whole));
	TRY(view_check(&annotate->view, whole));
	*part = view_filter(whole, &annotate->view);
	outputs_warn_of_losses(whole, *part, &annotate->view);
	return NULL;
}

static size_t terminal_width(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_col ? MAX(size.ws_col, MIN_WIDTH) : 0;
}

static struct error *show(struct annotate *annotate, const struct arguments *arguments,
			  struct saved_files *files)
{
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(output_abandon) struct output out = { 0 };
	struct annotate_options options = {
		.function = arguments->operands.items[0],
		.shows_instructions = annotate->shows_instructions,
		.source_dirs = annotate->source_dirs.items,
		.source_dir_count = annotate->source_dirs.len,
		.files = files,
		.width = terminal_width(),
	};

	TRY(load(annotate, arguments, files, &profile));
	TRY(annotate_write(profile, &options, &text));
	TRY(output_open(&out, "-", false));
	output_write(&out, text.data, text.len);

	struct error *error = output_commit(&out);

	/* A pager that was closed early. */
	if (error && error->code == EPIPE)
		error_free(TAKE(error));
	return error;
}

static int run(void *settings, const struct arguments *arguments)
{
	struct annotate *annotate = settings;
	struct symbol_settings symbols = { .wants_inlined = true, .wants_lines = true };
	struct error *error = check(annotate, arguments) ?: debug_options_apply(&annotate->debug, &symbols);

	if (error)
		return message_error(error);

	struct saved_files *files = saved_files_new(&symbols);

	error = show(annotate, arguments, files);
	saved_files_free(files);
	return message_error(error);
}

static void release(void *settings)
{
	struct annotate *annotate = settings;

	VEC_FREE(&annotate->source_dirs);
}

static const struct option_spec specs[] = {
	{ "asm", 0, NULL, "show the instructions, through objdump", option_flag,
	  .offset = offsetof(struct annotate, shows_instructions), .is_common = true },
	{ "source-dir", 0, "DIR", "look for source files here first (can be repeated)", option_directory,
	  .offset = offsetof(struct annotate, source_dirs), .is_common = true },
	{ 0 },
};

static const struct option_group listing_options = { "Listing", specs, release };

static const struct option_use uses[] = {
	{ &listing_options, 0 },
	{ &debug_file_options, offsetof(struct annotate, debug) },
	{ &selection_options, offsetof(struct annotate, view) },
	{ &view_options, offsetof(struct annotate, view) },
	{ 0 },
};

const struct command annotate_command = {
	.name = "annotate",
	.usage = "[OPTIONS] FUNCTION [PROFILE...]",
	.summary = "show which lines of a function take its time",
	.description =
		"Shows the source lines of FUNCTION with their shares. Its class or package may\n"
		"be left out. With no PROFILE, it reads what is piped in, or else\n" SAVED_PROFILE ".\n"
		"\n"
		"  ebprof annotate parse_request\n"
		"  ebprof annotate parse_request --asm\n"
		"  ebprof annotate Cart.total web.json.gz --source-dir ~/src/shop\n",
	.options = uses,
	.settings_size = sizeof(struct annotate),
	.takes_operands = true,
	.run = run,
};
