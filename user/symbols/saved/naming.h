/* Gives a saved profile the names, inlined calls and lines that its recording lacked. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbols/saved/files.h"

struct naming_result {
	bool has_unnamed;    /* some frames of a file had no name */
	bool has_named;      /* some of those have one now */
	VEC(char *) misfits; /* the modules whose file has the right build id, but not the recorded layout */
};

/* Replaces `*profile` if anything was found, and brings its figures and hint up to date. Adds to `result`. */
void saved_profile_name(struct profile **profile, struct saved_files *files, struct naming_result *result);

/* The file of a module. */
NEVER_NULL struct saved_file *saved_module_file(struct saved_files *files, const struct profile *profile,
						module_id module);

/* Whether the frame's address lies in the file's code, and counts from the same origin as the file does. */
bool saved_frame_fits(const struct saved_file *file, const struct profile *profile,
		      const struct profile_frame *frame);

void naming_result_free(struct naming_result *result);
