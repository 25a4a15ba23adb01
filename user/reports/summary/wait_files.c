#include "reports/summary/wait_files.h"

#include "profile/wait_files.h"
#include "reports/readable.h"

#define MIN_NAMED_SHARE 0.5 /* of the row, for one of several files */

static bool has_key(const struct profile *profile, label_id file, const char *key)
{
	return !strcmp(profile_text(profile, profile->labels.items[file].key), key);
}

static void append_count(struct buffer *text, const struct profile *profile, const struct tally *files,
			 bool has_others)
{
	size_t peers = 0;

	VEC_EACH(file, files)
		peers += has_key(profile, file->key, WAIT_PEER_KEY);
	buffer_printf(text, "%zu%s %s", files->len, has_others ? "+" : "",
		      !peers                ? "files"
		      : peers == files->len ? "peers"
					    : "files and peers");
}

void wait_files_append(struct buffer *text, const struct profile *profile, const struct tally *row,
		       size_t columns)
{
	CLEANUP(tally_free) struct tally files = { 0 };
	bool has_others = false, has_unknown = false;

	VEC_EACH(part, row) {
		if (!part->key)
			has_unknown = true;
		else if (has_key(profile, part->key, WAIT_OTHERS_KEY))
			has_others = true;
		else
			tally_add(&files, part->key, part->weight);
	}
	if (!files.len || row->total <= 0)
		return;
	tally_sort(&files);

	double share = files.items->weight / row->total;

	if (files.len > 1 && share < MIN_NAMED_SHARE) {
		append_count(text, profile, &files, has_others);
		return;
	}
	if (files.len > 1 || has_others || has_unknown)
		buffer_printf(text, "%.0f%% ", MIN(100 * share, 99));
	readable_append_name(text, profile_text(profile, profile->labels.items[files.items->key].text),
			     columns);
}
