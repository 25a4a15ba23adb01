/* The --push options, and pushing a recording's windows. Without --push, every call here does nothing. */
#pragma once

#include "cli/options.h"
#include "export/push.h"
#include "export/pyroscope.h"

struct push_settings {
	const char *url; /* NULL without --push */
	push_labels labels;
	const char *token_file;
	const char *user;
	const char *password_file;
	const char *tenant;
	const char *ca_file;
	struct pusher *pusher;
};

/* For a struct push_settings. */
extern const struct option_group push_options;

/* Call before sampling, and before a command is launched: it takes the secrets out of the environment. */
struct error *pushing_start(struct push_settings *push);

/* Queues a window under the view's filters, and warns of any new problem with the server. Never blocks. */
void pushing_submit(struct push_settings *push, const struct profile *profile, const struct view *view);

/* Tries once more to send what is queued, then prints and returns how many windows were sent and dropped. */
struct push_counts pushing_finish(struct push_settings *push);
