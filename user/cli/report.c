/* ebprof report: reads profiles, merges them, filters them and writes them. */
#include "cli/command.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "profile/merge.h"
#include "reports/readable.h"

#define SAVED_PROFILE "ebprof.json.gz"
#define MIN_OVERLAP_DIVISOR 100 /* less comes from adjustments of the clock between windows */

struct report {
	struct outputs outputs;
	struct view view;
	size_t max_samples_plus_one; /* 0 for no limit */
};

/* With no operand: what is piped in, else what the last recording saved here. */
static struct error *choose_default_input(const char **path)
{
	struct stat status;

	if (!fstat(STDIN_FILENO, &status) && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode)))
		*path = "-";
	else if (!access(SAVED_PROFILE, F_OK))
		*path = SAVED_PROFILE;
	else
		return error_hint(error_usage("no profile is named, and there is no " SAVED_PROFILE " here"),
				  "usage: ebprof report PROFILE...");
	return NULL;
}

static struct error *add_input(const char *path, size_t max_samples, struct merger *merger)
{
	const struct profile *sum = merger->sum;
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;

	TRY(format_load_limited(path, max_samples, &profile));
	if (profile->unit == UNIT_SAMPLES && sum->unit == UNIT_SAMPLES && profile_weight_count(profile) &&
	    profile_weight_count(sum) && !profile->period_ns != !sum->period_ns)
		message_warning(
			"%s: some inputs do not state their sampling rate; assuming the same rate as the others",
			path);
	return error_wrap(merger_add(merger, profile), "%s", path);
}

static void warn_of_merge(const struct merger *merger)
{
	const struct profile *sum = merger->sum;

	VEC_EACH(type, &merger->dropped_values)
		message_warning("the value %.200s is left out, because some inputs lack it",
				profile_text(sum, *type));
	if (merger->repeated_ns > profile_recorded_ns(sum) / MIN_OVERLAP_DIVISOR)
		message_warning("some inputs recorded the same process at the same time, so %s count twice",
				readable_time((double)merger->repeated_ns / NS_PER_SECOND).text);
	if (merger->has_input_without_duration && sum->duration_ns)
		message_warning("some inputs do not state their duration, so the sum has no rates");
	if (merger->has_unclear_kind)
		message_warning(
			"some inputs do not say whether they are wall time or off-CPU time; assuming %s",
			merger->measure);
}

static struct error *load(const struct report *report, const struct arguments *arguments,
			  struct profile **sum)
{
	size_t max_samples = report->max_samples_plus_one ? report->max_samples_plus_one - 1 : SIZE_MAX;
	const char *path = arguments->operands.len ? arguments->operands.items[0] : NULL;
	CLEANUP(merger_free) struct merger merger = { 0 };

	if (report->view.has_time)
		max_samples = SIZE_MAX;
	else if (report->view.collapse || !outputs_need_timeline(&report->outputs))
		max_samples = 0;
	if (!path)
		TRY(choose_default_input(&path));
	TRY(format_load_limited(path, max_samples, sum));
	if (arguments->operands.len < 2)
		return NULL;
	merger_init(&merger, *sum);
	for (size_t i = 1; i < arguments->operands.len; i++)
		TRY(add_input(arguments->operands.items[i], max_samples, &merger));
	merger_finish(&merger);
	warn_of_merge(&merger);
	return NULL;
}

/* The range is cut before the timeline is shortened, so that --max-samples counts from its start. */
static struct error *apply_time_range(struct report *report, struct profile **profile)
{
	struct view range = { .has_time = true,
			      .from_ns = report->view.from_ns,
			      .to_ns = report->view.to_ns,
			      .keep_dispatch = true };

	if (!report->view.has_time)
		return NULL;
	if (!(*profile)->samples.len && (*profile)->totals.len)
		return error_hint(error_new("--time needs sample times, and this profile has none"),
				  "folded stacks, pprof and collapsed profiles do not store sample times");
	if (!report->max_samples_plus_one)
		return NULL;

	CLEANUP(profile_free_indirect) struct profile *part = view_filter(*profile, &range);

	outputs_warn_of_losses(*profile, part, &range);
	profile_free(*profile);
	*profile = profile_new();
	(*profile)->max_samples = report->max_samples_plus_one - 1;
	report->view.has_time = false;
	return profile_merge(*profile, part);
}

static struct error *prepare(struct report *report, const struct arguments *arguments,
			     struct profile **profile)
{
	struct outputs *outputs = &report->outputs;

	if (!outputs->requests.len) {
		struct output_request screen = { .path = "-" };

		screen.format = outputs->format ? outputs->format : format_named("summary");
		VEC_PUSH(&outputs->requests, screen);
	}
	TRY(outputs_check(outputs));
	TRY(load(report, arguments, profile));
	if (!profile_weight_count(*profile))
		message_warning("the profile has no samples");
	return apply_time_range(report, profile);
}

static char *suggest_next_command(const struct arguments *arguments)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";
	const char *path = arguments->operands.len == 1 ? arguments->operands.items[0] : "PROFILE...";
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	if (!arguments->operands.len || !strcmp(path, "-") || strchr(path, '\''))
		return xstrdup("ebprof report -o flame.html PROFILE");
	return xasprintf("ebprof report -o flame.html %s%s%s", quote, path, quote);
}

static int run(void *settings, const struct arguments *arguments)
{
	struct report *report = settings;
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;
	AUTO_FREE char *next_command = suggest_next_command(arguments);
	struct error *error = prepare(report, arguments, &profile);
	struct output_job job = { .profile = profile, .view = &report->view, .next_command = next_command };

	return error ? message_error(error) : outputs_write(&report->outputs, &job);
}

static const struct option_spec timeline_specs[] = {
	{ "max-samples", 0, "N",
	  "keep the times of at most N samples; later samples are still counted (default: all)",
	  .parse = option_count_plus_one },
	{ 0 },
};

static const struct option_group timeline_options = { "Timeline", timeline_specs, NULL };

static const struct option_use uses[] = {
	{ &output_options, offsetof(struct report, outputs) },
	{ &selection_options, offsetof(struct report, view) },
	{ &view_options, offsetof(struct report, view) },
	{ &timeline_options, offsetof(struct report, max_samples_plus_one) },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[OPTIONS] [PROFILE...]",
	.summary = "read, merge, filter and convert saved profiles",
	.description = "Reads Firefox Profiler JSON, folded stacks or pprof, gzipped or not. Several\n"
		       "profiles are merged, and - is standard input. With no PROFILE, it reads what is\n"
		       "piped in, or else " SAVED_PROFILE ". Without -o or -f, it prints the summary.\n"
		       "\n"
		       "  ebprof report ebprof.json.gz -o flame.html\n"
		       "  ebprof report ebprof.json.gz --focus handle_request -f tree\n"
		       "  ebprof report ebprof.json.gz --time 12,14 --group-by process,thread\n"
		       "  ebprof report window-*.json.gz --collapse -o day.json.gz\n",
	.options = uses,
	.settings_size = sizeof(struct report),
	.writes_all_formats = true,
	.takes_operands = true,
	.run = run,
};
