/* ebprof diff: what changed between two profiles, or two sets of them. */
#include "cli/command.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/report_inputs.h"
#include "cli/view_options.h"
#include "profile/diff/diff.h"
#include "reports/call_tree.h"
#include "reports/diff_report.h"
#include "reports/flame/flame.h"
#include "reports/readable.h"

#define FILE_WIDTH 120
#define MAX_FAIL_STATUS 125 /* shells use those above */

struct diff_settings {
	struct outputs outputs;
	struct view view;
	size_t before_count_plus_one; /* 0 without --vs */
	bool per_second;
	bool has_limit;
	double limit_percent;
	uint64_t fail_status; /* 0 for the default */
	bool fails_inconclusive;
	VEC(double) operations;
};

struct comparison {
	VEC(struct profile *) runs;
	struct diff_input input;
	struct profile_diff diff;
	struct diff_report report;
	char *names[2];
};

static void comparison_free(struct comparison *comparison)
{
	VEC_EACH(run, &comparison->runs)
		profile_free(*run);
	VEC_FREE(&comparison->runs);
	diff_report_free(&comparison->report);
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
	if (!outputs->requests.len)
		VEC_PUSH(&outputs->requests, (struct output_request){ .path = "-" });
	VEC_EACH(request, &outputs->requests)
		if (!outputs->format && !format_of_path(request->path))
			request->format = format_named("summary");
	TRY(outputs_check(outputs));
	VEC_EACH(request, &outputs->requests) {
		/* A diff is no profile, so here .json can only mean one thing. */
		if (is_format(request, "firefox") && format_of_path(request->path) == request->format)
			request->format = format_named("summary-json");
		if (!is_format(request, "summary") && !is_format(request, "summary-json") &&
		    !is_format(request, "markdown") && !is_format(request, "svg") &&
		    !is_format(request, "html"))
			return error_hint(
				error_usage("a diff cannot be written as %s", request->format->name),
				"name a .txt, .md, .json, .svg or .html file");
	}
	return NULL;
}

static struct error *load_run(const char *path, const struct view *view, struct comparison *comparison)
{
	CLEANUP(profile_free_indirect) struct profile *whole = NULL;

	TRY(report_inputs_read(path, SIZE_MAX, &whole));
	TRY(error_wrap(view_check(view, whole), "%s", path));
	if (!profile_weight_count(whole) && !view->value)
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

static bool leaves_out_cost(const struct view *view)
{
	return view_narrows_target(view) || view->focus.len || view->only.len || view->ignore.len;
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
						 before,
						 count,
						 settings->per_second,
						 settings->operations.items,
						 leaves_out_cost(&settings->view) };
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

	TRY(output_open(&out, request->path, text_ends_with(request->path, ".gz")));
	if (is_format(request, "summary"))
		diff_write_text(&comparison->report, screen.ws_col ?: FILE_WIDTH, &out);
	else if (is_format(request, "markdown"))
		diff_write_markdown(&comparison->report, &out);
	else if (is_format(request, "summary-json"))
		diff_write_json(&comparison->report, &out);
	else
		write_flame(comparison, view, is_format(request, "html"), &out);
	return output_commit(&out);
}

static struct error *describe_increase(const struct diff_gate *gate, double limit_percent)
{
	if (isinf(gate->increase))
		return error_new("the cost rose from zero, which is above any --fail-above limit");
	return error_new("an increase of %.1f%% of BEFORE's %s is above the limit of %g%%",
			 100 * gate->increase, gate->increase_is_elapsed ? "elapsed time" : "total",
			 limit_percent);
}

/* Prints why the gate did not pass, and returns the exit status. */
static int close_gate(const struct diff_settings *settings, const struct diff_gate *gate)
{
	if (!settings->has_limit || gate->result == GATE_PASS ||
	    (gate->result == GATE_INCONCLUSIVE && !settings->fails_inconclusive))
		return STATUS_OK;
	if (gate->result == GATE_EMPTY)
		return message_error(
			error_hint(error_new("--fail-above has nothing to compare: a side has no samples"),
				   "check the filters, and that the recorded program did its work"));
	message_error(gate->result == GATE_FAIL
			      ? describe_increase(gate, settings->limit_percent)
			      : error_hint(error_new("the noise is too large to rule out an increase of %g%%",
						     settings->limit_percent),
					   "record more runs, or longer ones"));
	return (int)settings->fail_status ?: STATUS_FAILED;
}

static struct error *check_settings(struct diff_settings *settings, size_t profiles)
{
	if (!settings->has_limit && (settings->fail_status || settings->fails_inconclusive))
		return error_hint(error_usage("%s needs a limit", settings->fail_status
									  ? "--fail-status"
									  : "--fail-inconclusive"),
				  "add --fail-above PERCENT");
	if (settings->operations.len && settings->per_second)
		return error_hint(error_usage("--operations cannot be used with --per-second"), "choose one");
	if (settings->operations.len && settings->operations.len != profiles)
		return error_hint(error_usage("--operations needs %zu counts, not %zu", profiles,
					      settings->operations.len),
				  "give one for each profile, in the same order, with commas between them");
	return check_outputs(&settings->outputs);
}

static int run(void *untyped, const struct arguments *arguments)
{
	struct diff_settings *settings = untyped;
	CLEANUP(comparison_free) struct comparison comparison = { 0 };
	struct error *error = check_settings(settings, arguments->operands.len)
				      ?: compare(settings, arguments, &comparison);
	int status = STATUS_OK;

	if (error)
		return message_error(error);
	diff_report_build(&comparison.report, &comparison.diff,
			  &(struct diff_report_options){ { comparison.names[0], comparison.names[1] },
							 call_tree_min_percent(&settings->view),
							 settings->has_limit,
							 settings->limit_percent });
	VEC_EACH(request, &settings->outputs.requests)
		status = message_error(write_one(&comparison, &settings->view, request)) ?: status;
	return close_gate(settings, &comparison.report.gate) ?: status;
}

static struct error *parse_status(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, MAX_FAIL_STATUS, field);
}

static struct error *parse_operations(void *field, const char *text)
{
	struct diff_settings *settings = field;
	AUTO_FREE char *copy = xstrdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		uint64_t count;

		TRY(text_parse_unsigned(word, 1, INT64_MAX, &count));
		VEC_PUSH(&settings->operations, (double)count);
	}
	return NULL;
}

static void release(void *field)
{
	struct diff_settings *settings = field;

	VEC_FREE(&settings->operations);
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
	{ "fail-status", 0, "N", "exit with N, not 1, when --fail-above fails; errors keep 1 and 2",
	  .parse = parse_status, .offset = offsetof(struct diff_settings, fail_status), .is_common = true },
	{ "fail-inconclusive", 0, NULL, "also fail if the noise could hide an increase above --fail-above",
	  .parse = option_flag, .offset = offsetof(struct diff_settings, fails_inconclusive),
	  .is_common = true },
	{ "operations", 0, "N,N...", "compare costs per operation, given how many each profile covers",
	  .parse = parse_operations, .is_common = true },
	{ "per-second", 0, NULL, "compare costs per second, for recordings of different lengths",
	  .parse = option_flag, .offset = offsetof(struct diff_settings, per_second), .is_common = true },
	{ 0 },
};

static const struct option_group comparison_options = { "Comparison", specs, release };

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
		       "larger than the noise. It writes a table (summary, markdown or summary-json) or\n"
		       "a differential flame graph (svg or html), and no other format.\n"
		       "\n"
		       "  ebprof diff before.json.gz after.json.gz\n"
		       "  ebprof diff before.json.gz after.json.gz -o diff.html\n"
		       "  ebprof diff old-*.json.gz --vs new-*.json.gz --fail-above 2\n",
	.options = uses,
	.settings_size = sizeof(struct diff_settings),
	.takes_operands = true,
	.run = run,
};
