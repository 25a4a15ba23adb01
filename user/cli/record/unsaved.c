#include "cli/record/unsaved.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/outputs.h"
#include "profile/merge.h"

#define BYTES_PER_ENTRY 80 /* of an interned table, with its index and spare room */
#define EXTENSION ".json.gz"

static size_t estimate_bytes(const struct profile *profile)
{
	return (profile->frames.len + profile->stacks.len + profile->totals.len + profile->threads.len) *
	       BYTES_PER_ENTRY;
}

static bool merge(struct profile *sum, const struct profile *window, size_t timeline_bytes)
{
	sum->max_samples = MAX(sum->samples.len, timeline_bytes / sizeof(struct profile_sample));

	struct error *error = profile_merge(sum, window);
	bool has_merged = !error;

	error_free(error);
	return has_merged;
}

void unsaved_add(struct unsaved_windows *unsaved, struct profile *window, size_t max_bytes)
{
	size_t timeline_bytes = max_bytes / 8;

	if (unsaved->profile && estimate_bytes(unsaved->profile) < max_bytes - timeline_bytes &&
	    merge(unsaved->profile, window, timeline_bytes)) {
		unsaved->held++;
		profile_free(window);
		return;
	}
	profile_free(unsaved->profile);
	*unsaved = (struct unsaved_windows){ window, 1, unsaved->dropped + unsaved->held };
}

/* `path` is a template. The folder is shared, so the file gets a new name and a private mode first. */
static struct error *save_as(const struct profile *profile, char *path)
{
	struct write_options options = { .view = &(struct view){ .keep_dispatch = true } };
	AUTO_CLOSE int reserved = mkostemps(path, strlen(EXTENSION), O_CLOEXEC);

	if (reserved < 0)
		return error_errno(errno, "cannot create %s", path);

	struct error *error = format_save(format_named("firefox"), profile, &options, path);

	if (error)
		unlink(path);
	return error;
}

static void print_saved(const struct unsaved_windows *unsaved, const char *path)
{
	if (unsaved->dropped)
		message_warning("%" PRIu64 " earlier windows were too large to hold in memory, and are lost",
				unsaved->dropped);
	if (unsaved->held == 1)
		message_note("saved the profile in %s instead", path);
	else
		message_note("saved the last %" PRIu64 " windows, merged, in %s instead", unsaved->held,
			     path);
}

void unsaved_save(const struct unsaved_windows *unsaved)
{
	/* /var/tmp outlasts a reboot. /dev/shm is in memory, so it works when every disk has failed. */
	const char *const folders[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm" };
	struct error *error = NULL;

	if (!unsaved->profile)
		return;
	for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
		if (!folders[i] || *folders[i] != '/')
			continue;

		AUTO_FREE char *path = xasprintf("%s/ebprof-XXXXXX" EXTENSION, folders[i]);

		error_free(error);
		error = save_as(unsaved->profile, path);
		if (!error) {
			print_saved(unsaved, path);
			return;
		}
	}
	message_error(
		error_wrap(error, "the profile is lost, because no temporary folder could take it either"));
}

void unsaved_clear(struct unsaved_windows *unsaved)
{
	profile_free(unsaved->profile);
	*unsaved = (struct unsaved_windows){ 0 };
}
