#include "cli/report_inputs.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/messages.h"
#include "formats/format.h"
#include "profile/merge.h"
#include "profile/values.h"
#include "reports/readable.h"
#include "symbols/saved/naming.h"

#define MIN_OVERLAP_DIVISOR 100 /* less comes from adjustments of the clock between windows */

struct input_file {
	char *path;
	bool was_listed; /* in a folder, which may hold other files, and from which --keep may delete it */
};

typedef VEC(struct input_file) input_files;

bool report_inputs_is_piped(void)
{
	struct stat status;

	return !fstat(STDIN_FILENO, &status) && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

/* With no operand: what is piped in, else what the last recording saved here. */
static struct error *choose_default_input(const char *usage, const char **path)
{
	if (report_inputs_is_piped())
		*path = "-";
	else if (access(*path, F_OK))
		return error_hint(error_usage("no profile is named, and there is no " SAVED_PROFILE " here"),
				  "usage: ebprof %s PROFILE...", usage);
	return NULL;
}

/* A recording can write each window in several formats, so only the best one that the folder has is read. */
static struct error *list_folder(const char *folder, input_files *files)
{
	static const char *const endings[] = { ".json.gz",   ".json",   ".pb.gz",     ".pprof",     ".pb",
					       ".folded.gz", ".folded", ".collapsed", ".cpuprofile" };
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, versionsort);
	size_t known = files->len, most = 0;

	if (count < 0)
		return error_errno(errno, "cannot list %s", folder);
	for (size_t ending = 0; ending < ARRAY_LEN(endings); ending++) {
		bool is_best = files->len == known;
		size_t found = 0;

		for (int i = 0; i < count; i++) {
			const char *name = entries[i]->d_name;

			if (name[0] == '.' || !text_ends_with(name, endings[ending]))
				continue;
			found++;
			if (is_best)
				VEC_PUSH(files,
					 (struct input_file){
						 xasprintf("%s%s%s", folder,
							   text_ends_with(folder, "/") ? "" : "/", name),
						 true });
		}
		most = MAX(most, found);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	if (most > files->len - known)
		message_warning(
			"%s has more profiles in another format, which are left out; name them to read them",
			folder);
	if (files->len == known)
		return error_hint(error_new("the folder %s has no profiles", folder),
				  "their names must end in .json.gz, .json, .pb.gz, .folded or .cpuprofile");
	return NULL;
}

static struct error *list_files(const struct report_inputs *inputs, input_files *files)
{
	struct stat status;

	for (size_t i = 0; i < MAX(inputs->operand_count, 1); i++) {
		const char *path = inputs->operand_count ? inputs->operands[i] : SAVED_PROFILE;

		if (!inputs->operand_count)
			TRY(choose_default_input(inputs->usage, &path));
		if (strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode))
			TRY(list_folder(path, files));
		else
			VEC_PUSH(files, (struct input_file){ .path = xstrdup(path) });
	}
	return NULL;
}

static void free_files(input_files *files)
{
	VEC_EACH(file, files)
		free(file->path);
	VEC_FREE(files);
}

/* Clock times mean the same in each input, so a day of windows need not be in memory for one minute of it. */
static bool is_outside_range(const struct profile *profile, const struct view *view)
{
	if (!view->from_clock.is_given || !view->to_clock.is_given || !profile->start_unix_ns)
		return false;

	struct view range = view_with_offsets(view, profile);

	return range.from_ns >= profile->duration_ns || !range.to_ns;
}

static void note_window(const struct report_inputs *inputs, const struct profile *profile, const char *path)
{
	struct view view = *inputs->view;

	view.has_time = view.collapse = false;

	CLEANUP(profile_free_indirect) struct profile *part = view_filter(profile, &view);

	windows_add(inputs->windows, part, path);
}

struct error *report_inputs_read(const char *path, size_t max_samples, struct profile **profile)
{
	CLEANUP(buffer_free) struct buffer warnings = { 0 };

	TRY(format_load(path, max_samples, profile, &warnings));
	for (char *rest = warnings.data; rest && *rest;)
		message_warning("%s", strsep(&rest, "\n"));
	return NULL;
}

static struct error *add_input(const struct report_inputs *inputs, const struct input_file *file,
			       struct profile **sum, struct merger *merger, struct naming_result *naming)
{
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;

	struct error *error =
		report_inputs_read(file->path, inputs->windows ? SIZE_MAX : inputs->max_samples, &profile);

	if (error && file->was_listed) {
		message_nonfatal(error_wrap(error, "left out"));
		return NULL;
	}
	TRY(error);

	bool is_outside = is_outside_range(profile, inputs->view);

	if (inputs->debug_files && !is_outside)
		saved_profile_name(&profile, inputs->debug_files, naming);
	/* Whether a window is unusual depends on those outside the range too. */
	if (inputs->windows)
		note_window(inputs, profile, file->path);
	if (is_outside)
		return NULL;
	if (!*sum) {
		*sum = TAKE(profile);
		(*sum)->max_samples = inputs->max_samples;
		merger_init(merger, *sum);
		return NULL;
	}
	if (profile->unit == UNIT_SAMPLES && (*sum)->unit == UNIT_SAMPLES && profile_weight_count(profile) &&
	    profile_weight_count(*sum) && !profile->period_ns != !(*sum)->period_ns)
		message_warning(
			"%s: some inputs do not state their sampling rate; assuming the same rate as the others",
			file->path);
	return error_wrap(merger_add(merger, profile), "%s", file->path);
}

static void warn_of_merge(const struct merger *merger)
{
	const struct profile *sum = merger->sum;

	VEC_EACH(type, &merger->dropped_values)
		message_warning("the value %.200s is left out, because some inputs lack it",
				profile_text(sum, *type));
	if (merger->repeated_ns > profile_recorded_ns(sum) / MIN_OVERLAP_DIVISOR)
		message_warning("some inputs recorded the same process at the same time, so %s count twice",
				readable_time(ns_to_seconds(merger->repeated_ns)).text);
	if (merger->outdated_inputs && profile_weight_is_live(sum))
		message_note(
			"memory in use cannot be added up over time, so it is that of each target's last profile");
	if (merger->unplaced_inputs > 1 && profile_has_live_values(sum))
		message_warning(
			"the inputs do not name their processes; if two are of the same one, its memory counts twice");
	if (merger->has_input_without_duration && sum->duration_ns)
		message_warning("some inputs do not state their duration, so the sum has no rates");
	if (merger->has_unclear_kind)
		message_warning(
			"some inputs do not say whether they are wall time or off-CPU time; assuming %s",
			merger->measure);
}

static void warn_of_naming(const struct naming_result *naming)
{
	VEC_EACH(name, &naming->misfits)
		message_warning(
			"the debug file of %.200s is not used: it has the right build id, but does not fit the profile's addresses",
			*name);
	if (naming->has_unnamed && !naming->has_named && !naming->misfits.len)
		message_warning(
			"no debug file was found for the frames that have no name; it must have the same build id");
}

static struct error *load_all(const struct report_inputs *inputs, struct profile **sum,
			      struct naming_result *naming)
{
	CLEANUP(free_files) input_files files = { 0 };
	CLEANUP(merger_free) struct merger merger = { 0 };

	TRY(list_files(inputs, &files));
	if (files.len == 1) {
		TRY(report_inputs_read(files.items->path, inputs->max_samples, sum));
		if (inputs->debug_files)
			saved_profile_name(sum, inputs->debug_files, naming);
		return NULL;
	}
	VEC_EACH(file, &files)
		TRY(add_input(inputs, file, sum, &merger, naming));
	if (!*sum && !inputs->view->from_clock.is_given)
		return error_new("none of the files is a profile that can be read");
	if (!*sum)
		return error_hint(error_new("no profile was recorded in that time"),
				  "-f timeline without --time lists them");
	merger_finish(&merger);
	warn_of_merge(&merger);
	if (inputs->windows)
		windows_judge(inputs->windows);
	return NULL;
}

struct error *report_inputs_load(const struct report_inputs *inputs, struct profile **sum)
{
	CLEANUP(naming_result_free) struct naming_result naming = { 0 };

	TRY(load_all(inputs, sum, &naming));
	warn_of_naming(&naming);
	return NULL;
}
