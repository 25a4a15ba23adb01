/* What every writer of a file format or a report is given besides the profile. */
#pragma once

#include "profile/time/windows.h"
#include "profile/view.h"

struct write_options {
	/* Never NULL. Its filters have been applied already; applying its shape is the writer's job. */
	const struct view *view;
	unsigned int width;         /* the terminal's columns, or 0 if the output is not a terminal */
	bool colour;                /* the output may have escape sequences */
	const window_list *windows; /* the profiles that were merged, for the timeline; or NULL */
	const char *next_command;   /* what the summary suggests typing next, or NULL */
	/* what to rename the file that is replaced to, in its folder; NULL deletes it */
	const char *previous_name;
};
