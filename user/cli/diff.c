/* ebprof diff: what changed between two profiles, or two sets of them. */
#include "cli/command.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "reports/call_tree.h"
#include "reports/diff_table.h"
#include "reports/flame/flame.h"
#include "reports/readable.h"

#define FILE_WIDTH 120

struct diff_settings {
	struct outputs outputs;
	struct view view;
	size_t before_count_plus_one; /* 0 without --vs */
	bool per_second;
	bool has_limit;
	double limit_percent;
};

struct comparison {
	VEC(struct profile *) runs;
	struct diff_input input;
	struct profile_diff diff;
	char *names[2];
};

static void comparison_free(struct comparison *comparison)
{
	VEC_EACH(run, &comparison->runs)
		profile_free(*run);
	VEC_FREE(&comparison->runs);
	profile_diff_free(&comparison->diff);
	free(comparison->names[0]);
	free(comparison->names[1]);
}

static bool is_format(const struct output_request *request, const char *name)
{
	return strcmp(request->format->name, name) == 0;
}

static struct error *check_outputs(struct outputs *outputs)
{
	if (!outputs->format)
		outputs->format = format_named("summary");
	if (!outputs->requests.len)
		VEC_PUSH(&outputs->requests, (struct output_request){ .path = "-" });
	TRY(outputs_check(outputs));
	VEC_EACH(request, &outputs->requests) {
		if (!is_format(request, "summary") && !is_format(request, "svg") &&
		    !is_format(request, "html"))
			return error_hint(
				error_usage("a diff cannot be written as %s", request->format->name),
				"name a .txt, .svg or .html file");
	}
	return NULL;
}

static struct error *load_run(const char *path, const struct view *view, struct comparison *comparison)
{
	CLEANUP(profile_free_indirect) struct profile *whole = NULL;

	TRY(format_load(path, &whole));
	TRY(error_wrap(view_check_time(view, whole), "%s", path));
	if (!profile_weight_count(whole))
		message_warning("%s has no samples", path);
	if (whole->stats.lost > whole->stats.samples / 100)
		message_warning("%s lost %s samples, so its costs are too low", path,
				readable_count((double)whole->stats.lost).text);
	if (!view_has_filters(view, whole)) {
		VEC_PUSH(&comparison->runs, TAKE(whole));
		return NULL;
	}
	VEC_PUSH(&comparison->runs, view_filter(whole, view));
	outputs_warn_of_losses(whole, VEC_LAST(&comparison->runs), view);
	return NULL;
}

static char *name_side(char *const *paths, size_t count)
{
	return count == 1 ? xstrdup(paths[0]) : xasprintf("%s ... %s", paths[0], paths[count - 1]);
}

static void warn_of_unknown_rates(const struct comparison *comparison)
{
	size_t with_rate = 0;

	VEC_EACH(run, &comparison->runs)
		with_rate += profile_ns_per_weight(*run) > 0;
	if (with_rate && with_rate < comparison->runs.len)
		message_warning(
			"some inputs do not state their sampling rate; assuming the same rate as the others");
}

static struct error *compare(const struct diff_settings *settings, const struct arguments *arguments,
			     struct comparison *comparison)
{
	size_t count = arguments->operands.len;
	size_t before = settings->before_count_plus_one ? settings->before_count_plus_one - 1 : 1;

	if (settings->before_count_plus_one ? before == 0 || before == count : count != 2)
		return error_hint(
			error_usage("diff needs one profile for each side, or --vs between the sides"),
			"usage: ebprof diff BEFORE AFTER, or ebprof diff A1 A2 A3 --vs B1 B2 B3");
	VEC_EACH(path, &arguments->operands)
		TRY(load_run(*path, &settings->view, comparison));
	comparison->names[0] = name_side(arguments->operands.items, before);
	comparison->names[1] = name_side(arguments->operands.items + before, count - before);
	comparison->input = (struct diff_input){ (const struct profile *const *)comparison->runs.items,
						 before, count, settings->per_second };
	TRY(profile_diff_compute(&comparison->diff, &comparison->input));
	warn_of_unknown_rates(comparison);
	return NULL;
}

/* The program's name is left out unless asked for: the two builds often have different ones. */
static void write_flame(struct comparison *comparison, const struct view *view, bool is_page,
			struct output *out)
{
	CLEANUP(diff_tree_free) struct diff_tree tree = { 0 };
	AUTO_FREE char *title = xasprintf("From %s to %s", comparison->names[0], comparison->names[1]);
	struct view shape = *view;

	shape.key_count = view->has_group_by ? view->key_count : 0;
	shape.has_group_by = true;
	diff_tree_build(&tree, &comparison->diff, &comparison->input, &shape,
			is_page ? flame_html_request(view) : flame_svg_request(view));

	struct flame flame = { &tree.shaped, tree.changes.items, view, title };

	(is_page ? flame_write_html : flame_write_svg)(&flame, out);
}

static struct error *write_one(struct comparison *comparison, const struct view *view,
			       const struct output_request *request)
{
	CLEANUP(output_abandon) struct output out = { 0 };
	struct winsize screen = { 0 };

	if (strcmp(request->path, "-") == 0)
		ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);

	struct diff_table_options table = {
		.names = { comparison->names[0], comparison->names[1] },
		.width = screen.ws_col ?: FILE_WIDTH,
		.min_percent = call_tree_min_percent(view),
	};

	TRY(output_open(&out, request->path, text_ends_with(request->path, ".gz")));
	if (is_format(request, "summary"))
		diff_table_write(&comparison->diff, &table, &out);
	else
		write_flame(comparison, view, is_format(request, "html"), &out);
	return output_commit(&out);
}

static struct error *check_limit(const struct diff_settings *settings, const struct profile_diff *diff)
{
	double percent = 100 * profile_diff_worst_increase(diff);

	if (!settings->has_limit || percent <= settings->limit_percent)
		return NULL;
	if (isinf(percent))
		return error_new("the cost rose from zero, which is above any --fail-above limit");
	return error_new("an increase of %.1f%% of BEFORE's total is above the limit of %g%%", percent,
			 settings->limit_percent);
}

static int run(void *untyped, const struct arguments *arguments)
{
	struct diff_settings *settings = untyped;
	CLEANUP(comparison_free) struct comparison comparison = { 0 };
	struct error *error = check_outputs(&settings->outputs) ?: compare(settings, arguments, &comparison);
	int status = STATUS_OK;

	if (error)
		return message_error(error);
	VEC_EACH(request, &settings->outputs.requests)
		status = message_error(write_one(&comparison, &settings->view, request)) ?: status;
	return message_error(check_limit(settings, &comparison.diff)) ?: status;
}

static struct error *parse_limit(void *field, const char *text)
{
	struct diff_settings *settings = field;

	settings->has_limit = true;
	return option_percent(&settings->limit_percent, text);
}

static const struct option_spec specs[] = {
	{ "vs", 0, NULL, "separates the BEFORE profiles from the AFTER profiles",
	  .offset = offsetof(struct diff_settings, before_count_plus_one), .is_common = true,
	  .splits_operands = true },
	{ "fail-above", 0, "PERCENT",
	  "exit with status 1 if a significant increase is more than this share of the BEFORE total",
	  .parse = parse_limit, .is_common = true },
	{ "per-second", 0, NULL, "compare costs per second, for recordings of different lengths",
	  .parse = option_flag, .offset = offsetof(struct diff_settings, per_second), .is_common = true },
	{ 0 },
};

static const struct option_group comparison_options = { "Comparison", specs, NULL };

static const struct option_use uses[] = {
	{ &comparison_options, 0 },
	{ &output_options, offsetof(struct diff_settings, outputs) },
	{ &selection_options, offsetof(struct diff_settings, view) },
	{ &view_options, offsetof(struct diff_settings, view) },
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.usage = "[OPTIONS] BEFORE AFTER | BEFORE... --vs AFTER...",
	.summary = "compare profiles, and tell real changes from noise",
	.description = "Compares the absolute cost of each function, and says whether each change is\n"
		       "larger than the noise. It writes a table (the summary format) or a differential\n"
		       "flame graph (svg or html), and no other format.\n"
		       "\n"
		       "  ebprof diff before.json.gz after.json.gz\n"
		       "  ebprof diff before.json.gz after.json.gz -o diff.html\n"
		       "  ebprof diff old-*.json.gz --vs new-*.json.gz --fail-above 2\n",
	.options = uses,
	.settings_size = sizeof(struct diff_settings),
	.takes_operands = true,
	.run = run,
};
