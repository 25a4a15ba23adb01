/* The options that fill a struct view. */
#pragma once

#include "cli/options.h"
#include "profile/view.h"

/* --group-by, --focus and the rest. It releases the whole view. */
extern const struct option_group view_options;

/* -p, -t and --container, for commands that read profiles. Use it on the same view, beside view_options. */
extern const struct option_group selection_options;

/* Warns of the names that a pattern has been too slow for, since the last call. Releasing a view does too. */
void view_options_warn(const struct view *view);
