/* ebprof report: reads profiles, merges them, filters them and writes them. */
#include "cli/command.h"

#include "cli/debug_options.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/report_inputs.h"
#include "cli/view_options.h"
#include "profile/merge.h"
#include "reports/readable.h"

#define MAX_SHOWN_SAMPLES 1000000 /* as many as a recording keeps */

struct report {
	struct outputs outputs;
	struct view view;
	struct debug_options debug;
	size_t max_samples_plus_one; /* 0 for no limit */
	window_list windows;
};

static struct error *load(struct report *report, const struct arguments *arguments, struct profile **sum)
{
	struct report_inputs inputs = { arguments->operands.items, arguments->operands.len, .usage = "report",
					.view = &report->view };
	struct symbol_settings symbols = { .wants_inlined = true, .wants_lines = true };

	VEC_EACH(request, &report->outputs.requests) {
		if (request->format->sample_times != TIMES_UNUSED && !report->view.collapse)
			inputs.max_samples = MAX(
				inputs.max_samples,
				request->format->sample_times == TIMES_KEPT ? SIZE_MAX : MAX_SHOWN_SAMPLES);
		if (request->format == format_named("timeline"))
			inputs.windows = &report->windows;
	}
	if (report->max_samples_plus_one && inputs.max_samples)
		inputs.max_samples = report->max_samples_plus_one - 1;
	if (report->view.has_time)
		inputs.max_samples = SIZE_MAX;
	TRY(debug_options_apply(&report->debug, &symbols));
	if (debug_options_are_given(&report->debug))
		inputs.debug_files = saved_files_new(&symbols);

	struct error *error = report_inputs_load(&inputs, sum);

	saved_files_free(inputs.debug_files);
	return error;
}

/* The range is cut before the timeline is shortened, so that --max-samples counts from its start. */
static struct error *apply_time_range(struct report *report, struct profile **profile)
{
	struct view offsets = view_with_offsets(&report->view, *profile);
	struct view range = {
		.has_time = true, .from_ns = offsets.from_ns, .to_ns = offsets.to_ns, .keep_dispatch = true
	};

	if (!report->view.has_time)
		return NULL;
	if ((offsets.from_clock.is_given || offsets.to_clock.is_given) &&
	    (range.from_ns >= (*profile)->duration_ns || !range.to_ns))
		return error_hint(
			error_new("the profile is from %s to %s, which is outside --time",
				  readable_date((*profile)->start_unix_ns).text,
				  readable_date((*profile)->start_unix_ns + (*profile)->duration_ns).text),
			"1:30 is a clock time; for a time since the start, write 1m30s");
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
	TRY(view_check(&report->view, *profile));
	if (!profile_weight_count(*profile) && !report->view.value)
		message_warning("the profile has no samples");
	return apply_time_range(report, profile);
}

static char *suggest_next_command(const struct arguments *arguments)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";
	const char *path = arguments->operands.len == 1 ? arguments->operands.items[0]
			   : arguments->operands.len    ? "PROFILE..."
			   : report_inputs_is_piped()   ? "-"
							: SAVED_PROFILE;
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	if (!strcmp(path, "-") || strchr(path, '\''))
		return xstrdup("ebprof report -o flame.html PROFILE");
	return xasprintf("ebprof report -o flame.html %s%s%s", quote, path, quote);
}

static int run(void *settings, const struct arguments *arguments)
{
	struct report *report = settings;
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;
	AUTO_FREE char *next_command = suggest_next_command(arguments);
	struct error *error = prepare(report, arguments, &profile);
	struct output_job job = { .profile = profile,
				  .view = &report->view,
				  .next_command = next_command,
				  .windows = &report->windows };
	int status = error ? message_error(error) : outputs_write(&report->outputs, &job);

	windows_free(&report->windows);
	return status;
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
	{ &debug_file_options, offsetof(struct report, debug) },
	{ &timeline_options, offsetof(struct report, max_samples_plus_one) },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[OPTIONS] [PROFILE|FOLDER...]",
	.summary = "read, merge, filter and convert saved profiles",
	.description = "Reads Firefox Profiler JSON, folded stacks, pprof, .cpuprofile, speedscope's\n"
		       "JSON, or the text of perf script, bpftrace or bcc, gzipped or not. Several\n"
		       "profiles are merged, and - is standard input. With no PROFILE, it reads what is\n"
		       "piped in, or else " SAVED_PROFILE ". Without -o or -f, it prints the summary.\n"
		       "\n"
		       "  ebprof report ebprof.json.gz -o flame.html\n"
		       "  ebprof report ebprof.json.gz --focus handle_request -f tree\n"
		       "  ebprof report ebprof.json.gz --time 12,14 --group-by process,thread\n"
		       "  ebprof report window-*.json.gz --collapse -o day.json.gz\n"
		       "  ebprof report /var/lib/ebprof -f timeline\n",
	.options = uses,
	.settings_size = sizeof(struct report),
	.writes_all_formats = true,
	.takes_operands = true,
	.run = run,
};
