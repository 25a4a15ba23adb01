/*
 * What a wait was for, as labels of its sample: so it changes no stack. Waits for one file, or for one peer,
 * have one list of labels. Saved profiles have these keys, so they cannot change.
 */
#pragma once

#include "profile/profile.h"

#define WAIT_LABEL_PREFIX "ebprof.wait."
/* The first label has one of these keys, and the name as its text. */
#define WAIT_FILE_KEY WAIT_LABEL_PREFIX "file"
#define WAIT_PEER_KEY WAIT_LABEL_PREFIX "peer"
#define WAIT_OTHERS_KEY WAIT_LABEL_PREFIX "others" /* all that there was no room for; it has no text */
/* Follows a file's name: a number that tells apart files of one name. */
#define WAIT_DIRECTORY_KEY WAIT_LABEL_PREFIX "directory"

/* `labels` if they say what a wait was for; otherwise 0. */
static inline label_id wait_file_of(const struct profile *profile, label_id labels)
{
	const char *key = profile_text(profile, profile->labels.items[labels].key);

	return strncmp(key, WAIT_LABEL_PREFIX, strlen(WAIT_LABEL_PREFIX)) ? 0 : labels;
}
